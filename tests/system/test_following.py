"""aectl watch, logs -f and run --wait, against a socket that plays the daemon from a script."""

import json
import socket
import subprocess
import tempfile
import unittest
from pathlib import Path

from harness import AECTL, PATIENCE, Connection, wait_for

GONE = "the daemon has gone"


def encode(value):
    if isinstance(value, dict):
        return b"%%%d\r\n" % len(value) + b"".join(encode(k) + encode(v) for k, v in value.items())
    if isinstance(value, int):
        return b":%d\r\n" % value
    return b"$%d\r\n%s\r\n" % (len(value.encode()), value.encode())


def event(number, job="backup"):
    return {"id": number, "event": "started", "time": "2031-03-01T09:00:00Z", "job": job,
            "run": None, "text": f"event {number}"}


def gap(number):
    return {"id": number, "event": "gap", "job": None, "run": None, "text": "events were lost"}


class Peer(Connection):
    """The daemon's end of one connection."""

    def __init__(self, accepted):
        self.socket = accepted
        self.socket.settimeout(PATIENCE)
        self.stream = self.socket.makefile("rb")

    def expect(self, request):
        got = " ".join(self.read())
        if got != request:
            raise AssertionError(f"expected {request!r}, got {got!r}")

    def answer(self, request, reply):
        self.expect(request)
        self.socket.sendall(encode(reply))

    def push(self, *items):
        self.socket.sendall(b">%d\r\n" % len(items) + b"".join(map(encode, items)))

    def publish(self, *events):
        for each in events:
            self.push("message", "events", json.dumps(each))


class ScriptedTest(unittest.TestCase):
    def setUp(self):
        home = tempfile.TemporaryDirectory(prefix="aecron-", dir="/tmp")
        self.addCleanup(home.cleanup)
        self.path, self.out, self.err = (Path(home.name, name) for name in ("sock", "out", "err"))
        self.listen()

    def listen(self):
        self.path.unlink(missing_ok=True)
        self.listener = socket.socket(socket.AF_UNIX)
        self.addCleanup(self.listener.close)
        self.listener.settimeout(PATIENCE)
        self.listener.bind(str(self.path))
        self.listener.listen()

    def start(self, *args, out=None):
        with open(out or self.out, "w") as stdout, open(self.err, "w") as stderr:
            self.process = subprocess.Popen([AECTL, "--socket", self.path, *args], stdout=stdout,
                                            stderr=stderr, env={"TZ": "UTC"})
        self.addCleanup(self.process.wait)
        self.addCleanup(self.process.kill)

    def accept(self):
        peer = Peer(self.listener.accept()[0])
        self.addCleanup(peer.close)
        peer.answer("HELLO 3", {})
        return peer

    def drop(self, peer):
        """Close a connection, and give the one that replaces it."""
        peer.close()
        peer = self.accept()
        peer.answer("PING", "PONG")
        return peer

    def restart(self, peer):
        self.listener.close()
        peer.close()
        wait_for(lambda: GONE in self.err.read_text())
        self.listen()
        return self.drop(peer)

    def printed(self, last):
        wait_for(lambda: last in self.out.read_text() and self.out.read_text().endswith("\n"))
        return self.out.read_text().splitlines()


