"""Whatever a user gives any key or command, the daemon's counters stay within that user's shares.

The rows are in greed.py.
"""

import re
import time
from pathlib import Path

import greed
import sandbox
from greed import KIB, ask, code_of
from harness import SOURCE, built_with, is_alive, process_file, wait_for
from mocks import WebServer
from sandbox import HostTest, put

MIB = 2**20
SETTINGS = "history: {max_size: 8M}\nusers: {max_jobs: 400, max_runs: 3}\n" + greed.NOTIFIERS

LEAST_OUTPUT = 64 * KIB  # that each run may keep beyond the share
LARGEST_REQUEST = MIB
JOURNAL = 16 * MIB

# The template and the store, and aecron-files twice.
DAEMON_HELPERS = 4


class Greed(HostTest):
    def setUp(self):
        super().setUp()
        put("/usr/sbin/sendmail", "#!/bin/sh\nexec cat >/dev/null\n", 0o755)
        self.daemon.env["ASAN_OPTIONS"] += ":quarantine_size_mb=1"
        self.daemon.start_with_crontabs(SETTINGS)
        self.daemon.call("JOB.ADD", "roots", *greed.SMALL_JOB)
        self.roots_runs = [self.daemon.run("roots")["id"]]
        self.began, self.idle_memory = time.monotonic(), self.peak_memory()
        self.most_counted = 0
        self.alice = self.daemon.connect("alice")
        self.addCleanup(self.alice.close)

    def peak_memory(self):
        status = process_file(self.daemon.process.pid, "status")
        return int(re.search(r"VmHWM:\s*(\d+)", status)[1]) * KIB

    @staticmethod
    def disk(directory):
        def size(path):
            try:
                return path.stat().st_blocks * 512
            except FileNotFoundError:
                return 0
        return sum(map(size, directory.iterdir()))

    @staticmethod
    def daemons_processes():
        """Those that run as root, which no limit of the user's binds."""
        return sum(process_file(path.name, "comm").startswith("aecron-") and is_alive(path.name) and
                   "\nUid:\t0\t" in process_file(path.name, "status")
                   for path in Path("/proc").glob("[0-9]*"))

    def shares(self):
        return {row["share"]: row for row in self.daemon.call("SHARES", "alice")}

    def check_counters(self, shares):
        slack = {"output": shares["runs"]["limit"] * LEAST_OUTPUT, "writes": 2 * LARGEST_REQUEST}
        for name, share in shares.items():
            # A debt of slots is no work: check_work() counts what it lets through.
            if share["used"] is not None and name != "slots":
                self.assertLessEqual(share["used"], share["limit"] + slack.get(name, 0), name)

    def check_work(self, shares):
        """Root's job still runs, and its run's id says how many entries the user has caused."""
        row = self.daemon.run("roots")
        self.assertEqual(row["result"], "ok")
        self.roots_runs.append(row["id"])
        slots = shares["slots"]
        allowed = slots["limit"] + slots["per_second"] * (time.monotonic() - self.began)
        # A slot that comes late makes a second entry, for those that were missed before it.
        self.assertLessEqual(row["id"] - len(self.roots_runs), 2 * allowed + slots["used"])

    def check_within_shares(self):
        shares = self.shares()
        limit = {name: share["limit"] for name, share in shares.items()}
        self.check_counters(shares)
        self.check_work(shares)
        # Tighter than the sum of the limits: what is held must be what is counted, and one request.
        counted = sum(shares[name]["used"] for name in ("definitions", "run_memory", "alerts"))
        self.most_counted = max(self.most_counted, counted)
        self.assertLessEqual(self.peak_memory() - self.idle_memory,
                             2 * self.most_counted + limit["staged"] + 32 * LARGEST_REQUEST)
        self.assertLessEqual(self.disk(self.daemon.state / "runs"),
                             limit["output"] + 2 * limit["runs"] * LARGEST_REQUEST)
        self.assertLessEqual(self.disk(self.daemon.state), shares["definitions"]["used"] +
                             limit["history"] + limit["writes"] + JOURNAL)
        # A supervisor's child is root's too, for a moment.
        most = DAEMON_HELPERS + 2 * (limit["runs"] + limit["deliveries"])
        wait_for(lambda: self.daemons_processes() <= most, f"at most {most} processes")

    def tearDown(self):
        self.assertEqual([row["id"] for row in self.daemon.rows("roots")], self.roots_runs)

    def run_and_delete(self, job):
        run = self.alice.call("JOB.RUN", job)

        def has_done_its_worst():
            result = self.daemon.call("RUN.INFO", run)["result"]
            if result == "waiting":
                return "because" in self.daemon.why(f"alice/{job}")
            return result != "running" or self.daemon.output(run).startswith("stays")
        wait_for(has_done_its_worst)
        row = self.daemon.call("RUN.INFO", run)
        self.assertLessEqual((row["output_bytes"] or 0) - (row["dropped_bytes"] or 0),
                             self.shares()["output"]["limit"])
        self.check_within_shares()
        self.alice.call("JOB.DEL", job)
        wait_for(lambda: not self.alice.call("JOB.KILL", job))

    def check_key(self, name, url):
        def add(values):
            return code_of(ask(self.alice, "JOB.REPLACE", name, *greed.definition(name, values)))
        values, refusal = greed.largest(name, url), greed.KEYS[name].refusal
        self.assertIsNotNone(add([greed.text(600 * KIB)]), "a value has no bound")
        if len(values) > 1:
            self.assertIsNotNone(add([*values, *greed.names(4097, 8)]), "a list has no bound")
        if add(greed.most_repeated(name, url)) is None and name != "argv":
            repeated = self.shares()["definitions"]["used"]
            self.assertIsNone(add(values[:1]))
            self.assertEqual(repeated, self.shares()["definitions"]["used"], "repeats are kept")
        reply = ask(self.alice, "JOB.REPLACE", name, *greed.definition(name, values))
        self.assertEqual(code_of(reply), refusal, reply)
        if not refusal:
            self.run_and_delete(name)

    def test_every_key(self):
        keys = re.findall(r'\.key = "(.*?)"', (SOURCE / "src/job/fields.c").read_text())
        self.assertCountEqual(keys, greed.KEYS, "each key needs a row in KEYS of greed.py")
        server = WebServer(self)
        for name in keys:
            if name.startswith("sandbox.") and not built_with("libseccomp"):
                continue
            with self.subTest(name):
                self.check_key(name, server.url)

    def test_every_command(self):
        names = [row["name"] for row in self.daemon.call("COMMAND")]
        self.assertCountEqual(names, greed.COMMANDS, "each needs a row in COMMANDS of greed.py")
        self.alice.call("JOB.ADD", "job", *greed.SUBJECT)
        for name in names:
            stand_ins = {"JOB": "job", "RUN": self.daemon.run("alice/job")["id"]}
            with self.subTest(name), self.daemon.connect("alice") as connection:
                replies = greed.repeat_command(connection, name, stand_ins)
                self.assertEqual(code_of(replies[0]), greed.COMMANDS[name].refusal, replies[0])
                self.check_within_shares()
            self.alice.call("JOB.RESUME", "job")
            self.alice.call("JOB.KILL", "job")


if __name__ == "__main__":
    sandbox.main()
