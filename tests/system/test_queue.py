"""The queue for ad-hoc work: at --lock, --each, --after, --priority, lock, wait and logs -f."""

import json
import signal
import subprocess
import unittest

from harness import PATIENCE, DaemonTest, Gate, Refusal, lines, wait_for
from injector import Fault, Injector


class Queue(DaemonTest):
    def setUp(self):
        super().setUp()
        self.daemon.start()
        self.gate = Gate(self.home)
        self.log = self.home / "order"

    def each(self, commands, *flags, **run):
        return self.daemon.ctl("at", "now", "--lock", "q", "--each", "-", *flags,
                               input="\n".join(commands), **run)

    def marks(self, words, *flags):
        self.each([f"echo {word} >>{self.log}" for word in words], *flags)

    def items(self, state):
        return [run for run in self.daemon.json("lock", "q")[0]["runs"] if run["state"] == state]

    def settled(self, state, count):
        wait_for(lambda: len(self.items(state)) == count)
        return self.items(state)

    def spawn(self, *words):
        process = subprocess.Popen([self.daemon.programs / "bin/aectl", *words], text=True,
                                   env=self.daemon.env, stdout=subprocess.PIPE,
                                   stderr=subprocess.PIPE)
        self.addCleanup(process.communicate)
        self.addCleanup(process.kill)
        return process

    def test_items_list_and_run_by_priority_and_then_in_order(self):
        self.each([self.gate.wait])
        self.settled("holding", 1)
        self.marks("abc")
        self.marks("z", "--priority", "-1")
        self.marks("xy", "--priority", "5")
        queued = self.settled("queued", 6)
        self.assertEqual([(run["position"], run["command"][5]) for run in queued],
                         list(enumerate("xyabcz", 1)))
        self.assertRegex(self.daemon.ctl("lock").stdout, r"\n +1 +at-6 +queued +5 +echo x")
        self.daemon.restart(signal.SIGKILL)
        self.assertEqual(self.settled("queued", 6), queued)
        self.gate.open()
        self.daemon.ctl("wait", "--lock", "q")
        self.assertEqual("".join(lines(self.log)), "xyabcz")

    def test_the_order_outlasts_a_pause_whatever_jobs_came_and_went(self):
        self.each(["true"] * 8)
        self.daemon.ctl("wait", "--lock", "q")
        self.daemon.ctl("pause", "--lock", "q")
        self.marks("abcdef")
        self.marks("x", "--priority", "1")
        self.assertEqual("".join(run["command"][5] for run in self.items("paused")), "xabcdef")
        self.daemon.ctl("resume", "--lock", "q")
        self.daemon.ctl("wait", "--lock", "q")
        self.assertEqual("".join(lines(self.log)), "xabcdef")

    def test_a_capacity_is_durable_and_takes_effect_at_once(self):
        self.each([self.gate.wait] * 4)
        self.settled("queued", 3)
        self.daemon.ctl("lock", "q", "--capacity", 3)
        self.settled("holding", 3)
        self.daemon.restart(signal.SIGKILL)
        self.gate.open()
        self.daemon.ctl("wait", "--lock", "q")
        self.assertEqual(self.daemon.json("lock"), [{"lock": "q", "capacity": 3, "runs": []}])
        self.daemon.ctl("lock", "q", "--capacity", 1)
        self.assertEqual(self.daemon.restart(signal.SIGKILL).json("lock"), [])

    def test_bad_capacities_are_refused(self):
        self.daemon.ctl("lock", "q", "--capacity", 0, status=2)
        self.daemon.ctl("lock", "--capacity", 2, status=2)
        with self.daemon.connect() as connection:
            for i in range(64):
                connection.call("LOCK.SET", f"l{i}", 2)
            self.assertRaisesRegex(Refusal, "^LIMIT", connection.call, "LOCK.SET", "more", 2)
        self.daemon.config.write_text("locks: {db: 2}")
        self.daemon.ctl("reload")
        self.assertIn("settings", self.daemon.ctl("lock", "db", "--capacity", 3, status=1).stderr)

    def test_each_reads_a_file_as_people_save_it(self):
        self.daemon.ctl("pause", "--all")
        done = self.each(["\ufeffecho a\r", "\r", "# note", "  echo b"], "--json")
        self.assertEqual([job["name"] for job in json.loads(done.stdout)], ["at-1", "at-2"])
        self.assertEqual([run["command"] for run in self.items("paused")], ["echo a", "echo b"])

    def test_each_adds_all_or_none(self):
        for commands, cause in ((["true"] * 20000 + ["x" * 70000], "stdin:20001"),
                                (["true", "a\0b"], "NUL"), ([""], "no commands"),
                                (["true\rfalse"], "stdin:1: the line has a lone carriage"),
                                (["true", "# note\rfalse"], "stdin:2: the line has a lone"),
                                (["true"] * 100001, "at most 100000")):
            self.assertIn(cause, self.each(commands, status=1).stderr)
        self.each(["true"], "--", "true", status=2)
        with self.daemon.connect() as connection:
            connection.call("AT.STAGE", "true")
            self.assertRaises(Refusal, connection.call, "AT.STAGE", "")
            self.assertRaises(Refusal, connection.call, "AT.COMMIT", "", "at", "now")
        self.assertEqual(self.daemon.json("list"), [])

    def test_wait_tells_of_a_failure_before_or_during_the_wait(self):
        self.each(["true", "false"])
        self.assertIn("at-2: failed", self.daemon.ctl("wait", "--lock", "q", status=1).stderr)
        self.daemon.ctl("wait", "--lock", "q", status=1)
        self.daemon.ctl("wait", "at-1")
        self.daemon.ctl("delete", "--lock", "q")
        self.assertIn("nothing to wait for", self.daemon.ctl("wait", "--lock", "q").stderr)
        self.assertIn("at-9", self.daemon.ctl("wait", "at-9", status=1).stderr)

    def test_wait_times_out_and_follows_a_restart(self):
        self.each([self.gate.wait, "exit 3"])
        self.assertEqual(self.daemon.json("wait", "at-2", "--timeout", "50ms", status=124),
                         [{"job": "at-2", "over": False, "result": None}])
        wait = self.spawn("wait", "at-1", "at-2")
        logs = self.spawn("logs", "-f", "at-2")
        self.assertIn("waiting for at-2", logs.stderr.readline())
        wait_for(lambda: self.connections_of(wait) == 2)
        self.daemon.restart(signal.SIGKILL)
        self.gate.open()
        self.assertEqual((wait.wait(PATIENCE), logs.wait(PATIENCE)), (1, 0))
        self.assertIn("at-2: failed", wait.stderr.read())

    @staticmethod
    def connections_of(process):
        listing = subprocess.run(["ls", "-l", f"/proc/{process.pid}/fd"], capture_output=True)
        return listing.stdout.count(b"socket:")

    def test_wait_ends_for_a_job_that_is_never_idle(self):
        self.daemon.ctl("add", "busy", "--every", "50ms", "--overlap", "queue", "--", "sleep 0.2")
        self.daemon.wait_rows("busy", "ok")
        self.daemon.ctl("wait", "busy")

    def test_logs_waits_for_an_item_that_has_not_started(self):
        self.each([self.gate.wait, "echo late"])
        logs = self.spawn("logs", "-f", "at-2")
        self.assertIn("waiting for at-2", logs.stderr.readline())
        self.gate.open()
        self.assertEqual(logs.stdout.read(), "late\n")

    def test_after_waits_for_items_and_counts_those_that_are_gone(self):
        self.marks("a")
        self.daemon.ctl("wait", "at-1")
        self.daemon.ctl("at", "now", "--", f"{self.gate.wait}; echo c >>{self.log}")
        self.marks("de", "--after", "at-1,at-2")
        self.marks("b", "--after", "at-1")
        self.daemon.ctl("wait", "at-5")
        self.daemon.restart(signal.SIGKILL)
        self.assertEqual([run["job"] for run in self.items("waiting")], ["at-3", "at-4"])
        self.assertIn("at-1 has succeeded", self.daemon.ctl("why", "at-3").stdout)
        self.daemon.ctl("health")
        self.gate.open()
        self.daemon.ctl("wait", "--lock", "q")
        self.assertEqual("".join(lines(self.log)), "abcde")
        wait_for(lambda: not self.daemon.names())

    def test_an_item_gets_the_values_of_those_that_it_follows(self):
        self.each(['echo GONE=1 >"$AECRON_OUTPUT"'])
        self.daemon.ctl("wait", "at-1")
        self.daemon.restart()
        self.each([f'{self.gate.wait}; echo GOING=2 >"$AECRON_OUTPUT"'])
        self.marks(["$AECRON_IN_GONE$AECRON_IN_GOING"], "--after", "at-1,at-2")
        self.marks(["$AECRON_IN_GONE"], "--after", "at-3")
        self.gate.open()
        self.daemon.ctl("wait", "--lock", "q")
        self.assertEqual(lines(self.log), ["12", "1"])

    def test_a_failed_item_blocks_what_follows_until_it_is_mended(self):
        self.each([f"test ! -e {self.gate.path}"])
        self.marks("a", "--after", "at-1")
        self.marks("b", "--after", "at-2")
        self.assertIn("at-3: blocked", self.daemon.ctl("wait", "--lock", "q", status=1).stderr)
        self.gate.open()
        self.daemon.ctl("run", "--wait", "at-1")
        wait_for(lambda: not self.daemon.names())
        self.assertEqual(lines(self.log), ["a", "b"])

    def test_the_items_after_a_needless_failure_step_are_no_failure(self):
        self.each([self.gate.wait])
        self.marks("a", "--after", "at-1", "--run-if", "failure")
        self.marks("b", "--after", "at-2")
        self.marks("c", "--after", "at-3")
        self.gate.open()
        self.daemon.ctl("wait", "--lock", "q")
        wait_for(lambda: not self.daemon.names())
        self.daemon.restart()
        self.marks("d", "--after", "at-4")
        self.daemon.ctl("wait", "at-5")
        self.daemon.ctl("health")
        self.assertEqual(lines(self.log), [])

    def test_after_refuses_a_name_that_no_job_has_had(self):
        self.assertIn('"at-7"', self.each(["true"], "--after", "at-7", status=1).stderr)
        self.assertEqual(self.daemon.names(), [])

    def test_at_takes_every_flag_that_its_help_lists(self):
        listed = {option["name"] for option in self.daemon.json("help", "at")["options"]}
        self.assertLessEqual({"lock", "priority", "each", "after"}, listed)
        for flag in {option["name"] for option in self.daemon.json("help", "add")["options"]}:
            refusal = self.daemon.ctl("at", "never", f"--{flag}=1", status=None).stderr
            self.assertFalse(flag in listed and 'is for "aectl add"' in refusal, flag)


class FullDisk(DaemonTest):
    def test_a_refused_capacity_or_batch_leaves_nothing(self):
        injector = Injector(self.daemon)
        daemon = self.daemon.start()
        daemon.ctl("lock", "q", "--capacity", 2)
        for words in (("lock", "q", "--capacity", 5),
                      ("at", "now", "--lock", "q", "--each", "-")):
            injector.arm(Fault("database", "disk write"))
            daemon.ctl(*words, input=f"touch {self.home}/ran\ntrue", status=1)
            injector.disarm()
            daemon.wait_writable()
        self.assertEqual(daemon.restart().json("lock"), [{"lock": "q", "capacity": 2, "runs": []}])
        self.assertFalse((self.home / "ran").exists())


if __name__ == "__main__":
    unittest.main()
