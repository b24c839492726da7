"""Values from AECRON_OUTPUT on their way through a pipeline."""

import signal
import sqlite3
import unittest
from contextlib import closing

import sandbox
from harness import AECTL, DaemonTest, Gate, wait_for
from sandbox import HostTest
from test_sandbox import IS_BUILT

SHOW = "env | grep ^AECRON_IN_ | sort"


def gives(text, **keys):
    """A job that writes this format of printf(1) to its file."""
    return {"command": ["sh", "-c", 'printf "$0" >>"$AECRON_OUTPUT"', text], **keys}


def inputs(daemon, job, count=1):
    run = daemon.wait_rows(job, "ok", count)[count - 1]
    return daemon.output(run["id"]).replace("AECRON_IN_", "").splitlines()


class Values(DaemonTest):
    def test_the_nearest_ancestor_wins_and_text_stays_text(self):
        odd = f"'$(touch {self.home}/ran)' \"a=b\" "
        daemon = self.daemon.define(
            a=gives(f"FAR=a\nNEAR=a\nPATH=/nowhere\nODD={odd}\n"),
            b=gives("NEAR=first\nNEAR=b\n", after="a"), c={"after": "b"},
            d={"after": "c", "command": SHOW + '; [ "$PATH" != /nowhere ]'}).start()
        daemon.run("a")
        self.assertEqual(inputs(daemon, "d"), ["FAR=a", "NEAR=b", f"ODD={odd}", "PATH=/nowhere"])
        self.assertFalse((self.home / "ran").exists())
        self.assertIn({"name": "NEAR", "value": "b", "job": "b"},
                      daemon.call("RUN.INFO", daemon.rows("d")[0]["id"])["values"])

    def test_a_file_from_windows_is_the_same(self):
        daemon = self.daemon.define(a=gives(r"\357\273\277A=1\r\n\r\n \nB=\r\nC=3"),
                                    b={"after": "a", "command": SHOW}).start()
        daemon.run("a")
        self.assertEqual(inputs(daemon, "b"), ["A=1", "B=", "C=3"])

    def test_a_bad_file_fails_the_run_with_the_cause(self):
        cases = {"words": ("A=1\nsecret words\n", "line 2 of AECRON_OUTPUT is not NAME=VALUE"),
                 "name": ("1A=1\n", "line 1"), "heading": ("#0 other\n", "line 1"),
                 "nul": (r"A=\0", "NUL"), "large": ("A=%65535s", "maximum of 64 KiB")}
        daemon = self.daemon.define(**{name: gives(text) for name, (text, _) in cases.items()},
                                    full=gives("A=%65534s"),
                                    child={"after": "words", "command": SHOW, "run_if": "always"})
        daemon.start()
        for name, (_, cause) in cases.items():
            run = daemon.run(name)
            self.assertEqual((run["result"], run.get("values")), ("failed", None))
            self.assertIn(cause, run["reason"])
            self.assertNotIn("secret", run["reason"])
        self.assertEqual(inputs(daemon, "child"), [])
        self.assertEqual(len(daemon.run("full")["values"][0]["value"]), 65534)

    def test_a_secret_is_neither_stored_nor_passed_on(self):
        secrets = self.home / "secrets"
        secrets.write_text("TOKEN=open-sesame\n")
        daemon = self.daemon.define(
            leaks={"command": r'printf "A=1\nURL=x:$TOKEN@y" >"$AECRON_OUTPUT"',
                   "env_file": str(secrets)},
            clean=gives("A=open-ses", env_file=str(secrets))).start()
        run = daemon.run("leaks")
        self.assertEqual((run["result"], run.get("values")), ("failed", None))
        self.assertIn("line 2 of AECRON_OUTPUT has a value from env_file", run["reason"])
        self.assertEqual(daemon.run("clean")["values"][0]["value"], "open-ses")

    def test_two_that_are_equally_near_must_agree(self):
        daemon = self.daemon.define(
            top=gives("SHARED=1"), left=gives("N=1", after="top"), right=gives("N=2", after="top"),
            same=gives("N=1", after="top"), clash={"after": ["left", "right"]},
            agree={"after": ["left", "same"], "command": SHOW},
            nearer={"after": ["clash", "right"], "run_if": "always", "command": SHOW}).start()
        daemon.run("top")
        (row,) = daemon.wait_rows("clash", "error")
        self.assertRegex(row["reason"], "(left and right|right and left) gave different .* N;")
        self.assertEqual(daemon.job("clash")["problem"], "failing")
        self.assertEqual(inputs(daemon, "agree"), ["N=1", "SHARED=1"])
        self.assertEqual(inputs(daemon, "nearer"), ["N=2", "SHARED=1"])

    def test_they_pass_failed_and_blocked_steps_but_a_failure_gives_none(self):
        daemon = self.daemon.define(
            a=gives("DIR=/work"),
            b={"after": "a", "command": 'echo DIR=/lost >"$AECRON_OUTPUT"; false',
               "retry": {"attempts": 2, "delay": "10ms"}},
            c={"after": "b"}, tidy={"after": "c", "run_if": "always", "command": SHOW}).start()
        daemon.run("a")
        self.assertEqual(inputs(daemon, "tidy"), ["DIR=/work"])

    def test_they_outlast_a_crash_and_serve_a_run_by_hand(self):
        gate = Gate(self.home)
        daemon = self.daemon.define(
            a=gives("A=1"), c={"after": "b", "command": SHOW},
            b={"after": "a", "command": f'echo up; {gate.wait}; echo B=2 >"$AECRON_OUTPUT"'})
        daemon.start().run("a")
        wait_for(lambda: daemon.output(daemon.wait_rows("b", "running")[0]["id"]))
        daemon.stop(signal.SIGKILL)
        gate.open()
        self.assertEqual(inputs(daemon.start(), "c"), ["A=1", "B=2"])
        daemon.restart().run("c")
        self.assertEqual(inputs(daemon, "c", 2), ["A=1", "B=2"])

    def test_each_slot_has_its_own(self):
        daemon = self.daemon.define(
            a={"every": "200ms", "command": 'echo "SLOT=$AECRON_SLOT" >"$AECRON_OUTPUT"',
               "overlap": "allow"},
            slow={"after": "a", "command": "sleep 0.5", "overlap": "allow"},
            b={"after": "slow", "overlap": "allow",
               "command": '[ "$AECRON_IN_SLOT" = "$AECRON_SLOT" ]'}).start()
        daemon.wait_rows("b", "ok", 3)
        self.assertEqual(daemon.rows("b", "failed"), [])

    def test_a_program_that_closes_its_descriptors_can_write(self):
        script = ("import subprocess; subprocess.run('echo A=1 >$AECRON_OUTPUT', shell=True, "
                  "check=True, close_fds=True)")
        daemon = self.daemon.define(a={"command": ["/usr/bin/python3", "-c", script]}).start()
        self.assertEqual(daemon.run("a")["values"], [{"name": "A", "value": "1", "job": "a"}])

    def test_they_go_with_their_entry(self):
        daemon = self.daemon.define(a=gives("A=1")).start()
        run_id = daemon.run("a")["id"]
        daemon.stop()
        with closing(sqlite3.connect(daemon.state / "aecron.db")) as db:
            self.assertEqual(db.execute("SELECT id FROM variables").fetchall(), [(run_id,)])
            db.execute("DELETE FROM runs WHERE id = ?", [run_id])
            self.assertEqual(db.execute("SELECT id FROM variables").fetchall(), [])


