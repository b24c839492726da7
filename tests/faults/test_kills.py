"""kill -9 at random moments."""

import os
import signal
import time
import unittest

from harness import children, lines, wait_for
from rig import FaultTest, figure, kill, logged, rfc3339, scale, wait_runs, wait_until, write_jobs


class Kills(FaultTest):
    def test_killing_the_daemon_repeats_and_loses_nothing(self):
        daemon, kills = self.daemon, scale(12, 200)
        write_jobs(daemon, tick={"every": "50ms"}, eager={"every": "50ms", "catchup": "all"})
        daemon.start()
        for _ in range(kills):
            time.sleep(self.random.uniform(0, 0.2))
            kill(daemon)
            time.sleep(self.random.choice([0, 0, self.random.uniform(0, 0.12)]))
            daemon.start()
        wait_runs(daemon, "tick", 2)
        for job in "tick", "eager":
            results = self.assert_accounted(daemon, job, 50)
            self.assertEqual(results["lost"], 0)
            figure(f"{kills} kills of the daemon; slots of {job}: {dict(results)}")
        wait_for(lambda: not os.listdir(daemon.state / "runs"), "the run files to go")

    def kill_helper(self, program):
        daemon, kills = self.daemon, scale(5, 100)
        write_jobs(daemon, tick={"every": "50ms"})
        daemon.start()
        for _ in range(kills):
            wait_runs(daemon, "tick", 1)
            time.sleep(self.random.uniform(0, 0.05))
            helper = daemon.helper(program)
            os.kill(helper, signal.SIGKILL)
            wait_for(lambda: helper not in children(daemon.process.pid))
        wait_runs(daemon, "tick", 2)
        daemon.wait_writable()
        results = self.assert_accounted(daemon, "tick", 50)
        self.assertEqual(results["lost"] + results["error"], 0)
        figure(f"{kills} kills of {program}; slots: {dict(results)}")

    def test_killing_the_template_loses_nothing(self):
        self.kill_helper("aecron-run")

    def test_killing_the_store_process_loses_nothing(self):
        self.kill_helper("aecron-store")

    def test_a_run_that_ended_with_no_daemon_does_not_block_the_late_slot(self):
        daemon, gate, size = self.daemon, self.home / "gate", 20_000_000
        command = (f"echo $PPID >> {self.home}/supervisors; test -e {gate} && exit;"
                   f"until test -e {gate}; do sleep 0.02; done; head -c {size} /dev/zero")
        daemon.start().call("JOB.ADD", "slow", "every", "100ms", "command", command,
                            "max_output", "32M")
        supervisor = wait_for(lambda: lines(self.home / "supervisors"))[0]
        kill(daemon)
        gate.touch()
        wait_for(lambda: not os.path.exists(f"/proc/{supervisor}/fd/1"), "the run to end")
        wait_until(time.time() + 0.3)
        daemon.start()
        daemon.wait_rows("slow", "ok", 2)
        first, *rest = daemon.rows("slow")
        self.assertEqual((first["result"], first["output_bytes"], first["dropped_bytes"]),
                         ("ok", size, 0))
        last_byte = daemon.call("RUN.OUTPUT", first["id"], "OFFSET", size - 1)
        self.assertEqual(last_byte["data"], "\0")
        results = [row["result"] for row in rest]
        self.assertEqual(results[results.index("missed") + 1], "ok", rest)

    def test_a_one_shot_runs_once_across_kills(self):
        daemon, count = self.daemon, scale(3, 40)
        for number in range(count):
            job = f"once{number}"
            daemon.start().call("JOB.ADD", job, "at", rfc3339(time.time() + 0.05), "command",
                                f"echo $AECRON_SLOT >> {self.home}/{job}.slots")
            time.sleep(self.random.uniform(0, 0.07))
            kill(daemon)
        daemon.start()
        for number in range(count):
            daemon.wait_rows(f"once{number}", "ok")
            self.assertEqual(len(logged(daemon, f"once{number}")), 1)


if __name__ == "__main__":
    unittest.main()
