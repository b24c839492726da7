"""Runs outlive the daemon, and both ways of stopping it."""

import os
import signal
import unittest

from harness import PATIENCE, DaemonTest, Gate, is_alive, lines, process_file, wait_for


class Survival(DaemonTest):
    def setUp(self):
        super().setUp()
        self.gate = Gate(self.home)

    def test_a_run_is_adopted_with_its_output_and_status(self):
        daemon = self.daemon.define(job={"command": f"echo a; {self.gate.wait}; echo b; exit 3"})
        run_id = daemon.start().begin("job")
        for how in signal.SIGTERM, signal.SIGKILL:
            daemon.restart(how)
            self.assertEqual(daemon.job("job")["state"], "running")
            self.assertEqual(daemon.output(run_id), "a\n")
            self.assertEqual(daemon.run("job")["result"], "skipped")
        self.gate.open()
        row = daemon.ended(run_id)
        self.assertEqual((row["result"], row["exit_code"]), ("failed", 3))
        self.assertEqual(daemon.output(run_id), "a\nb\n")
        wait_for(lambda: not list((daemon.state / "runs").iterdir()))

    def test_runs_end_and_time_out_with_no_daemon(self):
        daemon = self.daemon.define(ends={"command": f"echo $$; {self.gate.wait}; exit 3"},
                                    hangs={"command": "echo $$; exec sleep 60", "timeout": "1s"})
        daemon.start()
        runs = [daemon.begin(job) for job in ("ends", "hangs")]
        pids = [int(daemon.output(run_id)) for run_id in runs]
        daemon.stop(signal.SIGKILL)
        self.gate.open()
        wait_for(lambda: not any(map(is_alive, pids)))
        daemon.start()
        self.assertEqual([daemon.ended(run_id)["result"] for run_id in runs], ["failed", "timeout"])
        self.assertEqual([int(daemon.output(run_id)) for run_id in runs], pids)

    def test_a_scheduled_job_is_neither_doubled_nor_stuck(self):
        mark = self.home / "mark"
        daemon = self.daemon.define(
            job={"every": "100ms", "command": f"echo >>{mark}; {self.gate.wait}; exit 3"}).start()
        wait_for(lambda: lines(mark))
        daemon.restart(signal.SIGKILL)
        skipped = sum(row["count"] for row in daemon.rows("job"))
        wait_for(lambda: sum(row["count"] for row in daemon.rows("job")) > skipped + 2)
        self.assertEqual(len(lines(mark)), 1)
        self.gate.open()
        self.assertEqual(daemon.wait_rows("job", "failed", 2)[0]["exit_code"], 3)
        self.assert_every_slot_once("job", 100)

    def test_an_adopted_run_holds_its_lock_and_can_be_killed(self):
        daemon = self.daemon.define(holder={"command": "echo; exec sleep 60", "lock": "disk"},
                                    waiter={"lock": "disk"}).start()
        holder, waiter = daemon.begin("holder"), daemon.call("JOB.RUN", "waiter")
        daemon.restart(signal.SIGKILL)
        self.assertIn("held by holder", daemon.why("waiter"))
        daemon.ctl("kill", "holder")
        self.assertEqual([daemon.ended(run)["result"] for run in (holder, waiter)],
                         ["killed", "ok"])

    def test_a_pending_retry_survives(self):
        daemon = self.daemon.define(job={"command": '[ "$AECRON_ATTEMPT" = 2 ]',
                                         "retry": {"attempts": 2, "delay": "1s"}}).start()
        first = daemon.run("job")
        daemon.restart(signal.SIGKILL)
        second = daemon.ended(first["retry_id"])
        self.assertEqual((second["result"], second["slot"]), ("ok", first["slot"]))

    def test_a_killed_supervisor_gives_lost(self):
        daemon = self.daemon.define(
            job={"command": f"echo $PPID; {self.gate.wait}", "overlap": "allow"}).start()
        adopted = daemon.begin("job")
        own = daemon.restart().begin("job")
        for run_id in adopted, own:
            supervisor = daemon.output(run_id)
            os.kill(int(supervisor), signal.SIGKILL)
            row = daemon.ended(run_id)
            self.assertEqual((row["result"], daemon.output(run_id)), ("lost", supervisor))
            self.assertIn("supervisor died", row["reason"])

    def begin_sleeper(self, **keys):
        """Start a run. Gives its id, its supervisor's pid and the pid of a child of its shell."""
        self.daemon.define(job={"command": "sleep 60 & echo $PPID $!; wait", **keys}).start()
        run_id = self.daemon.begin("job")
        return run_id, *map(int, self.daemon.output(run_id).split())

    def begin_adopted_sleeper(self):
        run = self.begin_sleeper()
        template = self.daemon.helper("aecron-run")
        self.daemon.restart()
        wait_for(lambda: not is_alive(template))
        return run

    def test_a_command_dies_with_its_supervisor_while_the_daemon_is_down(self):
        run_id, supervisor, sleeper = self.begin_sleeper()
        self.daemon.stop(signal.SIGKILL)
        os.kill(supervisor, signal.SIGKILL)
        wait_for(lambda: not is_alive(sleeper))
        self.assertEqual(self.daemon.start().ended(run_id)["result"], "lost")

    def test_a_stopped_supervisor_still_enforces_the_timeout(self):
        run_id, supervisor, _ = self.begin_sleeper(timeout="2s")
        os.kill(supervisor, signal.SIGSTOP)
        self.assertEqual(self.daemon.ended(run_id)["result"], "timeout")

    def test_a_supervisor_that_is_stopped_with_its_template_is_continued(self):
        run_id, supervisor, _ = self.begin_sleeper(timeout="2s")
        # The daemon is stopped too, or it could replace the template between the two signals.
        for pid in self.daemon.process.pid, self.daemon.helper("aecron-run"), supervisor:
            os.kill(pid, signal.SIGSTOP)
            wait_for(lambda: "(stopped)" in process_file(pid, "status"))
        self.daemon.process.send_signal(signal.SIGCONT)
        self.assertEqual(self.daemon.ended(run_id)["result"], "timeout")

    def test_a_stopped_supervisor_enforces_the_timeout_with_no_daemon(self):
        run_id, supervisor, sleeper = self.begin_sleeper(timeout="2s")
        template = self.daemon.helper("aecron-run")
        self.daemon.stop()
        wait_for(lambda: not is_alive(template))
        os.kill(supervisor, signal.SIGSTOP)
        wait_for(lambda: not is_alive(sleeper))
        self.assertEqual(self.daemon.start().ended(run_id)["result"], "timeout")

    def test_kill_continues_an_adopted_supervisor(self):
        run_id, supervisor, _ = self.begin_adopted_sleeper()
        os.kill(supervisor, signal.SIGSTOP)
        self.daemon.ctl("kill", "job")
        self.assertEqual(self.daemon.ended(run_id)["result"], "killed")

    def test_a_restart_continues_an_adopted_supervisor(self):
        run_id, supervisor, sleeper = self.begin_adopted_sleeper()
        os.kill(supervisor, signal.SIGSTOP)
        os.kill(sleeper, signal.SIGKILL)
        self.assertEqual(self.daemon.restart().ended(run_id)["result"], "ok")

    def test_an_overlap_continues_an_adopted_supervisor(self):
        run_id, supervisor, sleeper = self.begin_adopted_sleeper()
        os.kill(supervisor, signal.SIGSTOP)
        os.kill(sleeper, signal.SIGKILL)
        self.daemon.call("JOB.RUN", "job")
        self.assertEqual(self.daemon.ended(run_id)["result"], "ok")

    def test_sigint_starts_nothing_and_waits_for_runs(self):
        self.daemon.config.write_text("drain: 1m\n")
        daemon = self.daemon.define(slow={"command": f"echo; {self.gate.wait}"}, other={}).start()
        run_id = daemon.begin("slow")
        daemon.process.send_signal(signal.SIGINT)
        wait_for(lambda: "stopping" in daemon.log.read_text())
        self.assertIn("stopping", daemon.ctl("run", "other", status=1).stderr)
        self.gate.open()
        self.assertEqual(daemon.process.wait(PATIENCE), 0)
        self.assertEqual(daemon.start().ended(run_id)["result"], "ok")

    def test_after_the_drain_come_term_and_kill(self):
        self.daemon.config.write_text("drain: 200ms\n")
        daemon = self.daemon.define(job={
            "command": f"trap 'echo got TERM' TERM; echo; {self.gate.wait}", "kill_grace": "1s"})
        run_id = daemon.start().begin("job")
        row = daemon.restart(signal.SIGINT).ended(run_id)
        self.assertEqual((row["result"], row["signal"]), ("interrupted", signal.SIGKILL))
        self.assertGreaterEqual(row["duration_ms"], 1200)
        self.assertIn("got TERM", daemon.output(run_id))


if __name__ == "__main__":
    unittest.main()
