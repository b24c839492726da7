"""Questions about a long history."""

import hashlib
import shutil
import sqlite3
import time
from contextlib import closing

import places
import processes
from product import Aecron

JOBS = 1000
INTERVAL_MS = 300_000
FRESH_S = 3 * 3600  # older rows would be leaving the span that a timeline shows
SCREENFUL = "job-00[0-3]?"

# One run in 97 fails. The results' numbers are those of src/job/result.h, and a row counts for
# HISTORY_ROW_BYTES.
FILL = """
WITH RECURSIVE turn(n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM turn WHERE n + 1 < {each}),
  slots AS (SELECT jobs.id AS job, {now} - ({each} - n) * {interval} + jobs.id AS slot,
                   (n + jobs.id) % 97 = 0 AS failed FROM turn CROSS JOIN jobs)
INSERT INTO runs (job, owner, era, slot, last_slot, count, trigger, attempt, result, retry_id, due,
                  started, finished, exit_code, signal, duration, cpu, max_rss, output_bytes,
                  dropped_bytes, is_open, is_trouble)
SELECT job, 0, 0, slot, slot, 1, 0, 1, iif(failed, 8, 4), 0, slot, slot + 1, slot + 41, failed, 0,
       40, 3, 1200, 0, 0, 0, failed FROM slots;
UPDATE daemon SET next_row_id = (SELECT max(id) + 1 FROM runs);
REPLACE INTO usage (job, bytes) SELECT id, {each} * 120 FROM jobs;
REPLACE INTO states (job, cursor, last_run, last_success, recent, last_duration)
SELECT id, cursor, {now} - {interval} + id + 1, {now} - {interval} + id + 41,
       0x104104104104104, 40 FROM jobs;
"""

QUESTIONS = {
    "`history`": ["history"],
    "`history --failed`": ["history", "--failed"],
    "`history JOB`": ["history", "job-0500"],
    "`history JOB --until` an hour ago": ["history", "job-0500", "--until", "1h"],
    "`why`": ["why", "job-0500"],
    "`list` of 40": ["list", SCREENFUL],
    "`list` of all": ["list"],
    "`metrics`": ["metrics"],
    "`timeline` of 40": ["timeline", SCREENFUL],
}


def fill(aecron, runs):
    """Give a new daemon JOBS jobs and this many runs. It is left stopped."""
    aecron.write_dormant(JOBS)
    aecron.start()
    aecron.stop()
    with closing(sqlite3.connect(aecron.daemon.state / "aecron.db")) as db:
        db.executescript("PRAGMA journal_mode = OFF; PRAGMA cache_size = -500000;")
        indexes = db.execute("SELECT name, sql FROM sqlite_master"
                             " WHERE type = 'index' AND tbl_name = 'runs'").fetchall()
        db.executescript("".join(f"DROP INDEX {name};" for name, _ in indexes))
        db.executescript(FILL.format(each=runs // JOBS, now=int(time.time() * 1e3),
                                     interval=INTERVAL_MS))
        db.executescript("".join(f"{sql};" for _, sql in indexes) + "PRAGMA journal_mode = WAL")


def _fill_from_cache(run, aecron, runs):
    schema = (places.SOURCE.parents[1] / "src/store/schema.c").read_bytes()
    cached = places.CACHE / f"{runs}-{hashlib.sha256(schema + FILL.encode()).hexdigest()[:12]}.db"
    database = aecron.daemon.state / "aecron.db"
    if cached.exists() and time.time() - cached.stat().st_mtime < FRESH_S:
        aecron.write_dormant(JOBS)
        aecron.daemon.state.mkdir(mode=0o700)
        shutil.copy(cached, database)
        return
    run.pace(20)
    fill(aecron, runs)
    shutil.rmtree(places.CACHE, ignore_errors=True)
    places.CACHE.mkdir()
    shutil.copy(database, places.CACHE / "new").replace(cached)


def queries(run):
    runs = run.sized(5000, least=20) * JOBS
    with Aecron() as aecron:
        # By default so many rows would be pruned.
        aecron.daemon.config.write_text("history: {max_size: 4G}\n")
        _fill_from_cache(run, aecron, runs)
        aecron.run("sync", "-f", aecron.home)
        aecron.start()
        processes.settle(aecron.pid)
        if len(aecron.daemon.rows("job-0500")) != runs // JOBS:
            raise RuntimeError("aecrond does not see the rows that were put in its database")
        size = f"{JOBS:,} jobs and {runs:,} runs"
        measures = [(run.measure(f"{title}, {size}", "ms", under=20), words)
                    for title, words in QUESTIONS.items()]
        measures.append((run.measure(f"`timeline` of all, {size}", "ms"), ["timeline"]))
        for _ in range(run.rounds * 3):
            for measure, words in measures:
                measure.add(aecron.ctl_ms(*words))
