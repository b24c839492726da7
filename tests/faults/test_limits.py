"""Each documented limit, at it and one past it, with the daemon's memory and CPU time capped."""

import time
import unittest
from contextlib import ExitStack

import sandbox
from harness import Refusal, lines, wait_for
from rig import FULL, SANITIZED, FaultTest, figure, memory_kb, refusal, rfc3339, scale

KIB, MIB = 2**10, 2**20
QUIET = ("every", "1w", "command", "true")


class Capped(FaultTest):
    def start(self, megabytes=256, seconds=60):
        caps = ["prlimit", f"--cpu={seconds * (5 if SANITIZED else 1)}"]
        # The sanitizers reserve terabytes of addresses.
        return self.daemon.start(prefix=caps + ([] if SANITIZED else [f"--as={megabytes * MIB}"]))

    def stage(self, connection, names, *keys):
        """The error codes among the replies."""
        replies = []
        for at in range(0, len(names), 200):
            batch = names[at:at + 200]
            connection.socket.sendall(
                b"".join(connection.encode("JOB.STAGE", name, *keys) for name in batch))
            replies += [connection.read() for _ in batch]
        return [reply.code for reply in replies if isinstance(reply, Refusal)]


class Requests(Capped):
    def assert_cut_off(self, data, limit):
        with self.daemon.connect() as connection:
            connection.socket.sendall(data)
            error = connection.read()
            self.assertEqual(error.code, "ERR")
            self.assertIn(limit, str(error))
            self.assertRaises(ConnectionError, connection.read)

    def test_bytes_of_a_request(self):
        text = "x" * (MIB - len("ECHO"))
        self.assertTrue(self.start().call("ECHO", text) == text)
        self.assert_cut_off(b"*2\r\n$4\r\nECHO\r\n$%d\r\n" % (len(text) + 1), "1M")

    def test_words_of_a_request(self):
        with self.start().connect() as connection:
            with self.assertRaisesRegex(Refusal, "wrong number of arguments"):
                connection.call("ECHO", *["x"] * 65535)
        self.assert_cut_off(b"*65537\r\n", "65536")

    def test_bytes_of_an_inline_request(self):
        line = b"ECHO ".ljust(64 * KIB - len("\n"), b"x")
        with self.start().connect() as connection:
            connection.socket.sendall(line + b"\n")
            self.assertEqual(len(str(connection.read())), len(line) - len("ECHO "))
        self.assert_cut_off(line + b"x\n", "64K")

    def test_bytes_of_a_command(self):
        command = ":".ljust(64 * KIB - len("; echo whole")) + "; echo whole"
        self.start().call("JOB.ADD", "long", "at", "now", "command", command)
        run = self.daemon.wait_rows("long", "ok")[0]["id"]
        self.assertEqual(self.daemon.call("RUN.OUTPUT", run)["data"], "whole\n")
        with self.assertRaisesRegex(Refusal, " of 65536"):
            self.daemon.call("JOB.ADD", "longer", "at", "now", "command", command + "x")

    def test_counts(self):
        call = self.start().call
        call("JOB.ADD", "n" * 128, *QUIET)
        self.assertEqual(refusal(call, "JOB.ADD", "n" * 129, *QUIET), "INVALID")
        self.assertEqual(len(call("JOB.NEXT", "n" * 128, "COUNT", 1000)), 1000)
        self.assertEqual(refusal(call, "JOB.NEXT", "n" * 128, "COUNT", 1001), "LIMIT")
        span = rfc3339(time.time() - 3600), rfc3339(time.time())
        self.assertEqual(len(call("TIMELINE", *span, 500)[1][0]["cells"]), 500)
        self.assertEqual(refusal(call, "TIMELINE", *span, 501), "INVALID")

    def test_staged_jobs(self):
        names = [f"job{number}" for number in range(10_001)]
        with self.start().connect() as connection:
            self.assertEqual(self.stage(connection, names, *QUIET), ["LIMIT"])
            self.assertIsNotNone(refusal(connection.call, "JOB.COMMIT"))
            self.assertEqual(connection.call("STATUS")["jobs"], 0)
            self.assertEqual(self.stage(connection, names[1:], *QUIET), [])
            self.assertEqual(connection.call("JOB.COMMIT"), 10_000)

    def test_staged_bytes(self):
        keys = "every", "1w", "command", "x" * (64 * KIB - 100)
        with self.start().connect() as connection:
            self.assertEqual(self.stage(connection, [f"a{n}" for n in range(256)], *keys), [])
            self.assertIn("LIMIT", self.stage(connection, ["b", "c"], *keys))

    def test_starts_beyond_max_runs_wait_in_order(self):
        self.daemon.config.write_text("max_runs: 1\n")
        jobs, gate = [f"job{number}" for number in range(20)], self.home / "gate"
        with self.start().connect() as connection:
            for job in jobs:
                connection.call("JOB.ADD", job, "schedule", "@manual", "command",
                                f"until test -e {gate}; do sleep 0.02; done;"
                                f"echo {job} >> {self.home}/order")
                connection.call("JOB.RUN", job)
            status = connection.call("STATUS")
        self.assertEqual((status["running"], status["waiting"]), (1, 19))
        gate.touch()
        self.daemon.wait_rows(jobs[-1], "ok")
        self.assertEqual(lines(self.home / "order"), jobs)


