"""aectl pipeline, and the first cause in aectl why."""

import re
import subprocess
import unittest

from harness import AECTL, PATIENCE, DaemonTest, Gate, Refusal, millis, wait_for


def results(slot):
    return {step["job"]: step["result"] for step in slot["steps"]}


class ViewTest(DaemonTest):
    def settled(self, job, result, *flags):
        def slots():
            found = self.daemon.json("pipeline", job, *flags)
            return found and found[0]["result"] == result and found
        return wait_for(slots, f"a slot of {job} that is {result}")


class Tree(ViewTest):
    def test_a_diamond_has_each_step_once_whichever_is_named(self):
        gate = Gate(self.home)
        daemon = self.daemon.define(
            top={"command": 'echo "A=\033[1m 1" >>"$AECRON_OUTPUT"'}, quick={"after": "top"},
            late={"after": "top", "command": gate.wait + '; echo B=2 >>"$AECRON_OUTPUT"'},
            join={"after": ["quick", "late"]}, sorry={"after": "join", "run_if": "failure"},
            other={}).start()
        self.assertEqual(daemon.json("pipeline", "join"), [])
        self.assertIn("join has no slot", daemon.ctl("pipeline", "join").stdout)
        daemon.run("top")
        daemon.wait_rows("quick", "ok")
        self.assertEqual(results(self.settled("top", "running")[0])["late"], "running")
        gate.open()
        daemon.wait_rows("sorry", "skipped")
        (slot,) = self.settled("join", "ok")
        for job in "top", "late", "sorry":
            self.assertEqual(daemon.json("pipeline", job), [slot])
        self.assertEqual([(step["job"], step["run"], step["critical"]) for step in slot["steps"]],
                         [(job, daemon.rows(job)[0]["id"], job in ("top", "late", "join"))
                          for job in ("top", "late", "quick", "join", "sorry")])
        text = daemon.ctl("pipeline", "top", "--slot", slot["slot"],
                          env={**daemon.env, "LC_ALL": "C"}).stdout
        self.assertRegex(text, r"\ntop +o \S+\*\n\|- late +o \S+\*\n`- quick +o [^*\s]+\n"
                               r"   `- join +o \S+\* +after quick, late\n      `- sorry +s skipped")
        self.assertIn("Critical path (*): top, late, join;", text)
        self.assertRegex(text, r"GAVE\ntop +A=\S+\[1m 1\nlate +B=2\n$")
        self.assertNotIn("\033", text)
        (slot,) = daemon.json("pipeline", "top", "--slot", slot["slot"])
        self.assertEqual([step["values"] for step in slot["steps"]],
                         [{"A": "\033[1m 1"}, {"B": "2"}, {}, {}, {}])

    def test_the_critical_path_goes_through_blocked_steps(self):
        daemon = self.daemon.define(top={"command": "false"}, mid={"after": "top"},
                                    low={"after": "mid"},
                                    tidy={"after": "low", "run_if": "always"}).start()
        daemon.ctl("run", "top")
        daemon.wait_rows("tidy", "ok")
        self.assertIn("Critical path (*): top, tidy;", daemon.ctl("pipeline", "top").stdout)

    def test_why_says_that_a_disabled_parent_gives_no_slots(self):
        daemon = self.daemon.define(top={"enabled": False}, low={"after": "top"}).start()
        self.assertIn("It gets no slots", daemon.ctl("why", "low").stdout)

    def test_simulate_takes_the_slots_before_its_start_to_have_succeeded(self):
        jobs = """jobs:
          get: {schedule: "0 1 * * *", timezone: UTC, command: "true"}
          load: {after: get, command: "true"}
          report: {after: load, every: 1h, command: "true"}
        """
        text = subprocess.run([AECTL, "simulate", "--from", "2031-03-01T11:30:00Z", "--until",
                               "2031-03-01T13:30:00Z", "-"], input=jobs, capture_output=True,
                              text=True, check=True, timeout=PATIENCE).stdout
        self.assertEqual(re.findall(r"report +(\w+)", text), ["start", "start"])

    def test_parents_with_schedules_show_their_paired_slots(self):
        daemon = self.daemon.define(often={"every": "200ms", "overlap": "allow"},
                                    rare={"every": "400ms", "overlap": "allow"},
                                    join={"after": ["often", "rare"], "overlap": "allow"}).start()
        until = daemon.wait_rows("join", "ok", 3)[-1]["slot"]
        slots = daemon.json("pipeline", "join", "--slot", until, "-n", 2)
        self.assertEqual([millis(until) - millis(slot["slot"]) for slot in slots], [0, 400])
        self.assertEqual(results(slots[0]), {"often": "ok", "rare": "ok", "join": "ok"})
        for step in slots[0]["steps"]:
            self.assertEqual(daemon.call("RUN.INFO", step["run"])["slot"], until)
        slots = daemon.json("pipeline", "often", "--slot", until, "-n", 2)
        self.assertEqual([results(slot)["join"] for slot in slots], ["ok", None])

    def test_a_join_of_manual_jobs_shows_the_runs_that_it_used(self):
        daemon = self.daemon.define(a={}, b={}, join={"after": ["a", "b"]}).start()
        rounds = []
        for count in 1, 2:
            daemon.run("a")
            used = [daemon.run("a")["id"], daemon.run("b")["id"]]
            rounds.insert(0, [*used, daemon.wait_rows("join", "ok", count)[-1]["id"]])

        def runs(job):
            return [[step["run"] for step in slot["steps"]]
                    for slot in daemon.json("pipeline", job)]
        self.assertEqual(runs("join"), rounds)
        self.assertEqual(runs("a")[::2], rounds)
        self.assertEqual([slot[1:] for slot in runs("a")[1::2]], [[None, None]] * 2)

    def test_long_chains_and_wide_joins_come_whole_and_in_linear_room(self):
        size = 1500
        jobs = {f"c{i}": {"after": f"c{i - 1}"} for i in range(1, size)}
        fan = {f"f{i}": {"after": f"c{size - 1}"} for i in range(size)}
        daemon = self.daemon.define(c0={}, **jobs, **fan, end={"after": list(fan)}).start()
        text = daemon.ctl("pipeline", "end").stdout
        self.assertEqual(re.findall(r"(?m)^\W*([cf]\d+|end)(?: +after.*)?$", text),
                         ["c0", *jobs, *fan, "end"])
        self.assertLess(max(map(len, text.splitlines())), 100)
        with daemon.connect() as connection:
            cursor, page = connection.call("JOB.STEP", f"c{size - 1}", ",".join(["now"] * 100))
        self.assertNotEqual(cursor, "0")
        self.assertLess(len(page), size)

    def test_bad_requests_are_refused(self):
        daemon = self.daemon.define(a={}).start()
        self.assertIn("a", daemon.ctl("pipeline", "b", status=1).stderr)
        for flags in ["-n", 0], ["-n", 101]:
            daemon.ctl("pipeline", "a", *flags, status=2)
        self.assertIn("not a time", daemon.ctl("pipeline", "a", "--slot", "x", status=1).stderr)
        for words in ["never"], [",".join(["-"] * 101)], ["", "CURSOR", "x1"], ["", "CURSOR", ""]:
            with self.assertRaisesRegex(Refusal, "^INVALID"):
                daemon.call("JOB.STEP", "a", *words)


