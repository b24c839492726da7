"""Slots flow through real processes and the real database. The rules are tested on the simulated
clock, in tests/unit/engine/pipelines.c."""

import json
import signal
import unittest

from harness import DaemonTest, Gate, lines, millis, wait_for


class Pipelines(DaemonTest):
    def test_a_join_has_each_slot_of_its_rarer_parent(self):
        note = f'echo "$AECRON_SLOT" >> {self.home}/'
        daemon = self.daemon.define(
            often={"every": "500ms", "overlap": "allow"},
            rare={"every": "1s", "command": note + "rare"},
            join={"after": ["often", "rare"], "command": note + "join"}).start()
        daemon.wait_rows("join", "ok")
        daemon.restart(signal.SIGKILL)
        slots = [millis(row["slot"]) for row in daemon.wait_rows("join", "ok", 3)]
        self.assertEqual({slot % 1000 for slot in slots}, {0})
        self.assertEqual(len(set(slots)), len(slots))
        self.assertLessEqual(set(lines(self.home / "join")), set(lines(self.home / "rare")))

    def test_a_failure_blocks_the_later_steps_and_alerts_once(self):
        gate, notify = Gate(self.home), {"command": f"cat >> {self.home}/alerts"}
        daemon = self.daemon.define(
            extract={"command": f"[ ! -e {gate.path} ]", "notify": notify},
            merge={"after": "extract", "notify": notify}, load={"after": "merge", "notify": notify},
            tidy={"after": "load", "run_if": "always"}).start()
        daemon.run("extract")
        daemon.wait_rows("tidy", "ok")
        self.assertEqual([(row["result"], row["reason"]) for row in daemon.rows("load")],
                         [("blocked", "its parent merge was blocked, because extract failed")])
        (alert,) = wait_for(lambda: lines(self.home / "alerts"))
        self.assertIn("This blocks: merge, load.\n", json.loads(alert)["text"])
        self.assertRegex(daemon.ctl("metrics").stdout, r'total\{.*"load".*result="blocked"\} 1')
        self.assertEqual(daemon.restart().job("load")["problem"], "blocked")
        self.assertIn("blocked", daemon.ctl("list").stdout)
        self.assertRegex(daemon.ctl("timeline", "load").stdout, r"(?m)^load .*b")
        metrics = daemon.ctl("metrics").stdout
        self.assertRegex(metrics, r'aecron_job_problem\{.*"load".*problem="blocked"\} 1')

        gate.open()
        daemon.run("extract")
        daemon.wait_rows("load", "ok")
        self.assertIsNone(daemon.job("load")["problem"])

    def test_a_job_with_a_schedule_waits_for_its_parent(self):
        daemon = self.daemon.define(
            dump={}, report={"every": "200ms", "after": "dump"}).start()
        self.assertIn("dump had not ended", daemon.wait_rows("report", "blocked")[0]["reason"])
        daemon.run("dump")
        self.assertEqual([row["trigger"] in ("schedule", "after")
                          for row in daemon.wait_rows("report", "ok")], [True])


if __name__ == "__main__":
    unittest.main()
