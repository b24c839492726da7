"""What a slow disk costs aecron, and what aecron costs a disk."""

import itertools
import math
import os
import time
from contextlib import ExitStack

import places
import processes
from injector import Fault, Injector
from product import Aecron
from workload import rfc3339

DELAYS_MS = [0, 20, 100, 500]
TICK_MS = 100

# aecrond claims further ahead as it sees slow syncs, so the first few are not measured.
WARM_UP_S = 5

READS = ["list"], ["status"], ["history"], ["why", "tick"]

# So far apart that no commit serves two runs.
LONE_PERIOD_MS = 1500


def _start_with_shim(aecron):
    injector = Injector(aecron.daemon, places.SHIM)
    aecron.start(variables=[f"{name}={value}" for name, value in injector.env.items()])
    return injector


def _use_until(aecron, instant, reads, changes):
    """Time reads, and a change after every ten rounds of them."""
    for number in itertools.count():
        changes.add(aecron.ctl_ms("add", f"new-{number}", "--schedule", "@manual", "--", "true"))
        for _ in range(10):
            reads.add(*(aecron.ctl_ms(*words) for words in READS))
            time.sleep(0.1)
        if time.time() > instant:
            return


def _slow_disk_trial(run, delay_ms, seconds):
    title = f"Syncs of {delay_ms} ms, ten starts a second"
    late = run.measure(f"{title}: lateness, p99", "ms", part=0.99, under=10)
    unstarted = run.measure(f"{title}: slots missed or skipped", "", most=0)
    reads = run.measure(f"{title}: slowest `list`, `status`, `history` or `why`", "ms", part=1,
                        under=50)
    changes = run.measure(f"{title}: quickest `add`", "ms", part=0, least=delay_ms)
    with Aecron() as aecron:
        aecron.write({"tick": {"every": f"{TICK_MS}ms", "command": aecron.stamps.line()}})
        _start_with_shim(aecron).arm(Fault("all", "sync", delay_ms=delay_ms))
        began = time.time() + WARM_UP_S
        processes.sleep_until(began)
        _use_until(aecron, began + seconds, reads, changes)
        slots = aecron.stamps.first_starts(TICK_MS, began, time.time())
    late.add(*(late_ms for _, late_ms in slots))
    unstarted.add(sum(not ran for ran, _ in slots))


def slow_disk(run):
    seconds = max(10 * run.rounds * run.scale, 1)
    for delay_ms in DELAYS_MS:
        run.pace(WARM_UP_S + seconds + 3)
        with run.guarded():
            _slow_disk_trial(run, delay_ms, seconds)


def _write_back(*paths):
    for path in paths:
        if path.is_file():
            with open(path, "rb") as file:
                os.fsync(file.fileno())


def _writes_with_writeback(run):
    """The kernel writes dirty pages back after 30 s, so between two runs a minute apart."""
    count = run.sized(20, least=3)
    written = run.measure(f"Written for each of {count} such runs, written back after each", "kB",
                          under=20)
    run.pace((count + 2) * LONE_PERIOD_MS / 1e3)
    with Aecron() as aecron:
        aecron.write({"lone": {"every": f"{LONE_PERIOD_MS}ms", "command": "echo one line"}})
        aecron.start()
        totals = []
        for number in range(count + 1):
            aecron.daemon.wait_rows("lone", "ok", number + 1)
            processes.settle(aecron.pid, quiet=0.1)
            _write_back(aecron.log, *aecron.daemon.state.iterdir())
            totals.append(processes.written_bytes(aecron.family()))
    written.add((totals[-1] - totals[0]) / count / 1e3)


def _writes_in_a_row(run):
    """The figures are counts, but another process that syncs the file system adds to them."""
    count = run.sized(300, least=3)
    title = f"each of {count} lone runs that print a line"
    written = run.measure(f"Written for {title}", "kB", under=20)
    syncs = run.measure(f"Syncs for {title}", "")
    checkpointed = run.measure("Growth of aecron.db in those runs, by checkpoints", "kB")
    first, seconds = math.ceil(time.time()) + 3, (count - 0.5) * LONE_PERIOD_MS / 1e3
    with ExitStack() as stack:
        aecron = stack.enter_context(Aecron())
        aecron.write({"lone": {"every": f"{LONE_PERIOD_MS}ms", "command": "echo one line",
                               "not_before": rfc3339(first),
                               "not_after": rfc3339(first + seconds)}})
        injector = _start_with_shim(aecron)
        processes.settle(aecron.pid)
        injector.arm(Fault("all", "sync", delay_ms=0))
        database = aecron.daemon.state / "aecron.db"
        bytes_before = processes.written_bytes(aecron.family())
        size_before = database.stat().st_size
        running = stack.pop_all()

    def count_again():
        with running:
            processes.settle(aecron.pid)
            family, good = aecron.family(), len(aecron.daemon.rows("lone", "ok"))
            if good != count:
                raise RuntimeError(f"{good} runs for {count} slots")
            written.add((processes.written_bytes(family) - bytes_before) / count / 1e3)
            syncs.add(injector.calls / count)
            checkpointed.add((database.stat().st_size - size_before) / 1e3)
    run.remind(first + seconds + 1 - time.time(), count_again)


def writes(run):
    _writes_in_a_row(run)
    _writes_with_writeback(run)
