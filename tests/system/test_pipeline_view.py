"""aectl pipeline, and the first cause in aectl why."""

import re
import unittest

from harness import DaemonTest, Gate, Refusal, millis, wait_for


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
        self.assertRegex(text, r"\ntop +o \S+\*\n\|- late +o \S+\*\n`- quick +o \w+\n"
                               r"   `- join +o \S+\* +after quick, late\n      `- sorry +s skipped")
        self.assertIn("Critical path (*): top, late, join;", text)
        self.assertRegex(text, r"GAVE\ntop +A=\S+\[1m 1\nlate +B=2\n$")
        self.assertNotIn("\033", text)
        (slot,) = daemon.json("pipeline", "top", "--slot", slot["slot"])
        self.assertEqual([step["values"] for step in slot["steps"]],
                         [{"A": "\033[1m 1"}, {"B": "2"}, {}, {}, {}])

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
            return [[step["run"] for step in slot["steps"]] for slot in daemon.json("pipeline", job)]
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


if __name__ == "__main__":
    unittest.main()
