"""An upgrade from the previous release keeps everything, even if its migration is interrupted."""

import json
import os
import random
import shutil
import signal
import sqlite3
import time
import unittest
from contextlib import closing

import release
from harness import BUILD, DaemonTest, Gate, jobs_yaml, lines, wait_for
from injector import FOR_EVER, Fault, Injector

FULL = os.environ.get("AECRON_FAULTS") == "all"
SEED = int(os.environ.get("AECRON_SEED", 1))
SAMPLE = 5  # places for each kind of fault, in the quick run


class UpgradeTest(DaemonTest):
    """self.daemon runs the previous release, with a job in each state that is stored."""

    def setUp(self):
        self.released = release.build()
        super().setUp()
        self.daemon.programs = self.released
        self.add_files()
        self.add_with_aectl()
        self.add_tally()
        for job in "loud", "left", "retried", "deleted", "alerting":
            self.daemon.run(job)
        self.daemon.ctl("delete", "deleted")
        self.daemon.wait_rows("done", "ok")
        wait_for(lambda: self.daemon.call("STATUS")["undelivered"] == 1)
        self.daemon.ctl("pause", "nightly", "--for", "1000d", "--reason", "the disk is away")
        self.jobs = self.daemon.names()
        self.before = self.snapshot()
        self.events = self.read_events()

    def add_files(self):
        daemon = self.daemon
        daemon.config.write_text("defaults: {timeout: 1h}\n")
        daemon.write(jobs_yaml(last_good={}), "broken.yaml")
        daemon.define(
            nightly={"schedule": "30 2 29 2 *", "timezone": "Europe/Berlin", "jitter": "10m",
                     "env": {"A": "b"}, "description": "é"},
            loud={"command": "seq 100000; exit 3", "max_output": "200K"},
            left={}, right={}, joined={"after": ["left", "right"]},
            retried={"command": "false", "retry": {"attempts": 2, "delay": "1d"}})
        daemon.start().write("jobs: [", "broken.yaml")
        daemon.call("RELOAD")

    def add_with_aectl(self):
        ctl = self.daemon.ctl
        ctl("add", "added", "--every", "4000d", "--lock", "disk", "--", "echo", "two words")
        ctl("add", "deleted", "--schedule", "@manual", "--", "echo gone")
        ctl("add", "done", "--at", "now", "--", f"echo >>{self.home}/done")
        ctl("at", "now + 5 years", "--", "true")
        self.daemon.env["SECRET"] = "of-a-removed-job"
        ctl("at", "now + 5 years", "--", "true")
        ctl("delete", "at-2")
        del self.daemon.env["SECRET"]
        self.assertTrue(self.state_holds(b"of-a-removed-job"))
        ctl("add", "alerting", "--schedule", "@manual", "--notify-command",
            f"cat >>{self.home}/inbox/alerts", "--", "echo why not; false")

    def state_holds(self, text):
        return any(text in path.read_bytes() for path in self.daemon.state.glob("aecron.db*"))

    def add_tally(self):
        """One history entry that counts several skipped slots."""
        daemon = self.daemon
        daemon.ctl("add", "tallied", "--every", "20ms", "--", "true")
        daemon.ctl("pause", "tallied")
        wait_for(lambda: any(entry["count"] > 2 for entry in daemon.rows("tallied", "skipped")))
        daemon.ctl("add", "--replace", "tallied", "--schedule", "@manual", "--", "true")
        wait_for(lambda: daemon.job("tallied")["state"] == "paused")

    def snapshot(self):
        """What clients can see, as a flat map so that a later release may add to it."""
        daemon, seen = self.daemon, {}
        for job in self.jobs:
            seen[job, "export"] = daemon.call("JOB.EXPORT", job)
            seen.update(((job, key), value) for key, value in daemon.job(job).items())
        for job in [*self.jobs, "deleted"]:
            entries = daemon.rows(job)
            seen[job, "history"] = [entry["id"] for entry in entries]
            for entry in entries:
                seen.update(((job, entry["id"], key), value) for key, value in entry.items())
                if entry["output_bytes"]:
                    seen[job, entry["id"], "output"] = daemon.ctl("logs", "--run",
                                                                  entry["id"]).stdout
        return seen

    def read_events(self):
        with self.daemon.connect() as connection:
            return [(event["time"], event["kind"], event["text"])
                    for event in connection.pages("EVENTS")]

    def query(self, sql):
        with closing(sqlite3.connect(f"file:{self.daemon.state}/aecron.db?mode=ro",
                                     uri=True)) as database:
            return database.execute(sql).fetchone()[0]

    def upgrade(self):
        (self.home / "inbox").mkdir(exist_ok=True)
        self.daemon.programs = BUILD
        return self.daemon.start()

    def assert_nothing_is_lost(self):
        daemon, after = self.daemon, self.snapshot()
        self.assertEqual({key: (value, after.get(key)) for key, value in self.before.items()
                          if after.get(key) != value}, {})
        self.assertEqual(self.read_events()[-len(self.events):], self.events)
        self.assertNotIn("deleted", daemon.names())
        self.assertEqual(len(lines(self.home / "done")), 1)

        wait_for(lambda: daemon.call("STATUS")["undelivered"] == 0, "the queued alert to go")
        alert, _ = json.JSONDecoder().raw_decode((self.home / "inbox/alerts").read_text())
        self.assertEqual((alert["job"], alert["event"]), ("alerting", "failure"))
        self.assertIn("why not", alert["output"])

        daemon.run("right")
        daemon.wait_rows("joined", "ok")
        daemon.ctl("undelete", "deleted")
        self.assertEqual(daemon.output(daemon.run("deleted")["id"]), "gone\n")
        self.assertEqual(daemon.json("at", "now + 5 years", "--", "true")["number"], 3)
        self.assertFalse(self.state_holds(b"of-a-removed-job"))
        self.assertEqual(daemon.call("JOB.KILL", "retried"), 1)
        self.assertEqual(self.query("PRAGMA integrity_check"), "ok")
        self.assertEqual(list(daemon.state.glob("*damaged*")), [])


