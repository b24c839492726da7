"""aectl import of systemd timers, and their count in aectl status."""

import os
import random
import shutil
import subprocess
import unittest
from pathlib import Path

import yaml

import sandbox
from harness import DaemonTest, epoch
from sandbox import HostTest

DAILY = "[Timer]\nOnCalendar=daily\n"

needs_analyze = unittest.skipUnless(shutil.which("systemd-analyze"), "needs systemd-analyze")


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return path


def link(path, target):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.symlink_to(target)


class Files(DaemonTest):
    def setUp(self):
        super().setUp()
        self.root = self.home / "root"
        self.lib, self.etc = (self.root / top / "systemd/system" for top in ("usr/lib", "etc"))

    def jobs(self, *args, **run):
        done = self.daemon.ctl("import", *args, **run)
        self.said = done.stderr
        return yaml.safe_load(done.stdout)["jobs"] if done.stdout else {}

    def job(self, text, *flags, name="a.timer", **run):
        """The keys of the job, but for its timer."""
        job, = self.jobs(*flags, write(self.lib / name, text), **run).values()
        job.pop("timer")
        return job

    def test_a_calendar_timer(self):
        job = self.job("[Unit]\nDescription=All of %N\nDocumentation=man:a\n"
                       "[Timer]\nOnCalendar=Mon 06:00\nOnCalendar=*-*-01\nPersistent=true\n"
                       "RandomizedDelaySec=1h 30min\nOnBootSec=90\nUnit=b.service\n"
                       "[Install]\nWantedBy=timers.target\n")
        self.assertEqual(job, {"description": "All of a", "on_calendar": ["Mon 06:00", "*-*-01"],
                               "catchup": "once", "jitter": "1h30m", "after_boot": "1m30s",
                               "unit": "b.service"})
        self.assertEqual(self.said, "")

    def test_a_monotonic_timer(self):
        self.assertEqual(self.job("[Timer]\nOnBootSec=0\nOnUnitInactiveSec=1w\nOnBootSec=infinity"),
                         {"after_boot": "0s", "repeat_after": "7d", "unit": "a.service"})

    def test_what_has_no_equivalent_is_named_with_its_line(self):
        for section, line in [("Timer", "WakeSystem=true"), ("Timer", "OnClockChange=yes"),
                              ("Timer", "AccuracySec=1h"), ("Timer", "OnUnitActiveSec=1h"),
                              ("Timer", "OnActiveSec=1h"), ("Timer", "Future=1"),
                              ("Timer", "persistent=true"), ("Timer", "Persistent=maybe"),
                              ("Unit", "After=b.service"), ("Install", "WantedBy=b.service")]:
            with self.subTest(line):
                self.job(f"{DAILY}[{section}]\n{line}\n")
                self.assertIn(f"a.timer:4: warning: {line} ", self.said)

    def test_a_timer_that_cannot_be_converted_is_an_error(self):
        for text, message in [("[Timer]\nOnCalendar=often", "a.timer:2: error: OnCalendar=often"),
                              ("[Timer]\nOnBootSec=5 moons", "not a time span"),
                              ("[Timer]\nOnBootSec=1h\u00a05min", "no-break space"),
                              ("[timer]\nOnCalendar=daily", "letter case"),
                              (DAILY + "Unit=../b.service", "not the name"),
                              (DAILY + "[Unit", "lacks"), ("", "masked"),
                              (DAILY.encode("utf-16"), "UTF-16"),
                              (DAILY + "#" * 2**20, "a.timer"),
                              (DAILY + "A=1\n" * 3000, "too many")]:
            with self.subTest(message):
                self.assertEqual(self.jobs(write(self.lib / "a.timer", text), status=1), {})
                self.assertIn(message, self.said)

    def test_a_calendar_with_an_error_is_not_said_to_be_missing(self):
        self.jobs(write(self.lib / "a.timer", "[Timer]\nOnCalendar=often\nPersistent=true\n"
                        "OnUnitInactiveSec=1h"), status=1)
        self.assertNotIn("warning", self.said)

    def test_the_form_of_the_file_changes_nothing(self):
        text = "\ufeff; note\r\n [Timer] \r\n\r\n\tOnCalendar = Mon\\\r\n# note\r\n06:00"
        self.assertEqual(self.job(text), self.job("[Timer]\nOnCalendar=Mon 06:00\n"))

    def test_drop_ins_apply_by_name_and_the_administrator_overrides(self):
        write(self.lib / "a-b.timer.d/10-first.conf", "[Timer]\nOnCalendar=hourly\n")
        write(self.etc / "a-b.timer.d/10-first.conf", "[Timer]\nOnBootSec=\nOnCalendar=weekly\n")
        write(self.lib / "a-.timer.d/20-prefix.conf", "[Timer]\nRandomizedDelaySec=2\n")
        write(self.etc / "timer.d/15-all.conf", "[Timer]\nRandomizedDelaySec=1\nPersistent=1\n")
        write(self.lib / "a-b.timer.d/30-masked.conf", "[Timer]\nOnBootSec=1\n")
        link(self.etc / "a-b.timer.d/30-masked.conf", "/dev/null")
        write(self.etc / "a-b.timer.d/40-old.conf~", "[Timer]\nOnBootSec=1\n")
        self.assertEqual(self.job(DAILY, name="a-b.timer"),
                         {"on_calendar": "weekly", "jitter": "2s", "catchup": "once",
                          "unit": "a-b.service"})

    def test_a_file_elsewhere_has_the_drop_ins_beside_it(self):
        write(self.home / "a.timer.d/x.conf", "[Timer]\nOnBootSec=1\n")
        self.assertEqual(self.jobs(write(self.home / "a.timer", DAILY))["a"]["after_boot"], "1s")

    def test_an_alias_is_the_timer_that_it_links_to(self):
        for alias, real, name in ("b", "a", "a"), ("d@x", "c@", "c@x"):
            write(self.lib / f"{real}.timer", DAILY)
            link(self.etc / f"{alias}.timer", self.lib / f"{real}.timer")
            job, = self.jobs(self.etc / f"{alias}.timer").values()
            self.assertEqual((job["unit"], job["timer"]), (f"{name}.service", f"{name}.timer"))
        link(self.etc / "e.timer", write(self.home / "elsewhere.timer", DAILY))
        for name in "abe":
            link(self.etc / f"x.wants/{name}.timer", f"../{name}.timer")
        self.assertEqual(list(self.jobs("--format", "systemd", self.root)), ["a", "e"])

    def test_the_drop_ins_of_an_alias_count(self):
        for alias, real, name in ("b", "a", "a"), ("d@", "c@", "c@x"), ("f@x", "e@", "e@x"):
            with self.subTest(alias):
                write(self.lib / f"{real}.timer", DAILY)
                link(self.etc / f"{alias}.timer", self.lib / f"{real}.timer")
                link(self.etc / f"x.wants/{name}.timer", self.lib / f"{real}.timer")
                write(self.etc / f"{alias}.timer.d/1.conf", "[Timer]\nOnCalendar=13:00\n")
                write(self.etc / f"{alias}.timer.d/2.conf", "[Timer]\nOnCalendar=14:00\n")
                write(self.lib / f"{real}.timer.d/2.conf", "[Timer]\nOnCalendar=15:00\n")
                job = self.jobs("--format", "systemd", self.root)[name.replace("@", "-")]
                self.assertEqual(job["on_calendar"], ["daily", "13:00", "15:00"])

    def test_the_absolute_links_of_an_image_lead_into_it(self):
        write(self.lib / "new.timer", DAILY)
        write(self.root / "opt/linked.timer", DAILY)
        write(self.root / "opt/noon.conf", "[Timer]\nOnCalendar=12:00\n")
        link(self.etc / "old.timer", "/usr/lib/systemd/system/new.timer")
        link(self.etc / "old.timer.d/noon.conf", "/opt/noon.conf")
        link(self.etc / "linked.timer", "/opt/linked.timer")
        link(self.etc / "x.wants/new.timer", "/usr/lib/systemd/system/new.timer")
        link(self.etc / "x.wants/linked.timer", "/opt/linked.timer")
        jobs = self.jobs("--format", "systemd", self.root)
        self.assertEqual({name: job["on_calendar"] for name, job in jobs.items()},
                         {"linked": "daily", "new": ["daily", "12:00"]})
        self.assertEqual(self.jobs(self.etc / "old.timer"), {"new": jobs["new"]})

    def test_a_service_that_only_its_timer_may_start_is_named(self):
        write(self.lib / "a.service", "[Unit]\nRefuseManualStart=yes\n")
        self.job(DAILY)
        self.assertIn("a.service:2: warning: RefuseManualStart=yes", self.said)
        write(self.etc / "a.service.d/allow.conf", "[Unit]\nRefuseManualStart=no\n")
        self.job(DAILY)
        self.assertEqual(self.said, "")

    def test_a_masked_service_is_named(self):
        link(self.etc / "a.service", "/dev/null")
        self.job(DAILY)
        self.assertIn("a.timer: warning: a.service is masked", self.said)

    def test_a_service_that_goes_with_its_timer_is_an_error(self):
        timer = write(self.root / "run/systemd/transient/a.timer", DAILY)
        write(self.lib / "a.service", "[Service]\n")
        self.assertEqual(list(self.jobs(timer)), ["a"])
        write(timer.with_suffix(".service"), "[Service]\n")
        self.assertEqual(self.jobs(timer, status=1), {})
        self.assertIn("error: a.service is transient", self.said)

    def test_a_timer_that_never_triggers_by_itself_is_named(self):
        for other in "", "OnBootSec=1", "OnCalendar=daily":
            self.job(f"[Timer]\nOnUnitInactiveSec=1h\n{other}")
            self.assertEqual("is the only trigger" in self.said, not other)

    def test_a_template_is_disabled_and_an_instance_is_not(self):
        text = "[Unit]\nDescription=%I\n" + DAILY
        self.assertIs(self.job(text, name="a@.timer")["enabled"], False)
        self.assertEqual(self.jobs(self.lib / "a@b-c\\x2dd.timer"),
                         {"a-b-c_x2dd": {"description": "b/c-d", "on_calendar": "daily",
                                         "unit": "a@b-c\\x2dd.service",
                                         "timer": "a@b-c\\x2dd.timer"}})

    @needs_analyze
    def test_the_conditions_of_a_timer_become_a_requirement(self):
        flag = self.home / "it's; here"
        job = self.job("[Unit]\nConditionPathExists=/none\nConditionHost=\n"
                       f"ConditionPathExists={flag}\n{DAILY}RandomizedDelaySec=1h")
        self.assertEqual(job["require"]["wait"], "0s")
        for status in 1, 0:
            done = subprocess.run(job["require"]["command"], shell=True, capture_output=True)
            self.assertEqual(done.returncode, status, done)
            flag.touch()

    def test_several_timers_make_one_file_with_the_drop_ins_of_each(self):
        first, second = write(self.lib / "a.timer", DAILY), write(self.home / "b.timer", DAILY)
        write(self.etc / "a.timer.d/x.conf", "[Timer]\nOnBootSec=1\n")
        write(self.home / "b.timer.d/x.conf", "[Timer]\nOnBootSec=2\n")
        jobs = self.jobs(first, second, first)
        self.assertEqual({name: job["after_boot"] for name, job in jobs.items()},
                         {"a": "1s", "b": "2s"})

    def test_of_several_timers_only_those_with_errors_are_left_out(self):
        good = write(self.lib / "a.timer", DAILY)
        for bad, message in [(self.lib / "gone.timer", "gone.timer: error: cannot read"),
                             (write(self.lib / "b.timer", "[Timer]\nOnCalendar=often"), "often"),
                             (write(self.home / "a.timer", DAILY + "OnBootSec=1"), "given before")]:
            with self.subTest(message):
                last = write(self.lib / "z.timer", DAILY)
                self.assertEqual(list(self.jobs(good, bad, last, status=1)), ["a", "z"])
                self.assertIn(message, self.said)

    def test_only_timers_come_several_at_a_time(self):
        timer, crontab = write(self.lib / "a.timer", DAILY), write(self.home / "tab", "@daily x\n")
        for args, message in ((timer, crontab), "end in .timer"), ((crontab, timer), "only timers"):
            self.assertEqual(self.jobs(*args, status=2), {})
            self.assertIn(message, self.said)

    def test_only_the_enabled_timers_of_a_root_are_imported(self):
        for name in "on", "off", "masked", "each@", "each-x":
            write(self.lib / f"{name}.timer", DAILY)
        write(self.lib / "bad.timer", "[Timer]\nOnCalendar=often\n")
        link(self.etc / "masked.timer", "/dev/null")
        for name in "on", "masked", "gone", "each@x", "each-x", "bad":
            link(self.etc / f"timers.target.wants/{name}.timer", f"/lib/{name}.timer")
        link(self.lib / "b.service.requires/on.timer", "../on.timer")
        jobs = self.jobs("--format", "systemd", self.root, status=1)
        self.assertEqual({name: job["unit"] for name, job in jobs.items()},
                         {"each-x": "each-x.service", "each-x-2": "each@x.service",
                          "on": "on.service"})
        self.assertIn("bad.timer:2: error", self.said)

    @needs_analyze
    def test_verify_agrees_with_systemd_across_changes_of_offset(self):
        for zone in "UTC", "Europe/Berlin", "Africa/Abidjan":
            with self.subTest(zone):
                self.daemon.env["TZ"] = zone
                self.job("[Timer]\nOnCalendar=Sun 02:30\nOnCalendar=Sun 02:30 America/New_York\n"
                         "OnCalendar=2001-01-01\nOnCalendar=*:*:0/0.25\nOnCalendar=yearly",
                         "--verify")
                self.assertIn("Verified 1 job", self.said)

    @needs_analyze
    def test_verify_prints_nothing_if_systemd_differs_or_is_missing(self):
        path = write(self.lib / "a.timer", DAILY)
        analyze = shutil.which("systemd-analyze")
        self.daemon.env["PATH"] = str(self.home / "bin")
        self.assertEqual(self.jobs("--verify", path, status=1), {})
        self.assertIn("cannot run systemd-analyze", self.said)
        for other, message in ("weekly", "only aecron has"), ("hourly", "only systemd has"):
            write(self.home / "bin/systemd-analyze",
                  f'#!/bin/sh\nexec {analyze} "$1" "$2" "$3" {other}\n').chmod(0o755)
            self.assertEqual(self.jobs("--verify", path, status=1), {})
            self.assertIn(message, self.said)

    @needs_analyze
    def test_random_time_spans_mean_what_they_do_to_systemd(self):
        chance = random.Random(1)
        units = ["", "ms", "s", "sec", "m", "min", "minutes", "h", "hr", "d", "weeks", "M", "y"]
        spans = [" ".join(f"{chance.choice(['0', '1', '7', '1.5', '12.25'])}"
                          f"{chance.choice(['', ' '])}{chance.choice(units)}"
                          for _ in range(chance.randint(1, 3))) for _ in range(40)]
        theirs = subprocess.run(["systemd-analyze", "timespan", *spans], check=True, text=True,
                                capture_output=True).stdout.strip().split("\n\n")
        for i, (span, answer) in enumerate(zip(spans, theirs, strict=True)):
            micros = answer.splitlines()[1].split()[-1]
            for name, value in (f"a{i}", span), (f"b{i}", f"{micros}us"):
                write(self.lib / f"{name}.timer", f"[Timer]\nOnBootSec={value}\n")
                link(self.etc / f"x.wants/{name}.timer", name)
        jobs = self.jobs("--format", "systemd", self.root)
        for i, span in enumerate(spans):
            self.assertEqual(jobs[f"a{i}"]["after_boot"], jobs[f"b{i}"]["after_boot"], span)


