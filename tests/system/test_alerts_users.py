"""Whose rights an alert has, and what users can learn of each other through monitoring."""

import json
import subprocess
from pathlib import Path

import sandbox
from harness import wait_for
from mocks import PROMTOOL, WebServer, at_least, needs_curl, needs_promtool
from sandbox import UIDS, HostTest, mails, put


class Users(HostTest):
    def setUp(self):
        super().setUp()
        self.web = WebServer(self)
        self.textfile = self.home / "aecron.prom"
        notifiers = {"private": {"mail": "private"}, "team": {"mail": "team", "shared": True},
                     "chat": {"webhook": f"{self.web.url}/t0ken", "shared": True}}
        put(self.daemon.config,
            json.dumps({"notifiers": notifiers, "metrics": {"textfile": str(self.textfile)}}))
        self.daemon.start()

    def fail_as(self, user, *flags):
        self.run_as(user, "aectl", "add", f"{user}-job", "--schedule", "@manual", *flags, "--",
                    "exit 3")
        self.run_as(user, "aectl", "run", "--wait", f"{user}-job", status=3)
        wait_for(lambda: self.daemon.call("STATUS")["undelivered"] == 0)

    def test_deliveries_run_as_the_owner(self):
        self.fail_as("alice", "--notify-to", "team", "--notify-command", "id -u >uid")
        self.assertEqual([(mail["uid"], mail["args"][-1]) for mail in mails()],
                         [(UIDS["alice"], "team")])
        self.assertEqual(int((self.home / "alice/uid").read_text()), UIDS["alice"])

    @needs_curl
    def test_a_shared_url_is_used_but_not_shown(self):
        self.fail_as("alice", "--notify-to", "chat")
        self.assertEqual(at_least(1, self.web.alerts)[0]["run"]["owner"], "alice")
        for command in ("export", "show", "why", "notify-test"):
            self.assertNotIn("t0ken", self.run_as("alice", "aectl", command, "alice-job").stdout)

    def test_a_notifier_that_is_not_shared_cannot_be_borrowed(self):
        put("/etc/aecron/aecrond.yaml", "notifiers: {team: {mail: team, shared: true}}")
        self.daemon.ctl("reload")
        self.run_as("alice", "aectl", "add", "job", "--schedule", "@manual", "--notify-to", "team",
                    "--", "exit 3")
        put("/etc/aecron/aecrond.yaml", "notifiers: {team: {mail: team}}")
        self.daemon.ctl("reload")
        self.run_as("alice", "aectl", "run", "--wait", "job", status=3)
        self.run_as("alice", "aectl", "notify-test", "job", status=1)
        self.assertIn('notifies "team"', self.run_as("alice", "aectl", "status").stdout)
        self.assertEqual((self.daemon.call("STATUS")["undelivered"], mails()), (0, []))

    def test_a_users_failure_is_critical_to_that_user_alone(self):
        self.fail_as("alice")
        for user, status in (("alice", 2), ("root", 0)):
            self.assertIn("job is failing",
                          self.run_as(user, "aectl", "health", status=status).stdout)

    def test_health_is_unknown_to_a_user_with_no_jobs(self):
        self.assertRegex(self.run_as("bob", "aectl", "health", status=3).stdout,
                         "^UNKNOWN: this user has no jobs")

    def test_monitoring_shows_no_other_users_jobs(self):
        with self.daemon.connect("bob") as watcher:
            watcher.call("SUBSCRIBE", "events")
            self.fail_as("alice")
            self.fail_as("bob")
            self.assertEqual(json.loads(watcher.read()[2])["job"], "bob-job")
        for command in ("metrics", "timeline", "status", "health"):
            self.assertNotIn("alice", self.run_as("bob", "aectl", command, status=None).stdout)
        self.assertIn('owner="alice"', self.daemon.ctl("metrics").stdout)
        self.fail_as("root")
        wait_for(lambda: self.textfile.exists() and "root-job" in self.textfile.read_text())
        self.assertNotIn("alice", self.textfile.read_text())

    @needs_promtool
    def test_promtool_accepts_an_awkward_owner(self):
        passwd = Path("/etc/passwd")
        put(passwd, passwd.read_text().replace("carol:", 'CORP\\c "\u00e9"\udcff:', 1))
        self.run_as("carol", "aectl", "add", "job", "--every", "52w", "--", "true")
        text = self.daemon.ctl("metrics").stdout
        self.assertIn('owner="CORP\\\\c \\"\u00e9\\"', text)
        subprocess.run([PROMTOOL, "check", "metrics"], input=text, text=True, check=True)


if __name__ == "__main__":
    sandbox.main()
