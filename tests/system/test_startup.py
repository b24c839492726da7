"""Starting aecrond: flags, the state directory, and being a service."""

import contextlib
import json
import os
import re
import signal
import socket
import sqlite3
import subprocess
import unittest

from harness import (AECROND, AECTL, PATIENCE, SOURCE, STRANGER, DaemonTest,
                     can_run_as_stranger, is_alive, jobs_yaml, wait_asleep, wait_for)


def mode(path):
    return path.stat().st_mode & 0o777


class Time(DaemonTest):
    def test_a_zone_that_cannot_be_read_is_refused(self):
        for zone, cause in [("Europe/Berlim", "Europe/Berlin"), (":Nowhere", "Nowhere"),
                            (f"{self.home}/absent", "not a readable time zone")]:
            self.daemon.env["TZ"] = zone
            self.assertIn(cause, self.daemon.refusal())
        self.daemon.env.update(TZ="Europe/Berlin", TZDIR=str(self.daemon.jobs))
        self.assertIn("install tzdata", self.daemon.refusal())

    def test_utc_and_posix_rules_need_no_tzdata(self):
        for zone in "", "UTC", ":Etc/UTC", "GMT", "CET-1CEST,M3.5.0,M10.5.0/3", "<+03>-3":
            self.daemon.env.update(TZ=zone, TZDIR=str(self.daemon.jobs))
            self.daemon.start().stop()

    def test_a_step_while_the_daemon_was_down_leaves_an_event(self):
        daemon = self.daemon.start()
        for days, want in (0, []), (2, ["back"]), (-400, ["forward", "back"]):
            daemon.stop()
            with contextlib.closing(sqlite3.connect(daemon.state / "aecron.db")) as db, db:
                db.execute("UPDATE daemon SET alive_at = alive_at + ?, seal = NULL",
                           (days * 86400_000,))
            daemon.start()
            wait_for(lambda: want == [re.search(r"stepped (\w+)", event["text"])[1] for event
                                      in daemon.json("events") if event["kind"] == "step"])


class Flags(DaemonTest):
    def aecrond(self, *flags):
        return subprocess.run([AECROND, *flags], env=self.daemon.env, capture_output=True,
                              text=True, timeout=PATIENCE)

    def test_a_bad_flag_is_named_and_nothing_is_made(self):
        for flags, cause in [(["--bogus"], "--bogus"), (["--jobs"], "--jobs"), (["stray"], "stray"),
                             (["--log-format", "xml"], "xml"), (["--socket", ""], "empty")]:
            done = self.aecrond("--state-dir", self.daemon.state, *flags)
            self.assertEqual(done.returncode, 2, done)
            self.assertIn(cause, done.stderr.splitlines()[0])
        self.assertFalse(self.daemon.state.exists())

    def test_help_and_version(self):
        self.assertIn("Example:", self.aecrond("--help").stdout)
        self.assertRegex(self.aecrond("--version").stdout, r"^aecrond \d+\.\d+")

    def test_a_named_path_must_exist(self):
        for flag in "--jobs", "--crontab", "--config":
            self.assertIn(f"{flag} {self.home}/absent: No such file",
                          self.daemon.refusal(flag, self.home / "absent"))

    def test_a_socket_that_cannot_be_made_is_an_error(self):
        self.assertIn("too long", self.daemon.refusal("--socket", self.home / ("x" * 108)))
        self.daemon.socket.write_text("precious")
        self.assertIn("is not a socket", self.daemon.refusal())
        self.assertEqual(self.daemon.socket.read_text(), "precious")

    def test_relative_paths_and_a_file_named_twice(self):
        self.daemon.define(one={}).start("--jobs", "jobs.d/", "--jobs", "./jobs.d/jobs.yaml",
                                         "--state-dir", "here", cwd=self.home)
        self.assertEqual(self.daemon.problems(), "")
        self.assertEqual(self.daemon.job("one")["source"], f"{self.daemon.jobs}/jobs.yaml")
        self.assertTrue((self.home / "here/aecron.db").exists())

    def test_with_jobs_the_default_directory_is_not_read(self):
        (self.home / "other.yaml").write_text(jobs_yaml(named={}))
        self.daemon.define(unnamed={}).start("--jobs", self.home / "other.yaml")
        self.assertEqual(self.daemon.names(), ["named"])

    def test_json_logs(self):
        self.daemon.define(one={}).start("--log-format", "json").run("one")
        self.daemon.stop()
        entries = [json.loads(line) for line in self.daemon.log.read_text().splitlines()]
        self.assertIn("one", [entry.get("job") for entry in entries])

    def test_with_no_daemon_aectl_says_where_it_looked(self):
        for command in ["list"], ["ping"], ["status"], ["run", "x"], ["history"], ["reload"]:
            done = self.daemon.ctl(*command, status=3)
            self.assertIn(str(self.daemon.socket), done.stderr)
            self.assertIn("start one with: aecrond", done.stderr)
        self.daemon.start().stop(signal.SIGKILL)
        self.daemon.ctl("list", status=3)


