"""Real steps of the clock, and suspend to RAM."""

from qemu import REPORT, GuestTest, until
from harness import epoch
from promises import assert_accounted, assert_honest

START = "2031-03-01T12:00:00"
HOUR = 3600

JOBS = {
    "tick": {"every": "1s", "overlap": "allow", "command": REPORT},
    "fixed": {"schedule": "0 13 * * *", "command": REPORT},
    "caught": {"schedule": "10 * * * *", "catchup": "once", "command": REPORT},
    "long": {"schedule": "@manual", "timeout": "10m",
             "command": f"{REPORT}; until [ -e /run/end ]; do sleep 0.2; done"},
}


class Clock(GuestTest):
    def setUp(self):
        super().setUp()
        self.boot(START)

    def boot(self, date):
        self.guest.boot(date)
        self.guest.write_jobs(JOBS)
        self.guest.start_daemon()
        self.guest.wait_witness("tick", 3)

    def ticks(self):
        return [epoch(slot) for slot in self.guest.witnessed("tick")]

    def step(self, seconds):
        self.guest.sh(f"disturb clock $(($(date +%s) + {seconds}))")

    def audit(self, *, gapless=True, cut=False):
        self.guest.settle()
        for job in ("tick", "fixed", "caught"):
            assert_honest(job, self.guest.rows(job), self.guest.witnessed(job), cut=cut)
        if gapless:
            assert_accounted(self.guest.rows("tick"), 1000)
        missed = sum(row["count"] for row in self.guest.rows("tick", "missed"))
        self.figures(f"{len(self.ticks())} slots ran, none twice; {missed} recorded as missed")

    def assert_missed(self, cause, at_least):
        row = max(self.guest.rows("tick", "missed"), key=lambda row: row["count"])
        self.assertIn(cause, row["reason"])
        self.assertGreaterEqual(row["count"], at_least)

    def step_forward(self, seconds):
        self.step(seconds)
        self.guest.wait_witness("tick", 3)
        self.assert_missed("stepped forward", seconds / 2)

    def pass_again(self):
        """Set the clock to before the first slot that ran, and wait until new slots run."""
        first = self.ticks()[0]
        self.guest.sh(f"disturb clock {first - 2:.0f}")
        last = max(tick for tick in self.ticks() if tick < first + HOUR)
        until(lambda: last + 2 < self.ticks()[-1] < last + HOUR, "slots after those that have run")

    def test_the_clock_is_set_only_in_a_marked_guest(self):
        self.guest.sh("mount --bind /proc/version /proc/cmdline")
        status, output = self.guest.attempt(f"disturb clock {epoch('2040-01-01T00:00Z'):.0f}")
        self.assertEqual((status, self.guest.sh("date +%Y")), (1, "2031"))
        self.assertIn("refusing", output)

    def test_20_seconds_forward(self):
        self.step_forward(20)
        self.audit()

    def test_2_hours_forward_run_a_fixed_time_job_and_end_no_run(self):
        self.guest.start_run("long")
        self.step_forward(2 * HOUR)
        self.guest.sh("touch /run/end")
        self.assertLess(self.guest.wait_row("long", "ok")["duration_ms"], 600_000)
        self.assertEqual(self.guest.wait_row("fixed", "ok")["trigger"], "catch-up")
        self.audit()

    def test_5_hours_forward_follow_catchup(self):
        self.step_forward(5 * HOUR)
        self.audit()
        self.assertEqual([row["result"] for row in self.guest.rows("fixed")], ["missed"])
        self.assertEqual([(row["result"], row["count"]) for row in self.guest.rows("caught")],
                         [("missed", 4), ("ok", 1)])

    def test_some_seconds_back(self):
        self.pass_again()
        self.audit()

    def test_2_hours_back_hold_slots_until_they_are_new(self):
        self.step(-2 * HOUR)
        self.guest.sh("sleep 3")
        self.pass_again()
        self.assertEqual(min(self.ticks()), self.ticks()[0])
        self.audit()

    def test_5_hours_back_start_afresh_and_repeat_nothing(self):
        self.step(-5 * HOUR)
        until(lambda: self.ticks()[-1] < self.ticks()[0], "slots at the new time")
        self.pass_again()
        self.audit(gapless=False)

    def test_2098_and_back_silences_nothing_and_repeats_nothing(self):
        self.step_forward(round(epoch("2098-01-01T00:00Z") - self.ticks()[-1]))
        self.pass_again()
        self.audit(gapless=False)

    def test_a_boot_in_1970_repeats_nothing(self):
        self.guest.cut_power()
        self.boot("1970-01-02T00:00:00")
        self.assertLess(self.ticks()[-1], epoch("1971-01-01T00:00Z"))
        self.pass_again()
        self.audit(gapless=False, cut=True)

    def test_suspend_to_ram(self):
        self.guest.start_run("long")
        self.guest.sh(f"aectl add once --at +8s -- '{REPORT}'; disturb suspend 15")
        self.assertEqual(self.guest.sh("cat /sys/power/suspend_stats/success"), "1")
        self.guest.wait_witness("tick", 2)
        self.guest.sh("touch /run/end")
        run = self.guest.wait_row("long", "ok")
        asleep = epoch(run["finished"]) - epoch(run["started"]) - run["duration_ms"] / 1000
        self.assertGreater(asleep, 10, "time asleep is no part of a run's duration")
        self.guest.wait_row("once", "ok")
        self.assertEqual(len(self.guest.witnessed("once")), 1)
        self.assert_missed("suspended", 10)
        self.audit()
