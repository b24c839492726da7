"""Many users and one root daemon: accounts, namespaces, allow and deny files, quotas."""

import threading
import unittest
from contextlib import ExitStack
from pathlib import Path

import sandbox
from harness import Refusal, built_with, epoch, wait_for
from sandbox import CREW_GID, UIDS, HostTest, put

IDLE = ("schedule", "@manual")


class Accounts(HostTest):
    def run_for(self, user, command):
        self.daemon.write(f"jobs: {{job: {{schedule: '@manual', user: {user}, "
                          f"command: '{command}'}}}}")
        return self.daemon.start().finish("job")

    def test_a_job_has_the_ids_groups_and_home_of_its_user(self):
        row = self.run_for("alice", "id -u; id -G; echo $USER $LOGNAME $HOME >>/dev/stdout; pwd")
        uid, home = UIDS["alice"], self.home / "alice"
        self.assertEqual(row["output"], f"{uid}\n{uid} {CREW_GID}\nalice alice {home}\n{home}\n")

    def test_a_users_job_gets_nothing_of_roots_session(self):
        self.daemon.env["SSH_AUTH_SOCK"] = str(self.home / "agent")
        self.assertEqual(self.run_for("alice", "echo [$SSH_AUTH_SOCK]")["output"], "[]\n")

    @unittest.skipUnless(built_with("libpam"), "built without PAM")
    def test_pam_gives_limits_and_variables_and_the_session_is_closed(self):
        put("/etc/security/limits.d/alice.conf", "alice - nofile 77\n")
        put("/etc/environment", "FROM_PAM=yes\n")
        put("/etc/default/locale", "LANG=eo\n")
        hook = put("/run/hook", "#!/bin/sh\necho $PAM_TYPE $PAM_USER >>/run/sessions\n", 0o755)
        with open("/etc/pam.d/aecron", "a") as rules:
            rules.write(f"session required pam_exec.so {hook}\n")
        row = self.run_for("alice", "ulimit -n; echo $FROM_PAM $LANG")
        self.assertEqual(row["output"], "77\nyes eo\n")
        wait_for(lambda: Path("/run/sessions").read_text() ==
                 "open_session alice\nclose_session alice\n")

    @unittest.skipUnless(built_with("libpam"), "built without PAM")
    def test_roots_lines_in_the_systems_crontabs_get_a_session_too(self):
        put("/etc/environment", "FROM_PAM=yes\n")
        put("/etc/crontab", "@yearly root echo $FROM_PAM\n")
        [job] = self.daemon.start_with_crontabs().listing()
        self.assertEqual(self.daemon.finish(job)["output"], "yes\n")

    @unittest.skipUnless(built_with("libpam"), "built without PAM")
    def test_an_expired_account_runs_nothing(self):
        shadow = Path("/etc/shadow")
        shadow.write_text(shadow.read_text().replace("alice:*:19000:0:99999:7:::",
                                                     "alice:*:19000:0:99999:7::1:"))
        row = self.run_for("alice", "echo ran")
        self.assertEqual((row["result"], row["output"]), ("error", ""))
        self.assertIn('PAM refused the account "alice"', row["reason"])


class UsersTest(HostTest):
    def add(self, user, name, *keys):
        return self.daemon.call("JOB.ADD", name, "command", "id -un", *(keys or IDLE), user=user)

    def refused(self, pattern):
        return self.assertRaisesRegex(Refusal, pattern)