class State(DaemonTest):
    def assert_refused_untouched(self, cause):
        def files():
            return {path.name: path.read_bytes() for path in self.daemon.state.glob("aecron.db*")
                    if path.stat().st_size and not path.name.endswith("-shm")}
        before = files()
        for _ in range(2):
            self.assertIn(cause, self.daemon.refusal())
            self.assertEqual(files(), before)

    def execute(self, script):
        with contextlib.closing(sqlite3.connect(self.daemon.state / "aecron.db")) as db:
            db.executescript(script)

    def test_a_newer_database(self):
        self.daemon.start().stop()
        for change in "PRAGMA user_version = 999", "INSERT INTO migrations (version) VALUES (999)":
            self.execute(change)
            self.assert_refused_untouched("newer aecron")

    def test_a_foreign_database_in_place_of_ours(self):
        self.daemon.start().stop()
        for path in self.daemon.state.glob("aecron.db*"):
            path.unlink()
        self.execute("CREATE TABLE recipes (name)")
        self.assert_refused_untouched("not a database of aecron's")

    def test_a_foreign_database(self):
        self.daemon.state.mkdir(0o700)
        self.execute("CREATE TABLE recipes (name)")
        self.assert_refused_untouched("not a database of aecron's")

    def test_a_file_that_is_no_database(self):
        self.daemon.state.mkdir(0o700)
        for content in "dear diary\n" * 500, "short":
            (self.daemon.state / "aecron.db").write_text(content)
            self.assert_refused_untouched("move it away")

    def test_a_second_daemon_leaves_the_first_alone(self):
        pidfile = self.home / "pid"
        pid = self.daemon.start("--pidfile", pidfile).process.pid
        self.assertIn(f"another aecrond (pid {pid})",
                      self.daemon.refusal("--socket", self.home / "other", "--pidfile", pidfile))
        self.assertIn("already listening",
                      self.daemon.refusal("--state-dir", self.home / "other", "--pidfile", pidfile))
        self.assertEqual(pidfile.read_text(), f"{pid}\n")
        self.assertEqual(self.daemon.call("STATUS")["pid"], pid)

    def test_a_socket_that_outlives_its_daemon_is_replaced(self):
        with socket.socket(socket.AF_UNIX) as inherited:
            inherited.bind(str(self.daemon.socket))
            # The process that calls listen() is the one that the socket names.
            subprocess.run(["true"], preexec_fn=inherited.listen, check=True)
            with open(self.daemon.log, "w") as log:
                self.daemon.process = subprocess.Popen(self.daemon.command(), env=self.daemon.env,
                                                       stderr=log)
            wait_for(lambda: "started" in self.daemon.log.read_text())
            self.assertEqual(self.daemon.call("PING"), "PONG")

    def test_the_state_is_private_whatever_the_umask(self):
        self.daemon.define(talk={"command": "echo secret; exec sleep 60"}).start(umask=0)
        self.daemon.begin("talk")
        for path in self.daemon.state, *self.daemon.state.rglob("*"):
            self.assertEqual(mode(path), 0o700 if path.is_dir() else 0o600, path)
        self.assertEqual(mode(self.daemon.socket), 0o666 if os.geteuid() == 0 else 0o600)

    def test_a_session_finds_an_own_daemon_that_began_outside_any(self):
        self.daemon.start()
        (self.home / "xdg/aecron").mkdir(parents=True)
        (self.home / "xdg/aecron/control.sock").symlink_to(self.daemon.socket)
        env = {"XDG_STATE_HOME": f"{self.home}/xdg", "XDG_RUNTIME_DIR": f"{self.home}/session",
               "TMPDIR": str(self.home)}
        done = subprocess.run([AECTL, "--user", "ping"], env=env, capture_output=True, text=True)
        self.assertEqual(done.stdout, "PONG\n", done.stderr)

    @unittest.skipUnless(os.geteuid() != 0 or can_run_as_stranger(), "needs a user but root")
    def test_a_users_daemon_needs_no_flags(self):
        daemon, user = self.daemon, {"user": STRANGER} if os.geteuid() == 0 else {}
        self.home.chmod(0o777)
        del daemon.env["AECRON_SOCKET"], daemon.env["AECRON_STATE_DIR"]
        daemon.env.update(XDG_CONFIG_HOME=f"{self.home}/etc", XDG_STATE_HOME=f"{self.home}/var",
                          XDG_RUNTIME_DIR=f"{self.home}/run")
        daemon.command = lambda: [AECROND]
        daemon.socket = self.home / "run/aecron/control.sock"
        daemon.jobs = self.home / "etc/aecron/jobs.d"
        daemon.start(**user).jobs.mkdir(parents=True)
        daemon.define(mine={"command": "echo hello"})
        wait_for(daemon.names)
        self.assertEqual(daemon.ctl("--user", "run", "--wait", "mine", **user).stdout, "hello\n")
        self.assertEqual([mode(daemon.socket), mode(self.home / "var/aecron")], [0o600, 0o700])
        daemon.stop()
        self.assertEqual(daemon.ctl("--user", "logs", "mine", **user).stdout, "hello\n")

    def start_in_session(self, **user):
        """Gives the session's variables."""
        self.home.chmod(0o777 if user else 0o700)
        (self.home / "greet").write_text("#!/bin/sh\nexec /usr/bin/env\n")
        (self.home / "greet").chmod(0o755)
        session = {"PATH": f"{self.home}:/usr/bin:/bin", "SSH_AUTH_SOCK": f"{self.home}/agent",
                   "DBUS_SESSION_BUS_ADDRESS": f"unix:path={self.home}/bus",
                   "XDG_RUNTIME_DIR": str(self.home)}
        self.daemon.env.update(session, TOKEN="private")
        self.daemon.start(**user)
        return {f"{name}={value}" for name, value in session.items()}

    @unittest.skipUnless(os.geteuid() != 0 or can_run_as_stranger(), "needs a user but root")
    def test_a_users_daemon_passes_on_its_session_and_no_more(self):
        user = {"user": STRANGER} if os.geteuid() == 0 else {}
        session = self.start_in_session(**user)
        added = self.daemon.ctl("add", "job", "--schedule", "@manual", "--", "greet", **user)
        self.assertEqual(added.stderr, "")
        seen = set(self.daemon.ctl("run", "--wait", "job", **user).stdout.splitlines())
        self.assertEqual(seen & {*session, "TOKEN=private"}, session)

    @unittest.skipUnless(os.geteuid() == 0, "needs root")
    def test_roots_daemon_passes_on_no_session(self):
        session = self.start_in_session()
        self.daemon.ctl("add", "job", "--schedule", "@manual", "--", "env")
        seen = set(self.daemon.ctl("run", "--wait", "job").stdout.splitlines())
        self.assertEqual(seen & {*session, "AECRON_JOB=job"}, {"AECRON_JOB=job"})

    def test_the_readmes_first_command_works_as_written(self):
        line = re.search(r"^\$ aectl (add poll .*)", (SOURCE / "README.md").read_text(), re.M)[1]
        self.daemon.start()
        self.assertIn("no ./poll here", self.daemon.ctl(*line.split(), cwd=self.home).stderr)
        self.daemon.ctl("rm", "poll")
        (self.home / "poll").write_text("#!/bin/sh\necho polled $1\n")
        (self.home / "poll").chmod(0o755)
        self.assertEqual(self.daemon.ctl(*line.split(), cwd=self.home).stderr, "")
        self.daemon.ctl("run", "poll")
        run = self.daemon.wait_rows("poll", "ok")[0]
        self.assertEqual(self.daemon.output(run["id"]), "polled --quick\n")


