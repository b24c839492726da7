"""Each policy key reaches real processes. Its rules are tested on the simulated clock."""

import unittest

from harness import DaemonTest, Gate, epoch, is_alive, wait_for


class Policy(DaemonTest):
    def setUp(self):
        super().setUp()
        self.gate = Gate(self.home)
        self.held = f"echo; {self.gate.wait}"

    def result(self, run_id):
        return self.daemon.call("RUN.INFO", run_id)["result"]

    def test_a_timeout_ends_the_whole_tree(self):
        daemon = self.daemon.define(job={
            "command": "trap '' TERM; sleep 60 & echo $!; setsid sleep 60 & echo $! $$; sleep 60",
            "timeout": "1s", "kill_grace": "200ms", "every": "1s"}).start()
        row = daemon.wait_rows("job", "timeout")[0]
        pids = daemon.output(row["id"]).split()
        self.assertEqual(len(pids), 3)
        self.assertGreaterEqual(row["duration_ms"], 1200)
        wait_for(lambda: not any(map(is_alive, pids)))
        daemon.wait_rows("job", "running")

    def test_what_a_run_leaves_in_the_background_lives_on_and_may_print(self):
        mark = self.home / "mark"
        daemon = self.daemon.define(
            job={"command": f"({self.gate.wait}; seq 100000 && touch {mark}) &"}).start()
        self.assertEqual(daemon.run("job")["result"], "ok")
        daemon.stop()
        self.gate.open()
        wait_for(mark.exists)

    def test_retries_back_off_and_run_wait_follows_them(self):
        daemon = self.daemon.define(job={
            "command": 'echo "$AECRON_ATTEMPT"; [ "$AECRON_ATTEMPT" = 3 ]',
            "retry": {"attempts": 5, "delay": "100ms", "backoff": 2}}).start()
        self.assertEqual(daemon.ctl("run", "--wait", "job").stdout, "1\n2\n3\n")
        rows = daemon.rows("job")
        self.assertEqual([(row["attempt"], row["result"]) for row in rows],
                         [(1, "failed"), (2, "failed"), (3, "ok")])
        for before, after, delay in zip(rows, rows[1:], (0.1, 0.2)):
            self.assertGreater(epoch(after["started"]) - epoch(before["finished"]), delay - 0.005)

    def test_the_four_overlap_modes(self):
        want = {"skip": ["ok", "skipped", "skipped"], "queue": ["ok", "ok", "skipped"],
                "replace": ["killed", "killed", "ok"], "allow": ["ok", "ok", "ok"]}
        daemon = self.daemon.define(**{mode: {"command": self.held, "overlap": mode}
                                       for mode in want}).start()
        runs = {mode: [daemon.begin(mode) if mode in ("replace", "allow") or i == 0
                       else daemon.call("JOB.RUN", mode) for i in range(3)] for mode in want}
        self.assertEqual([self.result(run) for run in runs["allow"]], ["running"] * 3)
        self.assertEqual(self.result(runs["queue"][1]), "waiting")
        self.gate.open()
        self.assertEqual({mode: [daemon.ended(run)["result"] for run in runs[mode]]
                          for mode in want}, want)

    def test_a_lock_names_its_holder_and_the_wait_is_not_timed(self):
        daemon = self.daemon.define(
            holder={"command": self.held, "lock": "repo"}, waiter={"lock": "repo", "timeout": "1s"},
            clock={"command": "sleep 1.1"}).start()
        holder, waiter = daemon.begin("holder"), daemon.call("JOB.RUN", "waiter")
        daemon.run("clock")
        self.assertEqual(daemon.job("waiter")["state"], "waiting")
        self.assertIn(f"lock repo, which is held by holder (run {holder})", daemon.why("waiter"))
        self.gate.open()
        row = daemon.ended(waiter)
        self.assertEqual(row["result"], "ok")
        self.assertGreaterEqual(epoch(row["started"]), epoch(daemon.ended(holder)["finished"]))

    def test_raising_a_capacity_starts_those_who_wait(self):
        self.daemon.config.write_text("max_runs: 1\n")
        daemon = self.daemon.define(
            job={"command": self.held, "lock": "uplink", "overlap": "allow"},
            free={"command": self.held}).start()
        runs = [daemon.begin("job"), daemon.call("JOB.RUN", "free"), daemon.call("JOB.RUN", "job")]
        self.assertIn("max_runs", daemon.why("free"))
        for settings, running in ("max_runs: 3", 2), ("locks: {uplink: 2}", 3):
            self.assertEqual(self.result(runs[running - 1]), "waiting")
            daemon.config.write_text(settings)
            wait_for(lambda: self.result(runs[running - 1]) == "running")
        self.gate.open()

    def test_after_waits_for_every_parent_across_a_restart(self):
        daemon = self.daemon.define(a={}, b={"command": f"[ ! -e {self.gate.path} ]"},
                                    child={"after": ["a", "b"]}).start()
        self.assertEqual([daemon.run(job)["result"] for job in "ab"], ["ok", "failed"])
        daemon.wait_rows("child", "blocked")
        self.assertIn("waits for b to succeed", daemon.restart().why("child"))
        self.assertEqual([row["result"] for row in daemon.rows("child")], ["blocked"])
        self.gate.open()
        daemon.run("b")
        self.assertEqual([row["trigger"] for row in daemon.wait_rows("child", "ok")], ["after"])

    def test_require_waits_and_then_runs_or_skips(self):
        daemon = self.daemon.define(
            patient={"require": {"command": f"[ ! -e {self.gate.path} ]"}},
            hasty={"require": {"command": "false", "wait": "0s"}}).start()
        run_id = daemon.call("JOB.RUN", "patient")
        wait_for(lambda: "is waiting because" in daemon.why("patient"))
        self.gate.open()
        row = daemon.run("hasty")
        self.assertEqual((row["result"], row["started"]), ("skipped", None))
        self.assertIn("require.command", row["reason"])
        row = daemon.ended(run_id)
        self.assertEqual((row["result"], row["attempt"]), ("ok", 1))

    def test_jobs_that_do_not_apply_have_no_slots(self):
        daemon = self.daemon.define(
            off={"every": "50ms", "enabled": False}, boot={"schedule": "@reboot"},
            early={"every": "50ms", "not_before": "2299-01-01"},
            over={"every": "50ms", "not_after": "2001-01-01"}, on={"every": "50ms"}).start()
        daemon.restart().wait_rows("on", "ok", 4)
        self.assertEqual({row["job"] for row in daemon.json("history", "--all")}, {"on"})


if __name__ == "__main__":
    unittest.main()