class HalfMetJoin(DaemonTest):
    def test_it_runs_once_when_its_other_parent_ends(self):
        daemon, gate = self.daemon, Gate(self.home)
        daemon.programs = release.build()
        daemon.start()
        yearly = {"every": "365d",
                  "not_before": time.strftime("%FT%TZ", time.gmtime(time.time() + 4))}
        daemon.define(left=yearly, right={**yearly, "command": gate.wait},
                      joined={"after": ["left", "right"]}, both={"after": "left"})
        daemon.call("RELOAD")
        daemon.wait_rows("both", "ok")
        daemon.wait_rows("right", "running")
        daemon.stop()
        daemon.programs = BUILD
        daemon.start()
        gate.open()
        (joined,) = daemon.wait_rows("joined", "ok")
        self.assertEqual(joined["slot"], daemon.rows("left")[0]["slot"])
        daemon.restart().run("right")
        daemon.restart()
        self.assertEqual([len(daemon.rows(job)) for job in ("joined", "both")], [1, 1])

    def test_and_so_it_does_if_its_parents_have_no_schedule(self):
        daemon = self.daemon.define(left={}, right={}, joined={"after": ["left", "right"]},
                                    witness={"after": "right"})
        daemon.programs = release.build()
        daemon.start().run("left")
        daemon.stop()
        daemon.programs = BUILD
        daemon.start().run("right")
        daemon.wait_rows("joined", "ok")
        daemon.restart().run("right")
        daemon.wait_rows("witness", "ok", 2)
        self.assertEqual([row["result"] for row in daemon.rows("joined")], ["ok"])


class Upgrade(UpgradeTest):
    def test_everything_is_kept_and_runs_are_adopted(self):
        daemon, gates = self.daemon, {name: Gate(self.home, name) for name in ("live", "ends")}
        runs = {}
        for name, gate in gates.items():
            daemon.ctl("add", name, "--schedule", "@manual", "--",
                       f"echo before; {gate.wait}; echo after; exit 7")
            runs[name] = daemon.begin(name)
        daemon.ctl("add", "soon", "--schedule", "@manual", "--retry-attempts", 2,
                   "--retry-delay", "1s", "--", '[ "$AECRON_ATTEMPT" = 2 ]')
        retry = daemon.run("soon")["retry_id"]
        daemon.stop()
        gates["ends"].open()

        self.upgrade()
        self.assert_nothing_is_lost()
        self.assertEqual(daemon.ended(retry)["result"], "ok")
        self.assertEqual(daemon.job("live")["state"], "running")
        self.assertEqual(daemon.output(runs["live"]), "before\n")
        gates["live"].open()
        for name, run_id in runs.items():
            entry = daemon.ended(run_id)
            self.assertEqual((entry["result"], entry["exit_code"]), ("failed", 7))
            self.assertEqual(daemon.output(run_id), "before\nafter\n")
            self.assertEqual(daemon.rows(name), [entry])
        wait_for(lambda: not os.listdir(daemon.state / "runs"), "the run files to go")

    def test_the_previous_release_refuses_the_upgraded_database_untouched(self):
        daemon, database = self.daemon, self.daemon.state / "aecron.db"
        daemon.stop()
        self.upgrade().stop()
        content = database.read_bytes()
        daemon.programs = self.released
        self.assertIn("newer aecron", daemon.refusal())
        self.assertTrue(database.read_bytes() == content, "the database was changed")
        self.upgrade()
        self.assert_nothing_is_lost()


class InterruptedMigration(UpgradeTest):
    def setUp(self):
        super().setUp()
        # After a crash, the migration also has the release's write-ahead log to take in.
        self.daemon.stop(signal.SIGKILL)
        shutil.copytree(self.daemon.state, self.home / "pristine")
        self.injector = Injector(self.daemon)

    def trial(self, fault):
        """Start on the release's state with a fault, and then without. Gives the calls made."""
        daemon = self.daemon
        for directory in daemon.state, self.home / "inbox":
            shutil.rmtree(directory, ignore_errors=True)
        shutil.copytree(self.home / "pristine", daemon.state)
        (daemon.state / "latest").touch()
        self.injector.arm(fault)
        try:
            self.upgrade()
        except AssertionError:
            self.assertIn(daemon.process.poll(), (1, -signal.SIGKILL), fault)
        daemon.process.kill()
        daemon.process.wait()
        self.injector.disarm()
        calls = self.injector.calls
        self.upgrade()
        with self.subTest(fault):
            self.assert_nothing_is_lost()
        daemon.stop()
        return calls

    def sweep(self, kind):
        count = self.trial(Fault("database", kind, FOR_EVER))
        self.assertGreater(self.query("PRAGMA user_version"), 1, "there was no migration")
        places = range(1, count + 1)
        for place in places if FULL else random.Random(SEED).sample(places, SAMPLE):
            self.trial(Fault("database", kind, place))
        print(f"\n    {kind}: {count if FULL else SAMPLE} of {count} places", flush=True)

    def test_a_kill_before_any_write_or_sync_loses_nothing(self):
        self.sweep("disk kill")

    def test_a_disk_that_is_full_from_any_write_on_loses_nothing(self):
        self.sweep("disk write")


if __name__ == "__main__":
    unittest.main()
