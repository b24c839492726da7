"""The audit trail: who changed what, in aectl events and in the log."""

import json
import signal
from pathlib import Path

import sandbox
from harness import Connection, DaemonTest, Refusal, lines, wait_for
from injector import Fault, Injector

MANUAL = "schedule", "@manual", "command", "true"


def trail(daemon):
    """Oldest first, as (who, what)."""
    with daemon.connect() as connection:
        return [tuple(event["text"].removeprefix("by ").split(": ", 1))
                for event in reversed(connection.pages("EVENTS")) if event["kind"] == "audit"]


class Changes(DaemonTest):
    def done(self):
        return [what for _, what in trail(self.daemon)]

    def test_confirmed_changes_survive_a_crash_and_are_in_the_log(self):
        call = self.daemon.start("--log-format", "json").call
        call("JOB.ADD", "job", *MANUAL)
        run = self.daemon.run("job")["id"]
        for request in (["JOB.PAUSE", "job", "FOR", "2h", "REASON", "new disk"],
                        ["JOB.SHOW", "job"], ["JOB.RESUME", "job"], ["JOB.KILL", "job"],
                        ["LOCK.SET", "db", 2], ["WINDOW.ADD", "", "db*", "TAG", "x"],
                        ["RELOAD"], ["JOB.DEL", "job"]):
            call(*request)
        self.assertRaises(Refusal, call, "JOB.DEL", "job")
        self.daemon.stop(signal.SIGKILL)
        logged = [line for line in map(json.loads, lines(self.daemon.log)) if "user" in line]
        self.daemon.start()
        self.assertEqual(self.done(), [
            "add job schedule ... command ...", f"run job -> {run}",
            "pause job --for 2h --reason 'new disk'", "resume job", "kill job -> 0",
            "resize lock db 2", "pause 'db*' --tag x", "reload", "delete job -> 1"])
        self.assertEqual([(line["user"], line["message"]) for line in logged],
                         [(who, f"by {who}: {what}") for who, what in trail(self.daemon)])
        self.assertEqual([line.get("job") for line in logged], ["job"] * 5 + [None] * 3 + ["job"])

    def test_values_stay_out_and_a_reason_stays_on_its_line(self):
        self.daemon.start().ctl("add", "job", "--every", "1h", "--env", "A=hunter2", "--",
                                "echo", "reason", "hunter2")
        self.daemon.ctl("at", "now + 1 hour", "--", "echo hunter2")
        self.daemon.call("JOB.PAUSE", "job", "REASON", "é" * 400)
        self.daemon.call("JOB.PAUSE", "job", "REASON", "x\nby mallory: \x1b[2J")
        shown = self.daemon.ctl("events").stdout + self.daemon.log.read_text()
        self.assertEqual(len(self.done()), 4)
        self.assertNotRegex(shown, r"(?m)hunter2|^by mallory|\x1b")

    def test_a_batch_names_its_jobs_and_an_aborted_transaction_leaves_nothing(self):
        with self.daemon.start().connect() as connection:
            for name in "ab":
                connection.call("JOB.STAGE", name, *MANUAL)
            connection.call("JOB.COMMIT")
            for last in "absent", "b":
                for request in ["MULTI"], ["JOB.PAUSE", "a"], ["JOB.DEL", last]:
                    connection.call(*request)
                connection.send("EXEC")
                connection.read()
        self.assertEqual(self.done(), ["add --file -> 2: a, b", "pause a", "delete b -> 1"])

    def test_a_change_that_is_undone_says_so(self):
        injector = Injector(self.daemon, sandbox.BUILD_TREE / "tests/faults/shim.so")
        self.daemon.start().call("JOB.ADD", "kept", *MANUAL)
        injector.arm(Fault("database", "disk write"))
        self.assertRaises(Refusal, self.daemon.call, "JOB.DEL", "kept")
        injector.disarm()
        self.daemon.wait_writable()
        self.assertEqual([who.split(",")[0] == "undone" for who, _ in trail(self.daemon)],
                         [False, False, True])
        self.assertIn("delete kept", self.done()[-1])


class Users(sandbox.HostTest):
    def test_each_entry_names_its_user(self):
        self.daemon.start_with_crontabs()
        self.run_as("alice", "crontab", "-", input="KEY=hunter2\n@yearly true\n")
        self.run_as("bob", "aectl", "add", "own", "--schedule", "@manual", "--", "true")
        self.daemon.call("CRONTAB.DEL", "alice")
        self.daemon.ctl("pause", "bob/*")
        self.assertEqual([(who.split()[0], what.split(" ...")[0])
                          for who, what in trail(self.daemon)],
                         [("alice", "install crontab"), ("bob", "add own schedule"),
                          ("root", "remove crontab alice"), ("root", "pause 'bob/*'")])

    def test_root_is_named_with_the_uid_that_logged_in(self):
        if lines(Path("/proc/self/loginuid")) != ["4294967295"]:
            self.skipTest("needs a process whose login uid is not set yet")
        self.daemon.start()
        self.run_as("root", "sh", "-c", "printf 61001 >/proc/self/loginuid && aectl reload")
        self.assertEqual(trail(self.daemon), [("root (login uid 61001)", "reload")])

    def test_leaving_early_does_not_hide_a_crontab(self):
        with self.daemon.start_with_crontabs().connect("alice") as connection:
            connection.call("CRONTAB.SET", "", "")
            connection.send("CRONTAB.SET", "", "@yearly true\n")
        wait_for(lambda: len(trail(self.daemon)) == 2)
        self.assertRegex(": ".join(trail(self.daemon)[1]), "^alice: install crontab")

    def test_a_user_flushes_out_only_that_users_entries(self):
        self.daemon.start().call("JOB.ADD", "job", *MANUAL)
        self.daemon.call("JOB.ADD", "job", *MANUAL, user="bob")
        with self.daemon.connect("alice") as connection:
            connection.call("JOB.ADD", "job", *MANUAL)
            connection.socket.sendall(Connection.encode("JOB.KILL", "job") * 4500)
            self.assertEqual({connection.read() for _ in range(4500)}, {0})
        self.assertEqual([who.split()[0] for who, _ in trail(self.daemon)],
                         ["root", "bob"] + ["alice"] * 1000)


if __name__ == "__main__":
    sandbox.main()
