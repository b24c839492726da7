"""Pauses and windows, as aectl and the protocol show them."""

import signal

import sandbox
from harness import DaemonTest, Refusal
from sandbox import HostTest, put


class Windows(DaemonTest):
    def paused(self):
        return {job["name"] for job in self.daemon.json("list") if job["state"] == "paused"}

    def test_resume_all_leaves_own_pauses_and_other_windows(self):
        daemon = self.daemon.define(a={}, b={}, purge={}).start()
        daemon.ctl("pause", "a", "--reason", "deletes customer data")
        self.assertEqual(daemon.json("pause", "p*"), {"paused": ["purge"]})
        self.assertEqual(daemon.json("pause", "--all"), {"paused": ["b"]})
        self.assertEqual(daemon.json("resume", "--all"), {"resumed": ["b"]})
        self.assertIn("still paused: a, purge", daemon.ctl("resume", "--all").stderr)
        self.assertEqual(daemon.job("a")["pause_reason"], "deletes customer data")
        self.assertEqual(daemon.json("resume", "--all", "--own"), {"resumed": ["a"]})
        self.assertEqual(self.paused(), {"purge"})

    def test_a_window_is_durable_covers_new_jobs_and_shows_everywhere(self):
        daemon = self.daemon.start()
        daemon.ctl("pause", "--all", "--for", "1d", "--reason", "moving house")
        daemon.restart(signal.SIGKILL)
        daemon.ctl("add", "new", "--every", "50ms", "--", "true")
        self.assertIn("moving house", daemon.wait_rows("new", "skipped")[0]["reason"])
        self.assertEqual(daemon.rows("new", "ok"), [])
        self.assertEqual((self.paused(), daemon.call("STATUS")["paused"]), ({"new"}, 1))
        for words in ("why", "new"), ("show", "new"), ("status",), ("events",):
            self.assertRegex(daemon.ctl(*words).stdout, r"(?i)window.*until.*\(moving house\)")
        daemon.ctl("resume", "--all")
        daemon.wait_rows("new", "ok")
        self.assertEqual(daemon.restart(signal.SIGKILL).call("STATUS")["windows"], [])

    def test_a_held_one_shot_runs_when_the_window_ends(self):
        daemon = self.daemon.start()
        daemon.ctl("pause", "--all")
        daemon.call("JOB.ADD", "once", "at", "now", "command", "true")
        self.assertEqual((self.paused(), daemon.rows("once")), ({"once"}, []))
        daemon.ctl("resume", "--all")
        daemon.wait_rows("once", "ok")

    def test_a_planned_window_outlasts_resume_all_and_can_be_cancelled(self):
        daemon, start = self.daemon.define(a={}).start(), ("--from", "2090-01-01 02:00")
        daemon.ctl("pause", "--all", *start, "--until", "2090-01-01 04:00")
        daemon.ctl("resume", "--all")
        [window] = daemon.call("STATUS")["windows"]
        self.assertEqual(window["state"], "ahead")
        self.assertEqual(self.paused(), set())
        daemon.ctl("resume", "--all", *start)
        self.assertIn("no window", daemon.ctl("resume", "--all", *start, status=1).stderr)

    def test_the_timeline_leaves_out_a_planned_window(self):
        daemon = self.daemon.define(a={"every": "1h"}).start()
        daemon.call("WINDOW.ADD", "", "*", "FROM", "2090-01-01T01:00Z", "FOR", "2h")
        self.assertIn("'N..N'", str(daemon.call("TIMELINE", "2090-01-01T00:00Z",
                                                "2090-01-01T04:00Z", 4)))

    def test_resume_claims_success_only_if_the_job_will_run(self):
        daemon = self.daemon.define(a={}, off={"enabled": False}).start()
        self.assertIn("enabled: false", daemon.ctl("resume", "off", status=1).stderr)
        daemon.ctl("pause", "a")
        daemon.ctl("pause", "--all")
        self.assertIn("still covers it", daemon.ctl("resume", "a", status=1).stderr)
        self.assertEqual(daemon.json("resume", "a"), {"resumed": ["a"]})
        self.assertEqual(daemon.restart(signal.SIGKILL).job("a")["state"], "scheduled")

    def test_bad_windows_are_refused(self):
        daemon = self.daemon.start()
        for code, *words in [("INVALID", ""), ("INVALID", "a/*"), ("INVALID", "*" * 300),
                             ("INVALID", "*", "UNTIL", "2001-01-01"), ("NOTFOUND", "absent"),
                             ("INVALID", "*", "FOR", "1h", "UNTIL", "2090-01-01")]:
            with self.subTest(words), self.assertRaisesRegex(Refusal, f"^{code} "):
                daemon.call("WINDOW.ADD", "", *words)
        for number in range(70):
            daemon.call("WINDOW.ADD", "", "*")
        with self.assertRaisesRegex(Refusal, "^LIMIT "):
            for number in range(64):
                daemon.call("WINDOW.ADD", "", f"{number}*")
        self.assertEqual(len(daemon.call("STATUS")["windows"]), 64)


