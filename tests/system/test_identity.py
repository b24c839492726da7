"""Nobody becomes another user, or gets past PAM and the lists, by a side door."""

import json
import unittest
from pathlib import Path

import sandbox
from harness import SOURCE, built_with, wait_for
from mocks import WebServer, at_least, needs_curl
from sandbox import HostTest, mails, put

RULES = Path("/etc/pam.d/aecron")


class IdentityTest(HostTest):
    def add(self, user, *keys, name="job"):
        self.daemon.call("JOB.ADD", name, "schedule", "@manual", *keys, user=user)

    def edit(self, path, old, new):
        text = Path(path).read_text()
        self.assertIn(old, text)
        put(path, text.replace(old, new), Path(path).stat().st_mode)


@unittest.skipUnless(built_with("libpam"), "built without PAM")
class OneDoor(IdentityTest):
    def test_limits_bind_the_probe_the_job_the_notifier_and_sendmail(self):
        put("/etc/security/limits.d/alice.conf", "alice - nofile 77\n")
        put("/usr/sbin/sendmail", "#!/bin/sh\nulimit -n >mail\n", 0o755)
        self.daemon.start()
        self.add("alice", "require.command", "ulimit -n >probe", "command", "ulimit -n >job; false",
                 "notify.command", "ulimit -n >notifier", "notify.mail", "alice")
        self.daemon.finish("alice/job")
        wait_for(lambda: self.daemon.call("STATUS")["undelivered"] == 0)
        self.assertEqual({path.name: path.read_text() for path in (self.home / "alice").iterdir()},
                         dict.fromkeys(("probe", "job", "notifier", "mail"), "77\n"))

    def test_an_expired_account_runs_no_probe_no_notifier_and_no_sendmail(self):
        self.daemon.start()
        self.add("alice", "require.command", "touch probe", "command", "touch job",
                 "notify.command", "touch notifier", "notify.mail", "alice")
        self.edit("/etc/shadow", "alice:*:19000:0:99999:7:::", "alice:*:19000:0:99999:7::1:")
        self.assertRegex(self.daemon.finish("alice/job")["reason"], "^PAM refused .* has expired")
        for kind in ("command", "mail"):
            wait_for(lambda: f"notify.{kind} has failed (PAM refused" in self.daemon.problems())
        self.assertEqual((list((self.home / "alice").iterdir()), mails()), ([], []))

    @needs_curl
    def test_a_shared_webhook_hears_of_an_account_that_pam_refuses(self):
        web = WebServer(self)
        put(self.daemon.config,
            json.dumps({"notifiers": {"ops": {"webhook": web.url, "shared": True}}}))
        put(RULES, "account required pam_deny.so\n")
        self.daemon.start()
        self.add("alice", "command", "true", "notify.to", "ops")
        self.daemon.finish("alice/job")
        self.assertIn("PAM refused", at_least(1, web.alerts)[0]["text"])


@unittest.skipUnless(built_with("libpam"), "built without PAM")
class PamRules(IdentityTest):
    def test_missing_rules_are_a_problem_once_a_job_needs_them(self):
        RULES.unlink()
        self.daemon.start()
        self.add("root", "command", "true")
        self.assertEqual(self.daemon.problems(), "")
        for user, keys in (("alice", ()), ("root", ("user", "bob"))):
            self.add(user, "command", "true", *keys, name="other")
            self.assertIn(f"{RULES} is missing",
                          self.run_as("root", "aectl", "health", status=1).stdout)
            self.daemon.call("JOB.DEL", "other", user=user)
        self.add("alice", "command", "true")
        put(RULES, (SOURCE / "etc/aecron.pam").read_text())
        self.assertEqual(self.daemon.problems(), "")

    def test_a_locked_password_stops_no_job(self):
        self.edit("/etc/shadow", "alice:*:", "alice:!*:")
        self.daemon.start()
        self.add("alice", "command", "true")
        self.assertEqual(self.daemon.finish("alice/job")["result"], "ok")

    def test_the_rules_for_red_hat_apply_access_conf(self):
        put("/etc/pam.d/system-auth", "".join(f"{kind} required pam_permit.so\n"
                                              for kind in ("auth", "account", "session")))
        put(RULES, (SOURCE / "contrib/packaging/rpm/aecron.pam").read_text())
        put("/etc/security/access.conf", "-:alice:cron\n")
        self.daemon.start()
        for user, result in (("alice", "error"), ("bob", "ok")):
            self.add(user, "command", "true")
            self.assertEqual(self.daemon.finish(f"{user}/job")["result"], result)


