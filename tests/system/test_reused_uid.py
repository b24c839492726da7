"""An account that gets the uid of another gets nothing else with it."""

import json
import sqlite3
from contextlib import closing
from pathlib import Path

import sandbox
from harness import Refusal, wait_for
from sandbox import SPOOL, UIDS, HostTest, put

UID = UIDS["alice"]
SECRET = "classified"
WARNING = f"uid {UID} was alice's and is now dave's"


class ReusedUidTest(HostTest):
    """To the harness, "alice" stays the name of the uid and of the home."""

    def give_uid_to(self, name, old="alice"):
        for path in map(Path, ("/etc/passwd", "/etc/shadow")):
            text = ("\n" + path.read_text()).replace(f"\n{old}:", f"\n{name}:")[1:]
            put(path, text, path.stat().st_mode)

    def add(self, name, command, *keys, user="alice"):
        self.daemon.call("JOB.ADD", name, "schedule", "@manual", "env", f"KEY={SECRET}",
                         "command", command, *keys, user=user)

    def sql(self, statement):
        with closing(sqlite3.connect(self.daemon.state / "aecron.db")) as database, database:
            return database.execute(statement).fetchall()

    def assert_refused(self):
        for words in (("JOB.LIST",), ("JOB.EXPORT", "job"), ("HISTORY",), ("RUN.OUTPUT", 1),
                      ("CRONTAB.GET", ""), ("SUBSCRIBE", "events", "AFTER", 0), ("STATUS",)):
            with self.subTest(words), self.assertRaisesRegex(Refusal, "NOPERM .* another name"):
                self.daemon.call(*words, user="alice")


class Mismatch(ReusedUidTest):
    def test_the_new_account_runs_nothing_and_sees_nothing(self):
        self.daemon.start()
        self.add("job", "touch job", "notify.command", "touch notifier")
        self.add("probed", "true", "require.command", "touch probe")
        self.give_uid_to("dave")
        self.assert_refused()
        for job in ("job", "probed"):
            self.assertIn(WARNING, self.daemon.finish(f"alice/{job}")["reason"])
        wait_for(lambda: f"notify.command has failed ({WARNING}" in self.daemon.problems())
        self.assertEqual(list((self.home / "alice").iterdir()), [])
        with self.assertRaisesRegex(Refusal, "EXISTS .* still has the jobs of alice"):
            self.add("dave/gift", "true", user="root")
        self.daemon.restart()
        self.assert_refused()

    def test_a_scheduled_run_is_refused_before_anybody_asks(self):
        self.daemon.start()
        # $USER is the account that a run was checked against, which is a moment before its slot.
        self.daemon.call("JOB.ADD", "job", "every", "100ms", "command", "echo $USER >>names",
                         user="alice")
        wait_for((self.home / "alice/names").exists)
        self.give_uid_to("dave")
        wait_for(lambda: WARNING in json.dumps(self.daemon.call("EVENTS")))
        self.assertEqual(set((self.home / "alice/names").read_text().split()), {"alice"})

    def test_root_is_told_although_no_job_is_due(self):
        self.daemon.start()
        self.add("job", "true")
        self.give_uid_to("dave")
        wait_for(lambda: WARNING in self.daemon.problems())
        self.assertIn("aectl purge", self.run_as("root", "aectl", "health", status=1).stdout)
        self.assertEqual(self.daemon.problems("bob"), "")
        self.give_uid_to("alice", old="dave")
        wait_for(lambda: self.daemon.problems() == "")
        self.assertEqual(self.daemon.finish("alice/job")["result"], "ok")

    def test_the_history_of_a_deleted_job_is_kept_from_the_new_account(self):
        self.daemon.start()
        self.add("job", "echo $KEY")
        self.daemon.finish("alice/job")
        self.daemon.call("JOB.DEL", "job", user="alice")
        self.daemon.restart()
        self.give_uid_to("dave")
        self.assert_refused()

    def test_a_user_who_left_nothing_is_forgotten(self):
        self.daemon.start()
        self.daemon.call("STATUS", user="alice")
        self.give_uid_to("dave")
        self.add("job", "id -un")
        self.assertEqual(self.daemon.finish("dave/job")["output"], "dave\n")
        self.assertEqual(self.daemon.problems(), "")

    def test_a_second_name_for_a_uid_is_no_mismatch(self):
        put("/etc/passwd", Path("/etc/passwd").read_text() + f"ally:x:{UID}:{UID}::/:/bin/sh\n")
        self.daemon.start()
        self.add("ally/job", "id -un", user="root")
        self.assertEqual(self.daemon.finish("alice/job")["output"], "alice\n")
        self.assertEqual(self.daemon.problems(), "")


