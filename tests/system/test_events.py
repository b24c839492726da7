"""Events are numbered, a reader can resume, and a reader is told where it missed some."""

import json
import select
import signal
import subprocess
import unittest

from harness import AECTL, PATIENCE, DaemonTest, Gate, Refusal, wait_asleep, wait_for
from injector import Fault, Injector

# More events than the daemon keeps for a reader, and than a socket holds.
FLOOD = 50_000


def job_name(number):
    return f"{number:0128}"


class Events(DaemonTest):
    def add(self, numbers):
        """Each job that is added is one event, which its name tells from all others."""
        with self.daemon.connect() as client:
            for start in range(0, len(numbers), 500):
                batch = numbers[start:start + 500]
                for number in batch:
                    client.send("JOB.ADD", job_name(number), "every", "4000d", "command", "true")
                self.assertEqual({client.read() for _ in batch}, {"OK"})

    def subscribe(self, *options):
        subscriber = self.enterContext(self.daemon.connect())
        subscriber.call("SUBSCRIBE", "events", *options)
        return subscriber

    def aectl(self, *words):
        """A function that gives the next line of aectl's output."""
        process = self.enterContext(subprocess.Popen([AECTL, *map(str, words)], bufsize=0,
                                                     env=self.daemon.env, stdout=subprocess.PIPE))
        self.addCleanup(process.kill)

        def next_line():
            self.assertTrue(select.select([process.stdout], [], [], PATIENCE)[0], "no output")
            return process.stdout.readline()
        return next_line

    def count_gaps(self, next_event, numbers):
        """Read up to the last of these jobs. Each arrives once and in order, or falls in a gap."""
        expected, last_id, gaps, after_gap = numbers[0], 0, 0, False
        while expected <= numbers[-1]:
            event = next_event()
            if event["event"] == "gap":
                gaps, after_gap = gaps + 1, True
            elif event["event"] == "added":
                number = int(event["job"])
                self.assertTrue(number == expected or after_gap and number > expected, event)
                self.assertGreater(event["id"], last_id)
                expected, last_id, after_gap = number + 1, event["id"], False
        return gaps

    def first_id(self):
        """Add job 0, and give the id of that event."""
        subscriber = self.subscribe()
        self.add([0])
        return subscriber.event()["id"]

    def test_a_subscriber_resumes_after_an_id(self):
        self.daemon.start()
        seen = self.first_id()
        self.add(range(1, 50))
        subscriber = self.subscribe("AFTER", seen)
        self.add(range(50, 60))
        self.assertEqual(self.count_gaps(subscriber.event, range(1, 60)), 0)

    def test_ids_keep_growing_across_a_restart_and_what_it_lost_is_a_gap(self):
        self.daemon.start()
        seen = self.first_id()
        self.add([1])
        self.daemon.restart()
        resumed, fresh = self.subscribe("AFTER", seen), self.subscribe()
        self.add([2])
        self.assertGreater(fresh.event()["id"], seen + 1)
        self.count_gaps(resumed.event, range(1, 3))

    def test_a_crash_is_a_gap_even_for_a_reader_that_had_every_event(self):
        self.daemon.start()
        seen = self.first_id()
        self.daemon.restart(signal.SIGKILL)
        self.assertEqual(self.subscribe("AFTER", seen).event()["event"], "gap")

    def test_an_id_from_another_state_is_a_gap(self):
        self.daemon.start()
        seen = self.first_id()
        self.daemon.stop()
        self.daemon.state = self.home / "new"
        self.daemon.start()
        self.add(range(10))
        self.assertEqual(self.subscribe("AFTER", seen).event()["event"], "gap")

    def test_slow_readers_stay_connected_and_are_told_of_the_gap(self):
        self.daemon.start()
        seen = self.first_id()
        subscriber, watch = self.subscribe(), self.aectl("watch", "--json", "--after", seen)
        self.add([1])
        self.assertEqual(json.loads(watch())["job"], job_name(1))
        self.add(range(2, FLOOD))
        self.assertGreater(self.count_gaps(subscriber.event, range(1, FLOOD)), 0)
        self.assertGreater(self.count_gaps(lambda: json.loads(watch()), range(2, FLOOD)), 0)
        self.assertEqual(self.subscribe("AFTER", seen).event()["event"], "gap")

    def test_a_refused_change_has_no_event(self):
        injector = Injector(self.daemon)
        self.daemon.start()
        subscriber = self.subscribe()
        injector.arm(Fault("database", "disk write"))
        with self.assertRaisesRegex(Refusal, "^STORE"):
            self.daemon.call("JOB.ADD", "refused", "every", "1w", "command", "true")
        injector.disarm()
        self.daemon.wait_writable()
        self.add([1])
        while (event := subscriber.event())["job"] != job_name(1):
            self.assertNotEqual(event["job"], "refused")

    def test_following_a_silent_job_does_not_wake_the_daemon(self):
        silence, end = Gate(self.home, "silence"), Gate(self.home, "end")
        self.daemon.define(job={"command": f"echo one; {silence.wait}; echo two; {end.wait}"})
        self.daemon.start().begin("job")
        logs = self.aectl("logs", "-f", "job")
        self.assertEqual(logs(), b"one\n")
        wait_asleep(self.daemon.process.pid, 1.1)
        silence.open()
        self.assertEqual(logs(), b"two\n")
        end.open()
        self.assertEqual(logs(), b"")
        wait_for(lambda: self.daemon.rows("job", "ok"))


if __name__ == "__main__":
    unittest.main()
