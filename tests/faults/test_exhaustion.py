"""Running out of disk, descriptors and processes."""

import errno
import os
import signal
import subprocess
import time
import unittest
from contextlib import contextmanager

import sandbox
from harness import Gate, children, lines, wait_for
from rig import (FULL, SANITIZED, FaultTest, figure, logged, memory_kb, refusal, rfc3339, scale,
                 slot_logger, wait_runs, write_jobs)


@contextmanager
def lowered(pids, limit, value, **identity):
    def prlimit(pid, *words):
        return subprocess.check_output(["prlimit", f"--pid={pid}", *words], text=True, **identity)

    before = {pid: prlimit(pid, f"--{limit}", "--noheadings", "--output=SOFT") for pid in pids}
    for pid in pids:
        prlimit(pid, f"--{limit}={value}:")
    try:
        yield
    finally:
        for pid in pids:
            prlimit(pid, f"--{limit}={before[pid].strip()}:")


class FullDisk(sandbox.HostTest, FaultTest):
    def setUp(self):
        super().setUp()
        subprocess.run(["mount", "-n", "-o", "remount,size=8m", "/var/lib"], check=True)
        write_jobs(self.daemon, tick={"every": "50ms"})
        self.daemon.start()
        wait_runs(self.daemon, "tick", 2)

    def fill(self):
        """Fill the disk. True if it was already full."""
        with open("/var/lib/filler", "ab", buffering=0) as filler:
            size = filler.tell()
            with self.assertRaises(OSError) as caught:
                while True:
                    filler.write(bytes(65536))
            self.assertEqual(caught.exception.errno, errno.ENOSPC)
            return filler.tell() == size

    def fill_until_unwritable(self):
        wait_for(lambda: self.fill() and self.daemon.call("STATUS")["store"] == "unwritable")

    def make_room(self):
        os.unlink("/var/lib/filler")
        self.daemon.wait_writable()

    def test_recurring_jobs_go_on_and_their_entries_follow(self):
        daemon = self.daemon
        self.fill_until_unwritable()
        wait_runs(daemon, "tick", 10)
        self.assertIn("cannot be written", daemon.ctl("status", status=None).stdout)
        health = daemon.ctl("health", status=None)
        self.assertNotEqual(health.returncode, 0)
        self.assertIn("cannot be written", health.stdout)
        self.assertEqual(daemon.call("HEALTH")["status"], "critical")
        self.make_room()
        self.assertEqual(daemon.call("HEALTH")["status"], "ok")
        self.assertEqual(self.assert_accounted(daemon, "tick", 50)["lost"], 0)

    def test_history_and_logs_warn_that_they_may_be_incomplete(self):
        daemon, questions = self.daemon, (["history"], ["history", "--json"], ["logs", "tick"])
        for question in questions:
            self.assertNotIn("warning", daemon.ctl(*question).stderr)
        self.fill_until_unwritable()
        wait_runs(daemon, "tick", 10)
        for question in questions:
            self.assertIn("warning: the database cannot be written", daemon.ctl(*question).stderr)
        daemon.stop(signal.SIGKILL)
        os.unlink("/var/lib/filler")
        for question in questions:
            self.assertIn("the latest runs may be missing", daemon.ctl(*question).stderr)

    def test_logs_name_the_full_disk_where_output_was_lost(self):
        daemon, gate = self.daemon, Gate(self.home)
        daemon.call("JOB.ADD", "loud", "schedule", "@manual", "command",
                    f"echo; {gate.wait}; seq 50000; touch {self.home}/printed;"
                    " while test -e /var/lib/filler; do sleep 0.01; done; echo end")
        daemon.call("JOB.PAUSE", "tick")
        run_id = daemon.begin("loud")
        self.fill()
        gate.open()
        wait_for((self.home / "printed").exists)
        self.make_room()
        daemon.ended(run_id)
        self.assertRegex(daemon.ctl("logs", "loud").stderr, "bytes of output were .* a full disk")

    @unittest.skipUnless(FULL, "takes long")
    def test_a_job_can_free_the_disk(self):
        self.daemon.call("JOB.ADD", "clean", "every", "100ms", "command",
                         f"if test -e {self.home}/go; then rm -f /var/lib/filler; fi")
        self.fill_until_unwritable()
        (self.home / "go").touch()
        self.daemon.wait_writable()

    def test_the_change_that_meets_the_full_disk_is_undone(self):
        daemon, quiet = self.daemon, ("every", "1w", "command", slot_logger(self.daemon))
        self.settle(daemon, "tick")
        for job in "changed", "deleted", "paused", "asked":
            daemon.call("JOB.ADD", job, *quiet)
        daemon.call("JOB.PAUSE", "paused")

        def jobs():
            with daemon.connect() as connection:
                return {job["name"]: (job["state"], job["definition"])
                        for job in connection.pages("JOB.LIST", "DEFINITIONS")}

        changes = [("JOB.ADD", "added", *quiet), ("JOB.DEL", "deleted"), ("JOB.RESUME", "paused"),
                   ("JOB.REPLACE", "changed", "every", "10ms", "command", slot_logger(daemon)),
                   ("JOB.RESUME", "tick"), ("JOB.RUN", "asked"),
                   ("JOB.ADD", "now", "at", "now", "command", slot_logger(daemon))]
        before, ticks = jobs(), logged(daemon, "tick")
        for change in scale(changes[::3], changes):
            daemon.restart()  # so that the journal has no room of its own to reuse
            self.fill()
            self.assertEqual(refusal(daemon.call, *change), "STORE", change)
            self.assertEqual(jobs(), before, change)
            self.make_room()
            self.assertEqual(jobs(), before, change)
        daemon.restart(signal.SIGKILL)
        self.assertEqual(jobs(), before)
        self.assertEqual(logged(daemon, "tick"), ticks)
        self.assertEqual([path.name for path in self.home.glob("*.slots")], ["tick.slots"])

    def test_a_pause_works_at_once_and_is_saved_later(self):
        daemon = self.daemon
        self.fill_until_unwritable()
        for selector in "tick", "--all":
            self.assertIn("not yet saved", daemon.ctl("pause", selector).stderr)
        daemon.wait_rows("tick", "skipped")
        self.make_room()
        daemon.restart(signal.SIGKILL)
        job = daemon.job("tick")
        self.assertEqual((job["paused_by"], job["pause_window"]), ("root", None))
        self.assertEqual(len(daemon.call("STATUS")["windows"]), 1)

    def test_a_one_shot_waits_even_across_a_restart(self):
        daemon, slot = self.daemon, time.time() + 3
        daemon.call("JOB.ADD", "once", "at", rfc3339(slot), "command", slot_logger(daemon))
        self.fill_until_unwritable()
        if time.time() > slot - 1:
            self.skipTest("the disk was not full before the slot was claimed")
        wait_for(lambda: daemon.job("once")["state"] == "waiting")
        self.assertEqual(refusal(daemon.call, "JOB.DEL", "once"), "STORE")
        daemon.restart(signal.SIGKILL)
        wait_runs(daemon, "tick", 3)
        self.assertEqual(logged(daemon, "once"), [])
        self.make_room()
        daemon.wait_rows("once", "ok")
        self.assertEqual(len(logged(daemon, "once")), 1)

    def test_a_run_with_no_record_outlives_restarts(self):
        daemon, start, end = self.daemon, Gate(self.home, "start"), Gate(self.home, "end")
        daemon.call("JOB.ADD", "long", "every", "100ms", "command",
                    f"{slot_logger(daemon)}; test -e {start.path} && exit; "
                    f"echo $AECRON_RUN_ID >> {self.home}/held; echo said; {end.wait}")
        self.fill_until_unwritable()
        wait_runs(daemon, "long", 3)
        start.open()
        run, = wait_for(lambda: lines(self.home / "held"))
        for how in signal.SIGKILL, signal.SIGTERM, signal.SIGKILL:
            daemon.stop(how)
            self.fill()
            wait_runs(daemon.start(), "tick", 6)
            self.assertEqual(lines(self.home / "held"), [run])
        self.make_room()
        daemon.restart(signal.SIGKILL)
        end.open()
        self.assertEqual((daemon.ended(run)["result"], daemon.output(run)), ("ok", "said\n"))
        self.assert_accounted(daemon, "long", 100)

    def test_restarts_repeat_no_slot(self):
        daemon, restarts = self.daemon, scale(4, 60)
        write_jobs(daemon, tick={"every": "50ms"}, eager={"every": "200ms", "catchup": "all"})
        daemon.call("RELOAD")
        wait_runs(daemon, "eager", 1)
        for number in range(restarts):
            self.fill_until_unwritable()
            wait_runs(daemon, "tick", 2)
            time.sleep(self.random.uniform(0, 0.05))
            daemon.stop([signal.SIGKILL, signal.SIGTERM][number % 2])
            self.fill()
            daemon.start()
        wait_runs(daemon, "tick", 2)
        self.make_room()
        wait_runs(daemon, "eager", 1)
        self.assert_accounted(daemon, "eager", 200)
        figure(f"{restarts} restarts on a full disk; slots: "
               f"{dict(self.assert_accounted(daemon, 'tick', 50))}")

    @unittest.skipUnless(FULL, "takes long")
    def test_damage_is_set_aside_once(self):
        daemon = self.daemon
        daemon.call("JOB.ADD", "big", "at", "now", "command", "yes | head -c 1000000")
        run = daemon.wait_rows("big", "ok")[0]["id"]
        daemon.restart()
        self.fill_until_unwritable()
        with open(daemon.state / "aecron.db", "r+b") as database:
            database.seek(200_000)
            database.write(b"\xa5" * 600_000)
        self.assertEqual(refusal(daemon.call, "RUN.OUTPUT", run, "OFFSET", 500_000), "STORE")
        wait_for(lambda: list(daemon.state.glob("*damaged*")))
        wait_runs(daemon, "tick", 25)
        self.make_room()
        aside, = daemon.state.glob("*damaged*[0-9]")
        self.assertIn(f"set aside as {aside}", daemon.log.read_text())
        self.assert_accounted(daemon, "tick", 50, whole=False)

    def test_alerts_go_out_and_do_not_pile_up(self):
        pid, alerts = self.daemon.process.pid, self.home / "alerts"
        self.daemon.call("JOB.ADD", "noisy", "every", "40ms", "command", "true", "notify.when",
                         "success", "notify.command", f"echo >> {alerts} #".ljust(60_000, "x"))
        self.fill_until_unwritable()
        goal, before = len(lines(alerts)) + (5 if SANITIZED else 80), memory_kb(pid, "RssAnon")
        wait_for(lambda: len(lines(alerts)) >= goal, timeout=120)
        if not SANITIZED:
            waiting = self.daemon.call("STATUS")["undelivered"]
            self.assertLess(memory_kb(pid, "RssAnon") - before, 3000 + 150 * waiting)
        self.make_room()
        self.settle(self.daemon, "noisy")
        wait_for(lambda: not self.daemon.call("STATUS")["undelivered"])
        self.assertEqual(self.daemon.restart().call("STATUS")["undelivered"], 0)
        self.assertEqual(len(lines(alerts)), len(self.daemon.rows("noisy", "ok")))