class Watch(ScriptedTest):
    def subscribed(self, peer, after=None):
        peer.expect("SUBSCRIBE events" + ("" if after is None else f" AFTER {after}"))
        peer.push("subscribe", "events", 1)
        return peer

    def test_it_starts_after_the_given_id_and_keeps_that_until_an_event_comes(self):
        self.start("watch", "--after", "0", "--json")
        peer = self.subscribed(self.accept(), after=0)
        self.subscribed(self.drop(peer), after=0).publish(event(1))
        self.assertEqual([json.loads(line) for line in self.printed("event 1")], [event(1)])

    def test_it_resumes_after_the_last_id_even_if_the_globs_hid_that_event(self):
        self.start("watch", "back*")
        peer = self.subscribed(self.accept())
        peer.publish(event(5), event(2**40, job="other"))
        self.subscribed(self.restart(peer), after=2**40).publish(event(2**40 + 1))
        self.assertEqual([line.split()[-1] for line in self.printed(str(2**40 + 1))],
                         ["5", str(2**40 + 1)])
        self.assertNotIn("missed", self.err.read_text())

    def test_a_gap_is_shown_whatever_the_globs_and_is_resumed_from(self):
        self.start("watch", "nothing")
        peer = self.subscribed(self.accept())
        peer.publish(event(1), gap(90))
        self.subscribed(self.drop(peer), after=90)
        self.assertEqual(self.printed("lost"), ["-         gap       events were lost"])

    def test_a_gap_is_shown_in_json(self):
        self.start("watch", "nothing", "--json")
        self.subscribed(self.accept()).publish(gap(90))
        self.assertEqual([json.loads(line) for line in self.printed("lost")], [gap(90)])

    def test_it_follows_ids_that_start_again_with_a_new_database(self):
        self.start("watch", "--after", "500")
        peer = self.subscribed(self.accept(), after=500)
        peer.publish(event(1))
        self.subscribed(self.drop(peer), after=1)
        self.assertEqual(len(self.printed("event 1")), 1)

    def test_with_no_id_it_subscribes_plainly_and_warns(self):
        self.start("watch")
        peer = self.subscribed(self.accept())
        peer.publish({"event": "started", "job": "backup"})
        self.subscribed(self.drop(peer))
        self.assertIn("events may have been missed", self.err.read_text())

    def test_a_daemon_that_only_closed_the_connection_has_not_gone(self):
        self.start("watch", "--after", "3")
        self.subscribed(self.drop(self.subscribed(self.accept(), after=3)), after=3)
        self.assertEqual(self.err.read_text(), "aectl: reconnected to the daemon\n")

    def test_a_refusal_ends_it(self):
        self.start("watch", "--after", "3")
        peer = self.accept()
        peer.expect("SUBSCRIBE events AFTER 3")
        peer.socket.sendall(b"-INVALID not today\r\n")
        self.assertEqual(self.process.wait(PATIENCE), 1)
        self.assertEqual(self.err.read_text(), "aectl: not today\n")

    def test_output_that_cannot_be_written_ends_it(self):
        self.start("watch", out="/dev/full")
        self.subscribed(self.accept()).publish(event(1))
        self.assertEqual(self.process.wait(PATIENCE), 1)
        self.assertRegex(self.err.read_text(), r"\Aaectl: cannot write the output.*\n\Z")

    def test_an_id_must_be_a_whole_number(self):
        for text in ("-1", "x", "", "9" * 20):
            self.start("watch", f"--after={text}")
            self.assertEqual(self.process.wait(PATIENCE), 2, text)
            self.assertIn("--after", self.err.read_text())


class Output(ScriptedTest):
    """Any request beyond those of the script fails the test, so these show that nothing polls."""

    def finish(self, peer):
        peer.answer("RUN.OUTPUT 7 OFFSET 0 WAIT", {"offset": 0, "data": "one\n", "done": 0})
        peer.expect("RUN.OUTPUT 7 OFFSET 4 WAIT")
        peer = self.restart(peer)
        peer.answer("RUN.OUTPUT 7 OFFSET 4 WAIT", {"offset": 4, "data": "two\n", "done": 1})
        peer.answer("RUN.INFO 7", {"id": 7, "result": "ok", "output_bytes": 8})
        self.assertEqual(self.process.wait(PATIENCE), 0)
        self.assertEqual(peer.stream.read(), b"")
        self.assertEqual(self.out.read_text(), "one\ntwo\n")

    def test_logs_asks_once_for_each_piece(self):
        self.start("logs", "--run", "7", "-f")
        peer = self.accept()
        peer.answer("HELLO", {"history_warning": ""})
        self.finish(peer)

    def test_run_asks_once_for_each_piece(self):
        self.start("run", "backup", "--wait")
        peer = self.accept()
        peer.answer("JOB.RUN backup", 7)
        self.finish(peer)


if __name__ == "__main__":
    unittest.main()
