"""The system's crontabs, live; and leaving them to another cron or to anacron."""

import shutil
import subprocess
import time
from datetime import datetime, timedelta, timezone
from pathlib import Path

import sandbox
from harness import epoch, wait_for
from sandbox import SPOOL, UIDS, HostTest, mails, put

OFTEN = "@every 200ms"
RED_HAT_SPOOL = SPOOL.parent


class CrontabsTest(HostTest):
    def job_of(self, path):
        def found():
            return [name for name, job in self.daemon.listing().items()
                    if job["source"] == str(path)]
        [name] = wait_for(found)
        return name

    def start_other(self, name, program="/bin/sh", **popen):
        """A stand-in that only looks like a cron. test_real_cron.py has the real ones."""
        path = shutil.copy(program, f"/run/{name}")
        other = subprocess.Popen([path], stdin=subprocess.PIPE, **popen)
        self.addCleanup(other.communicate)
        put("/run/crond.pid", f"{other.pid}\n")
        return other

    def next_result(self, job):
        """The result of a future slot, passing over any that a busy host has missed."""
        after = epoch(self.daemon.call("JOB.NEXT", job)[0])
        return wait_for(lambda: [row for row in self.daemon.rows(job)
                                 if row["result"] not in ("running", "missed")
                                 and epoch(row["last_slot"] or row["slot"]) >= after])[-1]


class Live(CrontabsTest):
    def test_the_systems_crontabs_are_read_only_when_the_settings_say_so(self):
        put("/etc/crontab", "@yearly root true\n")
        put(SPOOL / "alice", "@yearly true\n", 0o600, "alice")
        self.assertEqual(self.daemon.start().listing(), {})
        self.assertIn("system_crontabs", self.run_as("alice", "crontab", "-", status=1).stderr)
        put(self.daemon.config, "system_crontabs: true\n")
        wait_for(lambda: len(self.daemon.listing()) == 2)

    def test_every_place_is_followed_from_when_it_appears_until_it_goes(self):
        self.daemon.start_with_crontabs()
        places = (("/etc/crontab", "@yearly alice", "root", "alice", r"crontab\.id-\w+"),
                  ("/etc/cron.d/pack", "@yearly bob", "root", "bob", r"pack\.id-\w+"),
                  (RED_HAT_SPOOL / "bob", "@yearly", "bob", "bob", r"bob/cron\.id-\w+"),
                  (SPOOL / "alice", "@yearly", "alice", "alice", r"alice/cron\.id-\w+"),
                  ("/etc/anacrontab", "@yearly 5 who", "root", "root", r"anacron\.who"))
        for path, start, owner, user, name in places:
            put(path, f"{start} id -un\n", 0o600, owner)
            job = self.job_of(path)
            self.assertRegex(job, f"^{name}$")
            self.assertEqual(self.daemon.finish(job)["output"], user + "\n")
        for path, *_ in places:
            Path(path).unlink()
        wait_for(lambda: not self.daemon.listing())

    def test_leftovers_of_packages_and_editors_are_not_read(self):
        for name in ("job.dpkg-old", "job~", ".job", "job"):
            put(f"/etc/cron.d/{name}", "@yearly root true\n")
        put(SPOOL / "tmp.Xy12", "@yearly true\n", 0o600, "alice")
        jobs = self.daemon.start_with_crontabs().listing().values()
        self.assertEqual([job["source"] for job in jobs], ["/etc/cron.d/job"])

    def test_a_crontab_that_is_named_needs_no_settings(self):
        table = put(self.home / "mine", f"\ufeffWORD = 'hi'\r\n{OFTEN} echo $WORD")
        self.daemon.start("--crontab", table)
        row = self.daemon.wait_rows(self.job_of(table), "ok")[0]
        self.assertEqual(self.daemon.call("RUN.OUTPUT", row["id"])["data"], "hi\n")

    def test_history_follows_a_line_when_others_change(self):
        table = put("/etc/cron.d/pack", "0 0 1 1 * root echo one\n")
        self.daemon.start_with_crontabs()
        job = self.job_of(table)
        run = self.daemon.finish(job)["id"]
        put(table, "# new\nA=b\n0 0 1 1 * root echo two\n0  0 1 1 *\troot echo one\n")
        wait_for(lambda: len(self.daemon.listing()) == 2)
        self.assertEqual(self.daemon.job(job)["line"], 4)
        self.assertEqual([row["id"] for row in self.daemon.restart().rows(job)], [run])

    def test_a_bad_line_shows_in_status_and_why_and_the_others_run(self):
        table = put(SPOOL / "alice", f"61 * * * * broken\n{OFTEN} true\n", 0o600, "alice")
        self.daemon.start_with_crontabs()
        job = self.job_of(table)
        self.daemon.wait_rows(job, "ok")
        for command in (["status"], ["why", job]):
            shown = self.run_as("alice", "aectl", *command, status=None).stdout
            self.assertRegex(shown, f"(?s){table}:1:.*61")
        self.assertEqual(self.daemon.problems("bob"), "")

    def test_runs_overlap(self):
        self.daemon.start_with_crontabs("drain: 1ms")
        self.daemon.wait_rows(self.job_of(put("/etc/crontab", f"{OFTEN} root sleep 600\n")),
                              "running", 2)

    def test_percent_settings_and_mail_mean_what_they_do_in_cron(self):
        put(SPOOL / "alice", "@yearly true\n"
            "@yearly -n echo unsent\n"
            "MAILTO=''\n@yearly echo unsent\n"
            "MAILTO=a@example.org,bob\nMAILFROM=cron@example.org\nA=$HOME\n"
            "@yearly echo $A 100\\% $PATH; cat%one%two\n", 0o600, "alice")
        put("/etc/crontab", "@yearly bob echo to the user >&2\n")
        self.daemon.start_with_crontabs()
        for job in self.daemon.listing():
            self.daemon.finish(job)
        wait_for(lambda: len(mails()) >= 2 and not self.daemon.call("STATUS")["undelivered"])
        hers, his = sorted(mails(), key=lambda mail: mail["uid"])
        self.assertEqual((hers["uid"], his["uid"]), (UIDS["alice"], UIDS["bob"]))
        self.assertEqual(hers["args"][-3:], ["--", "a@example.org", "bob"])
        self.assertIn("cron@example.org", hers["message"]["From"])
        self.assertEqual(hers["message"].get_payload(decode=True),
                         b"$HOME 100% /usr/bin:/bin:/usr/sbin:/sbin\none\ntwo\n")
        self.assertEqual(his["message"]["To"], "bob")
        self.assertEqual(his["message"].get_payload(decode=True), b"to the user\n")


