"""The state directory, or a part of it, is removed or replaced under the daemon."""

import os
import shutil
import signal
import sqlite3
import subprocess
import time
import unittest
from contextlib import closing

from harness import PATIENCE, Gate, is_alive, wait_for
from injector import Fault, Injector
from rig import FaultTest, logged, refusal, rfc3339, slot_logger, wait_runs, write_jobs

PERIOD_MS = 100
TICK = {"every": f"{PERIOD_MS}ms", "catchup": "all"}


def remove(directory):
    """In one step, since supervisors may be making files in it."""
    shutil.rmtree(directory.rename(directory.with_name("removed")), ignore_errors=True)


class StateDirectory(FaultTest):
    def keep_socket_in_state(self, daemon):
        daemon.state = self.daemon.state
        daemon.socket = daemon.state / "control.sock"
        daemon.env["AECRON_SOCKET"] = str(daemon.socket)

    def begin_long_run(self):
        self.gate = Gate(self.home)
        self.daemon.call("JOB.ADD", "long", "schedule", "@manual",
                         "command", f"echo $$; {self.gate.wait}; echo done")
        return self.daemon.begin("long")

    def test_a_copy_put_in_its_place_repeats_no_slot(self):
        daemon, first = self.daemon, rfc3339(time.time() + 1.5)
        write_jobs(daemon, daily={"every": "1d", "not_before": first},
                   tick={**TICK, "not_before": first})
        daemon.start()
        # On a slow host, run files may come and go during the copy.
        subprocess.run(["cp", "-a", daemon.state, self.home / "copy"], check=False)
        remove(daemon.state)
        (self.home / "copy").rename(daemon.state)
        wait_for(lambda: "restart" in daemon.problems(), "the advice to restart")
        self.assertEqual(daemon.call("STATUS")["store"], "unwritable")
        wait_for(lambda: logged(daemon, "daily"))
        wait_runs(daemon, "tick", 3)
        daemon.restart()
        wait_runs(daemon, "tick", 3)
        self.assert_once(daemon, "daily")
        self.assert_once(daemon, "tick")
        daemon.wait_writable()

    def test_a_restored_copy_repeats_no_slot(self):
        def replace(copy, state):
            shutil.rmtree(state)
            copy.rename(state)

        def overwrite(copy, state):
            subprocess.run(["cp", "-a", f"{copy}/.", state], check=True)

        for restore in replace, overwrite:
            with self.subTest(restore.__name__):
                daemon = self.queue_one_shot(restore.__name__)
                daemon.start().ctl("resume", "once*")
                daemon.wait_rows("once", "ok")
                daemon.stop()
                restore(daemon.home / "copy", daemon.state)
                daemon.start().ctl("resume", "once*")
                daemon.wait_rows("once", "lost")
                self.assertEqual(len(logged(daemon, "once")), 1)

    def queue_one_shot(self, name):
        """Gives a stopped daemon whose one-shot is paused and overdue, and a copy of its state."""
        daemon = self.new_daemon(self.home / name).start()
        daemon.ctl("pause", "once*")
        daemon.call("JOB.ADD", "once", "at", "now", "command", slot_logger(daemon))
        daemon.stop()
        # The times of files come from a clock that lags by up to a tick.
        probe, stopped = daemon.home / "probe", time.time()
        wait_for(lambda: probe.touch() or probe.stat().st_mtime > stopped + 0.001)
        subprocess.run(["cp", "-a", daemon.state, daemon.home / "copy"], check=True)
        return daemon

    def test_a_copy_that_is_vouched_for_loses_nothing(self):
        daemon = self.queue_one_shot("moved")
        daemon.state = daemon.home / "copy"
        (daemon.state / "latest").touch()
        daemon.start().restart().ctl("resume", "once*")
        daemon.wait_rows("once", "ok")
        self.assertFalse((daemon.state / "latest").exists())

    def test_a_run_is_adopted_from_a_copy_once_the_original_has_gone(self):
        daemon = self.daemon.start()
        run_id = self.begin_long_run()
        daemon.stop()
        original, daemon.state = daemon.state, self.home / "copy"
        subprocess.run(["cp", "-a", original, daemon.state], check=True)
        (daemon.state / "latest").touch()
        shutil.rmtree(original)
        daemon.start()
        self.gate.open()
        self.assertEqual(daemon.ended(run_id)["result"], "ok")
        self.assertRegex(daemon.output(run_id), r"^\d+\ndone\n$")

    def test_one_that_was_moved_while_in_use_repeats_no_slot(self):
        daemon = self.daemon
        write_jobs(daemon, tick=TICK)
        daemon.start()
        moved = daemon.state.rename(self.home / "moved")
        wait_for((daemon.state / "runs").exists, "the directory to be made again")
        wait_runs(daemon, "tick", 5)
        daemon.stop()
        daemon.state = moved
        daemon.start()
        wait_runs(daemon, "tick", 5)
        self.assert_once(daemon, "tick")

    def test_a_restart_keeps_the_jobs_of_a_deleted_database(self):
        daemon = self.daemon.start()
        self.add(daemon, "added")
        daemon.ctl("pause", "added")
        (daemon.state / "aecron.db").unlink()
        self.assertEqual(daemon.restart().job("added")["state"], "paused")
        self.assertIn("the database was removed while in use", daemon.log.read_text())

    def test_a_backup_may_not_replace_a_file_of_the_state(self):
        daemon = self.daemon.start()
        for name in "marker", "lock":
            self.assertIn("own files", daemon.ctl("backup", daemon.state / name, status=1).stderr)

    def add(self, daemon, name):
        daemon.call("JOB.ADD", name, "every", "1w", "command", "true")

    def overwrite_and_stop(self, daemon, stop_signal, *copy):
        """SIGTERM may come before the daemon has heard of the copy."""
        # A daemon that reads the -shm file while cp has it truncated gets SIGBUS.
        daemon.process.send_signal(signal.SIGSTOP)
        subprocess.run(["cp", *copy], check=True)
        daemon.process.send_signal(signal.SIGCONT)
        if stop_signal == signal.SIGKILL:
            wait_for(lambda: "overwritten" in daemon.problems(), "the warning")
        daemon.restart(stop_signal)
        self.assertIn("the database was overwritten while in use", daemon.log.read_text())

    def test_a_copy_written_over_it_repeats_no_slot(self):
        for stop_signal in signal.SIGTERM, signal.SIGKILL:
            with self.subTest(stop_signal.name):
                daemon = self.new_daemon(self.home / stop_signal.name).start()
                daemon.call("JOB.ADD", "once", "at", "+1s", "command", slot_logger(daemon))
                subprocess.run(["cp", "-a", daemon.state, daemon.home / "copy"], check=False)
                daemon.wait_rows("once", "ok")
                self.add(daemon, "later")
                self.overwrite_and_stop(daemon, stop_signal, "-a", f"{daemon.home}/copy/.",
                                        daemon.state)
                self.assertEqual(daemon.run("later")["result"], "ok")
                self.assertEqual(len(logged(daemon, "once")), 1)

    def test_a_backup_written_over_the_database_loses_no_job(self):
        for stop_signal in signal.SIGTERM, signal.SIGKILL:
            with self.subTest(stop_signal.name):
                daemon = self.new_daemon(self.home / stop_signal.name).start()
                daemon.ctl("backup", daemon.home / "backup.db")
                self.add(daemon, "later")
                daemon.restart()
                self.overwrite_and_stop(daemon, stop_signal, daemon.home / "backup.db",
                                        daemon.state / "aecron.db")
                self.assertEqual(daemon.run("later")["result"], "ok")

    def test_nor_does_one_during_which_the_journal_is_deleted(self):
        daemon = self.daemon.start()
        daemon.ctl("backup", daemon.home / "backup.db")
        self.add(daemon, "later")
        daemon.restart()
        (daemon.state / "aecron.db-wal").unlink()
        self.overwrite_and_stop(daemon, signal.SIGTERM, daemon.home / "backup.db",
                                daemon.state / "aecron.db")
        self.assertEqual(daemon.run("later")["result"], "ok")

    def test_a_commit_finds_an_overwrite_by_a_program_that_keeps_the_file_open(self):
        daemon = self.daemon.start()
        self.add(daemon, "earlier")
        with closing(sqlite3.connect(daemon.state / "aecron.db", isolation_level=None)) as database:
            database.execute("UPDATE daemon SET commits = 0")
            self.add(daemon, "later")
            self.assertIn("overwritten while in use", daemon.problems())
        daemon.restart()
        for name in "earlier", "later":
            self.assertEqual(daemon.run(name)["result"], "ok")

    def test_another_program_may_read_and_checkpoint_the_database(self):
        daemon = self.daemon
        write_jobs(daemon, tick=TICK)
        daemon.start()
        for statement in ("SELECT count(*) FROM jobs", "PRAGMA wal_checkpoint") * 2:
            with closing(sqlite3.connect(daemon.state / "aecron.db")) as database:
                database.execute(statement).fetchall()
            wait_runs(daemon, "tick", 2)
        # The reader would have removed the journal if the daemon had lost its locks.
        self.assertTrue((daemon.state / "aecron.db-wal").exists())
        daemon.restart()
        self.assertEqual(list(daemon.state.glob("*damaged*")), [])

    def test_a_reader_that_brings_back_a_failed_commit_brings_back_no_refused_change(self):
        daemon = self.daemon
        injector = Injector(daemon)
        self.add(daemon.start(), "kept")
        injector.arm(Fault("store", "sync"))
        self.assertIsNotNone(refusal(self.add, daemon, "refused"))
        with closing(sqlite3.connect(daemon.state / "aecron.db")) as database:
            self.assertEqual(database.execute("SELECT count(*) FROM jobs").fetchone(), (2,))
        injector.disarm()
        daemon.wait_writable()
        self.assertEqual(daemon.restart().names(), ["kept"])
        self.assertEqual(list(daemon.state.glob("*damaged*")), [])

    def test_a_deleted_one_is_made_again_and_keeps_a_second_daemon_out(self):
        daemon = self.daemon
        self.keep_socket_in_state(daemon)
        write_jobs(daemon, tick=TICK)
        daemon.start()
        wait_runs(daemon, "tick", 1)
        remove(daemon.state)
        wait_for(daemon._answers, "the socket to be made again")
        wait_runs(daemon, "tick", 3)
        wait_for(lambda: daemon.call("HEALTH")["status"] != "ok", "the missing database to show")
        self.assertIn(str(daemon.state), daemon.refusal())
        daemon.restart()
        wait_runs(daemon, "tick", 3)
        self.assert_once(daemon, "tick")

    def test_the_first_daemon_gives_way_if_a_second_took_the_lock(self):
        first, second = self.daemon, self.new_daemon(self.home / "second")
        for daemon in first, second:
            self.keep_socket_in_state(daemon)
        write_jobs(first, tick=TICK)
        shutil.copy(first.jobs / "jobs.yaml", second.jobs)
        first.start()
        job_pid = int(first.output(self.begin_long_run()))
        wait_runs(first, "tick", 1)
        self.freeze(first.process.pid)
        remove(first.state)
        second.start()
        wait_runs(first, "tick", 3)
        first.process.send_signal(signal.SIGCONT)
        wait_runs(first, "tick", 10)
        self.assert_once(first, "tick")
        status, first.process = first.process.wait(PATIENCE), None
        self.assertEqual(status, 1)
        self.assertRegex(first.log.read_text(), "error: .*(another|lock)")
        self.assertTrue(is_alive(job_pid))
        self.assertEqual(second.call("STATUS")["pid"], second.process.pid)
        self.assert_once(first, "tick")

    def test_the_first_daemon_gives_way_if_a_second_has_come_and_gone(self):
        first, second = self.daemon, self.new_daemon(self.home / "second")
        # To the second daemon, a run that the first has got ready is still going.
        write_jobs(first, tick={"every": TICK["every"], "overlap": "allow"})
        shutil.copy(first.jobs / "jobs.yaml", second.jobs)
        first.start()
        wait_runs(first, "tick", 1)
        self.freeze(first.process.pid)
        (first.state / "lock").unlink()
        second.state = first.state
        second.start()
        wait_runs(first, "tick", 5)
        second.stop()
        first.process.send_signal(signal.SIGCONT)
        self.assertEqual(first.process.wait(PATIENCE), 1)
        first.process = None
        self.assert_once(first, "tick")

    def test_removing_runs_loses_no_run(self):
        daemon = self.daemon
        write_jobs(daemon, tick=TICK)
        daemon.start()
        run_id = self.begin_long_run()
        remove(daemon.state / "runs")
        self.gate.open()
        self.assertEqual(daemon.ended(run_id)["result"], "ok")
        self.assertRegex(daemon.output(run_id), r"^\d+\ndone\n$")
        wait_runs(daemon, "tick", 3)
        daemon.wait_writable()
        results = self.assert_accounted(daemon, "tick", PERIOD_MS)
        self.assertEqual(results["lost"] + results["error"], 0, results)

    def test_a_run_that_starts_after_runs_was_removed_can_end_with_no_daemon(self):
        daemon = self.daemon.start()
        remove(daemon.state / "runs")
        run_id = self.begin_long_run()
        job_pid = int(daemon.output(run_id))
        daemon.stop()
        self.gate.open()
        wait_for(lambda: not is_alive(job_pid))
        self.assertEqual(daemon.start().ended(run_id)["result"], "ok")

    def test_removing_runs_after_a_crash_repeats_no_slot(self):
        daemon, gate = self.daemon.start(), Gate(self.home)
        # The job kills the daemon before the commit that says that the run has started.
        command = (f"[ -e {self.home}/daily.slots ] || kill -9 {daemon.process.pid};"
                   f"{slot_logger(daemon)}; {gate.wait}")
        daemon.call("JOB.ADD", "daily", "every", "1d", "not_before", "+500ms", "command", command)
        status, daemon.process = daemon.process.wait(PATIENCE), None
        self.assertEqual(status, -signal.SIGKILL)
        wait_for(lambda: logged(daemon, "daily"))
        remove(daemon.state / "runs")
        daemon.start()
        wait_for(lambda: daemon.rows("daily", "lost") or len(logged(daemon, "daily")) > 1)
        self.assert_once(daemon, "daily")

    def test_an_idle_daemon_makes_its_socket_again(self):
        daemon = self.daemon.start()
        daemon.socket.unlink()
        wait_for(daemon._answers, "the socket to be made again")

    def test_a_removed_lock_is_taken_again(self):
        daemon = self.daemon.define(job={}).start()
        (daemon.state / "lock").unlink()
        wait_for((daemon.state / "lock").exists, "the lock to be made again")
        self.assertEqual(daemon.run("job")["result"], "ok")
        self.assertIn(str(daemon.state), daemon.refusal("--socket", self.home / "second.sock"))

    def test_a_removed_or_replaced_commit_stamp_is_written_again(self):
        daemon, stamp = self.daemon, self.daemon.state / "marker"
        write_jobs(daemon, tick=TICK)
        daemon.start()
        stamp.unlink()
        wait_for(stamp.exists, "the stamp to be made again")
        wait_runs(daemon, "tick", 2)
        (self.home / "junk").write_bytes(b"junk")
        os.rename(self.home / "junk", stamp)
        wait_for(lambda: stamp.read_bytes() != b"junk", "the stamp to be written again")
        wait_runs(daemon, "tick", 2)
        daemon.wait_writable()
        daemon.restart()
        wait_runs(daemon, "tick", 2)
        self.assertEqual(self.assert_accounted(daemon, "tick", PERIOD_MS)["lost"], 0)


if __name__ == "__main__":
    unittest.main()
