"""Damaged databases, and how to recover from them."""

import itertools
import os
import random
import re
import shutil
import signal
import sqlite3
import subprocess
import time
import unittest
from collections import Counter
from contextlib import closing

from harness import Gate, Refusal, lines, wait_for
from rig import (SEED, FaultTest, figure, integrity, kill, logged, refusal, rfc3339, scale,
                 side_by_side, slot_logger, wait_runs, write_jobs)

PAGE = 1024
FRAME = PAGE + 24

# What an operator runs in the state directory, with the daemon stopped.
RESTORE = """
mkdir old && mv aecron.db* old/
install -m 600 "$1" aecron.db
"""
# The recipe avoids .recover, which many builds of sqlite3 lack.
RECOVER = """
mkdir old && mv aecron.db* old/
cp "old/$1" old/copy.db
test ! -e "old/$1-wal" || cp "old/$1-wal" old/copy.db-wal
sqlite3 old/copy.db .dump | sed 's/^ROLLBACK;.*/COMMIT;/' >old/copy.sql
sqlite3 -cmd 'PRAGMA auto_vacuum = 2' aecron.db <old/copy.sql
sqlite3 aecron.db 'PRAGMA application_id = 1634034546; PRAGMA user_version = 1;
    DELETE FROM jobs WHERE source AND source NOT IN (SELECT id FROM sources);
    DELETE FROM runs WHERE job NOT IN (SELECT id FROM jobs);
    INSERT OR IGNORE INTO states (job, cursor) SELECT job, max(last_slot) FROM runs GROUP BY job;
    DELETE FROM latest_runs WHERE job NOT IN (SELECT id FROM jobs);
    INSERT OR IGNORE INTO states (job, cursor)
      SELECT job, max(last_slot) FROM latest_runs GROUP BY job'
"""


def overwrite(path, offset, data):
    with open(path, "r+b") as file:
        file.seek(offset)
        file.write(data)


def flip(path, offset, bits=0xFF):
    overwrite(path, offset, bytes([path.read_bytes()[offset] ^ bits]))


def replace(path, old, new):
    assert old in path.read_bytes()
    path.write_bytes(path.read_bytes().replace(old, new))


def wipe(path, table):
    with closing(sqlite3.connect(path)) as database:
        page, = database.execute("SELECT rootpage FROM sqlite_master WHERE name = ?",
                                 [table]).fetchone()
    overwrite(path, (page - 1) * PAGE, b"\xa5" * PAGE)


def edit(path, statement):
    with closing(sqlite3.connect(path)) as database, database:
        database.execute(statement)


