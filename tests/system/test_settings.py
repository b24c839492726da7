"""More settings in aecrond.d, the package that uses it, and crontabs that nothing runs."""

import contextlib
import shutil
import sqlite3
import subprocess
from pathlib import Path

import sandbox
from harness import SOURCE, wait_for
from sandbox import SPOOL, HostTest, put

MORE = Path("/etc/aecron/aecrond.d")
UNRUN = "has jobs that nothing runs"


class DropIns(HostTest):
    def setUp(self):
        super().setUp()
        self.daemon.define(job={"command": "echo $A $B"})

    def printed(self):
        return self.daemon.ctl("run", "--wait", "job").stdout.strip()

    def test_files_are_merged_in_order_of_name_and_watched(self):
        put(self.daemon.config, "defaults: {env: {A: main, B: main}}\n")
        self.daemon.start()
        put(MORE / "20.yaml", "defaults: {env: {B: late}}\n")
        put(MORE / "10.yaml", "defaults: {env: {B: early}}\n")
        put(MORE / "30.yaml.bak", "nonsense: 1\n")
        wait_for(lambda: self.printed() == "main late")
        (MORE / "20.yaml").unlink()
        wait_for(lambda: self.printed() == "main early")
        self.daemon.config.unlink()
        wait_for(lambda: self.printed() == "early")
        self.assertEqual(self.daemon.problems(), "")

    def test_an_error_names_its_file_and_the_last_good_settings_stay(self):
        put(MORE / "a.yaml", "defaults: {env: {A: good}}\n")
        self.daemon.start()
        put(MORE / "a.yaml", "defaults: {env: {A: bad}}\nmax_run: 3\n")
        self.daemon.ctl("reload", status=1)
        for _ in range(2):
            self.assertIn(f"{MORE}/a.yaml:2:1: error", self.daemon.problems())
            self.assertEqual(self.printed(), "good")
            self.daemon.restart()
        for path in [[], [MORE], [f"{MORE}/"], [MORE / "a.yaml"], [MORE.parent],
                     [self.daemon.config]]:
            said = self.daemon.ctl("check", *path, status=1).stderr
            self.assertEqual(said.count(f"{MORE}/a.yaml:2:1: error"), 1, path)

    def test_last_good_settings_of_the_first_release_are_still_read(self):
        self.daemon.start().stop()
        with contextlib.closing(sqlite3.connect(self.daemon.state / "aecron.db")) as db, db:
            db.execute("UPDATE settings SET content = ?", [b"defaults: {env: {A: stored}}"])
        put(self.daemon.config, "max_run: 3\n")
        self.daemon.start()
        self.assertEqual(self.printed(), "stored")

    def test_a_stopped_daemons_settings_include_them(self):
        put(MORE / "a.yaml", "defaults: {enabled: false}\n")
        self.daemon.start().stop()
        self.assertIn("enabled: false", self.daemon.ctl("why", "job").stdout)

    def test_a_file_that_others_can_write_is_refused(self):
        self.daemon.start()
        put(MORE / "a.yaml", "defaults: {env: {A: alice}}\n", owner="alice")
        wait_for(lambda: f"{MORE}/a.yaml" in self.daemon.problems())
        self.assertEqual(self.printed(), "")

    def test_a_settings_file_of_another_name_does_not_take_them(self):
        put(MORE / "a.yaml", "defaults: {env: {A: first}}\n")
        self.daemon.start("--config", put("/etc/aecron/second.yaml", "max_runs: 9\n"))
        self.assertEqual(self.printed(), "")


class Package(HostTest):
    def script(self, name, action):
        path = SOURCE / f"contrib/packaging/debian/aecron-cron.{name}"
        return subprocess.run(["/bin/sh", path, action], check=True, capture_output=True, text=True,
                              env={"PATH": f"{sandbox.BUILD}/bin:/usr/bin:/bin"}).stderr

    def test_the_crontabs_outlast_a_new_settings_file_also_after_an_upgrade(self):
        mark = "# added by the package aecron-cron"
        released = f"max_runs: 9\n--- {mark}\nsystem_crontabs: true {mark}\n"
        put("/etc/crontab", "@yearly root true\n")
        self.daemon.start()
        for settings in ["max_runs: 9\n", released]:
            put(self.daemon.config, settings)
            self.script("postinst", "configure")
            self.assertEqual(self.daemon.config.read_text(), settings)
            self.assertEqual(len(self.daemon.listing()), 1)
            put(self.daemon.config, "max_runs: 10\n")
            self.daemon.ctl("reload")
            self.assertEqual(len(self.daemon.listing()), 1)
            put(self.daemon.config, settings)
            self.script("postrm", "remove")
            self.assertEqual(self.daemon.config.read_text(), "max_runs: 9\n")
            self.assertEqual(self.daemon.listing(), {})

    def test_the_administrators_refusal_stands(self):
        put(self.daemon.config, "system_crontabs: false\n")
        self.assertIn("no crontab runs", self.script("postinst", "configure"))
        self.assertEqual(list(MORE.glob("*")), [])


class UnrunCrontabs(HostTest):
    def test_they_are_a_problem_until_some_cron_runs_them(self):
        self.daemon.start_with_crontabs()
        put(SPOOL / "alice", "@yearly true\n", 0o600, "alice")
        wait_for(self.daemon.listing)
        put(self.daemon.config, "max_runs: 9\n")
        wait_for(lambda: f"{SPOOL} {UNRUN}" in self.daemon.problems())
        self.assertIn(UNRUN, self.daemon.ctl("health", status=1).stdout)
        with subprocess.Popen([shutil.copy("/bin/sh", "/run/cron")], stdin=subprocess.PIPE) as cron:
            put("/run/crond.pid", f"{cron.pid}\n")
            self.assertEqual(self.daemon.problems(), "")
        self.assertIn(UNRUN, self.daemon.problems())
        put(MORE / "on.yaml", "system_crontabs: true\n")
        wait_for(lambda: not self.daemon.problems())

    def test_comments_and_lines_that_give_way_to_systemd_are_no_jobs(self):
        put("/etc/crontab", "# 0 1 * * * root true\n\nSHELL=/bin/sh\n")
        put("/etc/cron.d/scrub", "30 3 * * 0 root test -e /run/systemd/system || true\n")
        self.assertIn(f"/etc/cron.d {UNRUN}", self.daemon.start().problems())
        Path("/run/systemd/system").mkdir(parents=True)
        self.daemon.ctl("reload")
        self.assertEqual(self.daemon.problems(), "")

    def test_only_the_hosts_own_daemon_reports_them(self):
        put("/etc/crontab", "@yearly root true\n")
        for flags in [["--container"], ["--config", put("/etc/private/aecrond.yaml", "")]]:
            self.assertNotIn(UNRUN, self.daemon.start(*flags).problems())
            self.daemon.stop()
        self.assertIn(UNRUN, self.daemon.start().problems())


if __name__ == "__main__":
    sandbox.main()
