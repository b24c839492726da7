"""Three members and three daemons, while daemons and etcd's leader are killed and frozen.

AECRON_CLUSTER_SLOTS sets the length; `make check-cluster` asks for 1,000 slots, and for as many
jobs at once.
"""

import json
import os
import random
import signal
import time
import unittest

from etcd import ClusterTest
from harness import jobs_yaml, lines, millis, wait_for

SLOTS = int(os.environ.get("AECRON_CLUSTER_SLOTS", 60))
PERIOD_MS = 200
JOBS = json.dumps(
    {
        "jobs": {
            "tick": {
                "every": f"{PERIOD_MS}ms",
                "command": 'echo "$AECRON_SLOT" >> ran',
                "notify": {"command": "true"},
            },
            "local": {"every": "1s", "cluster": False, "overlap": "allow", "command": "true"},
        }
    }
)


class FaultTest(ClusterTest):
    def start_cluster(self, jobs, **options):
        self.start_etcd(3)
        self.hosts = self.start_hosts("abc", jobs, **options)

    def ran(self):
        return [millis(line) for line in lines(self.home / "ran")]

    def await_runs(self, count):
        before = len(self.ran())
        wait_for(lambda: len(self.ran()) >= before + count, "runs to resume")

    def freeze(self, process, seconds):
        process.send_signal(signal.SIGSTOP)
        time.sleep(seconds)
        process.send_signal(signal.SIGCONT)

    def kill_daemon(self, dice):
        host = dice.choice(self.hosts[1:])
        host.stop(signal.SIGKILL)
        self.await_runs(2)
        host.start()

    def freeze_daemon(self, dice):
        self.freeze(dice.choice(self.hosts[1:]).process, dice.uniform(0.2, 1.5))

    def kill_leader(self, _):
        leader = self.etcd.leader()
        leader.kill()
        self.await_runs(2)
        leader.start()
        wait_for(leader.status)

    def freeze_leader(self, dice):
        self.freeze(self.etcd.leader().process, dice.uniform(0.5, 3))


