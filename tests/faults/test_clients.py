"""Clients and log readers that misbehave cost no job its slot."""

import fcntl
import os
import resource
import socket
import unittest
from contextlib import ExitStack, suppress

from harness import Connection, wait_for
from rig import SANITIZED, FaultTest, figure, logged, memory_kb, scale, wait_runs, write_jobs

PERIOD_MS = 100


class Clients(FaultTest):
    def setUp(self):
        super().setUp()
        hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
        resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))
        self.sockets = self.enterContext(ExitStack())
        # A slot is missed only if the loop is held up for over a second.
        write_jobs(self.daemon, tick={"every": f"{PERIOD_MS}ms", "overlap": "allow"})

    def connect(self):
        client = self.sockets.enter_context(socket.socket(socket.AF_UNIX))
        client.connect(str(self.daemon.socket))
        client.setblocking(False)
        return client

    @staticmethod
    def stuff(client, data):
        """Send as much as the socket takes, and return the number of bytes."""
        with suppress(BlockingIOError, ConnectionError):
            return client.send(data)
        return 0

    def assert_undisturbed(self):
        wait_runs(self.daemon, "tick", 3)
        self.sockets.close()
        wait_for(self.daemon._answers)
        self.assertEqual(self.assert_accounted(self.daemon, "tick", PERIOD_MS).keys(), {"ok"})

    def test_clients_that_stall_in_mid_request(self):
        self.daemon.start()
        request = Connection.encode("JOB.ADD", "half", "every", "1s", "command", "true")
        for cut in range(len(request)):
            self.stuff(self.connect(), request[:cut])
        self.assert_undisturbed()
        self.assertEqual(self.daemon.call("STATUS")["jobs"], 1)

    def test_clients_that_never_read(self):
        pid = self.daemon.start().process.pid
        before = memory_kb(pid, "VmRSS")
        clients = [self.connect() for _ in range(scale(10, 100))]
        requests = b"COMMAND\r\n" * 10_000
        wait_for(lambda: not sum(self.stuff(client, requests) for client in clients),
                 "the daemon to stop reading")
        self.assertEqual(self.daemon.call("PING"), "PONG")
        self.assert_undisturbed()
        if not SANITIZED:
            self.assertLess(memory_kb(pid, "VmHWM") - before, 1024 * (len(clients) + 2))

    def test_clients_that_never_pause(self):
        self.daemon.start()
        clients, goal = [self.connect() for _ in range(8)], scale(10, 100)
        requests = b"JOB.LIST\r\nSTATUS\r\nHISTORY\r\nJOB.WHY tick\r\n\r\n" * 100
        while len(logged(self.daemon, "tick")) < goal:
            for client in clients:
                self.stuff(client, requests)
                with suppress(BlockingIOError):
                    client.recv(2**20)
        self.assert_undisturbed()

    def test_clients_that_send_junk(self):
        self.daemon.start()
        request = Connection.encode("JOB.HISTORY", "tick", "COUNT", 5, "CURSOR", 0)
        for _ in range(scale(300, 20_000)):
            junk = bytearray(request * 3)
            for _ in range(self.random.randrange(1, 4)):
                junk[self.random.randrange(len(junk))] = self.random.randrange(256)
            with self.connect() as client:
                self.stuff(client, self.random.choice([junk, self.random.randbytes(2000)]))
        self.assert_undisturbed()

    def test_clients_by_the_thousand(self):
        count = min(scale(1500, 10_000), resource.getrlimit(resource.RLIMIT_NOFILE)[1] - 100)
        pid = self.daemon.start(prefix=scale(["prlimit", "--nofile=1024"], [])).process.pid
        idle = len(os.listdir(f"/proc/{pid}/fd"))
        for _ in range(count):
            self.stuff(self.connect(), b"PING\r\n")
        with Connection(self.daemon.socket, hello=False) as extra:
            turned_away = extra.read()
        self.assertEqual(turned_away.code, "LIMIT")
        self.assert_undisturbed()
        wait_for(lambda: len(os.listdir(f"/proc/{pid}/fd")) <= idle, "descriptors to be closed")
        figure(f"{count} connections at once")

    def test_idle_clients_are_closed_but_not_those_that_wait(self):
        self.daemon.config.write_text("idle_timeout: 1s\n")
        self.daemon.start().call("JOB.ADD", "quiet", "schedule", "@manual", "command", "sleep 1.5")
        with self.daemon.connect() as idle, self.daemon.connect() as waiting:
            run = waiting.call("JOB.RUN", "quiet")
            self.assertTrue(waiting.call("RUN.OUTPUT", run, "WAIT")["done"])
            self.assertEqual(idle.stream.read(), b"")
            self.assertEqual(waiting.stream.read(), b"")

    def stall_log(self, reader, writer, runs=40):
        self.daemon.start(stdout=writer, stderr=writer)
        with self.daemon.connect() as client:
            for number in range(runs):
                client.call("JOB.ADD", f"{number:0120}", "at", "now", "command", "true")
        self.daemon.wait_rows(f"{runs - 1:0120}", "ok")
        wait_runs(self.daemon, "tick", 3)
        os.set_blocking(reader, False)
        heard = bytearray()

        def hears_of_the_gap():
            with suppress(BlockingIOError):
                heard.extend(os.read(reader, 2**20))
            return b"log lines were dropped" in heard

        wait_for(hears_of_the_gap)
        self.assert_accounted(self.daemon, "tick", PERIOD_MS)
        self.daemon.stop()

    def test_a_stalled_reader_of_a_pipe(self):
        ends = os.pipe()
        fcntl.fcntl(ends[1], fcntl.F_SETPIPE_SZ, 4096)
        for end in ends:
            self.addCleanup(os.close, end)
        self.stall_log(*ends)

    def test_a_stalled_reader_of_a_socket(self):
        reader, writer = map(self.enterContext, socket.socketpair())
        writer.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 4096)
        self.stall_log(reader.fileno(), writer.fileno())

    def test_a_stalled_terminal(self):
        ends = os.openpty()
        for end in ends:
            self.addCleanup(os.close, end)
        self.stall_log(*ends, runs=200)

    def test_a_reader_that_has_gone(self):
        reader, writer = os.pipe()
        self.daemon.start(stderr=writer)
        os.close(reader)
        os.close(writer)
        self.assert_undisturbed()


if __name__ == "__main__":
    unittest.main()
