"""Many runs, with reloads and clients, in which nothing grows. AECRON_SOAK_RUNS says how many."""

import itertools
import os
import re
import statistics
import subprocess
import time
import unittest
from pathlib import Path

from harness import children, lines, wait_for
from rig import SANITIZED, FaultTest, figure, job_text, memory_kb

RUNS = int(os.environ.get("AECRON_SOAK_RUNS", 30_000))

# Each is due ten times a second: more than the host can start, so pruning gets no quiet moment.
BUSY_JOBS = int(os.environ.get("AECRON_SOAK_RATE", 1250 * len(os.sched_getaffinity(0)))) // 10
SETTINGS = "auto_reload: false\nhistory: {max_size: 512K, keep: 5s}\n"

# By how much the last third may exceed the first: a factor, and room for noise.
MARGINS = {
    "memory (KiB)": (1.05, 256),
    "template memory (KiB)": (1.05, 64),
    "store memory (KiB)": (1.1, 512),
    "descriptors": (1, 2 * BUSY_JOBS),
    "processes": (1, 2 * BUSY_JOBS),
    "state (KiB)": (1.25, 512),
    "state files": (1, 2 * BUSY_JOBS),
}


def size_of(path):
    try:
        return path.stat().st_size
    except FileNotFoundError:
        return 0


class Soak(FaultTest):
    def write_jobs(self, turn):
        """Write the job file: the busy jobs stay, one job is edited, and one is renamed."""
        busy = "".join(f"  busy{n}: {{every: 100ms, jitter: 100ms, command: [/bin/{program}]}}\n"
                       for n, program in zip(range(BUSY_JOBS), itertools.cycle(["true", "echo"])))
        self.daemon.write(f"""jobs:\n{busy}\
  edited: {{every: 50ms, command: echo {turn}, lock: lock{turn}}}
  passing{turn}: {{every: 50ms, command: [/bin/true]}}
  follower: {{after: edited, command: [/bin/true], require: {{command: 'true'}}}}
  giving: {{on_calendar: '*:*:*', tags: [soak], command: 'echo N={turn} >$AECRON_OUTPUT'}}
  joining: {{after: [giving, edited], command: 'test $AECRON_IN_N -lt 0'}}
  tidying: {{after: joining, run_if: always, command: [/bin/true], lock: tidy}}
  repeating: {{repeat_after: 300ms, command: [/bin/true], limits: {{memory: 1G}}}}
  failing: {{every: 500ms, command: exit 1, retry: {{attempts: 2, delay: 10ms}}}}
  hanging: {{every: 500ms, command: sleep 10, timeout: 20ms}}
  telling: {{every: 500ms, command: echo, notify: {{command: cat, when: [success]}}}}
{job_text(self.daemon, 'tick', {'every': '100ms'})}""")

    def visit(self, turn):
        """One round of clients. Gives how many times the busy jobs have run."""
        with self.daemon.connect() as subscriber, self.daemon.connect() as client:
            subscriber.call("SUBSCRIBE", "events")
            self.write_jobs(turn)
            self.assertEqual(client.call("RELOAD")["problems"], [])
            job = f"added{turn}"
            client.call("JOB.ADD", job, "every", "1w", "command", "echo hello")
            client.call("RUN.OUTPUT", client.call("JOB.RUN", job), "WAIT")
            for request in (("JOB.PAUSE", job), ("JOB.WHY", job), ("JOB.DEL", job), ("JOB.LIST",),
                            ("HISTORY", "COUNT", 20), ("HEALTH",)):
                client.call(*request)
            for words in (("rerun", "joining"), ("pipeline", "joining"), ("ps",),
                          ("backfill", "giving", "--from", "-3s", "--until", "now"),
                          ("logs", "--grep", "hello", "--since", "-2s"),
                          ("at", "now", "--lock", "queue", "--", "true")):
                # There may be nothing to rerun or to find, or a backfill may still be going.
                self.assertIn(self.daemon.ctl(*words, status=None).returncode, (0, 1), words)
            metrics = "".join(client.pages("METRICS"))
        return sum(int(count) for count in re.findall(
            r'^aecron_\w+_total\{(?=.*"busy)(?=.*result="ok").*\} (\d+)$', metrics, re.MULTILINE))

    def measure(self):
        pid = self.daemon.process.pid
        template = self.daemon.helper("aecron-run")
        files = [Path(directory, name) for directory, _, names in os.walk(self.daemon.state)
                 for name in names]
        return dict(zip(MARGINS, [
            memory_kb(pid, "RssAnon"), memory_kb(template, "RssAnon"),
            memory_kb(self.daemon.helper("aecron-store"), "RssAnon"),
            len(os.listdir(f"/proc/{pid}/fd")), len(children(template)),
            sum(map(size_of, files)) // 1024, len(files)]))

    def assert_flat(self, samples):
        third = len(samples) // 3
        self.assertGreater(third, 2, "too few runs to tell")
        for name, (factor, slack) in MARGINS.items():
            values = [sample[name] for sample in samples]
            early, late = max(values[:third]), max(values[-third:])
            usual = statistics.median_high(values[-third:])
            figure(f"{name}: at most {early} in the first third, {late} in the last, where the "
                   f"median is {usual}")
            # A backlog takes memory for some seconds, and the longest may come at any time.
            if name == "memory (KiB)":
                late = usual
            with self.subTest(name):
                # The sanitizers hold on to freed memory, and look for leaks themselves.
                if not (SANITIZED and "memory" in name):
                    self.assertLessEqual(late, early * factor + slack)

    def assert_nothing_is_left(self, idle_descriptors):
        daemon, pid = self.daemon, self.daemon.process.pid
        daemon.define()
        daemon.call("RELOAD")
        wait_for(lambda: not children(self.daemon.helper("aecron-run")), "the supervisors to go")
        wait_for(lambda: not os.listdir(daemon.state / "runs"), "the run files to go")
        wait_for(lambda: len(os.listdir(f"/proc/{pid}/fd")) <= idle_descriptors, "descriptors")

    def test_nothing_grows(self):
        daemon, samples, began = self.daemon, [], time.monotonic()
        daemon.config.write_text(SETTINGS)
        daemon.start(stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        # One more is opened when a client first follows a run.
        idle_descriptors = len(os.listdir(f"/proc/{daemon.process.pid}/fd")) + 1
        runs = 0
        for turn in itertools.count():
            before, runs = runs, self.visit(turn)
            samples.append(self.measure())
            if runs >= RUNS:
                break
            self.assertTrue(runs > before or turn < 3, "the jobs have stopped running")
            time.sleep(0.5)  # the pace of the clients
        seconds = time.monotonic() - began
        figure(f"{runs} runs in {seconds:.0f} s ({runs / seconds:.0f} a second), with "
               f"{len(samples)} reloads and rounds of clients")
        self.assert_flat(samples)
        self.assert_nothing_is_left(idle_descriptors)
        self.assertTrue(lines(daemon.home / "tick.slots"))
        self.assert_once(daemon, "tick")


if __name__ == "__main__":
    unittest.main()
