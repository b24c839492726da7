"""`aectl top`, driven in tmux."""

import random
import re
import tempfile
import time
import unittest
from datetime import datetime, timezone
from pathlib import Path

from harness import AECTL, BUILD, DaemonTest, Gate, wait_asleep, wait_for
from terminal import HAS_TMUX, Terminal

HAS_TOP = (BUILD / "libexec/aecron/aecron-top").exists()
COLOUR = r"\x1b\[(\d+;)*3[1-7]m"


def instant(seconds):
    return datetime.fromtimestamp(int(seconds), timezone.utc).isoformat()


@unittest.skipUnless(HAS_TMUX and HAS_TOP, "needs tmux, and a build with ncursesw")
class Top(DaemonTest):
    def setUp(self):
        super().setUp()
        self.gate = Gate(self.home)
        self.held = f"echo first; {self.gate.wait}; echo second"

    def top(self, *words, **options):
        home = Path(tempfile.mkdtemp(dir=self.home))
        terminal = Terminal(home, self.daemon.env, [AECTL, "top", *words], **options)
        self.addCleanup(terminal.close)
        return terminal

    def start_busy(self):
        script = self.home / "script"
        daemon = self.daemon.define(
            later={"every": "1h", "not_before": instant(time.time() + 7200)},
            sooner={"at": instant(time.time() + 3600)},
            broken={"command": "exit 3"},
            busy={"command": f". {script}", "lock": "db"},
            queued={"lock": "db"}).start()
        script.write_text("true")
        daemon.run("busy")
        daemon.run("broken")
        script.write_text(self.held)
        daemon.begin("busy")
        daemon.call("JOB.RUN", "queued")
        return daemon

    def test_trouble_comes_first_then_runs_then_what_is_next(self):
        pid = self.start_busy().json("ps")[0]["pid"]
        top = self.top()
        top.expect(r"5 jobs, 1 running, 1 waiting, 1 failing\nTrouble\nJOB.*\nbroken +failed.*\n\n"
                   rf"Running\nJOB.*\nbusy +\d+ +{pid} .* running [█░]{{8}} \d+[%x]\n"
                   r"queued .* waiting for the lock db.*\n\n"
                   r"Next\nJOB.*\nsooner .* in \d+m.*\nlater (.*\n)+.*q quit")
        top.expect(COLOUR + r"(\x1b\[\d+m)*Trouble", "-e")
        top.press("q")
        self.assertNotIn("Trouble", top.expect("exit 0"))

    def test_it_needs_neither_colour_nor_utf8(self):
        self.start_busy()
        for variables in {"NO_COLOR": "1"}, {"TERM": "vt100"}:
            screen = self.top(LC_ALL="C", **variables).expect(r"running [#.]{8}(?s:.*)q quit", "-e")
            self.assertTrue(screen.isascii(), screen)
            self.assertNotRegex(screen, COLOUR)

    def test_it_follows_the_size_of_the_window_and_scrolls(self):
        self.daemon.define(**{f"job-{i:02}": {} for i in range(40)}).start()
        top = self.top()
        top.expect(r"job-19 .*\n.*q quit")
        top.press("End")
        top.expect(r"JOB.*\njob-20 (?s:.*)job-39 .*\n.*q quit")
        top.resize(5, 2)
        top.expect(r"\Aaecro\nEnter\n\Z")
        top.resize(120, 50)
        top.expect(r"job-00 (?s:.*)job-39 .*\n{7}.*q quit")
        top.press("Up", "r")
        top.expect(r"Run job-38\?")

    def test_a_filter_finds_a_job_beyond_those_that_are_listed(self):
        jobs = {f"job-{i}": {"schedule": "@daily"} for i in range(300)}
        self.daemon.define(**jobs, needle={"tags": ["x"]}).start()
        top = self.top()
        self.assertNotIn("needle", top.expect("the first 200"))
        top.press("/", "eedz")
        top.expect("No job matches")
        top.press("BSpace", "Enter")
        top.expect(r"/eed\nNext\nJOB.*\nneedle .*\n\n")
        top.press("/", "C-u", "b-299", "Enter")
        top.expect(r"/b-299\nNext\nJOB.*\njob-299 ")
        top.press("Escape")
        top.expect("the first 200")
        self.top("--tag", "x").expect(r"Next\nJOB.*\nneedle .*\n\n")

    def test_keys_open_what_the_other_commands_print(self):
        self.start_busy()
        top = self.top()
        top.expect("Trouble")
        for key, text in (("Enter", r"why broken\n(?s:.*)exit code 3"),
                          ("h", r"history broken\n(?s:.*)failed.*exit 3"),
                          ("t", r"timeline broken\n(?s:.*)\nbroken "),
                          ("v", r"pipeline broken\n(?s:.*)\nbroken .*exit code 3"),
                          ("d", r"show broken\n(?s:.*)command: exit 3"),
                          ("?", "Live output")):
            top.press(key)
            top.expect(text)
        top.press("x", "q")
        top.expect("Trouble")

    def test_output_is_live_and_cannot_drive_the_terminal(self):
        self.daemon.define(job={"command": rf"printf '\033[2Jx\n'; {self.held}"}).start()
        self.daemon.begin("job")
        top = self.top()
        top.expect("Running")
        top.press("o")
        self.assertNotIn("second", top.expect(r"logs job\n\\x1[bB]\[2Jx\nfirst\n"))
        self.gate.open()
        top.expect("first\nsecond\n")

    def test_a_change_needs_a_yes(self):
        daemon = self.daemon.define(job={"command": self.held}).start()
        top = self.top()
        top.expect("Next")
        top.press("r")
        top.expect(r"Run job\? \(y/n\)")
        top.press("n", "p", "y")
        top.expect(r"job +paused(?s:.*)Paused")
        self.assertEqual(daemon.rows("job"), [])
        top.press("u", "y")
        top.expect(r"job +scheduled(?s:.*)Resumed")
        top.press("r", "y")
        top.expect(r"Running\n.*\njob .* running")
        run, = daemon.rows("job")
        top.press("Home")
        wait_for(lambda: top.press("k") or f"Kill run {run['id']} of job?" in top.screen())
        top.press("y")
        self.assertEqual(daemon.ended(run["id"])["result"], "killed")

    def test_rerun_takes_up_a_pipeline_from_its_failed_step(self):
        daemon = self.daemon.define(first={"command": f"[ ! -e {self.gate.path} ]"},
                                    second={"after": "first"}).start()
        daemon.run("first")
        daemon.wait_rows("second", "blocked")
        top = self.top()
        top.expect(r"Trouble\nJOB.*\nfirst ")
        top.press("v")
        top.expect(r"pipeline first\n(?s:.*)second.*blocked")
        self.gate.open()
        top.press("R")
        top.expect(r"Rerun the failed steps of first\?")
        top.press("y")
        daemon.wait_rows("second", "ok")
        top.expect(r"Slot .*: ok")

    def test_the_selection_stays_on_its_job_when_others_appear(self):
        daemon = self.daemon.define(a={"command": "false"}, b={}).start()
        top = self.top()
        top.expect("Next")
        top.press("Down")
        top.expect(r"\x1b\[7m(\x1b\[\d+m)*b ", "-e")
        daemon.run("a")
        top.expect("Trouble")
        top.press("r")
        top.expect(r"Run b\?")

    def test_a_job_that_goes_stale_appears_with_no_notifier(self):
        daemon = self.daemon.start()
        top = self.top()
        top.expect("No jobs")
        daemon.call("JOB.ADD", "job", "schedule", "@manual", "command", "true",
                    "expect_success_within", "2s", "notify.when", "failure")
        top.expect(r"1 stale\nTrouble\n.*\njob ")

    def test_it_outlasts_the_daemon_and_lets_it_sleep(self):
        daemon = self.daemon.define(old={"command": "echo x; sleep 100"}).start()
        daemon.begin("old")
        top = self.top()
        top.expect("Running")
        daemon.stop()
        top.expect(r"\nold (?s:.*)Out of date")
        daemon.define(old={}, new={}).start()
        top.expect(r"\nnew (?s:.*)q quit")
        wait_asleep(daemon.process.pid, 1.5)
        age = re.search(r"\nold +running \d+s", top.screen())[0]
        wait_for(lambda: age not in top.screen(), "the age to move on")

    def test_the_last_line_follows_the_daemon_after_a_key(self):
        daemon = self.daemon.define(job={"command": "false"}).start()
        daemon.run("job")
        top = self.top()
        top.expect("Trouble")
        top.press("p", "y")
        top.expect(r" is paused, and is failing(?s:.*)Paused job")
        daemon.stop()
        top.expect("Out of date")
        top.press("u", "y")
        top.expect("aectl: no daemon")
        daemon.start()
        top.expect("q quit")

    def test_what_keeps_it_from_starting_is_named(self):
        self.top().expect("exit 3")
        self.daemon.start()
        self.top(TERM="nonesuch").expect(r'"nonesuch" is unknown(?s:.*)exit 1')
        self.assertIn("needs a terminal", self.daemon.ctl("top", status=2).stderr)

    def test_other_commands_do_not_load_ncurses(self):
        self.assertNotIn(b"libncurses", AECTL.read_bytes())


class Soonest(DaemonTest):
    def test_its_pages_have_the_jobs_that_start_first(self):
        chance, now = random.Random(1), time.time()
        minutes = chance.sample(range(60, 100_000), 3000)
        jobs = {f"j{minute}": {"at": instant(now + 60 * minute)} for minute in minutes}
        # The timers of these are set for long before their starts.
        for name in chance.sample(sorted(jobs), 100):
            jobs[name] = {"every": "1d", "not_before": jobs[name]["at"],
                          "expect_success_within": "30m"}
        daemon = self.daemon.define(**jobs, manual={}).start()
        daemon.call("JOB.PAUSE", f"j{min(minutes)}")
        with daemon.connect() as connection:
            def first(*words):
                listed = [job for job in connection.pages(*words) if job["next"]]
                return sorted((job["next"], job["job"]) for job in listed)[:50]
            self.assertEqual(first("JOB.SOONEST", "COUNT", 50), first("JOB.LIST"))
            self.assertLess(len(connection.pages("JOB.SOONEST", "COUNT", 5)), 1000)
            self.assertEqual(len(connection.pages("JOB.SOONEST", "MATCH", "man*")), 1)


if __name__ == "__main__":
    unittest.main()
