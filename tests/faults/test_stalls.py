"""The daemon or one of its helpers is frozen, or hangs in a system call."""

import signal
import time
import unittest

from harness import Gate, epoch, is_alive, lines, process_file, wait_for
from injector import FOR_EVER, Fault, Injector
from rig import FaultTest, refusal, rfc3339, wait_runs, wait_until, write_jobs


class Stalls(FaultTest):
    def stall_over_a_slot(self, period, output_bytes):
        """The first run ends during the stall, and then the job's second and last slot comes."""
        daemon, gate, first = self.daemon.start(), Gate(self.home), time.time() + 0.3
        daemon.call("JOB.ADD", "job", "every", f"{period}s", "not_before", rfc3339(first),
                    "not_after", rfc3339(first + period * 1.5),
                    "command", f"echo $PPID >>{self.home}/supervisors; {gate.wait};"
                               f"head -c {output_bytes} /dev/zero")
        supervisor = wait_for(lambda: lines(self.home / "supervisors"))[0]
        run_id = daemon.wait_rows("job", "running")[0]["id"]
        self.freeze(daemon.process.pid)
        gate.open()
        wait_for(lambda: f"(run {run_id})" not in process_file(supervisor, "cmdline"))
        if time.time() > first + period:
            self.skipTest("the host is so slow that the runs really overlapped")
        wait_until(first + period + 0.2)
        daemon.process.send_signal(signal.SIGCONT)
        wait_for(lambda: len(daemon.rows("job")) == 2)
        earlier, later = (daemon.ended(entry["id"]) for entry in daemon.rows("job"))
        self.assertLess(epoch(earlier["finished"]), epoch(later["slot"]))
        self.assertEqual(later["result"], "ok", later)

    def test_a_run_that_ended_in_a_stall_does_not_block_a_claimed_slot(self):
        self.stall_over_a_slot(0.9, 500_000)

    def test_a_run_that_ended_in_a_stall_does_not_block_an_unclaimed_slot(self):
        self.stall_over_a_slot(3, 500_000)

    def freeze_helper(self, program):
        write_jobs(self.daemon, tick={"every": "100ms"})
        self.daemon.start()
        wait_runs(self.daemon, "tick", 1)
        helper = self.daemon.helper(program)
        self.freeze(helper)
        return helper

    def assert_replaced(self, helper):
        wait_runs(self.daemon, "tick", 15)
        wait_for(lambda: not is_alive(helper), "the frozen helper to be killed")
        self.daemon.wait_writable()
        results = self.assert_accounted(self.daemon, "tick", 100)
        self.assertEqual(results["lost"] + results["error"], 0, results)

    def test_a_frozen_template_is_replaced(self):
        template = self.freeze_helper("aecron-run")
        self.daemon.call("JOB.ADD", "fails", "at", "now", "command", "false",
                         "notify.command", f"echo >>{self.home}/alerts")
        wait_for(lambda: lines(self.home / "alerts"), "the alert")
        self.assert_replaced(template)

    def test_a_template_that_hangs_is_replaced(self):
        injector = Injector(self.daemon)
        self.addCleanup(injector.disarm)
        write_jobs(self.daemon, tick={"every": "100ms"})
        template = self.daemon.start().helper("aecron-run")
        injector.arm(Fault("template", "fork", 1, 1, delay_ms=FOR_EVER))
        self.assert_replaced(template)

    def test_a_frozen_store_process_is_replaced(self):
        daemon, store = self.daemon, self.freeze_helper("aecron-store")
        error = refusal(daemon.call, "JOB.ADD", "new", "every", "1w", "command", "true")
        self.assertIn(error, (None, "STORE"))
        self.assert_replaced(store)
        self.assertEqual("new" in daemon.restart(signal.SIGKILL).names(), error is None)


if __name__ == "__main__":
    unittest.main()