class Users(HostTest):
    def test_a_user_cannot_lift_roots_pause_or_window(self):
        daemon = self.daemon.start()
        daemon.call("JOB.ADD", "job", "every", "1w", "command", "true", user="alice")
        for selector, attempts in [
                ("alice/job", [("JOB.RESUME", "job"), ("JOB.PAUSE", "job", "FOR", "1ms")]),
                ("--all", [("JOB.RESUME", "job"), ("WINDOW.END", "", "*")]),
                ("alice/*", [("JOB.RESUME", "job"), ("WINDOW.END", "", "*")])]:
            daemon.ctl("pause", selector)
            daemon.restart()
            for attempt in attempts:
                with self.subTest(attempt), self.assertRaisesRegex(Refusal, "^NOPERM root has"):
                    daemon.call(*attempt, user="alice")
            self.assertEqual(daemon.listing("alice")["job"]["paused_by"], "root")
            self.assertEqual(daemon.json("resume", selector), {"resumed": ["alice/job"]})

    def test_a_users_window_covers_only_that_users_jobs(self):
        daemon = self.daemon.start()
        for user in "root", "alice", "bob":
            daemon.call("JOB.ADD", "job", "every", "1w", "command", "true", user=user)
        self.run_as("alice", "aectl", "pause", "--all")
        daemon.ctl("resume", "--all")
        self.assertEqual({name: job["paused_by"] for name, job in daemon.listing().items()},
                         {"job": None, "alice/job": "alice", "bob/job": None})
        self.assertEqual(daemon.call("STATUS", user="bob")["windows"], [])
        self.run_as("alice", "aectl", "resume", "--all")
        self.assertIsNone(daemon.listing()["alice/job"]["paused_by"])

    def test_an_edited_crontab_line_keeps_the_window_on_its_name(self):
        put("/etc/crontab", "0 3 * * * root true x\n")
        daemon = self.daemon.start_with_crontabs()
        [name] = daemon.listing()
        daemon.ctl("pause", name, "--from", "now", "--for", "1h")
        for hour in 4, 3:
            put("/etc/crontab", f"0 {hour} * * * root true x\n")
            daemon.ctl("reload")
            self.assertEqual([job["state"] for job in daemon.listing().values()], ["paused"])
            self.assertEqual(len(daemon.call("STATUS")["windows"]), 1)

    def test_an_edited_crontab_line_keeps_its_pause(self):
        put("/etc/crontab", "@yearly root purge --old\n")
        daemon = self.daemon.start_with_crontabs()
        [name] = daemon.listing()
        daemon.ctl("pause", name, "--reason", "mine")
        for text, reasons in [("\n@monthly root purge --old", ["mine"]),
                              ("@monthly root purge --all\n@yearly root other", ["mine", ""]),
                              ("@weekly root unrelated", [""])]:
            put("/etc/crontab", text + "\n")
            daemon.ctl("reload")
            self.assertCountEqual([job["pause_reason"] or "" for job in daemon.listing().values()],
                                  reasons, text)


if __name__ == "__main__":
    sandbox.main()