class OtherCrons(CrontabsTest):
    def setUp(self):
        super().setUp()
        put("/etc/cron.d/pack", f"{OFTEN} root true\n")
        put(SPOOL / "alice", f"{OFTEN} true\n", 0o600, "alice")
        self.daemon.write("jobs: {native: {every: 200ms, overlap: allow, command: 'true'}}")

    def results(self):
        """For /etc/cron.d, the spool and YAML."""
        jobs = self.job_of("/etc/cron.d/pack"), self.job_of(SPOOL / "alice"), "native"
        return [self.next_result(job)["result"] for job in jobs]

    def test_a_cron_that_starts_later_runs_the_crontabs_until_it_stops(self):
        self.daemon.start_with_crontabs()
        self.assertEqual(self.results(), ["ok", "ok", "ok"])
        other = self.start_other("cron")
        wait_for(lambda: "another cron daemon" in self.daemon.problems())
        self.assertEqual(self.results(), ["skipped", "skipped", "ok"])
        self.assertIn("another cron daemon", self.daemon.why(self.job_of(SPOOL / "alice")))
        other.kill()  # It stays a zombie, and its pid file stays too.
        wait_for(lambda: not self.daemon.problems())
        self.assertEqual(self.results(), ["ok", "ok", "ok"])

    def test_systemd_cron_runs_the_crontabs_while_it_is_enabled(self):
        Path("/run/systemd/system").mkdir(parents=True, exist_ok=True)
        enabled = put("/etc/systemd/system/multi-user.target.wants/cron.target", "")
        self.daemon.start_with_crontabs()
        self.assertEqual(self.results(), ["skipped", "skipped", "ok"])
        self.assertIn("systemd-cron", self.daemon.problems())
        enabled.unlink()
        wait_for(lambda: not self.daemon.problems())
        self.assertEqual(self.results(), ["ok", "ok", "ok"])

    def test_a_cron_that_was_there_first_counts_also_after_its_upgrade(self):
        self.start_other("crond")
        Path("/run/crond").unlink()
        self.daemon.start_with_crontabs()
        self.assertEqual(self.results(), ["skipped", "skipped", "ok"])
        self.assertEqual(self.daemon.rows(self.job_of("/etc/cron.d/pack"), "ok"), [])

    def test_reboot_jobs_go_to_whichever_daemon_is_first(self):
        put("/etc/cron.d/boot", "@reboot root true\n")
        self.daemon.config.write_text("system_crontabs: true\n")
        marker = Path("/run/crond.reboot")
        for count in (1, 2):
            self.daemon.start("--container").wait_rows(self.job_of("/etc/cron.d/boot"), "ok", count)
            self.assertTrue(marker.exists())
            self.daemon.stop()
        marker.write_text("")
        self.daemon.start("--container").wait_rows(self.job_of("/etc/cron.d/boot"), "skipped")

    def test_busybox_runs_only_the_spool(self):
        self.start_other("busybox", cwd=SPOOL)
        self.daemon.start_with_crontabs()
        self.assertEqual(self.results(), ["ok", "skipped", "ok"])

    def assert_no_other_cron(self):
        self.assertEqual(self.daemon.start_with_crontabs().problems(), "")
        self.daemon.stop()

    def test_a_stale_pid_that_went_to_something_else_stops_nothing(self):
        for name in ("busybox", "crontab"):
            with self.subTest(name):
                self.start_other(name)
                self.assert_no_other_cron()

    def test_a_users_process_called_cron_stops_nothing(self):
        # A program that its user cannot read is not dumpable, so its files in /proc are root's.
        shutil.copy("/bin/sh", hidden := Path("/run/hidden"))
        hidden.chmod(0o711)
        other = self.start_other("cron", hidden, **sandbox.identity("alice"))
        self.assertEqual(Path(f"/proc/{other.pid}/stat").stat().st_uid, 0)
        self.assert_no_other_cron()


