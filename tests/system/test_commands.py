"""aectl's commands on jobs and runs: what they do, print and exit with."""

import contextlib
import json
import re
import signal
import subprocess
import unittest
from pathlib import Path

from harness import AECTL, PATIENCE, DaemonTest, Gate, epoch, jobs_yaml, wait_for

AWKWARD = {
    "nightly": {"schedule": ["30 2 * * *", "*/5 1 * * mon"], "timezone": "Europe/Berlin",
                "command": ["printf", "%s", "a: b #c", "", "~", "no"], "timeout": "2h",
                "retry": {"attempts": 3, "backoff": 1.5}, "env": {"A": " x\ny ", "B": "010"}},
    "123": {"after": "nightly", "command": "! grep 'é' \"$f\"\n\texit 1\n", "umask": "027"},
    "null": {"at": "2299-03-01 09:00", "command": "*", "description": "- [yes]"},
}


class Definitions(DaemonTest):
    def setUp(self):
        super().setUp()
        self.daemon.define(filed={}).start()

    def add(self, name, *flags, **run):
        return self.daemon.ctl("add", name, "--every", "400d", *flags, **run)

    def definition(self, name):
        return self.daemon.json("show", name)["definition"]

    def edit(self, name, script, status):
        env = dict(self.daemon.env, VISUAL=f"sed -i -e '{script}'", TMPDIR=str(self.home))
        return self.daemon.ctl("edit", name, env=env, stdin=subprocess.DEVNULL, status=status)

    def test_add_says_the_schedule_in_words(self):
        printed = self.daemon.ctl("add", "backup", "--schedule", "30 2 * * *", "--timezone",
                                  "Europe/Berlin", "--", "true").stdout
        self.assertIn("at 02:30 every day, Europe/Berlin", printed)
        self.assertIn(self.daemon.job("backup")["next"][:10], printed)

    def test_add_warns_of_a_schedule_that_misleads(self):
        done = self.daemon.ctl("add", "odd", "--schedule", "*/59 * * * *", "--", "true")
        self.assertRegex(done.stderr, "warning: .*not evenly spaced")

    def test_one_word_is_for_the_shell_and_several_are_not(self):
        self.add("shell", "--env", "K=v", "--", "echo $K")
        self.add("plain", "--env", "K=v", "--", "echo", "$K", "--json")
        for job, printed in ("shell", "v\n"), ("plain", "$K --json\n"):
            self.assertEqual(self.daemon.ctl("run", job, "--wait").stdout, printed)

    def test_replace_must_be_asked_for_and_keeps_the_jobs_state(self):
        self.add("job", "--timeout", "1h", "--", "true")
        row = self.daemon.run("job")
        self.daemon.ctl("pause", "job")
        self.assertIn("--replace", self.add("job", "--", "date", status=1).stderr)
        self.add("job", "--replace", "--", "date")
        self.assertEqual(self.definition("job"), {"every": "400d", "command": "date"})
        self.assertEqual((self.daemon.job("job")["state"], self.daemon.rows("job")),
                         ("paused", [row]))

    def test_mistakes_name_their_cause_and_change_nothing(self):
        for words, status, cause in [
                ("lsit", 2, "list"), ("add x --evry 1h -- true", 2, "--every"),
                ("delete", 2, "name a job"), ("history -n many", 2, "many"), ("pause", 2, "--all"),
                ("add x --every 5 -- true", 1, "unit"),
                ("add x --at 2001-01-01 -- true", 1, "past"),
                ("add x --every 1h --timezone Mars/Base -- true", 1, "Mars/Base"),
                ("delete filed", 1, "jobs.yaml"), ("show filde", 1, '"filed"'),
                ("logs filed", 1, "not run"), ("kill filed", 1, "no run")]:
            with self.subTest(words):
                done = self.daemon.ctl(*words.split(), status=status)
                self.assertEqual(done.stdout, "")
                self.assertIn(cause, done.stderr)
        self.assertEqual(self.daemon.names(), ["filed"])

    def test_a_file_is_added_whole_or_not_at_all(self):
        for spoiler in {"filed": {}}, {"bad": {"every": "soon"}}, {"loop": {"after": "loop"}}:
            self.daemon.ctl("add", "-f", "-", input=jobs_yaml(a={}, **spoiler, z={}), status=1)
            self.assertEqual(self.daemon.names(), ["filed"])
        text = jobs_yaml(a={"after": "z"}, z={})
        self.assertEqual(self.daemon.json("add", "-f", "-", input=text), {"added": ["a", "z"]})
        self.daemon.ctl("add", "-f", "-", input=text, status=1)
        self.daemon.ctl("add", "--replace", "-f", "-", input=jobs_yaml(a={}, z={"after": "a"}))
        self.assertEqual(self.definition("z")["after"], "a")

    def test_an_export_loads_as_the_same_jobs(self):
        self.daemon.ctl("add", "-f", "-", input=jobs_yaml(**AWKWARD))
        other = self.new_daemon(self.home / "other")
        other.write(self.daemon.ctl("export").stdout)
        self.assertEqual(other.start().json("export"), self.daemon.json("export"))
        for name, job in AWKWARD.items():
            self.assertEqual(other.json("show", name)["definition"]["command"], job["command"])
            self.assertEqual(other.job(name)["next"], self.daemon.job(name)["next"])

    def test_an_edit_is_checked_and_a_failed_one_is_kept(self):
        self.add("job", "--", "echo old")
        self.edit("job", "s/old/new/", 0)
        said = self.edit("job", "s/every/evry/; s/new/newer/", 1).stderr
        self.assertIn('did you mean "every"', said)
        self.assertIn("newer", Path(re.findall(rf"{self.home}/[\w./-]+\w", said)[-1]).read_text())
        self.assertEqual(self.definition("job")["command"], "echo new")
        self.assertIn("jobs.yaml", self.edit("filed", "", 1).stderr)

    def test_a_deleted_job_finishes_keeps_its_history_and_comes_back(self):
        gate, daemon = Gate(self.home), self.daemon
        self.add("job", "--", f"echo; {gate.wait}")
        before, run_id = self.definition("job"), daemon.begin("job")
        self.assertEqual(daemon.json("rm", "job"), {"deleted": ["job"]})
        daemon.restart(signal.SIGKILL)
        gate.open()
        self.assertEqual((daemon.ended(run_id)["result"], daemon.names()), ("ok", ["filed"]))
        self.assertEqual([row["id"] for row in daemon.json("history", "job")], [run_id])
        self.assertIn("aectl undelete job", daemon.restart().why("job"))
        self.assertEqual(daemon.json("undelete", "job"), {"restored": ["job"]})
        self.assertEqual(self.definition("job"), before)

    def test_undeleting_a_finished_one_shot_does_not_repeat_it(self):
        daemon = self.daemon
        daemon.call("JOB.ADD", "once", "at", "+1s", "command", "true")
        rows = daemon.wait_rows("once", "ok")
        daemon.ctl("delete", "once")
        daemon.restart().ctl("undelete", "once")
        daemon.run("filed")
        self.assertEqual((daemon.job("once")["state"], daemon.rows("once")), ("done", rows))

    def test_lists_and_their_json(self):
        daemon = self.daemon
        self.add("fails", "--", "false")
        daemon.run("fails")
        keys = ["name", "source", "state", "last_result"]
        self.assertEqual([[job[key] for key in keys] + [job["next"] is None, bool(job["owner"])]
                          for job in daemon.json("list")],
                         [["fails", "api", "scheduled", "failed", False, True],
                          ["filed", f"{daemon.jobs}/jobs.yaml", "scheduled", None, True, True]])
        for words, want in (["--failed"], ["fails"]), (["fi*"], ["filed"]), (["x*"], []):
            self.assertEqual([job["name"] for job in daemon.json("ls", *words)], want)
        self.assertRegex(daemon.ctl("list").stdout, r"\nfails +scheduled +every 400d +in .*failed")
        status = json.loads(daemon.ctl("status", "--json").stdout)
        self.assertEqual((status["jobs"], status["failing"], len(status["problems"])), (2, 1, 1))
        self.assertEqual((daemon.ctl("ping").stdout, daemon.json("ping")), ("PONG\n", "PONG"))


