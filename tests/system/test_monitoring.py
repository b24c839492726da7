"""Metrics, health, the event stream, JSON logs and the timeline."""

import json
import os
import re
import shutil
import sqlite3
import subprocess
import time
import unittest
from datetime import datetime, timezone

from harness import AECTL, PATIENCE, SOURCE, DaemonTest, epoch, lines, wait_for
from mocks import PROMTOOL, needs_promtool

try:
    import redis
except ImportError:
    redis = None

RULES = SOURCE / "contrib/prometheus"
HOLD = "until [ -e release ]; do sleep 0.05; done"


def samples(text):
    pairs = (line.rsplit(" ", 1) for line in text.split("\n") if line and line[0] != "#")
    return {re.sub(r',owner="[^"]*"', "", name): float(value) for name, value in pairs}


class MonitoringTest(DaemonTest):
    def add(self, name, command, *keys):
        trigger = () if "every" in keys or "at" in keys else ("schedule", "@manual")
        self.daemon.call("JOB.ADD", name, "command", command, "workdir", self.home, *trigger, *keys)

    def run_job(self, name):
        self.daemon.ctl("run", "--wait", name, status=None)


class Metrics(MonitoringTest):
    def setUp(self):
        super().setUp()
        self.textfile = self.home / "aecron.prom"
        self.daemon.config.write_text(f"metrics: {{textfile: {self.textfile}}}")
        self.daemon.start()

    def await_textfile(self, name, value):
        wait_for(lambda: self.textfile.exists() and
                 samples(self.textfile.read_text()).get(name) == value, name)

    def test_values_are_those_of_the_history(self):
        self.add("job", "test -e mended")
        self.run_job("job")
        self.run_job("job")
        (self.home / "mended").touch()
        self.run_job("job")
        last = self.daemon.rows("job")[-1]
        got = samples(self.daemon.ctl("metrics").stdout)
        want = {
            'aecron_job_last_success_timestamp_seconds{aecron_job="job"}': epoch(last["finished"]),
            'aecron_job_last_duration_seconds{aecron_job="job"}': last["duration_ms"] / 1000,
            'aecron_job_runs_total{aecron_job="job",result="failed"}': 2,
            'aecron_runs_total{result="ok"}': 1,
            'aecron_run_duration_seconds_bucket{le="86400"}': 3,
            "aecron_run_lateness_seconds_count": 3,
            "aecron_store_writable": 1,
        }
        self.assertEqual({name: got[name] for name in want}, want)
        self.assertGreater(got["aecron_loop_longest_turn_seconds"], 0)

    def test_the_textfile_follows_changes_that_raise_no_event(self):
        self.add("first", HOLD, "lock", "one")
        self.add("second", "true", "lock", "one")
        self.daemon.ctl("run", "first")
        self.await_textfile("aecron_runs_running", 1)
        self.daemon.ctl("run", "second")
        self.await_textfile("aecron_runs_waiting", 1)
        self.add("watched", "true", "expect_success_within", "1500ms")
        self.await_textfile('aecron_job_stale{aecron_job="watched"}', 1)
        self.assertEqual(self.textfile.stat().st_mode & 0o777, 0o644)

    def test_a_textfile_that_cannot_be_written_shows_in_health(self):
        self.daemon.config.write_text(f"metrics: {{textfile: {self.home}/absent/x.prom}}")
        self.daemon.ctl("reload")
        wait_for(lambda: "cannot write the metrics" in str(self.daemon.call("HEALTH")))

    @needs_promtool
    def test_promtool_accepts_the_metrics_over_several_pages(self):
        self.daemon.write("jobs:\n" + "".join(f"  j{n}: {{every: 52w, command: x}}\n"
                                              for n in range(2100)))
        self.daemon.ctl("reload")
        self.add("last", "true")
        self.run_job("last")
        self.await_textfile('aecron_job_runs_total{aecron_job="last",result="ok"}', 1)
        for text in (self.daemon.ctl("metrics").stdout, self.textfile.read_text()):
            self.assertEqual(text.count("\naecron_job_info{"), 2101)
            subprocess.run([PROMTOOL, "check", "metrics"], input=text, text=True, check=True)

    @needs_promtool
    def test_the_rules_work_and_name_real_metrics(self):
        rules = RULES / "aecron.rules.yml"
        for verb, path in (("check", rules), ("test", RULES / "aecron.rules.test.yml")):
            subprocess.run([PROMTOOL, verb, "rules", path], check=True, stdout=subprocess.DEVNULL)
        named = set(re.findall(r"(?<!\.)aecron_\w+", rules.read_text()))
        known = set(re.findall(r"# TYPE (\w+)", self.daemon.ctl("metrics").stdout))
        self.assertEqual(named - known, set())


