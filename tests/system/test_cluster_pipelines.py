"""The steps of one slot on different hosts. A pause on the other hosts says where a step runs."""

import json
import os
import signal
import time
import unittest

from etcd import ClusterTest, lease_agents
from harness import Gate, jobs_yaml, lines, wait_for

YEARLY = {"schedule": "0 1 1 1 *"}
NOTE = 'echo $AECRON_JOB $HOST $(env | sed -n "s/^AECRON_IN_//p" | sort) >> ran'
SLOT_NOTE = 'echo $AECRON_JOB $HOST $(echo $AECRON_SLOT | cut -c-4) $AECRON_IN_YEAR >> ran'


def gives(value):
    return f'echo {value} >> "$AECRON_OUTPUT"'


def slot(year):
    return f"{year}-01-01T01:00:00Z"


class Pipelines(ClusterTest):
    def setUp(self):
        super().setUp()
        self.start_etcd(1)
        self.alerts = {"notify": {"command": f"cat >> {self.home}/alerts", "when": ["failure"]}}

    def ran(self, count):
        wait_for(lambda: len(lines(self.home / "ran")) >= count, f"{count} runs")
        return lines(self.home / "ran")

    def alerted(self, hosts, job):
        wait_for(lambda: lines(self.home / "alerts"))
        for host in hosts:
            # An answer to a later question shows that the earlier ones have been answered.
            host.ctl("cluster-reset", job)
        return [json.loads(line)["job"] for line in lines(self.home / "alerts")]

    def test_own_and_inherited_values_reach_a_join_on_another_host(self):
        a, b = self.start_hosts("ab", jobs_yaml(
            top={"command": gives("FAR=$HOST") + r'; printf "RAW=\377\n" >> "$AECRON_OUTPUT"'},
            left={"after": "top", "command": gives("LEFT=$HOST")},
            right={"after": "top", "command": gives("RIGHT=$HOST")},
            join={"after": ["left", "right"],
                  "command": '[ "$AECRON_IN_RAW" = "$(printf "\\377")" ] && '
                             f"unset AECRON_IN_RAW && {NOTE}"}))
        a.ctl("pause", "left", "join")
        b.ctl("pause", "right")
        a.run("top")
        self.assertEqual(self.ran(1), ["join b FAR=a LEFT=b RIGHT=a"])
        self.assertEqual(a.wait_rows("join", "ok")[0]["reason"], "it ran on host b")
        a.restart().run("top")
        self.assertEqual(len(a.wait_rows("join", "ok", 2)), 2)
        self.assertEqual(len(a.rows("top")), 2)

    def test_the_largest_values_cross_and_larger_ones_are_an_error(self):
        a, b = self.start_hosts("ab", jobs_yaml(
            one={"command": 'printf "A=%65534s" >> "$AECRON_OUTPUT"'},
            two={"after": "one", "command": 'printf "B=%65534s" >> "$AECRON_OUTPUT"'},
            here={"after": "two", "cluster": False,
                  "command": "echo ${#AECRON_IN_A} ${#AECRON_IN_B} >> ran"},
            three={"after": "two", **self.alerts}))
        a.run("one")
        self.assertEqual(self.ran(2), ["65534 65534"] * 2)
        for host in a, b:
            self.assertIn("maximum of 72 KiB", host.wait_rows("three", "error")[0]["reason"])
        self.assertEqual(self.alerted((a, b), "three"), ["three"])

    def test_a_host_that_was_down_takes_up_each_slot_with_its_values(self):
        a, b = self.start_hosts("ab", jobs_yaml(
            first={"command": gives("N=$(cat n)")},
            second={"after": "first", "overlap": "allow", "command": NOTE}))
        a.ctl("pause", "second")
        b.stop(signal.SIGKILL)
        for n in "123":
            (self.home / "n").write_text(n)
            a.run("first")
        a.stop()
        b.start()
        self.assertCountEqual(self.ran(3), [f"second b N={n}" for n in "123"])
        a.start().wait_rows("second", "ok", 3)

    def test_a_host_that_was_down_does_not_take_a_join_for_failed(self):
        tick = {"every": "300ms", "overlap": "allow"}
        a, b = self.start_hosts("ab", jobs_yaml(
            first=tick, second={**tick, "command": gives("AT=$AECRON_SLOT")},
            join={"after": ["first", "second"], "run_if": "always", "overlap": "allow",
                  "command": "echo $AECRON_SLOT $AECRON_IN_AT >> ran"}))
        a.ctl("pause", "join")
        b.wait_rows("join", "ok")
        b.stop(signal.SIGKILL)
        before = len(a.rows("second", "ok"))
        missed = {row["slot"] for row in a.wait_rows("second", "ok", before + 5)[before + 2:]}
        a.ctl("pause", "first", "second")
        b.start()
        wait_for(lambda: missed <= {line.split()[0] for line in self.ran(1)})
        runs = [line.split() for line in self.ran(1) if line.split()[0] in missed]
        self.assertCountEqual(runs, [[instant] * 2 for instant in missed])

    def test_a_host_that_was_down_joins_only_the_latest_runs(self):
        a, b = self.start_hosts("ab", jobs_yaml(
            x={"command": gives("X=$(cat n)")}, y={"command": gives("Y=$(cat n)")},
            join={"after": ["x", "y"], "command": NOTE}))
        b.stop()
        for n in 1, 2:
            (self.home / "n").write_text(str(n))
            a.run("x")
            a.run("y")
            a.wait_rows("join", "ok", n)
        a.stop()
        b.start().wait_rows("join", "ok", 2)
        (self.home / "n").write_text("3")
        b.run("x")
        b.run("y")
        self.assertEqual(self.ran(3), ["join a X=1 Y=1", "join a X=2 Y=2", "join b X=3 Y=3"])

    def test_slots_that_no_host_claims_are_accounted_for_in_every_step(self):
        anytime = {"overlap": "allow", "command": "true"}
        hosts = self.start_hosts("ab", jobs_yaml(
            first={"every": "300ms", **anytime}, second={"after": "first", **anytime},
            tidy={"after": "second", "run_if": "always", **anytime}))
        hosts[0].wait_rows("tidy", "ok")
        for host in hosts:
            host.ctl("pause", "first")
        wait_for(lambda: any(row["count"] >= 3 and "paused" in row["reason"]
                             for row in hosts[1].rows("first", "skipped")))
        hosts[0].ctl("resume", "first")

        def unclaimed(host, job):
            return [row for row in host.rows(job, "skipped")
                    if "no host is known" in row["reason"] and row["count"] >= 2]

        for job in "second", "tidy":
            wait_for(lambda: unclaimed(hosts[0], job))
            span = unclaimed(hosts[0], job)[0]
            self.assertEqual([row for row in hosts[0].rows(job, "ok")
                              if span["slot"] <= row["slot"] <= span["last_slot"]], [])

    def test_a_slot_that_comes_after_a_later_one_still_runs(self):
        gate = Gate(self.home)
        a, b = self.start_hosts("ab", jobs_yaml(
            first={"overlap": "allow",
                   "command": f"echo; [ $HOST = b ] || {gate.wait}; {gives('BY=$HOST')}"},
            second={"after": "first", "overlap": "allow", "command": "echo $AECRON_IN_BY >> ran"}))
        a.begin("first")
        b.run("first")
        self.ran(1)
        gate.open()
        for host in a, b:
            host.wait_rows("second", "ok", 2)
        self.assertEqual(self.ran(2), ["b", "a"])

    def test_one_failure_blocks_everywhere_alerts_once_and_is_mended_from_any_host(self):
        gate = Gate(self.home)
        a, b = self.start_hosts("ab", jobs_yaml(
            fetch={"command": gives("N=1")},
            load={"after": "fetch", "retry": {"attempts": 2, "delay": "10ms"},
                  "command": f"{NOTE}; [ ! -e {gate.path} ]", **self.alerts},
            report={"after": "load", "command": NOTE, **self.alerts},
            tidy={"after": "report", "run_if": "always", "command": NOTE}))
        b.ctl("pause", "load")
        a.ctl("pause", "tidy")
        a.run("fetch")
        for host in a, b:
            self.assertIn("load failed", host.wait_rows("report", "blocked")[0]["reason"])
            host.wait_rows("tidy", "ok")
        self.assertEqual(self.ran(3), ["load a N=1", "load a N=1", "tidy b N=1"])
        self.assertEqual(self.alerted((a, b), "load"), ["load"])
        gate.open()
        b.ctl("resume", "load")
        a.ctl("resume", "tidy")
        b.ctl("rerun", "load", "--wait")
        a.wait_rows("tidy", "ok", 2)
        self.assertEqual(self.ran(6)[3:], ["load b N=1", "report b N=1", "tidy b N=1"])
        self.assertEqual(a.rows("load", "ok")[0]["attempt"], 3)
        self.assertEqual(a.json("rerun", "load"), [])

    def test_a_parent_that_is_mended_by_hand_releases_the_join_and_its_clean_up(self):
        gate = Gate(self.home)
        yearly = {"schedule": "@yearly"}
        a, b = hosts = self.start_hosts("ab", jobs_yaml(
            x={**yearly, "command": gives("X=1")},
            y={**yearly, "command": f"[ ! -e {gate.path} ] && {gives('Y=2')}"},
            join={"after": ["x", "y"], "command": NOTE},
            tidy={"after": "join", "run_if": "always", "command": NOTE}))
        latest = time.strftime("%Y-01-01T00:00:00Z", time.gmtime())
        a.ctl("run", "y", "--slot", latest, "--only", "--wait", status=1)
        a.ctl("run", "x", "--slot", latest)
        for host in hosts:
            host.wait_rows("tidy", "ok")
        gate.open()
        b.ctl("pause", "join")
        a.ctl("pause", "tidy")
        b.run("y")
        for host in hosts:
            host.wait_rows("tidy", "ok", 2)
        self.assertEqual(self.ran(3), ["tidy a X=1", "join a X=1 Y=2", "tidy b X=1 Y=2"])

    def test_a_parent_whose_host_dies_is_lost(self):
        gate = Gate(self.home)
        a, b = self.start_hosts("ab", jobs_yaml(
            fetch={"command": gives("N=1")},
            load={"after": "fetch", "overlap": "allow", **self.alerts,
                  "command": f"echo $PPID > supervisor; {gate.wait}"},
            report={"after": "load", "command": NOTE},
            undo={"after": "load", "run_if": "failure", "command": NOTE}), lease="3s")
        b.ctl("pause", "load")
        a.run("fetch")
        supervisor = int(wait_for(lambda: lines(self.home / "supervisor"))[0])
        (agent,) = lease_agents(a)
        a.stop(signal.SIGKILL)
        for pid in agent, supervisor:
            os.kill(pid, signal.SIGKILL)
        self.assertIn("host a", b.wait_rows("load", "lost")[0]["reason"])
        self.assertIn("load was lost", b.wait_rows("report", "blocked")[0]["reason"])
        self.assertEqual(self.ran(1), ["undo b N=1"])
        a.start().wait_rows("undo", "ok")
        self.assertEqual(len(a.rows("load", "lost")), 1)
        self.assertEqual(self.alerted((a, b), "load"), ["load"])
        self.assertEqual(self.ran(1), ["undo b N=1"])

    def test_a_retry_that_never_comes_leaves_the_failure(self):
        (host,) = self.start_hosts("a", jobs_yaml(load=self.alerts, report={"after": "load"}),
                                   lease="3s")
        now = int(time.time() * 1000)
        self.etcd.put(f"/aecron/test/results/load/{now:016}",
                      {"result": "waiting", "so_far": "timeout", "until": now, "host": "gone",
                       "slot": now, "started": now})
        self.assertIn("load timed out", host.wait_rows("report", "blocked")[0]["reason"])
        self.assertEqual(self.alerted((host,), "load"), ["load"])

    def test_a_backfill_uses_what_other_hosts_have_done(self):
        a, b = self.start_hosts("ab", jobs_yaml(
            first={**YEARLY, "command": f"{SLOT_NOTE}; {gives('YEAR=${AECRON_SLOT%%-*}')}"},
            second={"after": "first", "command": SLOT_NOTE}, lone=YEARLY))
        span = "--from", slot(2001), "--until", slot(2002), "--failed"
        a.ctl("run", "first", "--slot", slot(2001), "--only", "--wait")
        b.wait_rows("first", "ok")
        b.ctl("backfill", "second", *span, "--wait")
        a.wait_rows("second", "ok", 2)
        self.assertEqual(self.ran(4), ["first a 2001", "second b 2001 2001", "first b 2002",
                                       "second b 2002 2002"])
        self.assertEqual(a.json("backfill", "second", *span, "--dry-run"), [])
        self.assertIn("in no pipeline", a.ctl("backfill", "lone", *span, status=1).stderr)
        self.etcd.stop()
        wait_for(lambda: a.call("STATUS")["cluster_state"] == "unreachable")
        self.assertIn("has not answered", a.ctl("rerun", "second", status=1).stderr)

    def test_a_backfill_gives_way_to_a_run_on_another_host(self):
        gate = Gate(self.home)
        a, b = self.start_hosts("ab", jobs_yaml(
            j={**YEARLY, "command": f"echo $HOST >> ran; {gate.wait}"}))
        a.ctl("backfill", "j", "--from", slot(2001), "--until", slot(2003))
        self.ran(1)
        b.ctl("run", "j")
        wait_for(lambda: "still going on host a" in b.why("j"))
        gate.open()
        self.assertEqual(self.ran(4), list("abaa"))

    def test_values_that_were_not_shared_stop_the_step(self):
        first = {"command": gives("N=1")}
        (a,) = self.start_hosts("a", jobs_yaml(first=first))
        (b,) = self.start_hosts("b", jobs_yaml(first=first, second={"after": "first"}))
        a.run("first")
        self.assertIn("not stored on this host", b.wait_rows("second", "error")[0]["reason"])

    def test_only_the_latest_slots_have_keys(self):
        old = list(range(1000, 1100))
        self.etcd.put("/aecron/test/claims/first", {"kept": old, "changed": 2**50})
        self.etcd.put(f"/aecron/test/results/first/{old[0]:016}", {"result": "ok"})
        (a,) = self.start_hosts("a", jobs_yaml(first={}, second={"after": "first"}))
        a.run("first")
        keys = self.etcd.keys()
        claim = keys["/aecron/test/claims/first"]
        self.assertEqual((claim["kept"][:-1], claim["dropped"]), (old[1:], old[0]))
        self.assertEqual([key for key in keys if "results/first" in key],
                         [f"/aecron/test/results/first/{claim['kept'][-1]:016}"])


if __name__ == "__main__":
    unittest.main()