class Cause(ViewTest):
    def mend(self, job):
        """Run the command that `why` gives."""
        fix = self.daemon.json("why", job)["fix"]
        self.assertIn(f": {fix}", self.daemon.why(job))
        env = {**self.daemon.env, "PATH": f"{AECTL.parent}:{self.daemon.env['PATH']}"}
        subprocess.run(fix, shell=True, env=env, check=True, capture_output=True, timeout=PATIENCE)
        self.daemon.wait_rows(job, "ok")
        self.assertEqual([self.daemon.json("why", job)[key] for key in ("result", "cause", "fix")],
                         ["ok", None, None])

    def test_why_goes_through_a_join_to_the_slot_that_failed(self):
        gate = Gate(self.home)
        chain = {f"c{i}": {"after": f"c{i - 1}"} for i in range(1, 120)}
        daemon = self.daemon.define(
            users={"schedule": "0 1 1 1 *"}, c0={"after": ["users", "clean"]},
            orders={"schedule": "0 2 1 1 *", "command": f"echo no; [ ! -e {gate.path} ] || exit 7"},
            clean={"after": "orders"}, **chain).start()
        daemon.ctl("run", "users", "--slot", "2025-01-01 01:00")
        daemon.wait_rows("c119", "blocked")
        daemon.ctl("run", "orders", "--slot", "2025-01-01 02:00")
        (failed,) = daemon.wait_rows("orders", "failed")
        wait_for(lambda: "orders failed" in daemon.why("c119"))
        self.settled("c119", "failed")
        why = daemon.json("why", "c119")
        self.assertEqual(why["cause"],
                         {"job": "orders", "slot": failed["slot"], "run": failed["id"],
                          "result": "failed", "exit_code": 7, "reason": None})
        self.assertEqual((why["result"], why["slot"][:16]), ("blocked", "2025-01-01T01:00"))
        self.assertIn(f"aectl logs orders --run {failed['id']}", daemon.why("c119"))
        self.assertNotIn("aectl run c119", daemon.why("c119"))
        self.assertEqual(daemon.json("why", "orders")["cause"], why["cause"])
        daemon.stop()
        self.assertEqual(daemon.json("why", "c119")["cause"], why["cause"])
        daemon.start()
        gate.open()
        self.mend("c119")

    def test_a_paused_parent_is_resumed_first(self):
        daemon = self.daemon.define(a={"every": "200ms"}, b={"after": "a"})
        daemon.start().ctl("pause", "a")

        def blocked():
            why = daemon.json("why", "b")
            return why["result"] == "blocked" and why
        why = wait_for(blocked)
        self.assertEqual((why["cause"]["job"], why["cause"]["result"]), ("a", "skipped"))
        self.assertRegex(why["fix"], "^aectl resume a && aectl rerun b --slot ")

    def test_a_parent_that_never_ran_is_run(self):
        daemon = self.daemon.define(a={}, b={"every": "200ms", "after": "a"}).start()
        daemon.wait_rows("b", "blocked")
        why = daemon.json("why", "b")
        self.assertEqual((why["cause"]["job"], why["cause"]["result"], why["fix"]),
                         ("a", None, "aectl run a"))

    def test_a_parent_that_has_gone_takes_an_edit(self):
        daemon = self.daemon.start()
        daemon.ctl("add", "a", "--schedule", "@manual", "--", "false")
        daemon.ctl("add", "b", "--after", "a", "--", "true")
        daemon.run("a")
        daemon.wait_rows("b", "blocked")
        daemon.ctl("delete", "a")
        self.assertIn("The first cause is a: there is no such job", daemon.why("b"))
        self.assertIsNone(daemon.json("why", "b")["fix"])

    def test_a_job_outside_a_pipeline_is_its_own_cause(self):
        daemon = self.daemon.define(alone={"command": "false"}).start()
        run = daemon.run("alone")["id"]
        why = daemon.json("why", "alone")
        self.assertEqual((why["cause"]["run"], why["fix"]), (run, "aectl run alone"))
        self.assertNotIn("pipeline", daemon.why("alone"))


if __name__ == "__main__":
    unittest.main()
