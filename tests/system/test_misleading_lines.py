"""A line that cannot mean what it says is named, and the forms that people expect just work."""

import os
import unittest
from pathlib import Path

import sandbox
from harness import DaemonTest, built_with, jobs_yaml, wait_for
from sandbox import HostTest, put

CRON_PATH = "/usr/bin:/bin:/usr/sbin:/sbin"
UNITS = Path("/etc/systemd/system")
SKIPS = "#!/bin/sh\nif [ -d /run/systemd/system ]; then\n  # The timer does it.\n  exit 0\nfi\nx\n"


class Files(DaemonTest):
    def file(self, name, text):
        path = self.home / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        return path

    def check(self, *args, status=1):
        return self.daemon.ctl("check", "--strict", *args, status=status).stderr

    def test_status_names_a_trap_across_restarts_until_it_is_mended(self):
        self.daemon.define(job={"command": "true &>/dev/null", "shell": "/bin/dash"}).start()
        self.assertIn("&> needs bash", self.daemon.problems())
        self.daemon.ctl("reload")
        self.assertEqual(self.daemon.log.read_text().count("&> needs bash"), 1)
        self.assertIn("&> needs bash", self.daemon.restart().problems())
        self.daemon.ctl("health", status=1)
        self.daemon.define(job={"command": "true &>/dev/null", "shell": "/bin/bash"})
        wait_for(lambda: not self.daemon.problems())

    def test_the_shell_of_the_settings_counts(self):
        self.daemon.define(job={"command": "source x"})
        for shell, status in ("dash", 1), ("bash", 0):
            self.daemon.config.write_text(f"defaults: {{shell: /bin/{shell}}}")
            self.check(self.daemon.config, self.daemon.jobs, status=status)

    def test_a_program_in_place_of_the_user_is_named(self):
        path = self.file("cron.d/app", "0 1 * * * cd /app && true\n0 2 * * * tar cf a b\n"
                                       "0 3 * * * elsewhere true\n")
        for text in self.check(path), self.daemon.ctl("import", "--verify", path, status=1).stderr:
            self.assertIn('"cd" is a command', text)
            self.assertIn('"tar" is a command', text)
            self.assertNotIn("elsewhere", text)

    def test_tz_is_named_only_where_it_differs_from_the_hosts_zone(self):
        self.assertIn("CRON_TZ", self.check(self.file("a.cron", "TZ=Asia/Tokyo\n0 9 * * * x\n")))
        self.check(self.file("a.cron", "TZ=UTC\n0 9 * * * x\n"), status=0)
        path = self.file("a.yaml", jobs_yaml(a={"schedule": "CRON_TZ=UTC 0 9 * * *"}))
        self.assertIn("the key timezone", self.check(path))

    def test_check_reads_an_env_file_and_shows_no_value(self):
        self.daemon.define(**{name: {"env_file": "vars", "workdir": str(self.home)}
                              for name in "ab"})
        self.file("vars", "A='$HOME'\nB=\"${HOME}/hush\"\nC=pa$hush\n")
        text = self.check(self.daemon.jobs)
        self.assertRegex(text, r"^\S+vars:2: warning: B: .* \$HOME stays.*\n\S+vars:3: .*\n$")
        self.assertNotIn("hush", text)
        self.file("vars", "A='hush\n")
        self.assertIn("vars:1: error: a quote is never closed", self.check(self.daemon.jobs))

    def test_a_directory_of_crontabs_is_known_by_its_name(self):
        self.check(self.file("etc/crontabs/root", "0 2 * * * true\n"), status=0)

    def test_seven_fields_are_read_by_import_and_in_a_container(self):
        path = self.file("crontab", "*/1 * * * * mon-sun * echo ran\n")
        self.assertIn("--container", self.check(path))
        self.check("--container", path, status=0)
        self.assertIn("*/1 * * * * mon-sun *", self.daemon.ctl("import", "--verify", path).stdout)
        self.daemon.start("--container", "--crontab", path)
        self.daemon.wait_rows(self.daemon.names()[0], "ok", 2)

    def test_the_path_of_a_container_reaches_a_crontab_and_its_import(self):
        path = self.file("crontab", "@yearly echo $PATH\n")
        self.daemon.env["PATH"] = image = "/opt/venv/bin:" + os.environ["PATH"]
        self.daemon.write(self.daemon.ctl("import", path).stdout)
        for source in ("--crontab", path), ("--jobs", self.daemon.jobs):
            for flags, wanted in ((), CRON_PATH), (("--container",), image):
                self.daemon.start(*source, *flags)
                for job in self.daemon.names():
                    self.assertEqual(self.daemon.ctl("run", "--wait", job).stdout, wanted + "\n")
                self.daemon.stop()

    def test_a_candidate_is_checked_with_the_installed_files(self):
        self.daemon.config.write_text("notifiers: {ops: {command: 'true'}}")
        self.daemon.write(jobs_yaml(first={}), "a.yaml")
        self.daemon.write("jobs: {second: {after: first, command: x, notify: {to: ops}}}", "m.yaml")

        def judge(destination, text, status=1):
            return self.check("--as", self.home / destination, self.file("tmp/source", text),
                              status=status)

        judge("jobs.d/a.yaml", jobs_yaml(first={}), 0)
        judge("jobs.d/b.yaml", "jobs: {third: {after: first, command: x}}", 0)
        judge("aecrond.d/more.yaml", "max_runs: 5", 0)
        self.assertIn("also used", judge("jobs.d/b.yaml", jobs_yaml(second={})))
        self.assertIn('no job "first"', judge("jobs.d/a.yaml", jobs_yaml(renamed={})))
        self.assertIn('no notifier "ops"', judge("aecrond.yaml", "max_runs: 5"))
        self.assertIn("max_runs", judge("aecrond.d/more.yaml", "max_runs: many"))
        self.assertIn("would be ignored", judge("cron.d/a.cron", "@daily root x\n", None) +
                      judge("jobs.d/b.txt", jobs_yaml(third={})))
        self.daemon.write("jobs: [", "broken.yaml")
        judge("jobs.d/a.yaml", jobs_yaml(first={}), 0)
        judge("jobs.d/broken.yaml", "jobs: [")