class Descriptors(FaultTest):
    def test_service_resumes_after_each_shortage(self):
        daemon = self.daemon
        write_jobs(daemon, tick={"every": "50ms", "overlap": "allow"})
        pid = daemon.start().process.pid
        wait_runs(daemon, "tick", 1)
        most = len(os.listdir(f"/proc/{pid}/fd")) + 4
        limits = scale([3, most - 7], range(3, most))
        for program in None, "aecron-run", "aecron-store":
            for limit in limits:
                with lowered([daemon.helper(program) if program else pid], "nofile", limit):
                    time.sleep(0.2)  # the length of the shortage
                wait_runs(daemon, "tick", 2)
        results = self.assert_accounted(daemon, "tick", 50)
        self.assertEqual(results["lost"], 0)
        figure(f"{3 * len(limits)} shortages of descriptors; slots: {dict(results)}")

    def test_a_reload_without_descriptors_keeps_the_jobs(self):
        daemon = self.daemon
        write_jobs(daemon, tick={"every": "50ms"})
        with daemon.start().connect() as connection:
            with lowered([daemon.process.pid], "nofile", 3):
                report = connection.call("RELOAD")
            self.assertEqual(report["removed"], 0)
            self.assertRegex(str(report["problems"]), "Too many open files|No file descriptors")
        wait_runs(daemon, "tick", 2)

    def test_runs_wait_their_turn_under_a_low_limit(self):
        daemon, jobs = self.daemon, [f"job{number}" for number in range(scale(20, 200))]
        daemon.start(prefix=["prlimit", "--nofile=80"])
        slot = rfc3339(time.time() + 0.3)
        for job in jobs:
            daemon.call("JOB.ADD", job, "at", slot, "command", "sleep 0.1")
        for job in jobs:
            self.assertEqual(len(daemon.wait_rows(job, "ok")), 1)


