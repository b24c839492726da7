"""What the fault tests share: jobs that log their own slots, and the checks on those logs."""

import os
import random
import signal
import sqlite3
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from datetime import datetime, timezone
from pathlib import Path

from harness import AECROND, DaemonTest, Refusal, lines, millis, wait_for

FULL = os.environ.get("AECRON_FAULTS") == "all"
SEED = int(os.environ.get("AECRON_SEED", 1))
SANITIZED = b"__asan_init" in AECROND.read_bytes()

OPEN = ("waiting", "running")
NOT_RUN = ("skipped", "missed", "error")


def scale(quick, full):
    return full if FULL else quick


def figure(text):
    print(f"\n    {text}", flush=True)


def rfc3339(seconds):
    return datetime.fromtimestamp(seconds, timezone.utc).isoformat(timespec="milliseconds")


def slot_logger(daemon):
    return f"echo $AECRON_SLOT >> {daemon.home}/$AECRON_JOB.slots"


def logged(daemon, job):
    """The slots that the job says it has run, in milliseconds."""
    return [millis(line) for line in lines(daemon.home / f"{job}.slots")]


def job_text(daemon, name, keys):
    return f"  {name}:\n    command: {slot_logger(daemon)}\n" + "".join(
        f"    {key}: {value}\n" for key, value in keys.items())


def write_jobs(daemon, **jobs):
    daemon.write("jobs:\n" + "".join(job_text(daemon, name, keys) for name, keys in jobs.items()))


def wait_runs(daemon, job, more):
    goal = len(logged(daemon, job)) + more
    wait_for(lambda: len(logged(daemon, job)) >= goal, f"{more} more runs of {job}")


def refusal(call, *words):
    """The code of the error that a request gets, or None."""
    try:
        call(*words)
    except Refusal as error:
        return error.code
    return None


def integrity(path):
    with closing(sqlite3.connect(f"file:{path}?mode=ro", uri=True)) as database:
        return database.execute("PRAGMA integrity_check").fetchone()[0]


def memory_kb(pid, field):
    status = dict(line.split(":", 1) for line in lines(Path(f"/proc/{pid}/status")))
    return int(status[field].split()[0])


def kill(daemon):
    daemon.stop(signal.SIGKILL)


def wait_until(instant):
    wait_for(lambda: time.time() > instant)


def side_by_side(function, items):
    """Run trials in several threads, since they mostly wait for timers."""
    with ThreadPoolExecutor(scale(4, 6)) as pool:
        return list(pool.map(function, items))


class FaultTest(DaemonTest):
    def setUp(self):
        super().setUp()
        self.random = random.Random(SEED)

    def freeze(self, pid):
        """Stop a process, until the end of the test at the latest."""
        pidfd = os.pidfd_open(pid)

        def thaw():
            with suppress(ProcessLookupError):
                signal.pidfd_send_signal(pidfd, signal.SIGCONT)
            os.close(pidfd)
        self.addCleanup(thaw)
        signal.pidfd_send_signal(pidfd, signal.SIGSTOP)

    def settle(self, daemon, job):
        """Pause the job, and give its rows once none is open."""
        daemon.call("JOB.PAUSE", job)
        wait_for(lambda: daemon.job(job)["state"] == "paused", f"the runs of {job} to end")
        return daemon.rows(job)

    def assert_once(self, daemon, job):
        repeated = [slot for slot, count in Counter(logged(daemon, job)).items() if count > 1]
        self.assertEqual(repeated, [], f"{job} ran these slots twice")

    def assert_accounted(self, daemon, job, period_ms, whole=True):
        """No slot ran twice; each has one row, which is true. Gives the slots for each result.

        Unless the history is `whole`, it starts late, and before that it may have one run that was
        carried over into a new database.
        """
        rows = self.settle(daemon, job)
        self.assert_once(daemon, job)
        results = {}
        for row in rows:
            slots = range(millis(row["slot"]), millis(row["last_slot"]) + 1, period_ms)
            self.assertEqual(len(slots), row["count"], row)
            self.assertFalse(results.keys() & slots, f"a slot has two rows: {row}")
            results.update(dict.fromkeys(slots, row["result"]))
        carried = not whole and rows[0]["started"] is not None
        first = sorted(results)[:1 + carried][-1]
        self.assertEqual(set(range(first, max(results), period_ms)) - results.keys(), set(),
                         "these slots have no row")
        ran = {slot for slot in logged(daemon, job) if whole or slot >= first or slot in results}
        self.assertEqual({slot: results.get(slot) for slot in ran
                          if results.get(slot) not in ("ok", "lost")}, {}, "these slots ran")
        self.assertEqual({slot for slot in results if results[slot] == "ok"} - ran, set(),
                         "these slots never ran")
        self.assertEqual(integrity(daemon.state / "aecron.db"), "ok")
        return Counter(results.values())
