"""Secrets stay out of the history, the database's files, alerts, pings, metrics and terminals."""

import json
import os
import pty
import random

import sandbox
from harness import Gate, wait_for
from mocks import WebServer, at_least, needs_curl
from sandbox import HostTest, mails, put

SECRET = "hunter2-hunter3"


class Secrets(HostTest):
    def add(self, command, *flags):
        self.run_as("alice", "aectl", "add", "job", "--schedule", "@manual", *flags, "--", command)

    def run_job(self, status=0):
        self.run_as("alice", "aectl", "run", "--wait", "job", status=status)
        return self.logs()

    def logs(self):
        return self.run_as("alice", "aectl", "logs", "job").stdout

    def files_with(self, text):
        """The files of the state directory that hold the text."""
        def holds(path):
            try:
                return text.encode() in path.read_bytes()
            except (FileNotFoundError, IsADirectoryError):
                return False
        return [path.name for path in self.daemon.state.rglob("*") if holds(path)]


class EnvFile(Secrets):
    def setUp(self):
        super().setUp()
        self.env_file(f"TOKEN={SECRET}\n")
        self.daemon.start()

    def env_file(self, text):
        put(self.home / "alice/env", text, 0o600, "alice")

    def test_a_traced_value_reaches_no_history_backup_mail_or_alert(self):
        self.add('set -x; test "$TOKEN" = wrong', "--env-file", "env", "--notify-mail", "alice",
                 "--notify-command", "cat >part; mv part alert", "--notify-when", "failure,output")
        self.assertIn("test ${TOKEN} = wrong", self.run_job(status=1))
        wait_for((self.home / "alice/alert").exists)
        self.daemon.ctl("backup", self.daemon.state / "copy")
        for text in ((self.home / "alice/alert").read_text(), at_least(1, mails)[0]["text"]):
            self.assertIn("${TOKEN}", text)
            self.assertNotIn(SECRET, text)
        self.assertIn("copy", self.files_with("test ${TOKEN}"))
        self.assertEqual(self.files_with(SECRET), [])

    def test_a_value_is_masked_across_reads_and_in_live_output(self):
        self.add('printf "ready %.7s" "$TOKEN"; until test -e go; do sleep 0.02; done; '
                 'printf "%s, %.4s" "${TOKEN#???????}" "$TOKEN"', "--env-file", "env")
        run = self.daemon.call("JOB.RUN", "job", user="alice")
        self.assertEqual(wait_for(lambda: self.daemon.call("RUN.OUTPUT", run)["data"]), "ready ")
        (self.home / "alice/go").touch()
        self.daemon.ended(run)
        self.assertEqual(self.daemon.call("RUN.OUTPUT", run)["data"], "ready ${TOKEN}, hunt")

    def test_short_values_paths_and_the_locale_stay(self):
        plain = {"PIN": "1234567", "PATH": "/usr/bin:/bin", "HOME": "/var/spool",
                 "TZ": "Europe/Berlin", "LANG": "en_GB.UTF-8", "LC_TIME": "de_DE.UTF-8"}
        self.env_file("".join(f"{name}={value}\r\n" for name, value in plain.items()) +
                      "KEY=12345678")
        self.add("echo $KEY " + " ".join(f"${name}" for name in plain), "--env-file", "env")
        self.assertEqual(self.run_job().split(), ["${KEY}", *plain.values()])

    def test_quoted_and_rejoined_values_are_masked(self):
        self.env_file('WORD="it\'s a secret"\nPEM="first-line\nsecond-line"\n')
        self.add('set -x; : "$WORD"; set +x; echo $PEM', "--env-file", "env", "--shell",
                 "/bin/bash")
        self.assertEqual(self.run_job(), "+ : '${WORD}'\n+ set +x\n${PEM} ${PEM}\n")

    def test_the_last_value_of_the_largest_file_is_masked(self):
        last = f"TOKEN={SECRET}"
        lines = "".join(f"V{n:04}={n:01017}\n" for n in range(1023))
        self.env_file(lines + "FILL=".ljust(1023 - len(last), "x") + "\n" + last)
        self.daemon.call("JOB.ADD", "roots", "schedule", "@manual", "command", "echo $V0500 $TOKEN",
                         "env_file", self.home / "alice/env")
        self.assertEqual(self.daemon.output(self.daemon.run("roots")["id"]), "${V0500} ${TOKEN}\n")


