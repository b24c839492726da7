"""Calendar events, repeat_after, after_boot and business calendars, through aectl and aecrond."""

import datetime
import os
import random
import re
import shutil
import signal
import subprocess
import sys
import time
import unittest

from harness import SOURCE, DaemonTest, epoch, millis, wait_for

WEEKDAYS = ["Mon", "Tuesday", "wed", "THU", "Fri", "saturday", "Sun"]
SHORTHANDS = "minutely hourly daily weekly monthly quarterly semiannually yearly annually".split()
ZONES_WITHOUT_SUMMER = ["UTC", "Asia/Tokyo", "Asia/Kathmandu", "Pacific/Honolulu"]


def random_item(rng, low, high):
    """An open step stays clear of systemd's own fault: it can skip a value as it carries over."""
    first = rng.randint(low, high - 1)
    last = rng.randint(first + 1, high)
    step = rng.randint(1, last - first)
    cycle = high + 1 - low
    even = rng.choice([n for n in range(1, cycle // 2 + 1) if cycle % n == 0])
    stepped = f"{low}/{even}" if high in (12, 23, 59) else f"{first}/1"
    return rng.choice([f"{first}", f"{last:02}", f"{first}..{last}", f"{first}..{last}/{step}",
                       stepped])


def random_field(rng, low, high):
    if rng.random() < 0.4:
        return "*"
    return ",".join(random_item(rng, low, high) for _ in range(rng.choice([1, 1, 2, 3])))


def random_event(rng):
    first, last = sorted(rng.sample(range(7), 2))
    weekdays = rng.choice([WEEKDAYS[first], f"{WEEKDAYS[first]}..{WEEKDAYS[last]}",
                           f"{WEEKDAYS[last]},{WEEKDAYS[first]}", "", "", ""])
    year = rng.choice(["", "", "*-", "31..35-", random_field(rng, 2030, 2040) + "-"])
    day = rng.choice([f"-{random_field(rng, 1, 31)}"] * 3 + [
        f"~{rng.randint(1, 28)}", f"~{rng.randint(2, 20)}/1",
        f"~{rng.randint(1, 5)}..{rng.randint(9, 20)}/{rng.randint(1, 4)}"])
    date = rng.choice([year + random_field(rng, 1, 12) + day] * 2 + [""])
    seconds = rng.choice(["", "", f":{random_field(rng, 0, 59)}", f":{rng.randint(0, 59)}.25"])
    clock = rng.choice([f"{random_field(rng, 0, 23)}:{random_field(rng, 0, 59)}{seconds}"] * 3
                       + [""])
    event = " ".join(word for word in (weekdays, date, clock) if word) or rng.choice(SHORTHANDS)
    return event + rng.choice(["", " " + rng.choice(ZONES_WITHOUT_SUMMER)])


@unittest.skipUnless(shutil.which("systemd-analyze"), "needs systemd-analyze")
class AgainstSystemd(DaemonTest):
    def theirs(self, event, start, count):
        text = subprocess.run(
            ["systemd-analyze", "calendar", f"--iterations={count}", f"--base-time=@{start}",
             event], env=dict(os.environ, TZ="UTC", LC_ALL="C"), capture_output=True, text=True,
            check=True).stdout
        times = re.findall(r"(?:Next elapse|Iter\w*\.? #\d+): \w+ (\S+) (\S+) UTC", text)
        return [int(epoch(f"{date}T{clock}+00:00")) for date, clock in times]

    def ours(self, event, start, count):
        slots = self.daemon.json("next", "--from", f"@{start}", "-n", count, "--", event)
        return [int(epoch(slot)) for slot in slots]

    def test_random_events_have_the_same_slots(self):
        compared = 0
        for seed in range(int(os.environ.get("AECRON_EVENT_SEEDS", 120))):
            rng = random.Random(seed)
            event, start = random_event(rng), rng.randint(1900000000, 2000000000)
            with self.subTest(seed=seed, event=event, start=start):
                theirs = self.theirs(event, start, 12)
                # A 32-bit systemd may stop in 2038.
                self.assertEqual(*([slot for slot in slots if slot <= sys.maxsize]
                                   for slots in (self.ours(event, start, 12), theirs)))
                compared += len(theirs)
        self.assertGreater(compared, 1000)

    def test_changes_of_offset_differ_as_the_manual_says(self):
        spring, autumn = int(epoch("2031-03-30T00:00:00Z")), int(epoch("2031-10-25T23:45:00Z"))
        for event, start, ours, theirs in [
            ("02:30", spring, [60, 1470], [1470, 2910]),
            ("02:30", autumn, [45, 1545], [45, 1545]),
            ("hourly", autumn, [15, 75], [15, 135]),
        ]:
            for ask, minutes in (self.ours, ours), (self.theirs, theirs):
                slots = ask(f"{event} Europe/Berlin", start, 2)
                self.assertEqual([(slot - start) // 60 for slot in slots], minutes, (event, ask))


class Manual(DaemonTest):
    def starts(self, job, since, until):
        """What the manual's example with this job would start."""
        page = (SOURCE / "man/aecron.yaml.5").read_text().split(".Sh BUSINESS CALENDARS")[1]
        blocks = re.findall(r"^\.Bd -literal.*?\n(.*?)^\.Ed", page, re.M | re.S)
        self.daemon.write(next(block for block in blocks if f"\n  {job}:\n" in block))
        events = self.daemon.json("simulate", self.daemon.jobs, "--from", since, "--until", until)
        return [event["time"] for event in events]

    def days(self, *args):
        return " ".join(start[5:10] for start in self.starts(*args))

    def test_weekdays_except_holidays(self):
        self.assertEqual(self.days("report", "2031-12-23", "2032-01-04"),
                         "12-23 12-24 12-29 12-30 12-31 01-02")

    def test_the_last_business_day_of_the_month(self):
        self.assertEqual(self.days("payroll", "2032-01-01", "2032-07-01"),
                         "01-30 02-27 03-31 04-30 05-28 06-30")

    def test_every_other_tuesday_across_summer_time(self):
        self.assertEqual(self.starts("patch", "2031-03-05", "2031-04-20"),
                         ["2031-03-18T06:00:00+01:00", "2031-04-01T06:00:00+02:00",
                          "2031-04-15T06:00:00+02:00"])

    def test_a_change_freeze(self):
        self.assertEqual(self.days("deploy", "2031-12-18", "2032-01-05"), "12-18 12-19 01-03 01-04")


class Triggers(DaemonTest):
    def test_a_word_is_a_job_if_there_is_one_and_else_an_event(self):
        self.assertIn("at 00:00 every day", self.daemon.ctl("next", "daily").stdout)
        self.assertIn("Monday", self.daemon.ctl("next", "Mon", "9:00").stdout)
        self.daemon.define(daily={"on_calendar": ["04:05", "Sun 16:00"]}).start()
        self.assertIn("at 04:05 every day; and", self.daemon.ctl("next", "daily").stdout)
        self.assertIn("every hour", self.daemon.ctl("next", "hourly").stdout)

    def test_a_repeat_waits_after_each_end(self):
        self.daemon.define(a={"repeat_after": "100ms", "command": "sleep 0.1"}).start()
        rows = self.daemon.wait_rows("a", "ok", 3)
        for row, following in zip(rows, rows[1:]):
            self.assertEqual(millis(following["slot"]), millis(row["finished"]) + 100)
            self.assertGreaterEqual(millis(following["started"]), millis(following["slot"]))

    def test_next_counts_anew_from_a_slot_and_from_an_excepted_date(self):
        day = datetime.datetime.now(datetime.timezone.utc).date() + datetime.timedelta(days=3)
        self.daemon.define(
            slot={"repeat_after": "7h", "on_calendar": f"{day} 00:00", "timezone": "UTC"},
            date={"repeat_after": "7h", "except": f"{day - datetime.timedelta(days=1)}",
                  "timezone": "UTC"}).start()
        for job in "slot", "date":
            self.assertEqual([text[11:19] for text in self.daemon.json("next", job, "-n", 20)
                              if text.startswith(str(day))],
                             ["00:00:00", "07:00:00", "14:00:00", "21:00:00"], job)

    def test_a_restart_moves_neither_trigger(self):
        self.daemon.define(a={"repeat_after": "1h"}, b={"after_boot": "2h"}).start("--container")
        before = {job: self.daemon.json("next", job, "-n", 3) for job in "ab"}
        self.assertEqual([len(slots) for slots in before.values()], [3, 1])
        self.daemon.ctl("add", "c", "--every", "1d", "--", "true")
        self.daemon.restart(signal.SIGKILL)
        self.assertEqual(self.daemon.json("next", "a", "-n", 3), before["a"])
        self.assertAlmostEqual(millis(self.daemon.job("b")["next"]), millis(before["b"][0]),
                               delta=1000)
        self.assertIn("2h after boot. Next:", self.daemon.why("b"))
        now = int(time.time())
        _, strips = self.daemon.call("TIMELINE", f"@{now + 1800}", f"@{now + 12600}", 3)
        self.assertEqual([strip["cells"] for strip in strips[:2]], ["NNN", ".N."])

    def test_after_boot_runs(self):
        self.daemon.define(a={"after_boot": "50ms"}).start("--container")
        self.assertEqual(self.daemon.wait_rows("a", "ok")[0]["trigger"], "boot")
        self.assertIn("It waits for the next boot.", self.daemon.why("a"))

    def test_simulate_counts_from_its_start(self):
        self.daemon.define(a={"repeat_after": "1h"}, b={"after_boot": "15m"})
        events = self.daemon.json("simulate", self.daemon.jobs, "--from", "2031-01-01", "--until",
                                  "2031-01-01 03:00", "--duration", "10m")
        self.assertEqual([(event["job"], event["time"][11:]) for event in events],
                         [("b", "00:15:00+00:00"), ("a", "01:00:00+00:00"),
                          ("a", "02:10:00+00:00")])


class Calendars(DaemonTest):
    def first_day(self, job):
        return self.daemon.json("next", job, "--from", "2131-01-01", "-n", 1)[0][5:10]

    def test_jobs_follow_the_calendars_of_the_settings(self):
        self.daemon.define(a={"on_calendar": "9:00", "except": "off"})
        self.daemon.config.write_text("calendars: {off: [2131-01-01], other: [2131-01-02]}")
        self.daemon.start()
        self.daemon.ctl("add", "b", "--on-calendar", "9:00", "--except", "off,other", "--", "true")
        self.assertEqual([self.first_day(job) for job in "ab"], ["01-02", "01-03"])
        self.assertIn("neither", self.daemon.ctl("add", "c", "--every", "1h", "--except", "of",
                                                 "--", "true", status=1).stderr)
        self.daemon.config.write_text("calendars: {off: 2131-01-01..2131-01-09}")
        self.daemon.ctl("reload")
        self.assertEqual(self.first_day("a"), "01-10")
        wait_for(lambda: "b cannot run: except names other" in self.daemon.problems())

    def test_a_file_has_its_own_calendars_and_exports_them(self):
        self.daemon.config.write_text("calendars: {off: [2131-01-01]}")
        self.daemon.write("jobs:\r\n  a: {on_calendar: '9:00', except: off, command: date}\r\n"
                          "calendars:\r\n  off: |\r\n    2131-01-01\r\n    2131-01-02\r\n"
                          "  unused: 2131-01-03")
        self.daemon.start()
        self.assertEqual(self.first_day("a"), "01-03")
        exported = self.daemon.ctl("export", "a").stdout
        self.assertNotIn("unused", exported)
        self.daemon.ctl("check", "-", input=exported)

    def test_holidays_that_have_run_out_are_a_warning(self):
        self.daemon.write("calendars: {off: [2020-12-25], freeze: 2020-01-01..2020-01-05}\n"
                          "jobs: {a: {every: 1d, except: [freeze, off], command: date}}")
        warning = "the calendar off has run out: its last date was 2020-12-25"
        done = self.daemon.ctl("check", self.daemon.jobs)
        self.assertIn(warning, done.stdout + done.stderr)
        self.assertIn(warning, self.daemon.start().ctl("health", status=1).stdout)

    def test_a_calendar_with_a_bad_date_is_not_also_called_missing(self):
        done = self.daemon.ctl("check", "-", status=1, input="calendars: {off: 25.12.2031}\n"
                               "jobs: {a: {every: 1d, except: off, command: date}}")
        self.assertIn("1 error,", done.stdout)

    def test_mistakes_are_named(self):
        many = ",".join(f"{2100 + i // 2}-01-0{i % 2 + 1}" for i in range(501))
        for keys, message in [
            ("every: 1h, except: 2031-02-30", "is not a date"),
            ("every: 1h, except: 25.12.2031", "is not a date"),
            ("every: 1h, except: 2031-02-03..2031-02-01", "ends before it begins"),
            ("every: 1h, except: holidays", "except names holidays"),
            ("every: 1h, except: [%s]" % many, "maximum of 500"),
            ("every: 1h, every_nth: 2", "counts from not_before"),
            ("on_calendar: hourly, every_nth: 5, not_before: 2031-01-01, except: 2031-05-01, "
             "except_move: later", "at most 4 times of day"),
            ("on_calendar: daily, every_nth: 5, not_before: 2031-01-01, except: 2331-05-01",
             "within 100 years"),
            ("on_calendar: '*:*:0.5', every_nth: 5, not_before: 2031-01-01", "whole seconds"),
            ("repeat_after: 1h, every_nth: 2", "needs slots to count"),
            ("repeat_after: 1h, every: 1h", "has both"),
            ("repeat_after: 1h, on_calendar: daily, every: 1h", "has both"),
            ("repeat_after: 1h, cluster: true", "cannot agree"),
            ("repeat_after: 1ms", "below the minimum"),
            ("schedule: Mon 09:00", "use on_calendar"),
        ]:
            with self.subTest(keys[:60]):
                done = self.daemon.ctl("check", "-", status=1,
                                       input="jobs: {a: {%s, command: date}}" % keys)
                self.assertIn(message, done.stdout + done.stderr)


if __name__ == "__main__":
    unittest.main()