class Health(MonitoringTest):
    def test_exit_codes_are_those_of_nagios(self):
        self.assertIn("CRITICAL", self.daemon.ctl("health", status=2).stdout)
        self.daemon.start()
        self.assertRegex(self.daemon.ctl("health").stdout, "^OK")
        self.daemon.write("jobs: [")
        self.daemon.ctl("reload", status=1)
        self.assertRegex(self.daemon.ctl("health", status=1).stdout, "(?s)^WARNING.*jobs.yaml")
        self.add("job", "false")
        self.run_job("job")
        self.assertRegex(self.daemon.ctl("health", status=2).stdout, "(?s)^CRITICAL.*is failing")

    def test_a_job_that_was_switched_off_is_not_failing(self):
        self.daemon.write("jobs: {job: {schedule: '@manual', command: 'false'}}")
        self.daemon.start()
        self.run_job("job")
        self.daemon.ctl("health", status=2)
        self.daemon.write("jobs: {job: {schedule: '@manual', command: 'false', enabled: false}}")
        self.daemon.ctl("reload")
        self.daemon.ctl("health")

    def test_a_hung_run_shows_everywhere_and_alerts_once(self):
        self.daemon.start()
        self.add("job", HOLD, "every", "100ms", "notify.command", f"cat >>{self.home}/alerts")
        wait_for(lambda: self.alerts(), "the alert")
        self.assertRegex(self.daemon.ctl("health", status=2).stdout, r"job is stuck: run \d+ has")
        self.assertRegex(self.daemon.ctl("status").stdout, r"(?s)1 stuck.*Problems  1\n")
        self.assertRegex(self.daemon.ctl("list", "--failed").stdout, r"running \w+, stuck")
        got = samples(self.daemon.ctl("metrics").stdout)
        self.assertEqual((got['aecron_job_stuck{aecron_job="job"}'], got["aecron_problems"],
                          got["aecron_health_status"]), (1, 1, 2))
        (self.home / "release").touch()
        wait_for(lambda: len(self.alerts()) > 1, "the recovery")
        self.assertEqual([alert["event"] for alert in self.alerts()], ["stuck", "recovery"])
        self.daemon.ctl("health")

    def alerts(self):
        return [json.loads(line) for line in lines(self.home / "alerts") if line.endswith("}")]

    def test_a_condition_that_cannot_be_tested_is_an_error(self):
        self.daemon.start()
        for name, probe, result in (("absent", "no-such-probe", "error"),
                                    ("plain", "/dev/null", "error"), ("false", "false", "skipped")):
            self.add(name, "true", "require.command", probe, "require.wait", "0s")
            row = self.daemon.run(name)
            self.assertEqual(row["result"], result)
            self.assertIn("require.command exited with", row["reason"])
        self.assertIn("2 problems", self.daemon.ctl("health", status=2).stdout)

    def test_an_after_that_names_no_job_is_a_problem(self):
        self.daemon.start()
        warning = "cannot run: its `after` names parent, and there is no such job"
        added = self.daemon.ctl("add", "child", "--after", "parent", "--notify-command",
                                f"cat >>{self.home}/alerts", "--", "true")
        self.assertIn(warning, added.stderr)
        added = self.daemon.ctl("add", "-f", "-", input="jobs: {b: {after: parent, command: x}}")
        self.assertIn("b " + warning, added.stderr)
        self.assertIn(warning, self.daemon.ctl("health", status=2).stdout)
        self.assertIn(warning, wait_for(self.alerts, "the alert")[0]["text"])
        self.add("parent", "true")
        self.daemon.ctl("health")

    def test_a_watched_job_whose_file_vanishes_has_a_last_alert(self):
        self.daemon.start()
        notify = {"command": f"cat >>{self.home}/alerts"}
        job = {"every": "1d", "command": "true", "notify": notify}
        watched = {**job, "expect_success_within": "2d"}
        for count, stopped in enumerate((False, True), 1):
            for jobs in ({"edited": watched}, {"watched": watched, "other": job}):
                self.daemon.write(json.dumps({"jobs": jobs}))
                self.daemon.ctl("reload")
            if stopped:
                self.daemon.stop()
            (self.daemon.jobs / "jobs.yaml").unlink()
            if stopped:
                self.daemon.start()
            wait_for(lambda: len(self.alerts()) >= count and
                     not self.daemon.call("STATUS")["undelivered"], "the alert")
            self.assertEqual([alert["job"] for alert in self.alerts()], ["watched"] * count)
        self.assertIn("its file has vanished", self.alerts()[0]["text"])

    def test_a_failed_one_shot_stays_until_it_is_dismissed(self):
        self.daemon.start()
        name = self.daemon.json("at", "now", "--", "false")["name"]
        self.daemon.wait_rows(name, "failed")
        self.assertIn(name, self.daemon.ctl("list", "--failed").stdout)
        self.assertIn(f"aectl delete {name}", self.daemon.ctl("health", status=2).stdout)
        with self.daemon.connect() as connection:
            self.assertEqual(connection.pages("AT.LIST"), [])
        self.daemon.ctl("delete", name)
        self.daemon.ctl("health")