class Unbound(ReusedUidTest):
    """The migration from schema 1 leaves owners with a name that was only the last one seen."""

    def setUp(self):
        super().setUp()
        self.daemon.start()
        self.add("job", "id -un")
        self.daemon.stop()
        self.sql("UPDATE owners SET is_bound = 0")

    def test_jobs_go_on_under_the_present_name_and_are_bound_to_it(self):
        self.give_uid_to("alicia")
        self.daemon.start()
        self.assertEqual(self.daemon.finish("alicia/job")["output"], "alicia\n")
        self.daemon.restart()
        self.give_uid_to("dave", old="alicia")
        self.assert_refused()

    def test_an_account_that_had_gone_by_then_is_bound_by_its_last_name(self):
        passwd = Path("/etc/passwd").read_text()
        self.remove_user("alice")
        self.daemon.start()
        self.assertEqual(self.daemon.finish("alice/job")["result"], "error")
        self.daemon.stop()
        put("/etc/passwd", passwd)
        self.give_uid_to("dave")
        self.daemon.start()
        self.assert_refused()


class Remedies(ReusedUidTest):
    def test_adopt_gives_a_renamed_account_its_jobs_and_history(self):
        self.daemon.start()
        self.add("job", "id -un")
        self.daemon.finish("alice/job")
        self.give_uid_to("alicia")
        self.run_as("alice", "aectl", "adopt", "alice", status=1)
        self.daemon.ctl("adopt", "alice")
        self.assertEqual(self.daemon.problems(), "")
        self.daemon.restart()
        self.assertEqual(self.run_as("alice", "aectl", "logs", "job").stdout, "alice\n")
        self.assertEqual(self.daemon.finish("alicia/job")["output"], "alicia\n")

    def test_purge_leaves_the_new_account_nothing_and_others_everything(self):
        self.daemon.start_with_crontabs()
        self.run_as("alice", "crontab", "-", input=f"@yearly echo {SECRET}\n")
        self.add("large", "yes $KEY | head -c 6000000", "max_output", "8M")
        self.add("job", "echo $KEY; false", "notify.command", "false")
        self.add("deleted", "echo $KEY")
        self.add("going", "sleep 600")
        self.add("job", "echo kept", user="bob")
        for job in ("alice/large", "alice/job", "alice/deleted", "bob/job"):
            self.daemon.finish(job)
        self.daemon.call("JOB.DEL", "alice/deleted")
        self.daemon.call("JOB.RUN", "alice/going")
        self.daemon.wait_rows("alice/going", "running")
        self.run_as("alice", "aectl", "pause", "--all", "--reason", SECRET)
        self.give_uid_to("dave")
        self.daemon.ctl("purge", UID)

        status = self.daemon.call("STATUS")
        self.assertEqual((status["running"], status["undelivered"], status["problems"]), (0, 0, []))
        self.assertFalse((SPOOL / "alice").exists())
        with self.daemon.connect("alice") as dave:
            self.assertEqual([*dave.pages("JOB.LIST"), *dave.pages("HISTORY")], [])
            dave.call("SUBSCRIBE", "events", "AFTER", 0)
            self.daemon.call("JOB.ADD", "new", "schedule", "@manual", "command", "id -un",
                             user="alice")
            self.assertEqual(json.loads(dave.read()[2])["job"], "new")
        self.assertEqual(self.daemon.finish("dave/new")["output"], "dave\n")
        self.assertEqual(self.daemon.ctl("logs", "bob/job").stdout, "kept\n")
        self.daemon.stop()
        counts = {table: self.sql(f"SELECT count(*) FROM {table}")[0][0] for table in
                  ("jobs", "states", "usage", "runs", "output", "outbox", "windows")}
        self.assertEqual(counts, {**dict.fromkeys(counts, 2), "outbox": 0, "windows": 0})

    def test_purge_before_the_uid_is_reused_frees_it(self):
        self.daemon.start()
        self.add("job", "true")
        passwd = Path("/etc/passwd").read_text()
        self.remove_user("alice")
        with self.assertRaisesRegex(Refusal, "NOTFOUND no account has the uid"):
            self.daemon.call("OWNER.ADOPT", "alice")
        self.daemon.ctl("purge", "alice")
        put("/etc/passwd", passwd)
        self.give_uid_to("dave")
        self.assertEqual(self.daemon.listing("alice"), {})

    def test_a_living_account_is_not_purged(self):
        self.daemon.start_with_crontabs()
        self.run_as("alice", "crontab", "-", input="@yearly true\n")
        for user in ("alice", "root"):
            self.assertIn("still has the account",
                          self.run_as("root", "aectl", "purge", user, status=1).stderr)
        self.assertEqual(len(self.daemon.listing("alice")), 1)


if __name__ == "__main__":
    sandbox.main()