class Host(HostTest):
    def setUp(self):
        super().setUp()
        self.mount("tmpfs", "/etc/systemd", "-t", "tmpfs", "-o", "mode=755")
        (UNITS / "timers.target.wants").mkdir(parents=True)

    def check(self, path):
        return self.daemon.ctl("check", path).stderr

    def enable(self, timer):
        (UNITS / "timers.target.wants" / timer).symlink_to(UNITS / timer)

    def test_crontab_tells_a_tool_of_a_trap_and_installs_it(self):
        self.daemon.start_with_crontabs()
        done = self.run_as("alice", "crontab", "-", input="30 7 * * 2 - 5 true\n")
        self.assertIn("without blanks", done.stderr)
        wait_for(lambda: "without blanks" in self.daemon.problems("alice"))

    @unittest.skipUnless(built_with("libpam"), "built without PAM")
    def test_the_path_of_etc_environment_applies_unless_the_crontab_has_one(self):
        put("/etc/environment", 'PATH="/usr/local/bin:/usr/bin:/bin"\n')
        put("/etc/cron.d/a", "@yearly alice echo $PATH\nPATH=/bin\n@yearly root echo $PATH\n")
        jobs = self.daemon.start_with_crontabs().listing()
        self.assertEqual({self.daemon.finish(job)["output"] for job in jobs},
                         {"/usr/local/bin:/usr/bin:/bin\n", "/bin\n"})

    def test_a_script_that_waits_for_a_disabled_timer_is_named_until_that_is_enabled(self):
        put("/etc/crontab", "25 6 * * * root cd / && run-parts --report /etc/cron.daily\n")
        put("/etc/cron.daily/rotator", SKIPS, 0o755)
        put("/etc/cron.daily/rotator.dpkg-old", SKIPS, 0o755)
        put(UNITS / "rotator.timer", "[Timer]\nOnCalendar=daily\n")
        self.assertEqual(self.check("/etc/crontab"), "")
        Path("/run/systemd/system").mkdir(parents=True)
        self.daemon.start_with_crontabs()
        for text in (self.check("/etc/crontab"), self.daemon.ctl("import", "/etc/crontab").stderr,
                     self.daemon.problems()):
            self.assertRegex(text, r"^/etc/cron.daily/rotator:2: .* rotator.timer is not .*\n?$")
        self.enable("rotator.timer")
        wait_for(lambda: not self.daemon.problems())
        (UNITS / "timers.target.wants/rotator.timer").unlink()
        wait_for(lambda: "rotator.timer" in self.daemon.problems())

    def test_only_a_test_that_skips_the_work_counts(self):
        Path("/run/systemd/system").mkdir(parents=True)
        mark = "/run/systemd/system"
        for command, skips in ((f"test -x /bin/sh -a \\! -d {mark} && x", True),
                               (f"test -e {mark} || x", True),
                               (f'[ -d "{mark}" ] || x', True),
                               (f"if [ ! -d {mark} ] && [ -x x ]; then x; fi", True),
                               (f"[ -d {mark} ] && exit 0; x", True),
                               (f"if [ -d {mark} ]; then systemctl reload x; else x; fi", False),
                               (f"[ -d {mark} ] || exit 0; x", False),
                               (f"ls {mark} || x", False)):
            with self.subTest(command):
                path = put("/etc/cron.d/sweeper", f"# ! -d {mark} && x\n@daily root {command}\n")
                self.assertEqual("sweeper.timer" in self.check(path), skips)

    def test_a_timer_is_found_by_a_part_of_its_name_or_by_its_package(self):
        Path("/run/systemd/system").mkdir(parents=True)
        path = put("/etc/cron.d/sweeper", "@daily root test -e /run/systemd/system || x\n")
        put(UNITS / "sweeper-daily.timer", "[Timer]\nOnCalendar=daily\n")
        self.assertIn("sweeper-daily.timer", self.check(path))
        self.enable("sweeper-daily.timer")
        self.assertEqual(self.check(path), "")
        put("/var/lib/dpkg/info/sweeper.list", "/usr/lib/systemd/system/broom.timer\n")
        self.assertIn("broom.timer", self.check(path))
        put("/var/lib/dpkg/info/sweeper.list", "/etc/cron.d/sweeper\n")
        self.assertEqual(self.check(path), "")


if __name__ == "__main__":
    sandbox.main()
