"""Power cuts and reboots."""

import random
import time
from collections import Counter, defaultdict

from qemu import REPORT, GuestTest, until
from promises import assert_accounted, assert_honest

CUTS = 20
INTERVAL_MS = 500

TICK = {"every": f"{INTERVAL_MS}ms", "overlap": "allow", "command": REPORT}
JOBS = {
    "quick": TICK,
    "loud": {**TICK, "command": f"{REPORT}; seq 3000"},
    "slow": {**TICK, "command": f"{REPORT}; sleep 1"},
    "alone": {**TICK, "overlap": "skip", "command": f"{REPORT}; sleep 0.7"},
    "asked": {"schedule": "@manual", "overlap": "allow", "command": "true"},
}

# This script tells the witness of each change once aectl has confirmed it.
CLIENT = f"""
confirmed() {{ echo "$@" >/dev/ttyS2; }}
for i in $(seq 1000); do
    aectl add once-$boot-$i --at +1s -- '{REPORT}'; confirmed added once-$boot-$i
    aectl add held-$boot-$i --schedule @manual -- true; confirmed added held-$boot-$i
    aectl pause held-$boot-$i; confirmed paused held-$boot-$i
    aectl add gone-$boot-$i --schedule @manual -- true
    aectl delete gone-$boot-$i; confirmed deleted gone-$boot-$i
    aectl run asked; confirmed started asked
done >/dev/null 2>/dev/console &
"""
CHANGES = ("added", "paused", "deleted", "started")

# The check runs on a copy, so that the daemon is the first to open what the cut left.
INTEGRITY = """
mkdir /tmp/copy; cp /var/lib/aecron/aecron.db* /tmp/copy
sqlite3 /tmp/copy/aecron.db 'PRAGMA integrity_check'; rm -r /tmp/copy
"""


class Power(GuestTest):
    def start(self, jobs):
        self.guest.write_jobs(jobs)
        self.guest.start_daemon()

    def assert_nothing_confirmed_is_lost(self):
        states = {job["name"]: job["state"] for job in self.guest.ctl("list")}
        self.assertEqual(set(self.guest.witnessed("added")) - set(states), set())
        self.assertEqual(set(self.guest.witnessed("deleted")) & set(states), set())
        for name in self.guest.witnessed("paused"):
            self.assertEqual(states[name], "paused", name)
        self.assertGreaterEqual(len(self.guest.rows("asked")), len(self.guest.witnessed("started")))

    def cut_and_recover(self, boot, dice):
        self.guest.sh(f"boot={boot}\n{CLIENT}")
        self.guest.wait_witness(dice.choice(("quick", *CHANGES)), dice.randint(1, 5))
        # Every other cut comes right after a report, and the rest at any point.
        time.sleep(dice.uniform(0, INTERVAL_MS / 1000) * (boot % 2))
        self.guest.cut_power()
        self.guest.boot()
        self.assertEqual(self.guest.sh(INTEGRITY), "ok")
        self.start(JOBS)
        self.assert_nothing_confirmed_is_lost()

    def audit(self):
        history = defaultdict(list)
        for row in self.guest.ctl("history", "--all"):
            history[row["job"]].append(row)
        del history["asked"]
        one_shots = [name for name in self.guest.witnessed("added") if name.startswith("once")]
        for job in {*history, *one_shots}:
            assert_honest(job, history[job], self.guest.witnessed(job), cut=True)
        for job in one_shots:
            self.assertIn([row["result"] for row in history[job]], (["ok"], ["lost"]), job)
        for job in JOBS.keys() - {"asked"}:
            assert_accounted(history[job], INTERVAL_MS)
        return Counter(row["result"] for rows in history.values() for row in rows)

    def test_power_cuts_under_load(self):
        dice = random.Random(1)
        self.guest.boot()
        self.start(JOBS)
        for boot in range(CUTS):
            self.cut_and_recover(boot, dice)
        self.guest.wait_witness("quick", 4)
        self.guest.settle()
        results = self.audit()
        self.assertGreater(results["lost"], 0, "no cut fell in a run")
        kinds = {problem["kind"] for problem in self.guest.ctl("status")["problems"]}
        self.assertLessEqual(kinds, {"job"})
        changes = sum(len(self.guest.witnessed(change)) for change in CHANGES)
        self.figures(f"{CUTS} cuts, {changes} confirmed changes kept, no slot twice; rows: " +
                     ", ".join(f"{count} {result}" for result, count in results.most_common()))

    def test_reboot_jobs_run_once_per_boot(self):
        jobs = {"quick": TICK, "boot": {"schedule": "@reboot", "command": REPORT}}
        # In the first boot the job is new, and waits for the next.
        for boots, last_stop in enumerate(("TERM", None, "TERM", None)):
            self.guest.boot()
            self.start(jobs)
            until(lambda: len(self.guest.witnessed("boot")) >= boots, "the job to run")
            for how in ("TERM", "KILL"):
                self.guest.stop_daemon(how)
                self.guest.start_daemon()
            self.guest.sh("aectl reload")
            self.guest.wait_witness("quick", 3)
            self.assertEqual(len(self.guest.witnessed("boot")), boots)
            self.assertEqual([row["trigger"] for row in self.guest.rows("boot", "ok")],
                             ["boot"] * boots)
            if last_stop:
                self.guest.stop_daemon(last_stop)
            self.guest.cut_power()
        self.figures(f"{boots} reboots and {2 * (boots + 1)} restarts, {boots} runs")