class Service(DaemonTest):
    def test_the_background_daemon_is_ready_when_the_command_returns(self):
        pidfile = self.home / "pid"
        subprocess.run(self.daemon.command("--daemon", "--pidfile", pidfile), env=self.daemon.env,
                       capture_output=True, timeout=PATIENCE, check=True)
        pid = int(pidfile.read_text())
        try:
            self.assertEqual(self.daemon.call("STATUS")["pid"], pid)
            self.assertEqual(os.getsid(pid), pid)
            self.assertIn("already running", self.daemon.refusal("--daemon"))
        finally:
            os.kill(pid, signal.SIGTERM)
        wait_for(lambda: not is_alive(pid))
        self.assertFalse(pidfile.exists() or self.daemon.socket.exists())

    def test_readiness_is_reported_and_jobs_do_not_inherit_the_socket(self):
        self.daemon.define(env={"command": "env"})
        for name in str(self.home / "notify"), f"@{self.home}":
            with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
                manager.settimeout(PATIENCE)
                manager.bind(name.replace("@", "\0"))
                self.daemon.env["NOTIFY_SOCKET"] = name
                self.daemon.start("--container")
                self.assertIn(b"READY=1", manager.recv(100))
            self.assertNotIn("NOTIFY_SOCKET", self.daemon.output(self.daemon.run("env")["id"]))
            self.daemon.stop()

    def test_the_daemon_starts_with_no_standard_descriptors(self):
        self.daemon.define(one={}).start(prefix=["sh", "-c", 'exec "$@" <&- >&- 2>&-', "sh"])
        self.assertEqual(self.daemon.run("one")["result"], "ok")

    def test_an_idle_daemon_makes_no_context_switches(self):
        self.daemon.define(rare={"every": "4000d"}, once={}).start().run("once")
        wait_asleep(self.daemon.process.pid, 2.1)
        wait_asleep(self.daemon.helper("aecron-store"), 2.1)

    def test_the_daemon_feeds_the_watchdog_of_systemd(self):
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
            manager.settimeout(PATIENCE)
            manager.bind(str(self.home / "notify"))
            self.daemon.env.update(NOTIFY_SOCKET=str(self.home / "notify"), WATCHDOG_USEC="200000")
            self.daemon.define(env={"command": "env"}).start("--container")
            heard = b""
            while heard.count(b"WATCHDOG=1") < 3:
                heard += manager.recv(100)
            self.assertNotIn("WATCHDOG", self.daemon.output(self.daemon.run("env")["id"]))


if __name__ == "__main__":
    unittest.main()