class Host(HostTest):
    def setUp(self):
        super().setUp()
        write(Path("/etc/systemd/system/aecron-test.timer"), DAILY + "Persistent=true\n")

    def imported(self, *args):
        return yaml.safe_load(self.daemon.ctl("import", *args).stdout)["jobs"]["aecron-test"]

    def enable(self):
        link(Path("/etc/systemd/system/timers.target.wants/aecron-test.timer"),
             "../aecron-test.timer")

    def test_the_last_trigger_carries_over(self):
        self.assertNotIn("last_run", self.imported("aecron-test.timer"))
        os.utime(write(Path("/var/lib/systemd/timers/stamp-aecron-test.timer"), ""), (1e9, 1e9))
        self.enable()
        for args in ["aecron-test.timer"], ["--format", "systemd"]:
            self.assertEqual(epoch(str(self.imported(*args)["last_run"])), 1e9)

    def test_a_missing_service_is_named(self):
        self.assertIn("aecron-test.service is not installed",
                      self.daemon.ctl("import", "aecron-test.timer").stderr)
        write(Path("/etc/systemd/system/aecron-test.service"), "[Service]\n")
        self.assertEqual(self.daemon.ctl("import", "aecron-test.timer").stderr, "")

    def test_status_counts_the_enabled_timers_under_systemd(self):
        self.daemon.start()
        self.assertIsNone(self.daemon.json("status")["systemd_timers"])
        Path("/run/systemd/system").mkdir(parents=True)
        before = self.daemon.json("status")["systemd_timers"]
        self.enable()
        self.assertEqual(self.daemon.json("status")["systemd_timers"], before + 1)
        self.assertRegex(self.daemon.ctl("status").stdout, f"Timers +{before + 1} run by systemd")


if __name__ == "__main__":
    sandbox.main()
