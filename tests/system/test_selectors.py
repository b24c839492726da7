"""Tags, and the selectors of the commands that take jobs."""

import json
import signal
import subprocess
import time
import unittest

from harness import DaemonTest, Gate, Refusal, epoch, wait_for


class Selectors(DaemonTest):
    def setUp(self):
        super().setUp()
        self.daemon.define(bill={"tags": ["money", "night"], "lock": "db", "command": "echo b"},
                           pay={"tags": ["money"], "command": "echo p; false"},
                           prune={"tags": ["night"], "lock": "db"}, other={}).start()

    def jobs(self, *words, **run):
        return sorted(item["job"] for item in self.daemon.json(*words, **run))

    def test_a_listing_fails_for_an_unknown_name_and_shows_the_others(self):
        self.daemon.run("bill")
        for command in ("list", "history", "timeline", "logs --grep b", "ps"):
            done = self.daemon.ctl(*command.split(), "bill", "prume", status=1)
            self.assertIn('unknown job "prume"; did you mean "prune"?', done.stderr)
            self.assertEqual("bill" in done.stdout, command != "ps")
            self.assertEqual(self.daemon.ctl(*command.split(), "bill", "prune", "x*").returncode, 0)
        self.assertIn("UNKNOWN", self.daemon.ctl("health", "bill", "prume", status=3).stdout)
        self.daemon.run("pay")
        self.daemon.ctl("health", "pay", "prume", status=2)

    def test_a_job_that_has_gone_is_known_to_the_history_alone(self):
        self.daemon.run("bill")
        self.daemon.define(other={}).call("RELOAD")
        self.daemon.ctl("list", "bill", status=1)
        self.assertEqual(self.jobs("history", "bill", "other"), ["bill"])
        self.daemon.stop()
        self.assertEqual(self.jobs("history", "bill", "other"), ["bill"])

    def test_a_window_that_matches_no_job_is_warned_of(self):
        for words in ("--tag mony", "--lock bd", "x*", "--tag nigt --from +1h --for 1h"):
            self.assertIn("no job matches", self.daemon.ctl("pause", *words.split()).stderr)
        for words in ("--tag money", "bil*"):  # The second finds its job paused already.
            self.assertEqual(self.daemon.ctl("pause", *words.split()).stderr, "")

    def test_pause_resume_and_why_tell_overlapping_windows_apart(self):
        self.assertEqual(self.daemon.ctl("pause", "--tag", "money", "--tag", "night").stdout,
                         "Paused 2 jobs (--tag money).\nPaused 1 job (--tag night).\n"
                         "The window also covers 1 that was paused already.\n")
        self.daemon.ctl("pause", "o*", "--from", "+1h")
        self.assertIn("No open window", self.daemon.ctl("resume", "o*").stdout)
        self.assertNotIn("No open window", self.daemon.ctl("resume", "--tag", "night").stdout)
        user = self.daemon.job("pay")["paused_by"]
        self.assertIn(f"A window that {user} set has paused", self.daemon.ctl("why", "pay").stdout)

    def test_a_second_kill_says_that_it_sends_kill(self):
        self.daemon.ctl("add", "deaf", "--schedule", "@manual", "--kill-grace", "1h", "--",
                        f"trap '' TERM; echo ready; {Gate(self.home).wait}")
        self.daemon.begin("deaf")
        self.assertEqual([self.daemon.ctl("kill", "deaf").stdout for _ in range(2)],
                         ["Stopping 1 run of deaf.\n",
                          "Sent KILL to 1 run of deaf that had not stopped yet.\n"])

    def test_a_job_fits_one_term_of_each_kind(self):
        for words, jobs in (("--tag money", "bill pay"), ("--tag mone", ""),
                            ("--tag money --tag night", "bill pay prune"),
                            ("--tag money --lock db", "bill"), ("p* --tag night", "prune"),
                            ("other p*", "other pay prune"), ("--all", "bill other pay prune")):
            with self.subTest(words):
                self.assertEqual(self.jobs("list", *words.split()), jobs.split())
                for command in ("show", "next") if jobs else ():
                    self.assertEqual(self.jobs(command, *words.split()), jobs.split())
        self.assertEqual(self.daemon.job("bill")["tags"], ["money", "night"])
        self.assertEqual([job["name"] for job in self.daemon.json("export", "--lock", "db")],
                         ["bill", "prune"])

    def test_an_action_needs_a_selector_that_matches(self):
        for command in "run", "kill", "delete", "show", "why", "logs", "notify-test":
            self.daemon.ctl(command, status=2)
            self.assertIn("no job matches",
                          self.daemon.ctl(command, "--tag", "none", status=1).stderr)
        self.assertIn("not a name", self.daemon.ctl("list", "--tag", "a b", status=1).stderr)

    def test_next_takes_no_part_of_an_expression_for_a_glob(self):
        for words in "*/5", "0,30", "0 2 *":
            self.assertIn("field", self.daemon.ctl("next", *words.split(), status=1).stderr)

    def test_runs_their_output_and_their_health(self):
        daemon = self.daemon
        runs = daemon.json("run", "--tag", "money", "--wait", status=1)
        self.assertEqual([run["output"] for run in runs], ["b\n", "p\n"])
        self.assertEqual(daemon.ctl("logs", "--tag", "money").stdout,
                         "==> bill <==\nb\n\n==> pay <==\np\n")
        self.assertEqual(self.jobs("logs", "bill", "other", "pay", status=1), ["bill", "pay"])
        self.assertEqual(self.jobs("history", "--tag", "night"), ["bill"])
        for tag, status in ("night", 0), ("money", 2), ("none", 3):
            daemon.ctl("health", "--tag", tag, status=status)

    def test_history_and_watch_know_the_tags_of_a_job_that_is_gone(self):
        daemon = self.daemon
        daemon.run("other")
        daemon.ctl("at", "now", "--tags", "once", "--", "true")
        daemon.wait_rows("at-1", "ok")
        wait_for(lambda: "at-1" not in daemon.names())
        self.assertEqual(self.jobs("history", "--tag", "once"), ["at-1"])
        with daemon.connect() as events:
            events.call("SUBSCRIBE", "events", "AFTER", 0, "TAG", "once")
            self.assertEqual(events.event()["job"], "at-1")
        with subprocess.Popen([daemon.programs / "bin/aectl", "watch", "--json", "--after", "0",
                               "--tag", "once"], env=daemon.env, stdout=subprocess.PIPE) as watch:
            first = json.loads(watch.stdout.readline())
            watch.terminate()
        self.assertEqual(first["job"], "at-1")

    def test_kill_and_delete(self):
        daemon, gate = self.daemon, Gate(self.home)
        for name in "a", "b", "idle":
            daemon.ctl("add", name, "--schedule", "@manual", "--tags", "t", "--", gate.wait)
        daemon.ctl("run", "a", "b")
        self.assertEqual(self.jobs("kill", "--tag", "t"), ["a", "b"])
        self.assertEqual(daemon.json("delete", "--tag", "t"), {"deleted": ["a", "b", "idle"]})

    def test_undelete_chooses_among_the_jobs_that_can_come_back(self):
        daemon, names = self.daemon, [f"j{i:04}" for i in range(1500)]
        with daemon.connect() as connection:
            for name in *names, "untagged":
                connection.call("JOB.STAGE", name, "schedule", "@manual", "command", "true",
                                "tags", "u" if name == "untagged" else "money")
            connection.call("JOB.COMMIT")
        daemon.ctl("at", "tomorrow", "--tags", "money", "--", "true")
        daemon.ctl("delete", "j*", "untagged", "at-1")
        daemon.define(other={}).ctl("reload")
        daemon.restart(signal.SIGKILL)
        self.assertEqual(daemon.json("undelete", "--tag", "money"), {"restored": names})
        self.assertIn("no deleted job matches", daemon.ctl("undelete", "j*", status=1).stderr)
        self.assertEqual(daemon.json("undelete", "--all"), {"restored": ["untagged"]})
        self.assertRaisesRegex(Refusal, "^INVALID", daemon.call, "JOB.DELETED", "CURSOR", "x")

    def test_edit_takes_a_selector_of_one_job(self):
        self.daemon.ctl("add", "mine", "--schedule", "@manual", "--tags", "t", "--", "true")
        self.daemon.env["VISUAL"] = "sed -i s/true/false/"
        self.assertIn("2 jobs match", self.daemon.ctl("edit", "--tag", "money", status=1).stderr)
        self.daemon.ctl("edit", "--tag", "t")
        self.assertEqual(self.daemon.run("mine")["result"], "failed")

    def test_pause_goes_on_after_a_bad_name(self):
        for command in "pause", "resume":
            done = self.daemon.ctl("--json", command, "bill", "nope", "pay", status=1)
            self.assertEqual(json.loads(done.stdout), {command + "d": ["bill", "pay"]})
            self.assertIn("nope", done.stderr)

    def test_a_window_by_tag_is_durable_and_follows_edits(self):
        daemon = self.daemon
        self.assertEqual(daemon.json("pause", "--tag", "money"), {"paused": ["bill", "pay"]})
        daemon.restart(signal.SIGKILL)
        self.assertEqual([window["jobs"] for window in daemon.call("STATUS")["windows"]],
                         ["--tag money"])
        self.assertIn("aectl resume --tag money", " ".join(daemon.why("pay").split()))
        once = "at", "now", "command", "true"
        daemon.call("JOB.ADD", "once", *once, "tags", "money")
        self.assertEqual(daemon.job("once")["state"], "paused")
        daemon.call("JOB.REPLACE", "once", *once)
        daemon.wait_rows("once", "ok")
        self.assertEqual(daemon.json("resume", "--all"), {"resumed": []})
        self.assertEqual(daemon.json("resume", "--tag", "money"), {"resumed": ["bill", "pay"]})
        with self.assertRaises(Refusal):
            daemon.call("WINDOW.ADD", "", "*", "TAG", "a", "TAG", "b")

    def test_a_run_that_a_window_holds_goes_on_when_its_job_loses_the_tag(self):
        daemon, gate = self.daemon, Gate(self.home)
        daemon.call("JOB.ADD", "holder", "at", "now", "lock", "q", "command", gate.wait)
        daemon.wait_rows("holder", "running")
        held = "held", "at", "now", "lock", "q", "command", "true"
        daemon.call("JOB.ADD", *held, "tags", "t")
        wait_for(lambda: daemon.job("held")["state"] == "waiting")
        daemon.ctl("pause", "--tag", "t")
        gate.open()
        daemon.wait_rows("holder", "ok")
        self.assertEqual(daemon.rows("held"), [])
        daemon.call("JOB.REPLACE", *held)
        daemon.wait_rows("held", "ok")

    def test_list_and_next_allow_for_a_planned_window(self):
        daemon, day = self.daemon, 86400
        first = (int(time.time()) // day + 3) * day
        for name, catchup in ("skips", "none"), ("keeps", "once"):
            daemon.ctl("add", name, "--every", "1d", "--timezone", "UTC", "--tags", "t",
                       "--not-before", f"@{first}", "--catchup", catchup, "--", "true")
        daemon.ctl("pause", "--tag", "t", "--from", f"@{first - 60}", "--for", "36h")
        end = first - 60 + 36 * 3600
        for name, starts in (("skips", [first + 2 * day, first + 3 * day]),
                             ("keeps", [end, first + 2 * day])):
            self.assertEqual(list(map(epoch, daemon.json("next", name, "-n", 2))), starts)
            self.assertEqual(epoch(daemon.job(name)["next"]), starts[0])


class RetryCodes(DaemonTest):
    def test_only_the_listed_codes_are_retried(self):
        retry = {"attempts": 2, "delay": "1ms", "codes": [75, 0]}
        daemon = self.daemon.define(busy={"command": "exit 75", "retry": retry},
                                    broken={"command": "exit 3", "retry": retry},
                                    shot={"command": "kill -9 $$", "retry": retry}).start()
        runs = daemon.json("run", "--all", "--wait", status=1)
        self.assertEqual({run["job"]: run["attempt"] for run in runs},
                         {"busy": 2, "broken": 1, "shot": 1})


if __name__ == "__main__":
    unittest.main()