class Events(MonitoringTest):
    def follow(self, *command):
        """The output of a program, once it has shown a failed run."""
        path = self.home / "followed"
        self.daemon.start()
        self.add("job", "exit 3")
        with open(path, "w") as out:
            follower = subprocess.Popen(command, stdout=out, env=self.daemon.env)
        self.addCleanup(follower.wait)
        self.addCleanup(follower.kill)
        wait_for(lambda: self.run_job("job") or "failed" in path.read_text())
        return lines(path)

    def test_watch(self):
        self.assertRegex("\n".join(self.follow(AECTL, "watch")), r"job.*run \d+ failed")

    def test_watch_in_json(self):
        events = [json.loads(line) for line in self.follow(AECTL, "watch", "--json")]
        self.assertIn(3, [event["run"]["exit_code"] for event in events])

    @unittest.skipUnless(shutil.which("redis-cli"), "needs redis-cli")
    def test_redis_cli_follows(self):
        shown = self.follow("redis-cli", "-s", self.daemon.socket, "subscribe", "events")
        self.assertEqual(shown[:5], ["subscribe", "events", "1", "message", "events"])
        self.assertEqual(json.loads(shown[5])["job"], "job")

    @unittest.skipUnless(redis, "needs python3-redis")
    def test_a_redis_library_follows(self):
        self.daemon.start()
        with redis.Redis(unix_socket_path=str(self.daemon.socket)).pubsub() as stream:
            stream.subscribe("events")
            self.assertEqual(stream.get_message(timeout=PATIENCE)["type"], "subscribe")
            self.add("job", "exit 3", "notify.command", "true")
            self.run_job("job")
            for command in ("pause", "resume", "delete"):
                self.daemon.ctl(command, "job")
            events = [json.loads(stream.get_message(timeout=PATIENCE)["data"]) for _ in range(7)]
        self.assertEqual([event["event"] for event in events],
                         ["added", "started", "finished", "alert", "paused", "resumed", "deleted"])

    def test_every_log_line_is_json(self):
        (self.daemon.jobs / os.fsdecode(b'a\n"\xff.yaml')).write_text("jobs: [")
        self.daemon.start("--log-format", "json")
        self.add("job", "exit 3", "notify.command", r"printf '\377\033\\'; exit 1")
        self.run_job("job")
        wait_for(lambda: "tried again" in self.daemon.log.read_text())
        self.daemon.stop()
        entries = [json.loads(line) for line in lines(self.daemon.log)]
        self.assertTrue(all(epoch(entry["time"]) and entry["message"] for entry in entries))
        self.assertLessEqual({("error", None), ("warning", "job"), ("info", None)},
                             {(entry["level"], entry.get("job")) for entry in entries})