class Namespaces(UsersTest):
    def test_each_user_has_names_of_their_own_and_root_sees_all(self):
        self.daemon.start()
        for user in ("root", "alice", "bob"):
            self.run_as(user, "aectl", "add", "same", "--every", "1w", "--", "id", "-un")
            self.assertEqual(self.run_as(user, "aectl", "run", "--wait", "same").stdout,
                             user + "\n")
        self.daemon.restart()
        self.assertEqual(set(self.daemon.listing()), {"same", "alice/same", "bob/same"})
        self.assertEqual(set(self.daemon.listing("alice")), {"same"})
        self.assertEqual(self.daemon.ctl("logs", "bob/same").stdout, "bob\n")
        self.run_as("alice", "aectl", "rm", "same")
        self.assertEqual(set(self.daemon.listing()), {"same", "bob/same"})

    def test_a_job_that_root_adds_for_a_user_is_that_users(self):
        self.daemon.start()
        self.add("root", "alice/gift")
        self.assertEqual(set(self.daemon.listing("alice")), {"gift"})
        self.assertEqual(self.daemon.finish(f"{UIDS['alice']}/gift")["output"], "alice\n")
        with self.refused('NOTFOUND .* no user "nemo"'):
            self.add("root", "nemo/gift")

    def test_locks_and_dependencies_stay_with_their_owner(self):
        self.daemon.start()
        self.daemon.call("JOB.ADD", "first", *IDLE, "lock", "door", "command", "sleep 600",
                         user="bob")
        self.add("bob", "second", "after", "first")
        self.daemon.call("JOB.RUN", "bob/first")
        self.daemon.wait_rows("bob/first", "running")
        self.add("alice", "first", *IDLE, "lock", "door")
        self.add("alice", "second", "after", "first")
        self.daemon.call("JOB.RUN", "alice/first")
        self.daemon.wait_rows("alice/second", "ok")
        self.assertEqual(self.daemon.rows("bob/second"), [])
        self.daemon.call("JOB.KILL", "bob/first")

    def test_a_user_cannot_choose_another_user_or_a_private_notifier(self):
        self.daemon.config.write_text("notifiers: {ops: {mail: root}}")
        self.daemon.start()
        for keys in (("user", "root"), ("user", "0"), ("user", "bob"), ("notify.to", "ops")):
            with self.subTest(keys), self.refused("NOPERM"):
                self.add("alice", "job", *IDLE, *keys)
        self.assertEqual(self.daemon.listing(), {})


class Lists(UsersTest):
    def allowed(self, *keys):
        """Who may add such a job."""
        def may(user):
            try:
                return self.daemon.call("JOB.REPLACE", "job", "command", "true", *keys, user=user)
            except Refusal as refusal:
                self.assertRegex(str(refusal), f"NOPERM {user} is not allowed")
        return set(filter(may, UIDS))

    def test_allow_goes_before_deny_and_root_always_may(self):
        self.daemon.start()
        self.assertEqual(self.allowed(*IDLE), set(UIDS))
        put("/etc/cron.deny", "root\r\nalice")
        self.assertEqual(self.allowed(*IDLE), {"root", "bob", "carol"})
        put("/etc/cron.allow", "alice\nbobby\n")
        self.assertEqual(self.allowed(*IDLE), {"root", "alice"})

    def test_the_at_pair_governs_one_shots_and_the_cron_pair_the_rest(self):
        self.daemon.start_with_crontabs()
        put("/etc/cron.allow", "alice\n")
        put("/etc/at.allow", "bob\n")
        self.assertEqual(self.allowed("at", "2099-01-01"), {"root", "bob"})
        self.assertEqual(self.allowed("every", "1w"), {"root", "alice"})
        self.assertIn("at.allow", self.run_as("alice", "at", "now", status=1).stderr)
        self.assertIn("cron.allow", self.run_as("bob", "crontab", "-", status=1).stderr)

    def test_a_denied_user_can_stop_jobs_but_start_none(self):
        self.daemon.start()
        self.add("alice", "job")
        put("/etc/cron.deny", "alice\n")
        self.daemon.call("JOB.PAUSE", "job", user="alice")
        for command in ("JOB.RESUME", "JOB.RUN", "JOB.NOTIFY"):
            with self.subTest(command), self.refused("NOPERM"):
                self.daemon.call(command, "job", user="alice")
        self.daemon.call("JOB.DEL", "job", user="alice")
        with self.refused("NOPERM"):
            self.daemon.call("JOB.UNDELETE", "job", user="alice")

    def test_a_uid_with_no_account_gets_no_jobs(self):
        self.remove_user("carol")
        self.daemon.start()
        with self.refused(f"NOPERM uid {UIDS['carol']} has no account"):
            self.add("carol", "job")


