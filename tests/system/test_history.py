"""The history: querying it, keeping it within bounds, and copying it."""

import contextlib
import shutil
import signal
import sqlite3
import time
import unittest

from harness import DaemonTest, Gate, epoch, wait_for

ROW_KEYS = {"id", "job", "slot", "trigger", "attempt", "result", "reason", "count", "exit_code",
            "signal", "started", "finished", "cpu_ms", "max_rss_kb"}
ROW_BYTES = 120


class HistoryTest(DaemonTest):
    def copy_run(self, row, count, apart_ms):
        """With the daemon down, put older runs like this one in the database."""
        with contextlib.closing(sqlite3.connect(self.daemon.state / "aecron.db")) as db, db:
            columns = [column[1] for column in db.execute("PRAGMA table_info(runs)")]
            changed = {"id": "next_row_id + n", **{name: f"{name} - n * {apart_ms}" for name in (
                "slot", "last_slot", "due", "started", "finished")}}
            values = ", ".join(changed.get(name, f"runs.{name}") for name in columns)
            db.execute("INSERT INTO runs WITH RECURSIVE numbers(n) AS"
                       " (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < ?)"
                       f" SELECT {values} FROM numbers, runs, daemon WHERE runs.id = ?",
                       (count, row["id"]))
            db.execute("UPDATE daemon SET next_row_id = next_row_id + ? + 1", (count,))
            db.execute("UPDATE usage SET bytes = bytes + ? WHERE job ="
                       " (SELECT job FROM runs WHERE id = ?)", (count * ROW_BYTES, row["id"]))

    def ids(self, *args):
        return [row["id"] for row in self.daemon.json("history", *args)]


class Questions(HistoryTest):
    def test_filters(self):
        daemon = self.daemon.define(good={}, bad={"command": "false"}).start()
        rows = []
        for job in "good", "bad", "good", "bad":
            rows.append(daemon.run(job))
            # --since would also take a run that ended in the millisecond of the next one's slot.
            wait_for(lambda: time.time() > epoch(rows[-1]["finished"]) + 0.001)
        a, b, c, d = (row["id"] for row in rows)
        wait_for(lambda: self.ids() == [d, c, b, a])
        self.assertLessEqual(ROW_KEYS, daemon.json("history")[0].keys())
        for args, want in [(["good"], [c, a]), (["--failed"], [d, b]), (["good", "--failed"], []),
                           (["-n", 3], [d, c, b]), (["--since", rows[2]["slot"]], [d, c]),
                           (["--until", rows[1]["slot"]], [b, a]), (["--until", "1h ago"], []),
                           (["bad", "--since", "1h", "--until", rows[2]["slot"]], [b])]:
            self.assertEqual(self.ids(*args), want, args)

    def test_since_finds_an_entry_that_reaches_into_the_span(self):
        daemon = self.daemon.define(tick={"every": "20ms"}, nap={"command": "sleep 0.2"}).start()
        daemon.ctl("pause", "tick")
        for job in "nap", "tick", "nap":
            daemon.run(job)
        daemon.ctl("resume", "tick")
        row = wait_for(lambda: [row for row in daemon.rows("tick", "skipped")
                                if "paused" in row["reason"]])[-1]
        for job in [], ["tick"]:
            found = daemon.json("history", *job, "--all", "--since", row["last_slot"])
            self.assertIn(row["id"], [each["id"] for each in found])
            self.assertGreaterEqual(
                min(epoch(each["finished"] or each["last_slot"]) for each in found
                    if each["result"] != "running"), epoch(row["last_slot"]))

    def test_a_span_has_the_runs_that_were_going_in_it(self):
        gate = Gate(self.home)
        daemon = self.daemon.define(slow={"command": f"echo up; {gate.wait}"}, quick={}).start()
        daemon.run("quick")
        slow = daemon.begin("slow")
        quick = daemon.run("quick")
        span = ["--since", quick["slot"], "--until", quick["finished"]]
        self.assertEqual(self.ids(*span), [quick["id"], slow])
        gate.open()
        daemon.ended(slow)
        self.assertEqual(self.ids(*span), [quick["id"], slow])
        self.assertEqual(self.ids("slow", *span), [slow])

    def test_a_long_history_comes_whole_and_in_order(self):
        daemon = self.daemon.define(job={}).start()
        row = daemon.run("job")
        daemon.stop()
        self.copy_run(row, 2000, 0)
        daemon.start()
        everything = self.ids("--all")
        self.assertEqual((len(everything), everything), (2001, sorted(set(everything))[::-1]))
        self.assertEqual(self.ids(), everything[:20])

    def test_why_history_and_logs_with_the_daemon_down(self):
        gate = Gate(self.home)
        daemon = self.daemon.define(bad={"command": "echo oops; exit 3"},
                                    slow={"command": f"echo so far; {gate.wait}"}).start()
        daemon.run("bad")
        daemon.begin("slow")
        daemon.write("jobs: {fresh: {evry: 1h}}", "broken.yaml")
        for how in signal.SIGKILL, signal.SIGTERM:
            daemon.ctl("reload", status=1)
            daemon.ctl("pause", "bad")
            before = daemon.json("history")
            daemon.stop(how)
            stored = (daemon.state / "aecron.db").read_bytes()
            self.assertEqual(daemon.json("history"), before)
            self.assertEqual([daemon.ctl("logs", job).stdout for job in ("bad", "slow")],
                             ["oops\n", "so far\n"])
            self.assertRegex(daemon.ctl("why", "bad").stdout,
                             r"(?s)aecrond is not running.*paused.*failed with exit code 3")
            self.assertIn('did you mean "every"', daemon.ctl("why", "fresh").stdout)
            daemon.ctl("history", "unknown", status=1)
            self.assertEqual((daemon.state / "aecron.db").read_bytes(), stored)
            daemon.start()
        gate.open()