class DailyDirectory(CrontabsTest):
    """Of the two crontabs, another cron and anacron, exactly one runs /etc/cron.daily."""

    RUN = "run-parts /etc/cron.daily"
    DEBIAN = f"@yearly root test -x /usr/sbin/anacron || {{ cd / && {RUN}; }}\n"
    CRONIE = f"@yearly root [ ! -f /etc/cron.hourly/0anacron ] && {RUN}\n"

    def start(self, crontab):
        put("/etc/cron.daily/script", "#!/bin/sh\necho daily\n", 0o755)
        put("/etc/anacrontab", f"1 5 cron.daily nice {self.RUN}\n")
        # On 1 January, a line that was due at midnight would count as run by cron.
        put("/etc/crontab", crontab.replace("@yearly", "0 0 31 2 *"))
        self.daemon.start_with_crontabs()

    def runners(self):
        """The crontabs whose next slots would run the directory."""
        return [job["source"] for name, job in self.daemon.listing().items()
                if "does not run it" not in self.daemon.why(name)
                and self.daemon.finish(name)["output"] == "daily\n"]

    def start_cron(self):
        self.start_other("cron")
        wait_for(lambda: "another cron daemon" in self.daemon.problems())

    def test_the_anacrontab_runs_cron_daily_because_it_catches_up(self):
        self.start(self.DEBIAN + self.CRONIE)
        self.assertEqual(self.runners(), ["/etc/anacrontab"])
        self.daemon.restart()
        self.assertEqual(self.runners(), ["/etc/anacrontab"])
        self.assertIn("'catchup', 'once'", str(self.daemon.job("anacron.cron.daily")))

    def test_an_installed_anacron_runs_cron_daily(self):
        self.start(self.DEBIAN)
        put("/usr/sbin/anacron", "#!/bin/sh\n", 0o755)
        self.assertEqual(self.runners(), [])
        self.assertIn("anacron is installed", self.daemon.problems())
        self.assertIn("anacron is installed", self.daemon.why("anacron.cron.daily"))

    def test_the_crontab_runs_cron_daily_when_the_anacrontab_does_not(self):
        self.start(self.DEBIAN)
        put("/etc/anacrontab", "7 5 cron.weekly run-parts /etc/cron.weekly\n")
        self.daemon.call("RELOAD")
        self.assertEqual(self.runners(), ["/etc/crontab"])

    def test_a_line_that_does_not_test_for_anacron_runs_cron_daily(self):
        self.start(f"@yearly root {self.RUN}/\n")
        self.assertEqual(self.runners(), ["/etc/crontab"])

    def test_debians_cron_runs_cron_daily_while_it_is_up(self):
        self.start(self.DEBIAN)
        self.start_cron()
        self.assertEqual(self.runners(), [])

    def test_cronie_runs_cron_daily_unless_its_line_defers_to_anacron(self):
        guard = put("/etc/cron.hourly/0anacron", "")
        self.start(self.CRONIE)
        self.start_cron()
        self.assertEqual(self.runners(), ["/etc/anacrontab"])
        guard.unlink()
        self.assertEqual(self.runners(), [])

    def test_a_line_that_only_mentions_the_directory_does_not_count(self):
        self.start(f"@yearly root {self.RUN}\n")
        put("/etc/crontab", "@yearly root /etc/cron.daily/script >/dev/null\n"
            "@yearly root run-parts /etc/cron.daily.local\n@yearly root ls /etc/cron.daily\n")
        self.daemon.call("RELOAD")
        self.assertEqual(self.runners(), ["/etc/anacrontab"])