class Quotas(UsersTest):
    def test_jobs_count_together_however_they_are_added(self):
        self.daemon.start_with_crontabs("users: {max_jobs: 3}")
        self.add("alice", "job")
        self.run_as("alice", "at", "noon", "tomorrow")
        self.run_as("alice", "crontab", "-", input="@yearly true\n@yearly :\n", status=1)
        self.run_as("alice", "crontab", "-", input="@yearly true\n")
        self.run_as("alice", "crontab", "-", input="@yearly :\n")
        with self.refused("LIMIT .* at most 3 jobs"):
            self.add("alice", "more")
        for number in range(4):
            self.add("root", f"job{number}")
        self.add("bob", "job")

    def test_patterns_are_bounded(self):
        self.daemon.start()
        for globs in (["*" * 257], ["*"] * 65):
            with self.refused("LIMIT"):
                self.daemon.call("JOB.LIST", *(w for glob in globs for w in ("MATCH", glob)))

    def test_crontabs_sent_at_once_are_all_answered(self):
        self.daemon.start_with_crontabs()
        table = "".join(f"@yearly true {number}\n" for number in range(1000))
        with ExitStack() as stack:
            connections = [stack.enter_context(self.daemon.connect("alice")) for _ in range(3)]
            for connection in connections:
                connection.socket.sendall(connection.encode("CRONTAB.SET", "", table))
            connections.pop(0).close()
            self.assertEqual([connection.read() for connection in connections], ["OK", "OK"])

    def keep_asking(self, connection, stop):
        while not stop.is_set():
            connection.call("JOB.LIST", *["MATCH", "*" + "[[:alpha:]]" * 23 + "?"] * 64)
            connection.call("TIMELINE", "2031-01-01", "2190-01-01", 500)

    def test_a_user_at_every_quota_costs_another_no_slot(self):
        self.daemon.config.write_text("users: {max_jobs: 100, max_connections: 4, max_runs: 4}\n"
                                      "max_runs: 12\ndrain: 1ms")
        self.daemon.start()
        self.daemon.call("JOB.ADD", "tick", "every", "2s", "overlap", "allow", "command", "true",
                         user="bob")
        stop = threading.Event()
        with ExitStack() as stack:
            connections = [stack.enter_context(self.daemon.connect("alice")) for _ in range(4)]
            for number in range(100):
                connections[0].call("JOB.STAGE", f"{number:a>128}", "every", "10ms",
                                    "command", "sleep 600")
            connections[0].call("JOB.COMMIT")
            with self.assertRaisesRegex((Refusal, OSError), "LIMIT|Broken pipe"):
                self.daemon.connect("alice")
            with self.refused("LIMIT"):
                connections[0].call("JOB.ADD", "more", *IDLE, "command", "true")
            wait_for(lambda: connections[0].call("STATUS")["waiting"] > 0)
            for connection in connections:
                thread = threading.Thread(target=self.keep_asking, args=(connection, stop))
                thread.start()
                stack.callback(thread.join)
            stack.callback(stop.set)
            self.daemon.wait_rows("bob/tick", "ok", len(self.daemon.rows("bob/tick")) + 2)
        states = [row["result"] for row in self.daemon.rows("bob/tick")]
        self.assertLessEqual(set(states), {"ok", "running"})
        slots = [epoch(row["slot"]) for row in self.daemon.rows("bob/tick")]
        self.assertEqual({later - slot for slot, later in zip(slots, slots[1:])}, {2})
        with self.daemon.connect() as connection:
            going = [row for row in connection.pages("HISTORY", "STARTED")
                     if row["owner"] == "alice"]
        self.assertEqual(len(going), 4)


if __name__ == "__main__":
    sandbox.main()
