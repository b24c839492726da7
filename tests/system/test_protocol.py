"""The control socket, as Redis clients and hand-written ones use it."""

import json
import shutil
import socket
import subprocess
import threading
import unittest

from harness import PATIENCE, Connection, DaemonTest, Gate, Refusal

try:
    import redis
except ImportError:
    redis = None


def as_map(pairs):
    return dict(zip(pairs[::2], pairs[1::2]))


class Protocol(DaemonTest):
    def setUp(self):
        super().setUp()
        self.gate = Gate(self.home)
        self.daemon.define(filed={"command": f"{self.gate.wait}; echo late"}).start()

    def exchange(self, request):
        """Send it all, stop sending, and read until the daemon closes."""
        with Connection(self.daemon.socket, hello=False) as client:
            client.socket.sendall(request)
            client.socket.shutdown(socket.SHUT_WR)
            return client.stream.read()

    @unittest.skipUnless(shutil.which("redis-cli"), "needs redis-cli")
    def test_redis_cli_adds_lists_and_deletes(self):
        def cli(*words, **run):
            return subprocess.run(["redis-cli", "-s", self.daemon.socket, *words], text=True,
                                  capture_output=True, timeout=PATIENCE, check=True, **run).stdout
        self.assertEqual(cli("JOB.ADD", "poll", "every", "5m", "command", "echo a b"), "OK\n")
        self.assertIn("name\npoll\n", cli("JOB.LIST"))
        self.assertIn("poll", cli("-3", "JOB.LIST"))
        self.assertEqual(cli(input="job.del poll\nping\n"), "1\nPONG\n")
        self.assertEqual(self.daemon.names(), ["filed"])

    @unittest.skipUnless(redis, "needs python3-redis")
    def test_python_redis_adds_lists_and_deletes(self):
        client = redis.Redis(unix_socket_path=str(self.daemon.socket), decode_responses=True,
                             client_name="test")
        self.addCleanup(client.connection_pool.disconnect)
        self.assertTrue(client.ping())
        client.execute_command("JOB.ADD", "poll", "every", "5m", "argv", "echo", "argv", "a b")
        self.assertEqual(client.info()["jobs"], 2)
        _, page = client.execute_command("JOB.LIST", "MATCH", "p*")
        self.assertEqual([as_map(job)["schedule"] for job in page], ["every 5m"])
        self.assertEqual(client.execute_command("JOB.DEL", "poll"), 1)
        with self.assertRaisesRegex(redis.ResponseError, "^NOTFOUND"):
            client.execute_command("JOB.DEL", "poll")

    def test_resp2_until_hello_3(self):
        two = self.exchange(b"JOB.SHOW filed\r\n")
        three = self.exchange(b"HELLO 3\r\nJOB.SHOW filed\r\n")
        self.assertRegex(two, rb"(?s)^\*\d+\r\n.*next\r\n\$-1\r\n")
        self.assertRegex(three, rb"(?s)^%\d+\r\n.*next\r\n_\r\n")
        self.assertRegex(self.exchange(b"HELLO 4\r\nPING\r\n"), rb"^-NOPROTO .*\r\n\+PONG\r\n$")

    def test_inline_commands(self):
        self.assertEqual(
            self.exchange(b'ping\n\r\nJob.Add x every 1d command "echo a b"\r\nQUIT\r\nPING\r\n'),
            b"+PONG\r\n+OK\r\n+OK\r\n")
        self.assertEqual(as_map(self.daemon.call("JOB.EXPORT", "x"))["command"], "echo a b")

    def test_a_pipeline_is_answered_in_order_and_sees_its_own_changes(self):
        with self.daemon.connect() as client:
            client.socket.sendall(b"JOB.ADD x every 1d command true\r\nJOB.HISTORY x\r\nRELOAD\r\n"
                                  b"JOB.DEL x\r\nJOB.DEL x\r\nJOB.UNDELETE x\r\nECHO end\r\n")
            added, history, reloaded, deleted, again, *rest = (client.read() for _ in range(7))
        self.assertEqual([added, history, reloaded["added"], deleted, again.code, *rest],
                         ["OK", ["0", []], 0, 1, "NOTFOUND", "OK", "end"])

    def test_a_pipeline_larger_than_the_buffers(self):
        words = [f"{i:01000}" for i in range(3000)]
        with self.daemon.connect() as client:
            request = b"".join(client.encode("ECHO", word) for word in words)
            sender = threading.Thread(target=client.socket.sendall, args=[request])
            sender.start()
            self.assertEqual([client.read() for _ in words], words)
            sender.join()

    def test_a_half_closed_client_gets_replies_that_take_a_while(self):
        self.assertEqual(self.exchange(b"JOB.ADD x every 1d command true\r\n"), b"+OK\r\n")
        run_id = self.daemon.call("JOB.RUN", "filed")
        with self.daemon.connect() as client:
            client.socket.sendall(client.encode("RUN.OUTPUT", run_id, "WAIT"))
            client.socket.shutdown(socket.SHUT_WR)
            self.gate.open()
            self.assertEqual(client.read()["data"], "late\n")

    def test_a_request_that_is_cut_off_or_malformed_does_nothing(self):
        whole = Connection.encode("JOB.ADD", "x", "every", "1d", "command", "rm -r /tmp/x/y")
        self.assertEqual(self.exchange(whole[:-5]), b"")
        self.assertEqual(self.exchange(b"JOB.ADD x every 1d command tru"), b"")
        for junk in b"*1\r\n$x\r\n", b"*1\r\n$99999999\r\n", b'ECHO "open\r\n':
            self.assertRegex(self.exchange(junk + whole), rb"^-ERR [^\r]+\r\n$")
        self.assertEqual(self.daemon.names(), ["filed"])

    def test_errors_have_stable_codes_and_keep_the_connection(self):
        with self.daemon.connect() as client:
            for request, code in [
                    ("FLUSHALL", "ERR"), ("JOB.DEL", "ERR"), ("JOB.LIST SIDEWAYS", "ERR"),
                    ("JOB.ADD x every 1d command", "INVALID"), ("JOB.ADD x every 1d", "INVALID"),
                    ("JOB.ADD x every 1ms command true", "INVALID"),
                    ("JOB.ADD x* every 1d command true", "INVALID"),
                    ("JOB.ADD x after x command true", "INVALID"),
                    ("JOB.ADD filed every 1d command true", "EXISTS"),
                    ("JOB.REPLACE filed every 1d command true", "EXISTS"),
                    ("JOB.DEL filed", "READONLY"), ("JOB.UNDELETE filed", "EXISTS"),
                    ("JOB.RUN x", "NOTFOUND"), ("JOB.WHY x", "NOTFOUND"),
                    ("RUN.INFO 99", "NOTFOUND"), ("JOB.PAUSE filed FOR 5", "INVALID"),
                    ("JOB.PAUSE filed FOR 0s", "INVALID"), ("JOB.KILL filed RUN 0", "INVALID"),
                    ("JOB.NEXT filed COUNT 1001", "LIMIT"), ("JOB.LIST COUNT 0", "INVALID"),
                    ("HISTORY CURSOR 1.2", "INVALID"), ("HISTORY SINCE whenever", "INVALID"),
                    ("SUBSCRIBE news", "INVALID")]:
                with self.subTest(request), self.assertRaisesRegex(Refusal, f"^{code} ."):
                    client.call(*request.split())

    def test_every_command_refuses_junk_or_answers(self):
        commands = {command["name"] for command in self.daemon.call("COMMAND")}
        self.assertLessEqual({"PING", "INFO", "JOB.ADD", "JOB.LIST", "JOB.DEL"}, commands)
        with self.daemon.connect() as client:
            for command in sorted(commands - {"QUIT", "MULTI"}):
                for args in [], [""], [b"\xff\r\n+OK\0"], ["-1"] * 3, ["x" * 5000] * 2:
                    client.socket.sendall(client.encode(command, *args) + b"PING\r\n")
                    client.read()
                    self.assertEqual(client.read(), "PONG", (command, args))

    def test_pages_give_each_job_once_while_others_come_and_go(self):
        names = [f"job{i}" for i in range(300)]
        with self.daemon.connect() as client:
            for name in names:
                client.call("JOB.STAGE", name, "every", "1d", "command", "true")
            self.assertEqual(client.call("JOB.COMMIT"), len(names))
            seen, cursor = [], None
            while cursor != "0":
                cursor, page = client.call("JOB.LIST", "MATCH", "job*", "COUNT", 50,
                                           "CURSOR", cursor or "0")
                self.assertLessEqual(len(page), 50)
                seen += [job["name"] for job in page]
                if page:
                    client.call("JOB.DEL", page[0]["name"])
                    client.call("JOB.ADD", f"new{len(seen)}", "every", "1d", "command", "true")
        self.assertCountEqual(seen, names)

    def test_a_large_batch_is_added_although_a_slot_is_always_near(self):
        self.daemon.call("JOB.ADD", "tick", "every", "10ms", "command", "true")
        with self.daemon.connect() as client:
            for number in range(4000):
                client.call("JOB.STAGE", f"job{number}", "schedule", "@manual", "command", "true")
            self.assertEqual(client.call("JOB.COMMIT"), 4000)

    def test_one_refused_job_spoils_the_batch(self):
        self.assertRegex(self.exchange(b"JOB.STAGE a every 1d command true\r\nJOB.STAGE b\r\n"
                                       b"JOB.COMMIT\r\nJOB.STAGE c every 1d command true\r\n"),
                         rb"^\+OK\r\n-.*\r\n-INVALID .*\r\n\+OK\r\n$")
        self.assertEqual(self.daemon.names(), ["filed"])

    def test_idle_clients_are_closed_but_not_those_that_wait(self):
        run_id = self.daemon.call("JOB.RUN", "filed")
        with self.daemon.connect() as follower, self.daemon.connect() as subscriber:
            follower.socket.sendall(follower.encode("RUN.OUTPUT", run_id, "WAIT"))
            subscriber.call("SUBSCRIBE", "events")
            with self.daemon.connect() as idle:
                self.daemon.config.write_text("idle_timeout: 300ms\n")
                self.assertEqual(idle.stream.read(), b"")
            self.gate.open()
            self.assertEqual(follower.read()["data"], "late\n")
            while json.loads(subscriber.read()[2])["event"] != "finished":
                continue


if __name__ == "__main__":
    unittest.main()