class Runs(DaemonTest):
    @contextlib.contextmanager
    def following(self, *args):
        with subprocess.Popen([AECTL, *args], env=self.daemon.env, stdout=subprocess.PIPE,
                              stderr=subprocess.DEVNULL, text=True) as process:
            try:
                yield process
            finally:
                process.kill()

    def test_followers_stream_and_outlast_a_restart(self):
        gate = Gate(self.home)
        daemon = self.daemon.define(job={"command": f"echo a; {gate.wait}; echo b >&2; exit 7"})
        daemon.start()
        with self.following("run", "--wait", "job") as run:
            self.assertEqual(run.stdout.readline(), "a\n")
            with self.following("logs", "-f", "job") as logs:
                self.assertEqual(logs.stdout.readline(), "a\n")
                self.assertIn("skipped", daemon.ctl("run", "--wait", "job", status=1).stderr)
                daemon.restart(signal.SIGKILL)
                gate.open()
                self.assertEqual((run.wait(PATIENCE), run.stdout.read()), (7, "b\n"))
                self.assertEqual((logs.wait(PATIENCE), logs.stdout.read()), (0, "b\n"))

    def test_logs_are_exact_and_say_what_was_dropped(self):
        data = bytes(range(256)) * 1000
        (self.home / "data").write_bytes(data)
        daemon = self.daemon.define(whole={"command": ["cat", str(self.home / "data")]},
                                    cut={"command": "seq 100000", "max_output": "4K"}).start()
        first, row = daemon.run("whole"), daemon.run("cut")
        self.assertEqual(daemon.ctl("logs", "--run", first["id"], text=False).stdout, data)
        done = daemon.ctl("logs", "cut")
        self.assertRegex(done.stdout, r"(?s)^1\n2\n.*\n100000\n$")
        self.assertEqual(len(done.stdout), 4096)
        self.assertEqual(row["output_bytes"] - row["dropped_bytes"], 4096)
        self.assertIn("dropped", done.stderr)

    def test_kill_stops_one_run_or_all(self):
        daemon = self.daemon.define(job={"command": "echo; exec sleep 60", "overlap": "allow",
                                         "retry": {"attempts": 2}}).start()
        runs = [daemon.begin("job") for _ in range(3)]
        self.assertEqual(daemon.json("kill", "job", "--run", runs[1]), {"job": "job", "killed": 1})
        daemon.ended(runs[1])
        self.assertEqual(daemon.json("kill", "job")["killed"], 2)
        for row in map(daemon.ended, runs):
            self.assertEqual((row["result"], row["signal"], row["retry_id"]),
                             ("killed", signal.SIGTERM, None))

    def test_run_wait_exits_124_at_a_timeout(self):
        daemon = self.daemon.define(job={"command": "sleep 60", "timeout": "100ms"}).start()
        self.assertIn("timeout", daemon.ctl("run", "--wait", "job", status=124).stderr)

    def test_a_pause_ends_by_itself_and_its_slots_share_an_entry(self):
        daemon = self.daemon.define(tick={"every": "50ms"}).start()
        daemon.ctl("pause", "tick", "--for", "500ms", "--reason", "moving house")
        paused = wait_for(lambda: [row for row in daemon.rows("tick", "skipped")
                                   if "moving house" in row["reason"] and row["count"] >= 9])
        wait_for(lambda: any(row["id"] > paused[0]["id"] for row in daemon.rows("tick", "ok")))
        self.assert_every_slot_once("tick", 50)

    def test_why_recalls_a_failure_from_before_the_entries_that_it_shows(self):
        mark = self.home / "mark"
        self.daemon.define(mended={"command": f"test -e {mark}"}).start()
        self.daemon.run("mended")
        mark.touch()
        for _ in range(6):
            self.daemon.run("mended")
        self.assertRegex(self.daemon.why("mended"),
                         "it last went wrong here:\n.*failed with exit code 1")

    def test_pause_and_resume_all(self):
        daemon = self.daemon.define(a={}, b={}).start()
        daemon.ctl("pause", "a", "--reason", "mine")
        self.assertEqual(daemon.json("pause", "--all"), {"paused": ["b"]})
        self.assertEqual(daemon.job("a")["pause_reason"], "mine")
        self.assertIn("aectl resume b", daemon.why("b"))
        self.assertEqual(daemon.json("resume", "--all"), {"resumed": ["b"]})
        daemon.ctl("resume", "a")
        self.assertEqual({job["state"] for job in daemon.json("list")}, {"scheduled"})