class Files(Capped):
    JOB = "jobs:\n  one: {every: 1w, command: 'true'}\n"

    def load(self, text, name="jobs.yaml"):
        """The errors of a reload."""
        self.daemon.write(text, name)
        with self.daemon.connect() as connection:
            connection.socket.settimeout(600)
            problems = connection.call("RELOAD")["problems"]
        return " ".join(problem["message"] for problem in problems if problem["level"] == "error")

    def start(self, *caps):
        self.daemon.config.write_text("auto_reload: false\n")
        return super().start(*caps)

    def assert_edge(self, make, limit, words, jobs=1):
        self.assertEqual(self.load(make(limit)), "")
        self.assertIn(words, self.load(make(limit + 1)))
        self.assertEqual(self.daemon.call("STATUS")["jobs"], jobs)

    def test_bytes_of_a_file(self):
        self.start()
        padding = ("#" * 1023 + "\n") * 64 * KIB
        self.assert_edge(lambda size: (self.JOB + padding)[:size], 64 * MIB, "64M")

    def test_depth(self):
        def nest(depth):
            return f"x-deep: {'[' * (depth - 1)}{']' * (depth - 1)}\n{self.JOB}"

        self.start()
        self.assert_edge(nest, 32, "32")
        self.assertIn("32", self.load("x-deep: " + "[" * 10 * MIB))

    def test_aliases_that_multiply(self):
        def nest(levels):
            return "x-0: &a0 x\n" + "".join(f"x-{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n"
                                            for n in range(levels)) + self.JOB

        # Level n weighs 2**n * 129 - 64 bytes, and all the levels together twice that.
        self.start()
        self.assert_edge(nest, 15, "16M")

    @unittest.skipUnless(FULL, "takes long")
    def test_all_that_aliases_expand_to(self):
        def documents(count):
            eight_mib = f"---\nx-a: &a {'x' * (64 * KIB - 64)}\nx-b: [{'*a,' * 128}]\n"
            return eight_mib * count + self.JOB

        self.start()
        self.assert_edge(documents, 128, "1G")

    @unittest.skipUnless(FULL, "takes long")
    def test_a_million_jobs(self):
        def many(count):
            return "jobs:\n" + "".join(f"  j{number}: {{at: 2300-01-01, command: 'true'}}\n"
                                       for number in range(count))

        daemon = self.start(1024, 120)
        self.assert_edge(many, 1_000_000, "1000000", jobs=1_000_000)
        self.assertEqual(refusal(daemon.call, "JOB.ADD", "more", *QUIET), "LIMIT")
        self.assertRegex(self.load(self.JOB, "more.yaml"), r"more\.yaml.*1000000")
        figure(f"a million jobs: {memory_kb(daemon.process.pid, 'VmHWM') // KIB} MiB at the peak")
        daemon.stop()
        self.assertEqual(self.start(1024, 120).call("STATUS")["jobs"], 1_000_000)


class Users(sandbox.HostTest, Capped):
    def test_jobs(self):
        with self.start().connect("alice") as alice:
            self.assertEqual(self.stage(alice, [f"job{n}" for n in range(10_000)], *QUIET), [])
            alice.call("JOB.COMMIT")
            self.assertEqual(refusal(alice.call, "JOB.ADD", "more", *QUIET), "LIMIT")
            alice.call("JOB.REPLACE", "job0", *QUIET)
        self.daemon.call("JOB.ADD", "more", *QUIET, user="bob")

    def test_staged_bytes_over_all_connections(self):
        keys = "every", "1w", "command", "x" * 64 * KIB
        with self.start().connect("alice") as first, self.daemon.connect("alice") as second:
            self.assertEqual(self.stage(first, [f"a{n}" for n in range(64)], *keys), [])
            self.assertEqual(self.stage(second, ["b"], *keys), ["LIMIT"])
            first.call("JOB.COMMIT")
            self.assertEqual(self.stage(second, ["b"], *keys), [])

    def test_connections(self):
        self.start()
        with ExitStack() as stack:
            held = [stack.enter_context(self.daemon.connect("alice")) for _ in range(64)]
            with self.assertRaises((Refusal, ConnectionError)):
                self.daemon.connect("alice")
            self.assertEqual(self.daemon.call("PING", user="bob"), "PONG")
            held[0].call("QUIT")
            self.assertRaises(ConnectionError, held[0].read)
            self.assertEqual(self.daemon.call("PING", user="alice"), "PONG")

    def test_runs(self):
        most = scale(8, 256)
        if not FULL:
            self.daemon.config.write_text(f"users: {{max_runs: {most}}}\n")
        with self.start().connect("alice") as alice:
            alice.call("JOB.ADD", "many", "schedule", "@manual", "overlap", "allow", "command",
                       "sleep 600")
            runs = [alice.call("JOB.RUN", "many") for _ in range(most + 1)]
            status = alice.call("STATUS")
            self.assertEqual((status["running"], status["waiting"]), (most, 1))
            self.daemon.call("JOB.ADD", "mine", "at", "now", "command", "true", user="bob")
            self.daemon.wait_rows("bob/mine", "ok")
            alice.call("JOB.KILL", "many", "RUN", runs[0])
            wait_for(lambda: alice.call("RUN.INFO", runs[-1])["result"] == "running")


if __name__ == "__main__":
    sandbox.main()