DAMAGE = {
    "magic": lambda path: flip(path, 0),
    "page size": lambda path: flip(path, 16),
    "write format": lambda path: flip(path, 18),
    "read format": lambda path: flip(path, 19),
    "schema format": lambda path: flip(path, 47),
    "schema version": lambda path: flip(path, 63, 2),
    "application id": lambda path: flip(path, 68),
    "a column's name": lambda path: replace(path, b"gone_at INTEGER", b"gone_it INTEGER"),
    "a command": lambda path: replace(path, b"echo $AECRON", b"ecko $AECRON"),
    "an owner": lambda path: edit(path, "UPDATE jobs SET owner = owner + 1"),
    "a cursor": lambda path: edit(path, "UPDATE states SET cursor = cursor - 4096"),
    "a lost state": lambda path: edit(path, "UPDATE states SET job = job + 100"),
    "a pause": lambda path: edit(path, "UPDATE states SET paused_at = 1"),
    "the boot": lambda path: edit(path, "UPDATE daemon SET boot_id = 'another'"),
    "a file's path": lambda path: replace(path, b"jobs.yaml", b"jobs.yamm"),
    "the era": lambda path: edit(path, "UPDATE daemon SET era = 1 << 40"),
    "emptied": lambda path: os.truncate(path, 0),
    "cut in the header": lambda path: os.truncate(path, 50),
    "cut in half": lambda path: os.truncate(path, path.stat().st_size // 2),
    **{f"page of {table}": lambda path, table=table: wipe(path, table)
       for table in ("daemon", "jobs", "states", "sources", "open_runs", "latest_runs", "events",
                     "outbox")},
}
QUICK = ["a lost state", "magic", "write format", "application id", "a column's name", "a command",
         "a cursor", "emptied", "cut in half", "page of states", "page of events"]


class Damage(FaultTest):
    def working(self, name):
        """A daemon with jobs that would run again if it lost the record of their runs."""
        daemon = self.new_daemon(self.home / re.sub(r"\W+", "-", name))
        daemon.database = daemon.state / "aecron.db"
        write_jobs(daemon, tick={"every": "50ms"}, eager={"every": "100ms", "catchup": "all"},
                   boot={"schedule": "'@reboot'"}, once={"at": rfc3339(time.time() + 0.3)})
        daemon.start().call("JOB.ADD", "added", "every", "1w", "command", "true")
        wait_runs(daemon, "eager", 1)
        return daemon

    def assert_goes_on(self, daemon):
        wait_runs(daemon, "tick", 2)
        wait_runs(daemon, "eager", 1)
        for job in "tick", "eager", "once":
            self.assert_once(daemon, job)
        self.assertEqual(logged(daemon, "boot"), [])

    def assert_set_aside(self, daemon, content=None, suffix=""):
        aside, = daemon.state.glob(f"aecron.db.damaged-*[0-9]{suffix}")
        if content is not None:
            self.assertTrue(aside.read_bytes() == content, f"{aside} was changed")
        for text in daemon.log.read_text(), str(daemon.call("STATUS")["problems"]):
            self.assertIn(f"set aside as {str(aside).removesuffix(suffix)}", text)
        return aside

    def test_a_run_outlives_the_loss_of_its_entry(self):
        for name in "emptied", "page of open_runs":
            with self.subTest(name):
                daemon = self.new_daemon(self.home / name.split()[-1])
                gate = Gate(daemon.home)
                command = f"{slot_logger(daemon)}; {gate.wait}"
                daemon.define(long={"every": "50ms", "command": command})
                run = daemon.start().wait_rows("long", "running")[0]
                wait_for(lambda: logged(daemon, "long"))
                daemon.stop()
                DAMAGE[name](daemon.state / "aecron.db")
                skipped = daemon.start().wait_rows("long", "skipped")
                self.assertIn(f"run {run['id']} was still running", skipped[0]["reason"])
                self.assertEqual(len(logged(daemon, "long")), 1)
                gate.open()
                ended = daemon.ended(run["id"])
                self.assertEqual((ended["result"], ended["slot"]), ("ok", run["slot"]))

    def damage_at_rest(self, name):
        daemon = self.working(name)
        daemon.stop()
        DAMAGE[name](daemon.database)
        content = daemon.database.read_bytes()
        self.assert_goes_on(daemon.start())
        self.assert_set_aside(daemon, content)
        if name in ("a command", "page of events", "page of outbox"):
            daemon.job("added")
        self.assert_accounted(daemon, "tick", 50, whole=False)
        daemon.stop()

    def test_a_state_that_is_lost_during_the_first_run(self):
        daemon = self.daemon
        daemon.define(slow={"every": "100ms", "catchup": "all", "command": (
            f"{slot_logger(daemon)}; until test -e {daemon.home}/go; do sleep 0.05; done")})
        daemon.start().wait_rows("slow", "running")
        daemon.stop()
        edit(daemon.state / "aecron.db", "DELETE FROM runs WHERE NOT is_open")
        for table in "states", "usage":
            edit(daemon.state / "aecron.db", f"DELETE FROM {table}")
        (daemon.home / "go").touch()
        daemon.start()
        wait_runs(daemon, "slow", 3)
        self.assert_once(daemon, "slow")
        self.assert_set_aside(daemon)

    def test_damage_found_at_start(self):
        names = scale(QUICK, list(DAMAGE))
        side_by_side(self.damage_at_rest, names)
        figure(f"{len(names)} kinds of damage at rest")

    def damage_journal(self, name):
        daemon = self.working(name)
        if name != "header, all in the journal":
            daemon.restart()
        daemon.call("JOB.ADD", "late", "every", "1w", "command", "true")
        wait_runs(daemon, "eager", 3)
        kill(daemon)
        journal = daemon.state / "aecron.db-wal"
        if name == "cut":
            os.truncate(journal, 3 * FRAME)
        else:
            flip(journal, 2 * FRAME if name == "frame" else 17)
        content = journal.read_bytes()
        self.assert_goes_on(daemon.start())
        self.assert_set_aside(daemon, content, "-wal")
        self.assert_accounted(daemon, "eager", 100, whole=False)

    def test_a_damaged_journal(self):
        side_by_side(self.damage_journal, ["frame", "cut", "header", "header, all in the journal"])

    def test_a_missing_commit_stamp_is_no_sign_of_a_damaged_journal(self):
        daemon = self.working("unstamped")
        kill(daemon)
        (daemon.state / "marker").unlink()
        self.assert_goes_on(daemon.start())
        self.assertIn("the database is an older copy", daemon.log.read_text())
        self.assertEqual(list(daemon.state.glob("*damaged*")), [])
        daemon.job("added")

    def test_a_deleted_database(self):
        daemon = self.working("deleted")
        daemon.stop()
        daemon.database.unlink()
        self.assert_goes_on(daemon.start())
        self.assertIn("the database was missing", daemon.log.read_text())
        # The verdict is worse than a warning if the one-shot came due before the restart.
        self.assertIn("warning: the database was missing", daemon.ctl("health", status=None).stdout)

    def test_a_database_that_is_moved_away_while_in_use(self):
        daemon, job = self.working("moved"), ("JOB.ADD", "new", "every", "1w", "command", "true")
        away = daemon.database.rename(daemon.home / "away")
        with self.assertRaisesRegex(Refusal, "STORE .* has been moved"):
            daemon.call(*job)
        self.assert_goes_on(daemon)
        away.rename(daemon.database)
        daemon.wait_writable()
        daemon.call(*job)
        self.assert_accounted(daemon.restart(), "tick", 50)

    def test_entries_out_of_order_do_not_trap_the_pruning(self):
        daemon = self.working("order")
        daemon.wait_rows("tick", "ok")
        daemon.stop()
        edit(daemon.database, "UPDATE runs SET era = 'after all numbers' WHERE NOT is_open")
        self.assert_goes_on(daemon.start())
        wait_for(lambda: daemon.call("STATUS")["problems"])
        self.assert_set_aside(daemon)

    def test_a_damaged_commit_stamp(self):
        daemon = self.working("marker")
        daemon.stop()
        flip(daemon.state / "marker", 5)
        self.assert_goes_on(daemon.start())
        self.assert_accounted(daemon, "tick", 50)
        daemon.job("added")

    def test_a_file_that_was_never_ours_is_left_alone(self):
        self.daemon.state.mkdir()
        path = self.daemon.state / "aecron.db"
        path.write_text("notes\n" * 100)
        for _ in range(2):
            done = subprocess.run(self.daemon.command(), env=self.daemon.env, text=True,
                                  capture_output=True, timeout=30)
            self.assertEqual(done.returncode, 1)
            self.assertIn("move it away", done.stderr)
        self.assertEqual(path.read_text(), "notes\n" * 100)

    def damage_in_use(self, name):
        daemon = self.working(name)
        daemon.call("JOB.ADD", "big", "at", "now", "command", "yes | head -c 3000000",
                    "max_output", "4M")
        run = daemon.wait_rows("big", "ok")[0]["id"]
        wait_for(lambda: not list(daemon.state.glob(f"runs/{run}-*")), "its output to be stored")
        daemon.restart()
        daemon.call("JOB.ADD", "long", "at", "now", "command",
                    f"until test -e {daemon.home}/go; do sleep 0.05; done; echo done")
        daemon.wait_rows("long", "running")
        if name == "cut":
            os.truncate(daemon.database, 160 * PAGE)
        else:
            overwrite(daemon.database, 160 * PAGE, b"\xa5" * 2400 * PAGE)
        # A commit may meet the damage first, and the run has then gone with the old database.
        self.assertIn(refusal(daemon.call, "RUN.OUTPUT", run, "OFFSET", 10**6),
                      ("STORE", "NOTFOUND"))
        self.assert_goes_on(daemon)
        self.assert_set_aside(daemon)
        # All that was in memory is in the new database.
        self.assert_goes_on(daemon.restart(signal.SIGKILL))
        (daemon.home / "go").touch()
        daemon.wait_rows("long", "ok")
        daemon.job("added")
        self.assert_accounted(daemon, "tick", 50, whole=False)

    def test_damage_found_while_running(self):
        side_by_side(self.damage_in_use, ["cut", "pages"])

    def test_a_header_that_is_damaged_while_running(self):
        daemon = self.working("header").restart()
        overwrite(daemon.database, 0, b"\xa5" * 100)
        self.assert_goes_on(daemon)
        self.assert_goes_on(daemon.restart(signal.SIGKILL))
        self.assert_accounted(daemon, "tick", 50, whole=False)

    def damage_at_random(self, seed):
        daemon, dice = self.working(f"seed{seed}"), random.Random(seed)
        daemon.restart().stop(dice.choice([signal.SIGTERM, signal.SIGKILL]))
        path = dice.choice(sorted(set(daemon.state.glob("aecron.db*")) -
                                  {daemon.state / "aecron.db-shm"}))
        content, used = path.read_bytes(), {}
        for at in itertools.compress(itertools.count(), content):
            used.setdefault(at // PAGE, []).append(at)
        # Each page has the same chance, or the schema's would get most of the damage.
        for at in {dice.choice(dice.choice(list(used.values())))
                   for _ in range(dice.choice([1, 3, 30]))}:
            flip(path, at, dice.choice([1 << dice.randrange(8), dice.randrange(1, 256)]))
        try:
            daemon.start()
            for request in ("HISTORY",), ("EVENTS",), ("JOB.WHY", "tick"), ("JOB.LIST",):
                self.assertIn(refusal(daemon.call, *request), (None, "STORE"))
            self.assert_goes_on(daemon)
            wait_for(lambda: not refusal(daemon.call, "JOB.REPLACE", "new", "every", "1w",
                                         "command", "true"), "a change to be accepted")
            daemon.stop()
        except (AssertionError, OSError, Refusal) as error:
            return f"FAILED with seed {seed}: {error!r} {lines(daemon.log)[-3:]}"
        return "set aside" if list(daemon.state.glob("*damaged*")) else "not met"

    def test_random_damage(self):
        seeds = range(SEED * 1000, SEED * 1000 + scale(4, 300))
        outcomes = Counter(side_by_side(self.damage_at_random, seeds))
        figure(f"{len(seeds)} databases damaged at random: {dict(outcomes)}")
        self.assertLessEqual(outcomes.keys(), {"set aside", "not met"})

    def follow(self, procedure, daemon, path):
        done = subprocess.run(["sh", "-ec", procedure, "sh", path], cwd=daemon.state,
                              capture_output=True)
        self.assertEqual(done.returncode, 0, done.stderr)

    def restore_backup(self, name):
        daemon = self.working(name)
        daemon.call("JOB.ADD", "load", "every", "20ms", "command", "yes | head -c 100000")
        daemon.wait_rows("load", "ok", 10)
        soon = rfc3339(time.time() + 0.5)
        daemon.call("JOB.ADD", "soon", "at", soon, "command", slot_logger(daemon))
        daemon.call("JOB.ADD", "rare", "every", "1h", "not_before", rfc3339(time.time() + 0.5),
                    "command", slot_logger(daemon))
        saved = daemon.rows("load", "ok")
        backup = daemon.home / "backup.db"
        daemon.ctl("backup", backup)
        self.assertEqual(integrity(backup), "ok")
        daemon.wait_rows("soon", "ok")
        wait_runs(daemon, "eager", 3)
        last_id = daemon.rows("tick")[-1]["id"]
        daemon.stop(signal.SIGKILL if name == "killed" else signal.SIGTERM)
        if name == "elsewhere":
            shutil.rmtree(daemon.state)
            daemon.state.mkdir(0o700)
            shutil.copy(backup, daemon.database)
        else:
            self.follow(RESTORE, daemon, backup)
        self.assert_goes_on(daemon.start())
        self.assertIn("the database is an older copy", daemon.log.read_text())
        self.assertEqual(daemon.rows("load", "ok")[:len(saved)], saved)
        self.assertEqual(daemon.call("RUN.OUTPUT", saved[0]["id"])["data"][:4], "y\ny\n")
        self.assertEqual(len(logged(daemon, "soon")), 1)
        self.assert_once(daemon, "rare")
        self.assertGreater(self.assert_accounted(daemon, "eager", 100)["lost"], 0)
        self.assert_accounted(daemon, "tick", 50)
        if name != "elsewhere":
            self.assertGreater(daemon.call("JOB.RUN", "added"), last_id)

    def test_a_backup_taken_under_load_restores_and_repeats_nothing(self):
        side_by_side(self.restore_backup, ["stopped", "killed", "elsewhere"])

    def recover(self, name):
        daemon = self.working(name)
        saved = daemon.wait_rows("tick", "ok")
        daemon.stop()
        DAMAGE[name](daemon.database)
        self.assert_goes_on(daemon.start())
        aside = self.assert_set_aside(daemon)
        daemon.stop()
        self.follow(RECOVER, daemon, aside.name)
        self.assert_goes_on(daemon.start())
        self.assertLessEqual({item["kind"] for item in daemon.call("STATUS")["problems"]}, {"job"})
        if name != "page of jobs":
            daemon.job("added")
        if name not in ("page of jobs", "page of sources"):
            self.assertEqual(daemon.rows("tick", "ok")[:len(saved)], saved)
        self.assert_accounted(daemon, "tick", 50, whole=False)

    @unittest.skipUnless(shutil.which("sqlite3"), "needs sqlite3")
    def test_a_dump_brings_back_what_was_set_aside(self):
        more = ["page of states", "page of jobs", "page of sources", "application id"]
        side_by_side(self.recover, ["page of open_runs", "page of daemon", *scale([], more)])


if __name__ == "__main__":
    unittest.main()
