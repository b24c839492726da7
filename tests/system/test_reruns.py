"""run --slot, rerun and backfill with real processes and the real database. The rules are tested on
the simulated clock, in tests/unit/engine/reruns.c."""

import signal
import subprocess
import unittest

from harness import AECTL, DaemonTest, Gate, lines, wait_for

YEARLY = {"schedule": "0 1 1 1 *", "timezone": "UTC"}


def slot(year):
    return f"{year}-01-01T01:00:00Z"


def span(first, last):
    return "--from", slot(first), "--until", slot(last)


class Reruns(DaemonTest):
    def step(self, name, then="true", **keys):
        note = f'echo {name} "$(echo "$AECRON_SLOT" | cut -c-4)" "$AECRON_ATTEMPT" $MORE'
        return {"command": f"{note} >> {self.home}/ran; {then}", **keys}

    def log(self):
        return lines(self.home / "ran")

    def test_a_slot_and_its_variables_survive_a_crash(self):
        gate = Gate(self.home)
        daemon = self.daemon.define(
            busy={"command": f"while [ -e {gate.path} ]; do sleep 0.02; done", "lock": "x"},
            a=self.step("a", **YEARLY, lock="x", env={"MORE": "plain"}),
            b=self.step("b", after="a")).start()
        daemon.ctl("run", "busy")
        entry = daemon.json("run", "a", "--slot", slot(2001), "--env", "MORE=given")
        self.assertEqual((entry["trigger"], entry["caller"]), ("manual", entry["owner"]))
        daemon.restart(signal.SIGKILL)
        gate.open()
        daemon.wait_rows("b", "ok")
        daemon.ctl("run", "a", "--slot", slot(2001), "--only", "--wait")
        daemon.ctl("run", "a", "--only", "--wait")
        self.assertEqual(self.log()[:3], ["a 2001 1 given", "b 2001 1", "a 2001 2 plain"])
        self.assertEqual(len(daemon.rows("b")), 1)
        self.assertIn("the next is 2001-01-01T01:00",
                      daemon.ctl("run", "a", "--slot", "2001-01-01", status=1).stderr)
        self.assertIn("env", daemon.ctl("run", "a", "--env", "no sign", status=1).stderr)

    def test_rerun_mends_only_what_failed(self):
        gate = Gate(self.home)
        daemon = self.daemon.define(
            a=self.step("a", **YEARLY), b=self.step("b", f"[ ! -e {gate.path} ]", after="a"),
            c=self.step("c", after="b")).start()
        daemon.ctl("run", "a", "--slot", slot(2001))
        daemon.wait_rows("c", "blocked")
        self.assertIn("blocked", daemon.ctl("rerun", "a", "--wait", status=1).stdout)
        gate.open()
        self.assertEqual([(row["job"], row["result"], row["trigger"], row["attempt"])
                          for row in daemon.json("rerun", "c", "--slot", slot(2001), "--wait")],
                         [("c", "ok", "rerun", 1), ("b", "ok", "rerun", 3)])
        self.assertEqual(self.log(), ["a 2001 1", "b 2001 1", "b 2001 2", "b 2001 3", "c 2001 1"])
        self.assertEqual(daemon.json("rerun", "a"), [])

    def test_rerun_finds_a_killed_slot_in_the_stored_history(self):
        gate = Gate(self.home)
        daemon = self.daemon.define(a=self.step("a", gate.wait, **YEARLY)).start()
        daemon.ctl("run", "a", "--slot", slot(2001))
        daemon.wait_rows("a", "running")
        daemon.ctl("kill", "a")
        daemon.wait_rows("a", "killed")
        gate.open()
        daemon.ctl("run", "a", "--slot", slot(2002), "--wait")
        self.assertEqual([(row["slot"][:4], row["result"])
                          for row in daemon.restart().json("rerun", "a", "--wait")],
                         [("2001", "ok")])

    def test_a_rerun_gets_the_values_of_its_own_slot(self):
        gate = Gate(self.home)
        daemon = self.daemon.define(
            a=self.step("a", 'echo "OF=$AECRON_SLOT" > "$AECRON_OUTPUT"', **YEARLY),
            b={"after": "a",
               "command": f'[ ! -e {gate.path} ] && [ "$AECRON_IN_OF" = "$AECRON_SLOT" ]'}).start()
        daemon.ctl("backfill", "a", *span(2001, 2002), "--wait", status=1)
        gate.open()
        daemon.restart().ctl("rerun", "a", "--slot", slot(2001), "--wait")
        self.assertEqual([row["slot"][:4] for row in daemon.rows("b", "ok")], ["2001"])
        self.assertEqual(len(self.log()), 2)

    def test_a_step_does_not_run_for_a_slot_without_its_values(self):
        daemon = self.daemon.define(
            a={"command": 'echo N=1 > "$AECRON_OUTPUT"', **YEARLY},
            b={"after": "a", "command": "echo $AECRON_IN_N"}).start()
        daemon.ctl("backfill", "a", *span(2001, 2001), "--wait")
        run = "run", "b", "--wait", "--slot"
        self.assertEqual(daemon.ctl(*run, slot(2001)).stdout, "1\n")
        self.assertIn("values of its parent a",
                      daemon.ctl(*run, slot(2002), "--env", "FULL=1", status=1).stderr)
        self.assertEqual(daemon.ctl(*run, slot(2002), "--env", "AECRON_IN_N=2").stdout, "2\n")

    def test_rerun_takes_the_failed_items_of_a_queue(self):
        gate, daemon = Gate(self.home), self.daemon.start()
        for command in f"[ ! -e {gate.path} ]", "true":
            daemon.ctl("at", "now", "--lock", "q", "--", "sh", "-c", command)
        daemon.ctl("wait", "--lock", "q", status=1)
        gate.open()
        self.assertEqual([(row["job"], row["result"], row["attempt"])
                          for row in daemon.json("rerun", "--failed", "--lock", "q", "--wait")],
                         [("at-1", "ok", 2)])
        self.assertEqual(daemon.json("rerun", "--failed", "--all"), [])

    def fail_below_own_slots(self):
        """Two of the four slots that go with one of `a` fail in `last`, and would not again."""
        gate = Gate(self.home)
        fails = f'case $AECRON_SLOT in *-0[35]-01T*) [ ! -e {gate.path} ]; esac'
        daemon = self.daemon.define(
            a=self.step("a", **YEARLY),
            often={"after": "a", "schedule": "0 2 1 1,3,5,7 *", "timezone": "UTC"},
            last={"after": "often", "command": fails}).start()
        daemon.ctl("backfill", "a", *span(2001, 2001), "--wait", status=1)
        (shown,) = daemon.json("pipeline", "a", "--slot", slot(2001))
        self.assertEqual((shown["result"], shown["steps"][-1]["slot"][:7]), ("failed", "2001-05"))
        gate.open()
        return daemon

    def assert_own_slots_are_mended(self, daemon):
        mended = [row for row in daemon.rows("last", "ok") if row["attempt"] == 2]
        self.assertEqual([row["slot"][:7] for row in sorted(mended, key=lambda row: row["id"])],
                         ["2001-03", "2001-05"])
        self.assertEqual((len(self.log()), len(daemon.rows("often"))), (1, 4))
        self.assertEqual(daemon.json("pipeline", "a", "--slot", slot(2001))[0]["result"], "ok")

    def test_a_backfill_mends_a_failure_below_any_of_a_steps_own_slots(self):
        daemon = self.fail_below_own_slots()
        daemon.ctl("backfill", "a", *span(2001, 2001), "--failed", "--wait")
        self.assert_own_slots_are_mended(daemon)

    def test_a_rerun_mends_a_failure_below_any_of_a_steps_own_slots(self):
        daemon = self.fail_below_own_slots()
        daemon.ctl("rerun", "a", "--slot", slot(2001), "--wait")
        self.assert_own_slots_are_mended(daemon)

    def test_a_rerun_of_one_of_a_steps_own_slots_leaves_the_others(self):
        daemon = self.fail_below_own_slots()
        entries = daemon.json("rerun", "last", "--slot", "2001-03-01T02:00:00Z", "--wait")
        self.assertEqual([(row["job"], row["slot"][:7]) for row in entries], [("last", "2001-03")])

    def test_a_step_that_was_skipped_spoils_its_slot_until_it_is_rerun(self):
        daemon = self.daemon.define(a={}, b={"after": "a"}).start()
        daemon.ctl("pause", "b")
        daemon.run("a")
        lost = daemon.wait_rows("b", "skipped")[0]["slot"]
        daemon.ctl("resume", "b")
        self.assertEqual(daemon.json("pipeline", "a")[0]["result"], "skipped")
        self.assertEqual(daemon.json("rerun", "a", "--slot", lost), [])
        daemon.ctl("rerun", "b", "--slot", lost, "--wait")
        self.assertEqual(daemon.json("pipeline", "a")[0]["result"], "ok")

    def test_a_second_rerun_follows_the_first(self):
        gate = Gate(self.home)
        daemon = self.daemon.define(
            a=self.step("a", f'[ "$AECRON_ATTEMPT" = 1 ] || {{ {gate.wait}; }}; false', **YEARLY),
            b=self.step("b", after="a")).start()
        daemon.ctl("backfill", "a", *span(2001, 2001), "--wait", status=1)
        first = daemon.json("rerun", "a", "b")
        self.assertEqual([row["new"] for row in first], [True, True])
        for words in ("a", "b"), ("b", "--slot", slot(2001)), ("--failed", "--all"):
            self.assertCountEqual([(row["id"], row["new"]) for row in daemon.json("rerun", *words)],
                                  [(row["id"], False) for row in first])
        with subprocess.Popen([AECTL, "rerun", "a", "--wait"], env=daemon.env, text=True,
                              stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as second:
            said = second.stdout.readline()
            gate.open()
            self.assertIn("2 runs were already going", said)
            self.assertIn("failed", second.stdout.read())
        self.assertEqual((second.returncode, self.log()), (1, ["a 2001 1", "a 2001 2"]))

    def test_the_hints_for_an_old_failure_lead_to_its_slot(self):
        gate = Gate(self.home)
        fails = f'case $AECRON_SLOT in 2001*) [ ! -e {gate.path} ]; esac'
        daemon = self.daemon.define(a=self.step("a", fails, **YEARLY)).start()

        def follow(text, lead):
            return daemon.json(*text.split(lead + ": aectl ")[1].splitlines()[0].split())
        said = daemon.ctl("backfill", "a", *span(2001, 2007), "--wait", status=1).stdout
        self.assertEqual([time[:4] for time in follow(said, "that are left")], ["2001"])
        gate.open()
        follow("\n".join(daemon.json("why", "a")["sentences"]), "that slot again")
        daemon.wait_rows("a", "ok", 7)
        self.assertIn("That slot has succeeded since.", daemon.why("a"))

    def test_why_does_not_ask_for_an_item_that_was_killed(self):
        gate, daemon = Gate(self.home), self.daemon.start()
        daemon.ctl("at", "now", "--", gate.wait)
        daemon.ctl("at", "now", "--after", "at-1", "--", "true")
        daemon.wait_rows("at-1", "running")
        daemon.ctl("kill", "at-1")
        daemon.wait_rows("at-2", "blocked")
        wait_for(lambda: "To do without it: aectl run at-2" in daemon.why("at-2"), "the hint")
        self.assertNotIn("no such job", daemon.why("at-2"))
        daemon.ctl("run", "at-2", "--wait")

    def test_a_backfill_goes_on_after_a_crash(self):
        gate = Gate(self.home)
        stall = f"case $AECRON_SLOT in 2002*) while [ -e {gate.path} ]; do sleep 0.02; done; " \
                f"mkdir {self.home}/once 2>&- && exit 1;; esac; true"
        daemon = self.daemon.define(a=self.step("a", stall, **YEARLY),
                                    b=self.step("b", after="a")).start()
        daemon.ctl("backfill", "a", *span(2001, 2003))
        wait_for(lambda: len(self.log()) == 3)
        self.assertIn("already", daemon.ctl("backfill", "a", *span(1990, 1991), status=1).stderr)
        daemon.restart(signal.SIGKILL)
        gate.open()
        self.assertIn("3 of 3 slots, 1 failed",
                      daemon.ctl("backfill", "a", "--wait", status=1).stdout)
        self.assertEqual([text[:4] for text in daemon.json(
            "backfill", "b", *span(2001, 2004), "--failed", "--dry-run")], ["2002", "2004"])
        done = daemon.json("backfill", "b", *span(2001, 2003), "--failed", "--wait")
        self.assertEqual((done["succeeded"], done["passed_over"]), (1, 2))
        self.assertEqual(self.log(), ["a 2001 1", "b 2001 1", "a 2002 1", "a 2003 1", "b 2003 1",
                                      "a 2002 2", "b 2002 1"])

    def test_a_backfill_outlasts_a_short_absence_of_its_jobs(self):
        gate = Gate(self.home)
        jobs = {"a": self.step("a", gate.wait, **YEARLY), "b": self.step("b", after="a")}
        daemon = self.daemon.define(**jobs).start()
        daemon.ctl("backfill", "a", *span(2001, 2002))
        daemon.wait_rows("a", "running")
        daemon.define(other=self.step("other", **YEARLY)).ctl("reload")
        daemon.restart().define(**jobs).ctl("reload")
        gate.open()
        self.assertIn("2 of 2 slots, 1 failed",
                      daemon.ctl("backfill", "a", "--wait", status=1).stdout)
        daemon.ctl("backfill", "a", *span(2001, 2002), "--failed", "--wait")
        self.assertEqual(self.log(), ["a 2001 1", "a 2002 1", "b 2002 1", "b 2001 1"])

    def test_a_backfill_of_failed_slots_finishes_those_that_stopped_further_down(self):
        gate = Gate(self.home)
        stall = f"[ -e {gate.path} ] || exit 0; " \
                "case $AECRON_SLOT in 2002*) exit 1;; 2003*) sleep 60;; esac"
        daemon = self.daemon.define(
            a=self.step("a", **YEARLY), b=self.step("b", stall, after="a"),
            c=self.step("c", after="b"),
            alarm={"after": "c", "run_if": "failure", "command": "true"},
            page={"after": "alarm", "command": "true"}).start()
        daemon.ctl("backfill", "a", *span(2001, 2004))
        wait_for(lambda: "b 2003 1" in self.log())
        daemon.ctl("backfill", "a", "--cancel", "--wait")
        gate.open()
        before, again = len(self.log()), ("backfill", "a", *span(2001, 2004), "--failed")
        self.assertEqual([text[:4] for text in daemon.json(*again, "--dry-run")],
                         ["2002", "2003", "2004"])
        daemon.ctl(*again)
        wait_for(lambda: daemon.json("backfill", "a")["state"] == "done")
        self.assertEqual(self.log()[before:], ["b 2002 2", "c 2002 1", "b 2003 2", "c 2003 1",
                                               "a 2004 1", "b 2004 1", "c 2004 1"])
        self.assertEqual(daemon.json(*again, "--dry-run"), [])

    def test_a_step_after_a_failure_step_does_not_spoil_a_good_slot(self):
        gate = Gate(self.home)
        daemon = self.daemon.define(
            a=self.step("a", f"[ ! -e {gate.path} ]", **YEARLY),
            alarm={"after": "a", "run_if": "failure", "command": "true"},
            page={"after": "alarm", "command": "true"},
            note={"after": "page", "command": "true"}).start()
        daemon.ctl("backfill", "a", *span(2001, 2001), "--wait", status=1)
        gate.open()
        self.assertEqual(daemon.json("backfill", "a", *span(2002, 2002), "--wait")["failed"], 0)
        self.assertEqual([night["result"] for night in daemon.json("pipeline", "a")],
                         ["ok", "failed"])
        daemon.ctl("rerun", "a", "--wait")
        self.assertEqual(self.log(), ["a 2001 1", "a 2002 1", "a 2001 2"])
        self.assertEqual(daemon.json("rerun", "a"), [])

    def test_a_retry_and_a_run_for_its_slot_share_no_attempt_number(self):
        gate = Gate(self.home)
        stall = f"while [ -e {gate.path} ]; do sleep 0.02; done; false"
        daemon = self.daemon.define(
            a=self.step("a", stall, **YEARLY, retry={"attempts": 2, "delay": "10ms"})).start()
        for _ in range(3):
            daemon.ctl("run", "a", "--slot", slot(2001))
        gate.open()
        wait_for(lambda: len(self.log()) == 6)
        self.assertEqual(sorted(self.log()), [f"a 2001 {number}" for number in range(1, 7)])

    def test_a_large_backfill_asks_first_and_can_be_cancelled(self):
        daemon = self.daemon.define(a=self.step("a", "sleep 60", every="1d")).start()
        self.assertIn("3652 slots",
                      daemon.ctl("backfill", "a", *span(2001, 2011), input="", status=1).stderr)
        daemon.ctl("backfill", "a", status=1)
        daemon.ctl("backfill", "a", *span(2001, 2011), "--parallel", "3", input="y\n")
        wait_for(lambda: len(self.log()) == 3)
        ended = daemon.json("backfill", "a", "--cancel", "--wait")
        self.assertEqual((ended["state"], ended["failed"]), ("cancelled", 3))
        self.assertEqual(daemon.restart().json("backfill", "a"), ended)
        self.assertEqual(len(self.log()), 3)


if __name__ == "__main__":
    unittest.main()
