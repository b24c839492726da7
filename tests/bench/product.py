"""The installed aecrond, in a sandbox like its peers."""

import json
import os
import signal
import time

import harness
import processes
import workload
from sandbox import Sandbox

FILE_JOBS = 100_000  # keeps a file under the limit on its size


class Scheduler(Sandbox):
    """A subject of the benchmark.

    Each kind has a `name`, schedule(plan), which starts it with jobs that stamp, and hold(count),
    which starts it with dormant jobs. After either, `pid` is its main process.
    """

    def __init__(self, **sandbox):
        super().__init__(**sandbox)
        self.stamps = workload.Stamps(self.home)
        self.pid = None

    def family(self):
        return processes.family(self.pid)


class Aecron(Scheduler):
    name = "aecron"
    keys = {}  # more for each job that schedule() makes

    def __init__(self, **sandbox):
        super().__init__(**sandbox)
        self.daemon = harness.Daemon(self.home)
        self.env["AECRON_SOCKET"] = str(self.daemon.socket)

    def start(self, *flags, variables=()):
        """Return the seconds until it answers, which it does once its jobs are on disk."""
        began = time.monotonic()
        self.pid = self.spawn(*(["env", *variables] if variables else []),
                              *self.daemon.command(*flags))
        processes.until(self._answers, "aecrond to answer")
        return time.monotonic() - began

    def _answers(self):
        self.check()
        try:
            return self.daemon.call("PING") == "PONG"
        except OSError:
            return False

    def stop(self):
        os.kill(self.pid, signal.SIGTERM)
        self.started[-1].wait()

    def expect_jobs(self, count):
        status = self.daemon.call("STATUS")
        if status["jobs"] != count:
            raise RuntimeError(f"aecrond has {status['jobs']} jobs, not {count}: {status}")

    def ctl_ms(self, *words):
        return self.time_ms(harness.AECTL, *words)

    def write(self, jobs):
        """`jobs` maps names to definitions."""
        self.daemon.write(json.dumps({"jobs": jobs}, indent=1))

    def write_dormant(self, count):
        for first in range(0, count, FILE_JOBS):
            jobs = workload.dormant(min(FILE_JOBS, count - first), first)
            self.daemon.write(workload.as_yaml(jobs), f"dormant-{first}.yaml")

    def schedule(self, plan):
        job = {"command": self.stamps.line(plan.shell), **self.keys}
        if plan.period_ms:
            job.update(every=f"{plan.period_ms}ms", not_before=workload.rfc3339(plan.slot))
        else:
            job.update(schedule=f"{workload.utc(plan.slot):%S %M %H * * *}")
        if plan.user:
            job.update(user=plan.user)
        self.write({f"job-{i}": job for i in range(plan.count)})
        self.start()
        self.expect_jobs(plan.count)

    def hold(self, count):
        table = self.home / "crontab"
        table.write_text(workload.as_crontab(workload.dormant(count)))
        self.start("--crontab", table)
        self.expect_jobs(count)