class Retention(HistoryTest):
    def size(self):
        return sum(path.stat().st_size for path in self.daemon.state.glob("aecron.db*"))

    def test_a_lower_limit_shrinks_the_file_at_the_noisy_jobs_cost(self):
        gate = Gate(self.home)
        job = {"command": f"[ -e {gate.path} ]"}
        daemon = self.daemon.define(noisy=job, quiet={"command": f"echo kept; {job['command']}"})
        daemon.start()
        success, _ = daemon.run("noisy"), daemon.run("quiet")
        gate.open()
        quiet = [daemon.run("quiet") for _ in range(3)]
        failure = daemon.run("noisy")
        daemon.stop()
        self.copy_run(failure, 100_000, 0)
        self.assertGreater(self.size(), 8 << 20)
        daemon.start().config.write_text("history: {max_size: 512K}\n")
        wait_for(lambda: self.size() < 1 << 20, timeout=120)
        self.assertEqual(daemon.rows("noisy", "ok"), [success])
        self.assertGreater(len(daemon.rows("noisy", "failed")), 100)
        self.assertEqual(daemon.rows("quiet")[1:], quiet)
        self.assertEqual(daemon.output(quiet[0]["id"]), "kept\n")

    def test_large_outputs_cost_a_silent_job_no_entries(self):
        self.daemon.config.write_text("history: {max_size: 8M}\n")
        loud = {f"loud{n}": {"command": "head -c 1000000 /dev/zero"} for n in range(12)}
        daemon = self.daemon.define(silent={}, **loud).start()
        for job in ["silent"] * 40 + list(loud):
            daemon.run(job)
        wait_for(lambda: any(daemon.rows(job)[0]["dropped_bytes"] for job in loud))
        daemon.stop()
        self.assertEqual(len(daemon.json("history", "silent", "--all")), 40)
        kept = [job for job in loud if not daemon.json("history", job)[0]["dropped_bytes"]]
        self.assertGreaterEqual(len(kept), 5)

    def test_a_journal_that_a_reader_holds_back_is_counted_and_reported(self):
        self.daemon.config.write_text("history: {max_size: 4M}\n")
        daemon = self.daemon.define(quiet={}, loud={"command": "head -c 1000000 /dev/urandom"})
        quiet = daemon.start().run("quiet")
        with contextlib.closing(sqlite3.connect(daemon.state / "aecron.db")) as db:
            db.execute("BEGIN")
            db.execute("SELECT count(*) FROM runs").fetchall()
            for _ in range(12):
                daemon.run("loud")
            wait_for(lambda: "aecron.db-wal" in str(daemon.problems()))
            self.assertGreater(daemon.call("STATUS")["store_bytes"], 12_000_000)
            self.assertEqual(daemon.call("HEALTH")["status"], "warning")
        wait_for(lambda: not daemon.problems())
        self.assertLess(self.size(), 8 << 20)
        self.assertEqual(daemon.rows("quiet"), [quiet])

    def test_old_entries_go_but_for_the_last_success_and_failure(self):
        gate = Gate(self.home)
        self.daemon.config.write_text("history: {keep: 1s}\n")
        daemon = self.daemon.define(job={"command": f"[ -e {gate.path} ]"}).start()
        success = [daemon.run("job") for _ in range(3)][-1]
        gate.open()
        failure = [daemon.run("job") for _ in range(3)][-1]
        wait_for(lambda: daemon.rows("job") == [success, failure])

    def test_settings_that_are_empty_for_a_moment_prune_nothing(self):
        self.daemon.config.write_text("history: {keep: 3650d}\n")
        daemon = self.daemon.define(job={}, nap={"command": "sleep 0.2"}).start()
        row = daemon.run("job")
        daemon.stop()
        self.copy_run(row, 5, 100 * 86400_000)
        daemon.start().config.write_text("")
        daemon.call("RELOAD")
        daemon.run("nap")
        self.assertEqual(len(daemon.rows("job")), 6)
        daemon.config.write_text("history: {keep: 250d}\n")
        wait_for(lambda: len(daemon.rows("job")) == 3)


