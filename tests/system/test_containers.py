"""aecrond --container, also as PID 1 of a namespace with a read-only root."""

import os
import pty
import signal
import subprocess
import sys

import sandbox
from harness import AECROND, AECTL, PATIENCE, DaemonTest, lines, wait_for
from sandbox import HostTest, put

# Above 2**31, unless that is too much for setpriv on a 32-bit system.
STRANGER = min(2500010202, sys.maxsize)
ORPHANS = "for n in $(seq 10); do (setsid sleep 100 >/dev/null 2>&1 &); done"


class Container(DaemonTest):
    def start(self, job, settings="", **popen):
        self.daemon.config.write_text(settings)
        self.daemon.write(f"jobs:\n  job: {{schedule: '@reboot', workdir: {self.home}, {job}}}")
        self.daemon.start("--container", **popen)

    def test_only_a_container_passes_on_its_environment_and_prints_output(self):
        self.daemon.env["FOO"] = "bar"
        self.start("command: 'echo [$FOO]'")
        wait_for(lambda: "job | [bar]" in lines(self.daemon.log))
        self.daemon.restart()
        self.assertEqual(self.daemon.ctl("run", "--wait", "job").stdout, "[]\n")
        self.assertNotIn("[]", self.daemon.log.read_text())

    def test_a_crontab_sends_mail_only_if_it_asks_for_it(self):
        table = self.home / "table"
        table.write_text("@yearly echo one\nMAILTO=ops\n@yearly sleep 2\n")
        for flags, mailed in ((), [True, True]), (("--container",), [False, True]):
            self.daemon.start("--crontab", table, *flags)
            names = sorted(job["job"] for job in self.daemon.json("list"))
            shown = [self.daemon.ctl("show", name).stdout for name in names]
            self.assertEqual(["mail" in text for text in shown], mailed)
            self.daemon.stop()

    def test_term_drains_then_terminates_then_kills(self):
        self.start("kill_grace: 1s, command: 'trap \": >termed\" TERM; touch begun; "
                   "while [ -e begun ]; do sleep 0.05; done'", "drain: 500ms")
        wait_for((self.home / "begun").exists)
        (self.home / "asked").touch()
        self.daemon.stop()
        asked, termed = ((self.home / name).stat().st_mtime for name in ("asked", "termed"))
        self.assertGreater(termed - asked, 0.45)
        row = self.daemon.start().rows("job")[0]
        self.assertEqual((row["result"], row["signal"]), ("interrupted", signal.SIGKILL))

    def test_a_run_that_ends_within_the_drain_is_left_alone_and_its_alert_goes_out(self):
        command = "touch begun; until grep -q stopping log; do sleep 0.05; done; exit 3"
        self.start(f"command: '{command}', notify: {{command: 'cat >{self.home}/alert'}}",
                   "drain: 1m")
        wait_for((self.home / "begun").exists)
        self.daemon.stop()
        wait_for(lambda: '"exit_code":3' in "".join(lines(self.home / "alert")))

    def test_the_drain_flag_goes_before_the_setting(self):
        self.daemon.config.write_text("drain: 1h")
        self.daemon.define(job={"command": "echo begun; exec sleep 600"})
        self.daemon.start("--container", "--drain", "50ms").begin("job")
        self.daemon.stop()
        self.assertIn("waiting up to 50ms", self.daemon.log.read_text())
        self.assertEqual(self.daemon.start().rows("job")[0]["result"], "interrupted")
        done = subprocess.run(self.daemon.command("--drain", "25"), capture_output=True, text=True,
                              env=self.daemon.env, timeout=PATIENCE)
        self.assertEqual((done.returncode, "such as 25s" in done.stderr), (2, True))

    def test_warnings_do_not_speak_of_debians_cron(self):
        table = self.home / "crontab"
        table.write_text("61 * * * * bad\n0 0 * * 5#2 echo \\\\\n@yearly no newline")
        self.assertIn("Debian", self.daemon.ctl("check", table, status=1).stderr)
        text = self.daemon.ctl("check", "--container", table, status=1).stderr
        self.assertRegex(text, "(?s)error.*N#K.*backslash")
        self.daemon.start("--container", "--crontab", table)
        self.assertNotIn("Debian", text + self.daemon.log.read_text())

    def assert_unread_output_blocks_nothing(self, reader, writer):
        self.addCleanup(os.close, reader)
        self.addCleanup(os.close, writer)
        self.start("timeout: 1s, command: 'seq 200000; sleep 60'", stdout=writer, stderr=writer)
        self.daemon.wait_rows("job", "timeout")
        self.daemon.ctl("add", "next", "--every", "50ms", "--", "seq 50000")
        self.assertIn("not copied to stdout", self.daemon.wait_rows("next", "ok", 2)[1]["reason"])

    def test_a_stalled_pipe_blocks_nothing(self):
        self.assert_unread_output_blocks_nothing(*os.pipe())

    def test_a_stalled_terminal_blocks_nothing(self):
        self.assert_unread_output_blocks_nothing(*pty.openpty())