class NoDaemon(DaemonTest):
    def test_each_commands_help_has_an_example(self):
        for command in self.daemon.json("help"):
            self.assertRegex(self.daemon.ctl(command["name"], "--help").stdout,
                             rf"(?s)Example.*aectl (--\S+ )*{command['name']}")

    def test_next(self):
        self.assertEqual(self.daemon.json("next", "30 2 * * *", "--tz", "Europe/Berlin", "-n", 2,
                                          "--from", "2027-03-27T12:00:00Z"),
                         ["2027-03-28T03:00:00+02:00", "2027-03-29T02:30:00+02:00"])
        self.assertEqual(self.daemon.json("next", "0 0 30 2 *"), [])
        self.daemon.ctl("next", "61 * * * *", status=1)
        self.daemon.ctl("next", "--at", "2001-01-01 00:00", status=1)

    def test_check(self):
        daemon = self.daemon.define(odd={"schedule": "*/59 * * * *"})
        report = daemon.json("check", daemon.jobs)
        self.assertEqual([job["name"] for job in report["jobs"]], ["odd"])
        self.assertEqual([(at["file"], at["line"], at["level"]) for at in report["problems"]],
                         [(f"{daemon.jobs}/jobs.yaml", 2, "warning")])
        daemon.ctl("check", "--strict", daemon.jobs, status=1)
        daemon.define(a={"every": "soon"}, b={"timezone": "Mars/Base"})
        self.assertEqual([each["line"] for each in daemon.json("check", daemon.jobs,
                                                               status=1)["problems"]], [2, 3])

    def test_check_finds_the_default_places_and_a_cycle_through_two_files(self):
        env = dict(self.daemon.env, XDG_CONFIG_HOME=str(self.home / "config"))
        self.assertIn("no jobs.d", self.daemon.ctl("check", "--user", env=env, status=1).stderr)
        directory = self.home / "config/aecron/jobs.d"
        directory.mkdir(parents=True)
        for name, parent in ("hen", "egg"), ("egg", "hen"):
            (directory / f"{name}.yaml").write_text(jobs_yaml(**{name: {"after": parent}}))
        done = self.daemon.ctl("check", "--user", env=env, status=1)
        self.assertRegex(done.stderr, r"(hen|egg).yaml:2: .*cycle.* is at .*/(?!\1)\w+.yaml:2")

    def test_simulate_tells_in_a_table_who_waits_for_a_lock(self):
        turns = {"schedule": "0 1 * * *", "timezone": "UTC", "lock": "disk"}
        daemon = self.daemon.define(a=turns, b=turns)
        printed = daemon.ctl("simulate", daemon.jobs, "--from", "2031-01-01T00:30:00Z",
                             "--duration", "10m").stdout
        self.assertRegex(printed, r"01:00 .* start *\n.*01:10 .* start +for the slot of 01:00\n$")

    def test_simulate_runs_no_command(self):
        mark = self.home / "mark"
        daemon = self.daemon.define(first={"schedule": "0 * * * *", "command": f"touch {mark}"},
                                    then={"after": "first"})
        events = daemon.json("simulate", daemon.jobs, "--from", "2031-01-01T00:30:00Z",
                             "--until", "2031-01-01T02:45:00Z", "--duration", "90m")
        self.assertEqual([((epoch(each["time"]) % 86400) / 3600, each["job"], each["event"])
                          for each in events],
                         [(1, "first", "start"), (2, "first", "skipped"), (2, "then", "blocked"),
                          (2.5, "then", "start")])
        self.assertFalse(mark.exists())


if __name__ == "__main__":
    unittest.main()
