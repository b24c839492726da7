"""Kill each process before each of its calls, and fail each write, sync, fork, pipe and open.

A trial takes one slot through claim, start, finish, record and notify, with one fault on the way.
"""

import itertools
import signal
import time
import unittest
from collections import Counter

from harness import Refusal, lines, wait_for
from injector import FOR_EVER, KINDS, Fault, Injector
from rig import (FULL, NOT_RUN, OPEN, FaultTest, figure, integrity, kill, logged, refusal, scale,
                 side_by_side, slot_logger, wait_runs, write_jobs)

EXIT_CODE = 3
SAMPLE = 2  # of each kind of fault in each process, in the quick run

# The processes that take part in a run, and those that take part in the daemon's start.
RUN_ROLES = ["daemon", "store", "template", "supervisor", "child"]
START_ROLES = ["daemon", "store", "files"]

# The first two are claimed ahead of their slot, and the others start after their commit. A step
# follows a manual job, and prints that job's value.
SHAPES = scale(["recurring"], ["recurring", "one-shot", "manual", "step"])


class Bench:
    """A daemon that is restarted when a fault kills it, as a service manager would do."""

    def __init__(self, test, name, shape):
        self.test, self.shape = test, shape
        self.daemon = test.new_daemon(test.home / name)
        self.injector = Injector(self.daemon)
        self.numbers = itertools.count()
        self.daemon.start()

    def revive(self):
        if self.daemon.process.poll() is not None:
            self.test.assertEqual(self.daemon.process.returncode, -signal.SIGKILL)
            self.injector.disarm()
            self.daemon.process = None
            self.daemon.start()

    def ask(self, *words):
        """The reply, which may be a Refusal; None if the daemon died first."""
        try:
            return self.daemon.call(*words)
        except Refusal as error:
            return error
        except (OSError, ValueError):
            self.daemon.process.wait(30)
            self.revive()
            return None

    def add(self, job):
        slot = "+50ms"
        when = {"recurring": ["every", "1h", "not_before", slot], "one-shot": ["at", slot],
                "manual": ["schedule", "@manual"], "step": ["after", f"{job}-parent"]}[self.shape]
        word = "$AECRON_IN_WORD" if self.shape == "step" else "said"
        command = f"{slot_logger(self.daemon)}; echo {word}; exit {EXIT_CODE}"
        notify = ["notify.command", f"echo >> {self.daemon.home}/{job}.alerts"]
        if self.shape == "step":
            self.ask("JOB.ADD", f"{job}-parent", "schedule", "@manual", *notify,
                     "command", 'echo WORD=said >"$AECRON_OUTPUT"')
        return self.ask("JOB.ADD", job, *when, "command", command, "timeout", "1m", *notify)

    def rows(self, job):
        return [row for row in self.daemon.rows(job) if row["result"] != "killed"]

    def request(self, job):
        """Have the job run; False if no run is to be expected."""
        if self.shape == "step":
            job = f"{job}-parent"
        reply = "OK" if self.shape == "step" else self.add(job)
        if reply == "OK" and self.shape in ("manual", "step"):
            reply = self.ask("JOB.RUN", job)
        if reply is not None and not isinstance(reply, Refusal):
            return True
        self.injector.disarm()
        if reply is not None:
            self.test.assertEqual(reply.code, "STORE")
            self.daemon.wait_writable()
            self.daemon.restart()
        exists = refusal(self.daemon.job, job) is None
        if self.shape in ("manual", "step"):
            return exists and self.rows(job) != []
        self.test.assertFalse(exists and reply is not None, "a refused job was added")
        return exists

    def wait_alert(self, job):
        """Watch from outside, so as to add no calls of our own."""
        alerts, patience = self.daemon.home / f"{job}.alerts", time.monotonic() + 2
        wait_for(lambda: self.revive() or lines(alerts) or time.monotonic() > patience)
        wait_for(lambda: (status := self.ask("STATUS")) and not status["undelivered"]
                 and not status["running"] + status["waiting"] and status["store"] == "ok")
        self.injector.disarm()
        self.ask("PING")

    def judge(self, job, fault):
        test, daemon = self.test, self.daemon
        rows, runs = self.rows(job), len(logged(daemon, job))
        test.assertEqual(len(rows), 1, rows)
        row, = rows
        test.assertLessEqual(runs, 1, "the slot ran twice")
        test.assertNotIn(row["result"], OPEN + ("ok",))
        wait_for(lambda: lines(daemon.home / f"{job}.alerts"), "the alert")
        if row["exit_code"] == EXIT_CODE:
            test.assertEqual(runs, 1, row)
            output = daemon.call("RUN.OUTPUT", row["id"])["data"]
            test.assertTrue(output == "said\n" or row["dropped_bytes"] == len("said\n"), row)
        elif row["result"] in (*NOT_RUN, "blocked"):
            test.assertEqual(runs, 0, row)
        if fault.role in ("daemon", "store", "template"):
            test.assertEqual(row["exit_code"], EXIT_CODE, row)
        return row["result"]

    def trial(self, fault):
        """Gives the outcome, and the number of calls that the fault could have hit."""
        job = f"job{next(self.numbers)}"
        if self.shape == "step":
            self.add(job)
        self.injector.arm(fault)
        try:
            if not self.request(job):
                self.test.assertEqual(logged(self.daemon, job), [])
                return "refused", self.injector.calls
            self.wait_alert(job)
            return self.judge(job, fault), self.injector.calls
        except AssertionError as error:
            log = "\n".join(lines(self.daemon.log)[-12:])
            raise AssertionError(f"{fault}, {self.shape} {job}: {error}\n{log}") from error