class Lists(IdentityTest):
    def test_crons_lists_govern_one_shots_until_at_has_its_own(self):
        def submit(user, status):
            return self.run_as(user, "aectl", "add", "job", "--at", "2099-01-01",
                               "--retry-attempts", 1000000, "--", "false", status=status).stderr
        put("/etc/cron.allow", "bob\n")
        self.daemon.start()
        self.assertIn("cron.allow", submit("alice", 1))
        self.assertIn("cron.allow", self.run_as("alice", "at", "now", status=1).stderr)
        submit("bob", 0)
        put("/etc/at.deny", "")
        submit("alice", 0)


class Messages(IdentityTest):
    def error(self, *args, user="root", **run):
        return self.run_as(user, "aectl", *args, status=1, **run).stderr

    def test_root_is_told_whose_job_an_error_is_about(self):
        self.daemon.start()
        self.add("alice", "command", "true", name="backup")
        again = "owner: alice\njobs: {backup: {schedule: '@manual', command: 'true'}}\n"
        self.assertIn('"alice/backup" already exists', self.error("add", "-f", "-", input=again))
        self.assertIn('"backup" already', self.error("add", "-f", "-", input=again, user="alice"))
        self.assertIn('"alice/bakup"; did you mean "alice/backup"',
                      self.error("run", "alice/bakup"))
        for command in ("undelete", "backfill", "notify-test"):
            self.assertIn("alice/backup", self.error(command, "alice/backup"))
            self.assertNotIn("alice/", self.error(command, "backup", user="alice"))
        self.assertIn("aectl run alice/backup --slot",
                      self.error("backfill", "alice/backup", "--from", "2h", "--until", "1h"))
        put(self.daemon.jobs / "alice.yaml", again)
        self.assertIn('"backup" of this file\'s owner already exists', self.error("reload"))
        put(self.daemon.jobs / "alice.yaml", again.replace("backup", "other"))
        self.run_as("root", "aectl", "reload")
        self.assertIn('"alice/other" comes from', self.error("delete", "alice/other"))

    def test_a_run_in_its_grace_is_shown_as_stopping(self):
        self.daemon.start()
        self.add("alice", "kill_grace", "30s", "command", "trap '' TERM; touch ready; sleep 60")
        self.daemon.call("JOB.RUN", "alice/job")
        wait_for((self.home / "alice/ready").exists)
        self.run_as("alice", "aectl", "kill", "job")
        self.assertIn("stopping: it was killed", self.run_as("alice", "aectl", "history").stdout)
        self.assertIn("is being stopped, because it was killed",
                      self.run_as("alice", "aectl", "why", "job").stdout)
        self.run_as("alice", "aectl", "kill", "job")
        wait_for(lambda: "stopping" not in self.run_as("alice", "aectl", "history").stdout)


class SharedNotifiers(IdentityTest):
    @needs_curl
    def test_a_users_alert_names_the_owner_and_pings_nothing_of_roots(self):
        hook, ping, own = (WebServer(self) for _ in range(3))
        put(self.daemon.config, json.dumps({"notifiers": {"ops": {
            "webhook": hook.url, "ping": ping.url, "mail": "ops", "shared": True}}}))
        self.daemon.start()
        self.add("alice", "command", "test -e seen || { touch seen; exit 1; }", "notify.to", "ops",
                 "notify.webhook", own.url, name="backup")
        self.daemon.finish("alice/backup")
        self.daemon.finish("alice/backup")
        wait_for(lambda: self.daemon.call("STATUS")["undelivered"] == 0)
        alert = at_least(2, hook.alerts)[1]
        self.assertEqual((alert["job"], alert["run"]["job"], alert["owner"]),
                         ("alice/backup", "alice/backup", "alice"))
        self.assertRegex(alert["text"], "^alice/backup on .* has recovered")
        self.assertIn("recovery: alice/backup on", mails()[1]["message"]["Subject"])
        self.assertEqual([(alert["job"], alert["owner"]) for alert in own.alerts()],
                         [("backup", "alice")] * 2)
        self.assertEqual(ping.requests, [])


if __name__ == "__main__":
    sandbox.main()
