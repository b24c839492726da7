"""The jobs that schedulers are given, and what those leave behind."""

import bisect
import math
import time
from dataclasses import dataclass
from datetime import datetime, timezone

import places
import processes


def utc(instant):
    return datetime.fromtimestamp(instant, timezone.utc)


def rfc3339(instant):
    return utc(instant).isoformat(timespec="milliseconds")


def dormant(count, first=0, word="nightly"):
    """(name, cron expression, command) of distinct jobs that are not due for months."""
    month = (time.gmtime().tm_mon + 5) % 12 + 1
    for i in range(first, first + count):
        yield (f"job-{i:04}", f"{i % 60} {i // 60 % 24} {i % 28 + 1} {month} *",
               f"/bin/true --{word} {i}")


def as_yaml(jobs):
    return "jobs:\n" + "".join(f'  {name}:\n    schedule: "{schedule}"\n    command: {command}\n'
                               for name, schedule, command in jobs)


def as_crontab(jobs, user=""):
    return 'MAILTO=""\n' + "".join(f"{when} {user} {command}\n" for _, when, command in jobs)


@dataclass
class Plan:
    """`count` jobs, due at `slot` in Unix seconds, and again after each `period_ms` if not 0."""

    slot: float
    count: int = 1
    period_ms: int = 0
    shell: bool = False
    user: str = ""


class Stamps:
    """The file in which jobs record their starts."""

    def __init__(self, home):
        self.path = home / "stamps"
        self.path.touch()
        self.path.chmod(0o666)

    def line(self, shell=False):
        """The redirection makes it a line that only a shell can run."""
        return f"{places.STAMP} {self.path}" + (" >/dev/null 2>&1" if shell else "")

    def argv(self, shell=False):
        return ["/bin/sh", "-c", self.line(shell)] if shell else self.line().split()

    def _records(self):
        return [line.split() for line in self.path.read_text().splitlines()]

    def starts(self):
        return sorted(int(record[0]) / 1e9 for record in self._records())

    def slots_and_starts(self):
        """Only aecrond tells a job its slot."""
        return sorted((datetime.fromisoformat(slot).timestamp(), int(ns) / 1e9)
                      for ns, slot in self._records())

    def first_starts(self, period_ms, began, ended):
        """For each slot in that time: whether it ran, and the ms from it to the next start."""
        def caught_up():
            starts = self.slots_and_starts()
            return starts if starts and starts[-1][0] >= ended else None
        starts = processes.until(caught_up, "the job to run again", pause=0.1)
        slots_ms = [round(slot * 1e3) for slot, _ in starts]
        first_ms = math.ceil(began * 1e3 / period_ms) * period_ms
        places_of = {slot_ms: bisect.bisect_left(slots_ms, slot_ms)
                     for slot_ms in range(first_ms, int(ended * 1e3), period_ms)}
        return [(slots_ms[i] == slot_ms, starts[i][1] * 1e3 - slot_ms)
                for slot_ms, i in places_of.items()]

    def last_start_ms(self, plan):
        """Sleep through the slot, wait for all the jobs, and return how late the last was."""
        processes.sleep_until(plan.slot + 0.45)
        processes.until(lambda: self.path.read_bytes().count(b"\n") >= plan.count,
                        f"{plan.count} jobs to start", timeout=50, pause=0.25)
        starts = self.starts()
        if len(starts) != plan.count or starts[0] < plan.slot:
            raise RuntimeError(f"{len(starts)} starts for {plan}, the first at {starts[0]}")
        return (starts[-1] - plan.slot) * 1e3