class Points(FaultTest):
    def places(self, count):
        """The numbers of the calls to hit. In the full run they go on until the caller stops."""
        if FULL:
            return itertools.count(1)
        return self.random.sample(range(1, count + 1), min(count, SAMPLE))

    def sweep(self, task):
        role, shape, kinds = task
        bench, outcomes = Bench(self, f"{role}-{shape}-{kinds[0]}", shape), Counter()
        for kind in kinds:
            _, count = bench.trial(Fault(role, kind, FOR_EVER))
            for place in self.places(count):
                outcome, calls = bench.trial(Fault(role, kind, place, place))
                if calls >= place:
                    outcomes[role, kind, outcome] += 1
                elif place > count:
                    break
        self.assertEqual(integrity(bench.daemon.state / "aecron.db"), "ok")
        return outcomes

    def test_a_fault_at_each_step_of_a_run(self):
        groups = [["kill"], ["write"], ["sync", "fork", "pipe", "open"]]
        tasks = [(role, shape, kinds) for role in RUN_ROLES for shape in SHAPES
                 for kinds in (groups if role in ("daemon", "store") else [list(KINDS)])]
        outcomes = sum(side_by_side(self.sweep, tasks), Counter())
        for role in RUN_ROLES:
            mine = {f"{kind}: {outcome}": count
                    for (whose, kind, outcome), count in sorted(outcomes.items()) if whose == role}
            self.assertTrue(mine, f"no fault reached the {role}")
            figure(f"{sum(mine.values())} faults in the {role}: {mine}")

    def start_with(self, daemon, injector, fault):
        """Start the daemon with a fault. It must serve, or exit with a message."""
        injector.arm(fault)
        logged_before = len(lines(daemon.log))
        try:
            daemon.start()
        except AssertionError:
            status, daemon.process = daemon.process.poll(), None
            killed = (fault.role, fault.kind) == ("daemon", "kill")
            self.assertEqual(status, -signal.SIGKILL if killed else 1, fault)
            said = "\n".join(lines(daemon.log)[logged_before:])
            self.assertTrue(killed or "error: " in said, (fault, said))
        injector.disarm()
        # The fault may have come just after the daemon's first answer.
        if daemon.process and fault.kind != "kill":
            daemon.wait_writable()
        if daemon.process:
            kill(daemon)
        return injector.calls

    def test_a_store_process_that_could_only_open_for_reading_opens_again(self):
        daemon = self.daemon
        injector = Injector(daemon)
        daemon.start()
        for place in range(1, 8):
            daemon.stop()
            injector.arm(Fault("store", "open", place, place))
            refusal(daemon.start().call, "JOB.ADD", f"job{place}", "every", "1w", "command", "true")
            injector.disarm()
            daemon.wait_writable()

    def sweep_start(self, task):
        role, kind = task
        daemon, faults = self.new_daemon(self.home / f"{role}-{kind}"), 0
        injector = Injector(daemon)
        write_jobs(daemon, tick={"every": "50ms"}, boot={"schedule": "'@reboot'"})
        daemon.start().call("JOB.ADD", "kept", "every", "1w", "command", "true")
        kill(daemon)
        count = self.start_with(daemon, injector, Fault(role, kind, FOR_EVER))
        for place in range(1, count + 1) if FULL else self.places(count)[:1]:
            calls = self.start_with(daemon, injector, Fault(role, kind, place, place))
            faults += calls >= place
            daemon.start().job("kept")
            wait_runs(daemon, "tick", 1)
            kill(daemon)
        self.assert_accounted(daemon.start(), "tick", 50)
        self.assertEqual(logged(daemon, "boot"), [])
        self.assertEqual(list(daemon.state.glob("*damaged*")), [])
        return faults

    def test_a_fault_at_each_step_of_recovery(self):
        faults = sum(side_by_side(self.sweep_start, itertools.product(START_ROLES, KINDS)))
        figure(f"{faults} faults in a daemon that was starting")

    def sweep_first_start(self, task):
        (role, kind), faults = task, 0
        for place in self.places(30)[:1] if not FULL else itertools.count(1):
            daemon = self.new_daemon(self.home / f"{role}-{kind}{place}")
            write_jobs(daemon, tick={"every": "50ms"})
            fault = Fault(role, kind, place, place)
            if self.start_with(daemon, Injector(daemon), fault) < place:
                break
            faults += 1
            daemon.start().call("JOB.ADD", "new", "every", "1w", "command", "true")
            kinds = {problem["kind"] for problem in daemon.call("STATUS")["problems"]}
            self.assertLessEqual(kinds, {"job"}, (kind, place))
            kill(daemon)
            self.assert_once(daemon, "tick")
        return faults

    def test_a_fault_at_each_step_of_the_first_start(self):
        tasks = itertools.product(START_ROLES, scale(["kill", "write"], KINDS))
        faults = sum(side_by_side(self.sweep_first_start, tasks))
        figure(f"{faults} faults in a daemon that was making its state")


if __name__ == "__main__":
    unittest.main()