class Isolated(HostTest):
    def boot(self, writable):
        """Start the daemon as PID 1, with only this directory writable."""
        put("/etc/aecron/jobs.d/jobs.yaml", "jobs: {job: {every: 100ms, command: id -u}}")
        self.env = {"PATH": os.environ["PATH"], "TMPDIR": str(self.home / "tmp")}
        script = f"""set -e
            mkdir {writable}; mount -t tmpfs -o uid={STRANGER},mode=700 tmpfs {writable}
            for m in / /tmp /etc /run /var/lib; do
                ! mountpoint -q $m || mount -o remount,bind,ro $m
            done
            exec setpriv --reuid {STRANGER} --regid {STRANGER} --clear-groups \
                {AECROND} --container"""
        with open(self.daemon.log, "a") as log:
            self.outer = subprocess.Popen([*sandbox.UNSHARE, "sh", "-c", script], stdout=log,
                                          stderr=log, env=self.env)
        self.addCleanup(self.outer.wait)
        self.addCleanup(self.outer.kill)
        wait_for(lambda: self.outer.poll() is not None or
                 f"job | {STRANGER}" in lines(self.daemon.log))
        self.assertIsNone(self.outer.poll(), self.daemon.log.read_text())
        [self.pid] = self.children(self.outer.pid)

    @staticmethod
    def children(pid, *match):
        found = subprocess.run(["pgrep", "-P", str(pid), *match], capture_output=True)
        return [int(word) for word in found.stdout.split()]

    def inside(self, *args, status=0):
        """Run aectl as "docker exec" does."""
        done = subprocess.run(["nsenter", f"-t{self.pid}", "-m", "-p", f"-S{STRANGER}",
                               f"-G{STRANGER}", AECTL, *args], capture_output=True, text=True,
                              env=self.env, timeout=PATIENCE)
        self.assertEqual(done.returncode, status, done)
        return done.stdout

    def shut_down(self):
        os.kill(self.pid, signal.SIGTERM)
        self.assertEqual(self.outer.wait(PATIENCE), 0, self.daemon.log.read_text())

    def test_any_uid_runs_on_temporary_state_and_says_so(self):
        self.boot(self.home / "tmp")
        self.assertIn("no state volume", self.daemon.log.read_text())
        self.assertIn(f'owner="{STRANGER}"', self.inside("metrics"))
        self.shut_down()

    def test_the_state_volume_may_be_the_only_writable_directory(self):
        self.boot("/var/lib/aecron")
        self.assertNotIn("no state volume", self.daemon.log.read_text())
        self.assertIn("/var/lib/aecron/control.sock", self.inside("status", "--json"))
        self.shut_down()

    def test_pid_1_reaps_orphans_and_loses_no_status(self):
        self.boot(self.home / "tmp")
        self.inside("add", "parent", "--schedule", "@manual", "--", f"{ORPHANS}; exit 7")
        for _ in range(5):
            self.inside("run", "--wait", "parent", status=7)
        wait_for(lambda: len(self.children(self.pid, "-x", "sleep")) == 50)
        for pid in self.children(self.pid, "-x", "sleep"):
            os.kill(pid, signal.SIGKILL)
        wait_for(lambda: not self.children(self.pid, "-x", "sleep"))
        self.shut_down()

    def test_other_users_get_neither_the_environment_nor_stdout(self):
        self.daemon.env["SECRET"] = "token"
        self.daemon.start("--container")
        for user, seen in (("alice", "alice []\n"), ("root", "root [token]\n")):
            self.run_as(user, "aectl", "add", "job", "--schedule", "@manual", "--",
                        f"echo {user} [$SECRET]")
            self.assertEqual(self.run_as(user, "aectl", "run", "--wait", "job").stdout, seen)
        self.assertEqual([line for line in lines(self.daemon.log) if " | " in line],
                         ["job | root [token]"])


if __name__ == "__main__":
    sandbox.main()