class Timeline(MonitoringTest):
    """Ten cells of an hour each. Rows are made by real runs, and then moved back in time."""

    HOUR = 3600
    NUMBERS = {"ok": 4, "skipped": 6, "missed": 7, "failed": 8}

    def cells(self, since, seconds=HOUR):
        span = [datetime.fromtimestamp(since + n * seconds, timezone.utc).isoformat()
                for n in (0, 10)]
        with self.daemon.connect() as connection:
            return {row["job"]: row["cells"] for row in connection.pages("TIMELINE", *span, 10)}

    def draw(self, *rows):
        """A row is its result, and the hours at which it began and ended."""
        since = int(time.time()) - 24 * self.HOUR
        self.daemon.start()
        self.add("job", "true")
        for _ in rows:
            self.run_job("job")
        ids = [row["id"] for row in self.daemon.rows("job")]
        self.daemon.stop()
        database = sqlite3.connect(self.daemon.state / "aecron.db")
        for number, (result, *hours) in zip(ids, rows):
            began, ended = (int((since + hour * self.HOUR) * 1000) for hour in hours)
            times = (began, began, ended) if result in ("ok", "failed") else (ended, 0, 0)
            database.execute("UPDATE runs SET result = ?, slot = ?, last_slot = ?, started = ?, "
                             "finished = ?, is_trouble = ? WHERE id = ?",
                             (self.NUMBERS[result], began, *times, result in ("missed", "failed"),
                              number))
        database.commit()
        database.close()
        self.daemon.start()
        return self.cells(since)["job"]

    def test_each_result_has_its_letter(self):
        self.assertEqual(self.draw(("ok", -2, 0.5), ("ok", 1, 1), ("failed", 2.5, 4.5),
                                   ("missed", 6, 7.5), ("skipped", 8, 8), ("ok", 10, 10)),
                         "=OF==.MMS.")

    def test_many_successes_do_not_hide_a_failure(self):
        crowd = [(result, hour + n / 10, hour + n / 10) for hour in (1, 2)
                 for n, result in enumerate(("failed", "missed", "ok", "missed", "ok"))]
        self.assertEqual(self.draw(*crowd), ".FF.......")

    def test_coming_slots_leave_out_a_pause(self):
        self.daemon.start()
        for name in ("job", "paused"):
            self.add(name, "true", "every", "3h")
        self.daemon.ctl("pause", "paused")
        since = (int(time.time()) // (3 * self.HOUR) + 2) * 3 * self.HOUR
        self.assertEqual(self.cells(since), {"job": "N..N..N..N", "paused": "." * 10})

    def test_a_hung_run_shows_over_the_slots_that_it_made_skip(self):
        self.daemon.start()
        self.add("job", HOLD, "every", "50ms")
        self.daemon.wait_rows("job", "running")
        since = int(epoch(self.daemon.wait_rows("job", "skipped")[-1]["slot"])) + 1
        wait_for(lambda: time.time() > since)
        self.assertEqual(self.cells(since)["job"], "R" + "N" * 9)
        (self.home / "release").touch()


if __name__ == "__main__":
    unittest.main()
