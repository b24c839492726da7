"""What /proc says about processes."""

import array
import mmap
import os
import time
from pathlib import Path


def until(condition, what, timeout=120, pause=0.001):
    """Return the first true value of condition(), looking often enough to time it."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {timeout} s for {what}")
        time.sleep(pause)
    return value


def sleep_until(instant):
    time.sleep(max(instant - time.time(), 0))


def read(pid, name):
    """The text of a file about a process, which is empty if that has gone."""
    try:
        return Path(f"/proc/{pid}/{name}").read_text()
    except (FileNotFoundError, ProcessLookupError):
        return ""


def children(pid):
    return [int(child) for child in read(pid, f"task/{pid}/children").split()]


def family(pid):
    return [pid, *(member for child in children(pid) for member in family(child))]


def _total(text, *keys):
    return sum(int(line.split()[1]) for line in text.splitlines() if line.split(":")[0] in keys)


def memory_kb(pids, kind):
    """`kind` is Rss or Pss."""
    return sum(_total(read(pid, "smaps_rollup"), kind) for pid in pids)


def _resident_pages(pid):
    """The numbers of the physical pages that a process maps, which only root may read."""
    present, number = 1 << 63, (1 << 55) - 1
    with open(f"/proc/{pid}/pagemap", "rb", buffering=0) as pagemap:
        for line in read(pid, "maps").splitlines():
            first, end = (int(each, 16) // mmap.PAGESIZE for each in line.split()[0].split("-"))
            pagemap.seek(first * 8)
            entries = array.array("Q", pagemap.read((end - first) * 8))
            yield from (entry & number for entry in entries if entry & present)


def distinct_rss_kb(pids):
    """Their RSS with each page counted once, however many of them map it."""
    return len({page for pid in pids for page in _resident_pages(pid)}) * mmap.PAGESIZE // 1024


def written_bytes(pids):
    """What they, and the children that they have waited for, have given the disk to write."""
    return sum(_total(read(pid, "io"), "write_bytes") for pid in pids)


def _threads(pid):
    try:
        return os.listdir(f"/proc/{pid}/task")
    except (FileNotFoundError, ProcessLookupError):
        return []


def switches(pids):
    """How often their threads have left a processor. It stands still only if none wakes."""
    return sum(_total(read(pid, f"task/{thread}/status"), "voluntary_ctxt_switches",
                      "nonvoluntary_ctxt_switches") for pid in pids for thread in _threads(pid))


def settle(pid, quiet=0.2):
    """Wait until a process and its descendants have done nothing for a moment."""
    def still():
        before = switches(family(pid))
        time.sleep(quiet)
        return switches(family(pid)) == before and "\nState:\tS" in read(pid, "status")
    until(still, "a scheduler to go quiet")


def remove_cgroup(path):
    until(lambda: "populated 0" in (path / "cgroup.events").read_text(), f"{path} to empty")
    for directory, _, _ in os.walk(path, topdown=False):
        os.rmdir(directory)