class Faults(FaultTest):
    def setUp(self):
        super().setUp()
        self.start_cluster(JOBS)

    def rows_by_slot(self, host):
        rows = {}
        for row in host.rows("tick"):
            for slot in range(millis(row["slot"]), millis(row["last_slot"]) + 1, PERIOD_MS):
                self.assertNotIn(slot, rows)
                rows[slot] = row
        return rows

    def test_no_slot_runs_twice_and_each_has_a_run_or_a_reason(self):
        dice = random.Random(7)
        faults = [self.kill_daemon, self.freeze_leader, self.freeze_daemon, self.kill_leader]
        first = (int(time.time() * 1000) // PERIOD_MS + 2) * PERIOD_MS
        count = 0
        while count < len(faults) or time.time() * 1000 < first + SLOTS * PERIOD_MS:
            faults[count % len(faults)](dice)
            self.await_runs(dice.randint(2, 8))
            count += 1
        last = max(self.ran())
        slots = range(first, last, PERIOD_MS)
        for host in self.hosts:
            wait_for(
                lambda: all(
                    self.rows_by_slot(host).get(slot, {}).get("result") not in (None, "running")
                    for slot in slots[-50:]
                )
            )

        ran = self.ran()
        self.assertEqual(len(set(ran)), len(ran))
        ledgers = [self.rows_by_slot(host) for host in self.hosts]
        for slot in slots:
            rows = [ledger[slot] for ledger in ledgers]
            self.assertEqual([row["result"] for row in rows].count("ok"), slot in ran, rows)
            self.assertTrue(all(row["result"] == "ok" or row["reason"] for row in rows), rows)
        # The first host is left alone, so whatever held up its local job would be etcd.
        local = self.hosts[0].rows("local")
        self.assertLessEqual({row["result"] for row in local}, {"ok", "running"})
        late = max(millis(row["started"]) - millis(row["slot"]) for row in local)
        print(
            f"{len(slots)} slots, {count} faults: {len(set(slots) & set(ran))} ran, none twice; "
            f"a job without cluster was at most {late} ms late"
        )

    def test_nothing_runs_without_a_quorum_and_jobs_resume_with_one(self):
        host = self.hosts[0]
        self.await_runs(2)
        for member in self.etcd.members[1:]:
            member.kill()
        lost_at = time.time() * 1000
        wait_for(
            lambda: any("no clear answer" in row["reason"] for row in host.rows("tick", "missed"))
        )
        wait_for(lambda: host.call("STATUS")["cluster_state"] == "unreachable")
        host.ctl("health", status=2)
        wait_for(lambda: " missed 1 slot, from" in host.log.read_text(), "the alert")
        self.assertLess(max(self.ran()), lost_at)
        for member in self.etcd.members[1:]:
            member.start()
        self.await_runs(5)
        self.assertEqual(len(set(self.ran())), len(self.ran()))


class Pipeline(FaultTest):
    def step(self, name, **keys):
        """It notes what it has inherited, and gives its slot with the fence of this very run."""
        return {"overlap": "allow", **keys,
                "command": f'echo "{name} $AECRON_SLOT $AECRON_FENCE $HOST $AECRON_IN_top '
                           f'$AECRON_IN_left $AECRON_IN_right" >> steps; '
                           f'echo "{name}=$AECRON_SLOT/$AECRON_FENCE" >> "$AECRON_OUTPUT"'
                           + ('; echo "$AECRON_SLOT" >> ran' if name == "join" else "")}

    def test_each_step_runs_at_most_once_and_on_its_own_slots_values(self):
        needs = {"top": [], "left": ["top"], "right": ["top"], "join": ["top", "left", "right"]}
        self.start_cluster(jobs_yaml(
            top=self.step("top", every="500ms"), left=self.step("left", after="top"),
            right=self.step("right", after="top"), join=self.step("join", after=["left", "right"])))
        dice = random.Random(7)
        faults = [self.kill_daemon, self.freeze_daemon, self.kill_leader, self.freeze_leader]
        for count in range(max(SLOTS // 20, 3)):
            faults[count % len(faults)](dice)
            self.await_runs(2)
        for host in self.hosts:
            host.ctl("pause", "top")
        for host in self.hosts:
            wait_for(lambda: [host.call("STATUS")[key] for key in ("waiting", "running")] == [0, 0])

        def steps():
            return [line.split() for line in lines(self.home / "steps")]

        def is_accounted_for(slot):
            return millis(slot) in self.ran() or any(
                row["slot"] == slot and row["result"] in ("missed", "lost", "interrupted")
                for host in self.hosts for job in needs for row in host.rows(job))

        wait_for(lambda: all(is_accounted_for(run[1]) for run in steps() if run[0] == "top"))
        runs = steps()
        fences = {(job, slot): fence for job, slot, fence, *_ in runs}
        self.assertEqual(len(fences), len(runs))
        for job, slot, _, _, *values in runs:
            self.assertEqual(values, [f"{slot}/{fences[name, slot]}" for name in needs[job]])
        self.assertGreater(len({(slot, host) for _, slot, _, host, *_ in runs}),
                           len({slot for _, slot in fences}), "no slot crossed hosts")
        print(f"{len(runs)} runs of {len(self.ran())} whole slots, none twice or on wrong values")


class Crowd(ClusterTest):
    def test_jobs_that_are_due_at_once_all_run(self):
        self.start_etcd(3)
        job = {"after": "first", "command": "echo $AECRON_JOB >> ran"}
        jobs = {f"j{i}": job for i in range(SLOTS)}
        (host,) = self.start_hosts("a", jobs_yaml(first={}, **jobs))
        host.run("first")
        wait_for(lambda: [host.call("STATUS")[key] for key in ("waiting", "running")] == [0, 0],
                 timeout=120)
        self.assertCountEqual(lines(self.home / "ran"), jobs)


if __name__ == "__main__":
    unittest.main()