class OtherUsers(HostTest):
    def try_with(self, **keys):
        daemon = self.daemon.define(
            a=gives("A=1", **keys), b={"after": "a", "command": SHOW, **keys},
            alone={"command": 'echo A=1 >"$AECRON_OUTPUT"; ls /proc/$$/fd; true', **keys}).start()
        daemon.run("a")
        self.assertEqual(inputs(daemon, "b"), ["A=1"])
        self.assertEqual(daemon.output(daemon.run("alone")["id"]).split(), ["0", "1", "2"])

    def test_a_job_with_a_user(self):
        self.try_with(user="alice")

    @unittest.skipUnless(IS_BUILT, "built without the sandbox")
    def test_a_job_in_a_sandbox(self):
        self.try_with(user="alice", sandbox=True)

    def test_an_item_of_a_users_queue_gives_values_to_one_that_is_added_later(self):
        daemon = self.daemon.start()
        self.run_as("alice", AECTL, "at", "now", "--lock", "q", "--", *gives("A=1")["command"])
        self.run_as("alice", AECTL, "wait", "--lock", "q")
        self.run_as("alice", AECTL, "at", "now", "--after", "at-1", "--", SHOW)
        self.assertEqual(inputs(daemon, "alice/at-2"), ["A=1"])

    def test_a_users_run_reads_no_more_than_its_share(self):
        daemon = self.daemon.start()
        for name in "abc":
            self.run_as("alice", AECTL, "add", name, "--schedule", "@manual", "--",
                        *gives(f"{name}=%60000s")["command"])
        self.run_as("alice", AECTL, "add", "join", "--after", "a,b,c", "--", "true")
        for name in "abc":
            self.run_as("alice", AECTL, "run", "--wait", name)
        (row,) = daemon.wait_rows("alice/join", "error")
        self.assertIn("exceed the maximum of 128 KiB", row["reason"])


if __name__ == "__main__":
    sandbox.main()
