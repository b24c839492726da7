"""The test holds or delays the database's writes and syncs, and the daemon goes on answering."""

import os
import select
import signal
import unittest

from harness import PATIENCE, Gate, is_alive, wait_for
from injector import Fault, Injector
from rig import FaultTest, kill, logged, refusal, slot_logger, wait_runs, write_jobs

# A write that comes after a run's own commits, and early in the copy of its output.
WRITE_IN_MID_COPY = 500


def has_reply(connection):
    return bool(select.select([connection.socket], [], [], 0)[0])


class SlowDiskTest(FaultTest):
    def setUp(self):
        super().setUp()
        self.injector = Injector(self.daemon)
        self.addCleanup(self.injector.disarm)


class HeldSyncs(SlowDiskTest):
    def setUp(self):
        super().setUp()
        self.daemon.define(old={"command": "echo hello"},
                           manual={"command": slot_logger(self.daemon)})
        self.daemon.start().run("old")
        self.wait_committed()

    def wait_committed(self):
        self.daemon.call("JOB.ADD", "barrier", "schedule", "@manual", "command", "true")
        self.daemon.call("JOB.DEL", "barrier")

    def request_while_held(self, *words):
        """Send a request whose sync is held, and check that reads are answered meanwhile."""
        client = self.enterContext(self.daemon.connect())
        self.injector.hold("sync")
        client.send(*words)
        self.injector.wait_calls(1)
        for read, expected in (("list", "old"), ("status", str(self.daemon.process.pid)),
                               ("history", "old"), ("why old", "old"), ("logs old", "hello")):
            self.assertIn(expected, self.daemon.ctl(*read.split()).stdout)
        self.assertFalse(has_reply(client))
        return client

    def test_a_change_is_confirmed_only_after_its_sync(self):
        for request in (("JOB.ADD", "new", "every", "1w", "command", "true"), ("JOB.PAUSE", "new"),
                        ("JOB.RESUME", "new"), ("JOB.DEL", "new")):
            client = self.request_while_held(*request)
            self.injector.disarm()
            self.assertIn(client.read(), ("OK", 1), request)

    def test_a_manual_run_starts_only_after_its_sync(self):
        client = self.request_while_held("JOB.RUN", "manual")
        self.assertEqual(logged(self.daemon, "manual"), [])
        self.injector.disarm()
        self.assertEqual(self.daemon.ended(client.read())["result"], "ok")
        self.assertEqual(len(logged(self.daemon, "manual")), 1)

    def test_a_job_that_is_due_when_added_needs_one_sync(self):
        self.injector.hold("sync", first=2)
        self.daemon.call("JOB.ADD", "new", "at", "now", "command", slot_logger(self.daemon))
        wait_for(lambda: logged(self.daemon, "new"), "the job to start")

    def test_a_drain_waits_for_a_run_whose_sync_is_under_way(self):
        client = self.request_while_held("JOB.RUN", "manual")
        self.daemon.process.send_signal(signal.SIGINT)
        wait_for(lambda: refusal(self.daemon.call, "JOB.RESUME", "absent") == "BUSY")
        self.injector.disarm()
        run_id = client.read()
        self.assertEqual(self.daemon.process.wait(PATIENCE), 0)
        self.assertIn(f"run {run_id} ok", self.daemon.log.read_text())

    def test_an_event_is_published_only_after_its_sync(self):
        subscriber = self.enterContext(self.daemon.connect())
        subscriber.call("SUBSCRIBE", "events")
        self.request_while_held("JOB.PAUSE", "old")
        self.assertFalse(has_reply(subscriber))
        self.injector.disarm()
        self.assertEqual(subscriber.event()["event"], "paused")


class SlowSyncs(SlowDiskTest):
    def test_a_job_that_is_due_more_often_than_syncs_end_runs_every_slot(self):
        daemon = self.daemon
        write_jobs(daemon, tick={"every": "100ms", "overlap": "allow"})
        daemon.start()
        self.injector.arm(Fault("all", "sync", delay_ms=250))
        wait_runs(daemon, "tick", 30)
        self.assertGreater(self.injector.calls, 0)
        self.assertEqual(daemon.rows("tick", "missed") + daemon.rows("tick", "skipped"), [])
        self.assertEqual(self.assert_accounted(daemon, "tick", 100)["lost"], 0)


class LargeOutput(SlowDiskTest):
    def begin(self, size):
        """Start a run that prints so many bytes and then waits at self.gate."""
        self.gate, self.data = Gate(self.home), os.urandom(size // 2).hex().encode()
        (self.home / "data").write_bytes(self.data)
        command = (f"cat {self.home}/data; echo $PPID >{self.home}/pid;"
                   f"mv {self.home}/pid {self.home}/supervisor; {self.gate.wait}; exit 3")
        self.daemon.define(loud={"command": command, "max_output": "64M"}).start()
        self.run_id = self.daemon.call("JOB.RUN", "loud")
        wait_for((self.home / "supervisor").exists)

    def end(self):
        self.gate.open()
        supervisor = int((self.home / "supervisor").read_text())
        wait_for(lambda: not is_alive(supervisor))

    def assert_whole(self):
        entry = self.daemon.ended(self.run_id)
        self.assertEqual([entry[key] for key in ("result", "exit_code", "dropped_bytes")],
                         ["failed", 3, 0])
        self.assertEqual((self.daemon.rows("loud"), self.daemon.job("loud")["failures"]),
                         ([entry], 1))
        output = self.daemon.ctl("logs", "--run", self.run_id, text=False).stdout
        self.assertTrue(output == self.data, f"{len(output)} bytes, not those that were printed")

    def assert_whole_once_copied(self):
        wait_for(lambda: not os.listdir(self.daemon.state / "runs"), "the run file to go")
        self.assert_whole()

    def hold_in_mid_copy(self):
        self.begin(8 << 20)
        self.injector.hold("disk write", WRITE_IN_MID_COPY)
        self.end()
        self.injector.wait_calls(WRITE_IN_MID_COPY)

    def test_killing_an_adopted_run_while_its_output_is_copied_changes_nothing(self):
        self.begin(64 << 20)
        self.daemon.restart()
        self.injector.arm(Fault("database", "sync", delay_ms=100))
        self.end()
        self.injector.wait_calls(2)
        self.daemon.ctl("kill", "loud", status=None)
        self.injector.disarm()
        self.assert_whole_once_copied()

    def test_a_run_is_judged_and_readable_while_its_output_is_copied(self):
        self.hold_in_mid_copy()
        self.assert_whole()
        self.assertEqual(self.daemon.job("loud")["state"], "scheduled")
        self.injector.disarm()
        self.assert_whole_once_copied()

    def test_output_survives_a_kill_of_the_daemon_in_mid_copy(self):
        self.hold_in_mid_copy()
        os.kill(self.daemon.helper("aecron-store"), signal.SIGKILL)
        kill(self.daemon)
        self.injector.disarm()
        self.daemon.start()
        self.assert_whole()
        self.assert_whole_once_copied()

    def test_output_survives_a_kill_of_the_store_process_in_mid_copy(self):
        self.hold_in_mid_copy()
        os.kill(self.daemon.helper("aecron-store"), signal.SIGKILL)
        self.injector.disarm()
        self.assert_whole_once_copied()


if __name__ == "__main__":
    unittest.main()