class Processes(sandbox.HostTest, FaultTest):
    def test_service_resumes_after_each_shortage(self):
        daemon = self.new_daemon(self.home / "alice/own")
        write_jobs(daemon, tick={"every": "50ms", "overlap": "allow"})
        subprocess.run(["chown", "-R", "alice:", daemon.home], check=True)
        alice = sandbox.identity("alice")
        pid = daemon.start(**alice).process.pid
        wait_runs(daemon, "tick", 1)
        limits = range(1, scale(5, 12))
        for limit in limits:
            with lowered([pid, *children(pid)], "nproc", limit, **alice):
                time.sleep(0.25)  # the length of the shortage
            wait_runs(daemon, "tick", 2)
        with lowered([pid], "nproc", 1, **alice):
            os.kill(daemon.helper("aecron-run"), signal.SIGKILL)
            wait_for(lambda: daemon.call("STATUS")["waiting"] > 0)
        wait_runs(daemon, "tick", 2)
        results = self.assert_accounted(daemon, "tick", 50)
        self.assertEqual(results["lost"], 0)
        for row in daemon.rows("tick", "error"):
            self.assertIn("cannot start", row["reason"])
        figure(f"{len(limits) + 1} shortages of processes; slots: {dict(results)}")


if __name__ == "__main__":
    sandbox.main()