class Takeover(CrontabsTest):
    """The daemon's zone is one in which it is 12:00 at `noon`, a few seconds from now."""

    DAILY = "anacron.cron.daily"
    STAMP = Path("/var/spool/anacron/cron.daily")

    def start(self, hour):
        """The anacrontab's job is due at this hour."""
        west = self.noon % 86400 - 12 * 3600
        self.daemon.env["TZ"] = f"NOON{'-' if west < 0 else ''}{timedelta(seconds=abs(west))}"
        put("/etc/cron.daily/script", "#!/bin/sh\n", 0o755)
        put("/etc/anacrontab",
            f"START_HOURS_RANGE={hour}-23\n1 0 cron.daily {DailyDirectory.RUN}\n")
        self.daemon.start_with_crontabs()

    def setUp(self):
        super().setUp()
        self.noon = int(time.time()) + 2
        self.today = datetime.fromtimestamp(self.noon, timezone.utc)

    def date(self, days_ago):
        return f"{self.today - timedelta(days_ago):%Y%m%d}\n"

    def need_morning(self):
        if time.time() > self.noon:
            self.skipTest("the daemon started too late")

    def assert_skipped(self, reason):
        self.need_morning()
        self.assertIn(reason, self.daemon.wait_rows(self.DAILY, "skipped")[0]["reason"])

    def test_an_overdue_job_catches_up_once_and_gets_a_new_timestamp(self):
        put(self.STAMP, self.date(3))
        self.start(3)
        self.assertEqual(self.daemon.wait_rows(self.DAILY, "ok")[0]["trigger"], "catch-up")
        wait_for(lambda: self.STAMP.read_text() == self.date(0))
        put(self.STAMP, self.date(3))
        self.daemon.restart().call("RELOAD")
        self.assertEqual(len(self.daemon.rows(self.DAILY)), 1)

    def test_a_timestamp_with_no_date_makes_no_job_overdue(self):
        put(self.STAMP, "20200231\n")
        self.start(3)
        self.daemon.call("RELOAD")
        self.assertEqual(self.daemon.rows(self.DAILY), [])

    def test_a_slot_that_was_left_to_anacron_runs_if_anacron_goes_first(self):
        anacron = put("/usr/sbin/anacron", "#!/bin/sh\n", 0o755)
        put(self.STAMP, self.date(1))
        self.start(12)
        self.assert_skipped("anacron is installed")
        anacron.unlink()
        self.daemon.wait_rows(self.DAILY, "ok")

    def test_a_job_that_anacron_has_run_today_is_skipped(self):
        put(self.STAMP, self.date(0))
        self.start(12)
        self.assert_skipped("has run today")

    def test_a_directory_that_was_due_in_cron_before_the_first_start_is_skipped(self):
        put("/etc/crontab", DailyDirectory.DEBIAN.replace("@yearly", "25 6 * * *"))
        self.start(12)
        self.assert_skipped("run from the system's crontab")

    def test_a_line_that_ended_at_its_test_for_anacron_has_not_run_the_directory(self):
        anacron = put("/usr/sbin/anacron", "#!/bin/sh\n", 0o755)
        put("/etc/crontab", DailyDirectory.DEBIAN.replace("@yearly", "0 12 * * *"))
        self.start(13)
        self.need_morning()
        self.daemon.wait_rows(self.job_of("/etc/crontab"), "ok")
        anacron.unlink()
        self.assertNotIn("does not run it", self.daemon.why(self.DAILY))

    def test_a_directory_that_cron_has_run_today_is_left_after_cron_stops(self):
        cron = self.start_other("cron")
        put("/etc/crontab", DailyDirectory.DEBIAN.replace("@yearly", "0 12 * * *"))
        put(self.STAMP, self.date(1))
        self.start(13)
        self.need_morning()
        self.daemon.wait_rows(self.job_of("/etc/crontab"), "skipped")
        cron.kill()
        wait_for(lambda: not self.daemon.problems())
        self.assertIn("run from the system's crontab", self.daemon.why(self.DAILY))
        self.assertIn("run from the system's crontab", self.daemon.restart().why(self.DAILY))


if __name__ == "__main__":
    sandbox.main()
