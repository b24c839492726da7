"""A user who takes all that can be had costs root and other users nothing."""

import random
import re
import signal
import sqlite3
import time
from pathlib import Path

import sandbox
from harness import SOURCE, Gate, Refusal, is_alive, process_file, wait_for
from sandbox import UIDS, HostTest, put

KIB, MIB = 2**10, 2**20
MANUAL = ("schedule", "@manual")
STUBBORN = (*MANUAL, "kill_grace", "3650d",
            "command", "trap 'echo term' TERM; echo $$; while :; do sleep 0.05; done 2>/dev/null")


class Shares(HostTest):
    def start(self, settings=""):
        self.daemon.config.write_text(settings)
        self.daemon.start()

    def add(self, name, *keys, user="alice"):
        self.daemon.call("JOB.ADD", name, *keys, user=user)

    def share(self, name):
        return next(row for row in self.daemon.call("SHARES", "alice") if row["share"] == name)

    def query(self, text):
        database = sqlite3.connect(f"file:{self.daemon.state}/aecron.db?mode=ro", uri=True)
        try:
            return database.execute(text).fetchone()[0]
        finally:
            database.close()

    def test_the_manual_and_aectl_list_every_share(self):
        self.start()
        self.add("job", *MANUAL, "command", "true")
        names = [row["share"] for row in self.daemon.call("SHARES", "alice")]
        manual = (SOURCE / "man/aecrond.8").read_text().partition(".Sh SHARES")[2]
        self.assertEqual(re.findall(r"^\.It Cm (\w+) Ta", manual.partition(".El")[0], re.M), names)
        self.assertRegex(self.run_as("alice", "aectl", "shares").stdout, r"jobs +1 +10000 +-\n")
        self.assertIn("root has no shares", self.daemon.ctl("shares", status=1).stderr)

    def test_repeats_are_dropped_and_a_long_list_is_refused(self):
        self.start("notifiers: {ops: {command: 'true', shared: true}}")
        self.add("job", "after", ",".join(["p", "q"] * 5000), "command", "true",
                 "notify.to", ",".join(["ops"] * 10000))
        self.assertEqual(self.share("parents")["used"], 2)
        self.assertLess(self.share("definitions")["used"], 30)
        with self.assertRaisesRegex(Refusal, "notify.mail: the list exceeds the maximum of 1024"):
            self.add("mail", *MANUAL, "command", "true",
                     "notify.mail", ",".join(f"u{i}" for i in range(1025)))

    def test_roots_long_lists_load(self):
        addresses = [f"operator{i}@example.org" for i in range(1024)]
        parents = {f"p{i}": {} for i in range(3000)}
        self.daemon.define(join={"after": list(parents)},
                           mail={"notify": {"mail": addresses}}, **parents).start()
        join, mail = self.daemon.json("export", "join", "mail")
        self.assertEqual((join["after"], mail["notify"]["mail"]), (list(parents), addresses))

    def test_the_memory_for_masking_an_env_file_is_bounded(self):
        def supervisors_peak(text):
            put(self.home / "alice/env", text, 0o600, "alice")
            run = self.daemon.call("JOB.RUN", "job", user="alice")
            pid, masked = wait_for(lambda: self.daemon.output(run)).split()
            self.assertEqual(masked, "${LAST}")
            peak = int(re.search(r"VmHWM:\s*(\d+)", process_file(pid, "status"))[1]) * KIB
            self.daemon.call("JOB.KILL", "alice/job")
            self.daemon.ended(run)
            return peak
        self.start()
        self.add("job", *MANUAL, "env_file", "env", "command", "echo $PPID $LAST; exec sleep 60")
        limit, last, chance = self.share("env_file")["limit"], "\nLAST=12345678", random.Random(1)
        # Quotes and lines give each value further forms to mask.
        value = "".join(chance.choices("'" * 40 + "ab" * 10 + "\n", k=limit - len(last) - 4))
        growth = supervisors_peak(f'K="{value}"{last}') - supervisors_peak(last)
        self.assertLess(growth, 5 * MIB)
        put(self.home / "alice/env", "K=".ljust(limit + 1, "x"), 0o600, "alice")
        row = self.daemon.run("alice/job")
        self.assertEqual(row["result"], "error")
        self.assertRegex(row["reason"], "env_file: .* 64K")

    def test_names_in_after_are_counted_over_all_jobs(self):
        self.start()
        keys = ("after", ",".join(f"p{i}" for i in range(1024)), "command", "true")
        self.add("a", *keys)
        self.add("b", *keys)
        self.assertRaisesRegex(Refusal, "^LIMIT .* 2048 names in after", self.add, "c", *keys)
        self.daemon.call("JOB.DEL", "a", user="alice")
        self.add("c", *keys)

    def test_slots_from_after_are_counted(self):
        self.start("users: {max_runs: 2}")
        self.add("parent", *MANUAL, "command", "true")
        with self.daemon.connect("alice") as alice:
            for i in range(2000):
                alice.call("JOB.STAGE", f"c{i}", "after", "parent", "command", "sleep 60")
            alice.call("JOB.COMMIT")
        self.daemon.finish("alice/parent")
        wait_for(lambda: self.share("slots")["used"] > 256)

    def test_live_output_stays_within_the_share(self):
        self.start("history: {max_size: 16M}")
        gate = Gate(self.home)
        self.add("loud", *MANUAL, "overlap", "allow", "max_output", "64M",
                 "command", f"head -c 4M /dev/zero; touch done.$$; {gate.wait}")
        runs = [self.daemon.call("JOB.RUN", "loud", user="alice") for _ in range(5)]
        wait_for(lambda: len(list((self.home / "alice").glob("done.*"))) == 5)
        on_disk = sum(path.stat().st_size for path in (self.daemon.state / "runs").iterdir())
        self.assertLessEqual(on_disk, self.share("output")["limit"])
        gate.open()
        kept = [row["output_bytes"] - row["dropped_bytes"] for row in map(self.daemon.ended, runs)]
        self.assertEqual(kept[0], MIB)
        wait_for(lambda: self.share("output")["used"] == 0)

    def test_adding_and_deleting_is_paced_and_pruned(self):
        self.start("history: {max_size: 4M}")
        writes, text, began = self.share("writes"), "x" * (256 * KIB), time.monotonic()
        with self.daemon.connect("alice") as alice:
            for i in range(38):
                alice.call("JOB.ADD", f"j{i}", *MANUAL, "command", "true", "stdin", text)
                alice.call("JOB.DEL", f"j{i}")
                allowed = writes["limit"] + writes["per_second"] * (time.monotonic() - began + 0.01)
                self.assertLessEqual(i * len(text), allowed)
        wait_for(lambda: self.query("SELECT total(length(def)) FROM jobs") <= MIB)

    def test_users_never_cost_root_its_history(self):
        self.start("history: {max_size: 2M}")
        self.add("job", *MANUAL, "command", "head -c 100K /dev/zero", user="root")
        kept = [self.daemon.run("job")["id"] for _ in range(15)]
        for user in "alice", "bob", "carol":
            self.add("job", *MANUAL, "command", "head -c 60K /dev/zero", user=user)
            for _ in range(7):
                self.daemon.run(f"{user}/job")
        wait_for(lambda: self.query("SELECT total(length(data)) FROM output") <= 2 * MIB + 50 * KIB)
        self.assertEqual([(row["id"], row["dropped_bytes"]) for row in self.daemon.rows("job")],
                         [(run, 0) for run in kept])

    def test_a_user_leaves_places_for_others(self):
        self.start("max_runs: 40")
        self.add("many", *MANUAL, "overlap", "allow", "command", "exec sleep 60")
        for _ in range(40):
            self.daemon.call("JOB.RUN", "many", user="alice")
        self.add("one", *MANUAL, "command", "true", user="bob")
        self.assertEqual(self.daemon.run("bob/one")["result"], "ok")
        self.assertEqual(len(self.daemon.rows("alice/many", "running")), 15)

    def test_roots_supervisor_is_forked_ahead_of_a_users_backlog(self):
        self.start("users: {max_runs: 1}\nlocks: {one: 1}")
        keys = (*MANUAL, "overlap", "allow", "command", "echo $PPID; exec sleep 60")
        self.add("job", *keys)
        self.add("job", *keys, "lock", "one", user="root")
        for job in "alice/job", "job":
            self.daemon.begin(job)
        runs = [self.daemon.call("JOB.RUN", job) for job in ["alice/job"] * 20 + ["job"]]
        # This releases them all at once, and root's last.
        self.daemon.config.write_text("locks: {one: 2}")
        self.daemon.call("RELOAD")
        pids = [int(wait_for(lambda: self.daemon.output(run))) for run in runs]
        self.assertEqual(min(pids), pids[-1])

    def test_a_second_kill_sends_kill(self):
        self.start()
        self.add("job", *STUBBORN)
        run = self.daemon.begin("alice/job")
        self.daemon.call("JOB.KILL", "alice/job")
        wait_for(lambda: "term" in self.daemon.output(run))
        self.daemon.call("JOB.KILL", "alice/job")
        row = self.daemon.ended(run)
        self.assertEqual((row["result"], row["signal"]), ("killed", signal.SIGKILL))
        self.assertLess(row["duration_ms"], self.share("kill_grace")["limit"])

    def test_a_signal_while_runs_are_being_stopped_sends_kill(self):
        self.start("drain: 0s")
        self.add("job", *STUBBORN, user="root")
        run = self.daemon.begin("job")
        pid = self.daemon.output(run).split()[0]
        self.daemon.process.send_signal(signal.SIGINT)
        wait_for(lambda: "term" in self.daemon.output(run))
        self.daemon.stop(signal.SIGINT)
        self.assertFalse(is_alive(pid))

    def test_a_held_output_pipe_leaves_no_process_of_roots(self):
        def count_of_roots():
            return sum(is_alive(path.name) and "\nUid:\t0\t" in process_file(path.name, "status")
                       for path in Path("/proc").glob("[0-9]*"))

        def drainers():
            return [path for path in Path("/proc").glob("[0-9]*")
                    if process_file(path.name, "comm") == "aecron-run\n" and
                    f"\nUid:\t{UIDS['alice']}\t" in process_file(path.name, "status")]
        self.start()
        gate = Gate(self.home)
        self.add("job", *MANUAL, "command", f"({gate.wait}; seq 100000 && touch done.$$) &")
        before = count_of_roots()
        for _ in range(5):
            self.daemon.run("alice/job")
        wait_for(lambda: len(drainers()) == 5 and count_of_roots() <= before)
        gate.open()
        wait_for(lambda: len(list((self.home / "alice").glob("done.*"))) == 5 and not drainers())


if __name__ == "__main__":
    sandbox.main()