class Backup(HistoryTest):
    def test_a_backup_under_load_restores(self):
        daemon, copy = self.daemon.define(old={}).start(), self.home / "copy.db"
        row = daemon.run("old")
        daemon.stop()
        self.copy_run(row, 20_000, 1)
        daemon.start()
        for i in range(3):
            daemon.call("JOB.ADD", f"busy{i}", "every", "20ms", "command", "seq 5000")
        daemon.ctl("pause", "old")
        busy = daemon.wait_rows("busy0", "ok", 3)[0]
        self.assertEqual(daemon.json("backup", copy),
                         {"file": str(copy), "bytes": copy.stat().st_size})
        self.assertEqual(copy.stat().st_mode & 0o777, 0o600)
        self.assertEqual(list(daemon.state.glob("backup*")), [])
        daemon.stop(signal.SIGINT)

        other = self.new_daemon(self.home / "other")
        other.state.mkdir(0o700)
        shutil.copy(copy, other.state / "aecron.db")
        with contextlib.closing(sqlite3.connect(copy)) as db:
            self.assertEqual(db.execute("PRAGMA integrity_check").fetchall(), [("ok",)])
        restored = time.time()
        other.define(old={}).start()
        self.assertEqual(other.job("old")["state"], "paused")
        self.assertEqual(other.call("RUN.INFO", row["id"] + 20_000)["job"], "old")
        self.assertEqual(other.output(busy["id"]).split()[-1], "5000")
        wait_for(lambda: epoch(other.job("busy0")["last_success"]) > restored)

    def test_a_backup_never_replaces_the_database(self):
        daemon = self.daemon.start()
        self.assertIn("own files",
                      daemon.ctl("backup", daemon.state / "aecron.db", status=1).stderr)
        self.assertEqual(list(daemon.state.glob("backup*")), [])

    def test_what_a_killed_backup_left_is_replaced(self):
        daemon = self.daemon.start()
        (daemon.state / "backup.partial").write_text("half a database" * 1000)
        daemon.ctl("backup", self.home / "copy.db")
        self.assertEqual(list(daemon.state.glob("backup*")), [])


if __name__ == "__main__":
    unittest.main()