class AtJobs(Secrets):
    def setUp(self):
        super().setUp()
        self.daemon.start()

    def submit(self, script, when="now", secret=SECRET, size=3000):
        """The secret comes first and last in the environment."""
        env = {"A": secret, "FILL": "x" * size, "Z": secret}
        done = self.run_as("alice", "at", when, input=script, env=env)
        return done.stderr.split("job ")[1].split()[0]

    def test_success_wipes_the_environment_and_keeps_the_history(self):
        gate = Gate(self.home / "alice")
        number = self.submit(f"{gate.wait}; echo ${{#A}}")
        self.assertNotEqual(self.files_with(SECRET), [])
        gate.open()
        wait_for(lambda: not self.files_with(SECRET))
        self.daemon.restart()
        self.assertEqual(self.run_as("alice", "aectl", "logs", f"at-{number}").stdout, "15\n")

    def test_removal_wipes_each_job_and_spares_the_others(self):
        chance = random.Random(1)
        jobs = {self.submit("true", "tomorrow", f"secret-{n:03}", chance.randrange(2500)):
                f"secret-{n:03}" for n in range(40)}
        removed = chance.sample(sorted(jobs), 30)
        self.run_as("alice", "atrm", *removed)
        wait_for(lambda: not any(self.files_with(jobs[number]) for number in removed))
        self.daemon.restart()
        for number in jobs.keys() - removed:
            self.assertIn(jobs[number], self.run_as("alice", "at", "-c", number).stdout)

    def test_replacing_the_job_wipes_it(self):
        name = "at-" + self.submit("true", "tomorrow")
        self.run_as("alice", "aectl", "add", "--replace", name, "--every", "52w", "--", "true")
        wait_for(lambda: not self.files_with(SECRET))

    def test_purging_its_owner_wipes_it(self):
        self.submit("true", "tomorrow")
        self.remove_user("alice")
        self.daemon.ctl("purge", "alice")
        wait_for(lambda: not self.files_with(SECRET))

    def test_a_removed_job_cannot_come_back_without_its_environment(self):
        number = self.submit("true", "tomorrow")
        self.run_as("alice", "atrm", number)
        self.assertIn("submit it again",
                      self.run_as("alice", "aectl", "undelete", f"at-{number}", status=1).stderr)

    def test_a_failed_job_keeps_its_environment_for_a_rerun(self):
        name = "at-" + self.submit('test -e mended && test "${#A}" = 15')
        self.daemon.wait_rows(f"alice/{name}", "failed")
        self.daemon.restart()
        (self.home / "alice/mended").touch()
        self.run_as("alice", "aectl", "run", "--wait", name)
        wait_for(lambda: not self.files_with(SECRET))

    def test_a_script_from_atd_is_wiped_with_the_environment_that_it_sets(self):
        script = f"#!/bin/sh\n# atrun uid=0 gid=0\nA={SECRET}; export A\ntrue\n"
        self.run_as("alice", "atrm", self.submit(script, "tomorrow", "other"))
        wait_for(lambda: not self.files_with(SECRET))


class Outsiders(Secrets):
    @needs_curl
    def test_pings_carry_no_output(self):
        web = WebServer(self)
        self.daemon.start()
        self.add(f"echo {SECRET}; test ! -e broken", "--notify-ping", f"{web.url}/id")
        self.run_job()
        at_least(2, web.accepted)
        (self.home / "alice/broken").touch()
        self.run_job(status=1)
        pings = at_least(4, web.accepted)
        self.assertIn(b"exit", pings[3].body)
        self.assertEqual([ping.path for ping in pings if SECRET.encode() in ping.body], [])

    def test_a_crontabs_comments_stay_out_of_the_metrics(self):
        textfile = self.home / "aecron.prom"
        crontab = put("/etc/cron.d/db", f"# The password is {SECRET}\n0 0 1 1 * root true\n")
        imported = self.daemon.ctl("import", crontab).stdout
        self.assertIn(SECRET, imported)
        put(self.daemon.jobs / "db.yaml", imported)
        self.daemon.start_with_crontabs(f"metrics: {{textfile: {textfile}}}")
        wait_for(lambda: textfile.exists() and "aecron_job_info{" in textfile.read_text())
        self.assertNotIn(SECRET, textfile.read_text() + self.daemon.ctl("metrics").stdout)

    def on_terminal(self, *args):
        leader, follower = pty.openpty()
        self.addCleanup(os.close, leader)
        self.run_as("root", "aectl", *args, capture_output=False, stdout=follower)
        os.write(follower, b"\0")
        os.close(follower)
        shown = b""
        while not shown.endswith(b"\0"):
            shown += os.read(leader, 65536)
        return shown.decode()

    def test_bidirectional_controls_are_escaped_on_a_terminal(self):
        controls = "\u061c\u200e\u200f\u202a\u202b\u202c\u202d\u202e\u2066\u2067\u2068\u2069"
        self.daemon.start()
        self.add(f"echo '\u05d0{controls}'", "--description", controls)
        self.assertEqual(self.run_job(), f"\u05d0{controls}\n")
        for command in (["logs"], ["show"], ["export"], ["show", "--json"]):
            shown = self.on_terminal(*command, "alice/job")
            self.assertIn("\u05d0", shown)
            self.assertEqual(set(shown) & set(controls), set(), command)
        self.assertIn(controls, json.dumps(json.loads(shown[:-1]), ensure_ascii=False))
        exported = self.run_as("alice", "aectl", "export", "job").stdout
        self.run_as("bob", "aectl", "add", "-f", "-", input=exported)
        self.assertEqual(self.daemon.job("bob/job")["description"], controls)

    @needs_curl
    def test_a_user_of_a_shared_notifier_does_not_learn_its_url(self):
        web = WebServer(self)
        web.body = f"no such hook as /404/{SECRET}".encode()
        self.daemon.config.write_text(
            f"notifiers: {{chat: {{webhook: '{web.url}/404/{SECRET}', shared: true}}}}")
        self.daemon.start()
        self.add("false", "--notify-to", "chat")
        self.run_job(status=1)
        wait_for(lambda: "no such hook" in self.daemon.problems("alice"))
        self.assertNotIn("hunter", self.daemon.problems("alice"))


if __name__ == "__main__":
    sandbox.main()
