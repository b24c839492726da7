"""What a claim in etcd adds to a start."""

import contextlib
import json
import math
import shutil
import tempfile
import time
from pathlib import Path

import etcd
import harness
import places
import processes
from workload import Plan, Stamps, rfc3339, utc

PERIOD_MS = 500


@contextlib.contextmanager
def _host():
    """A daemon, not yet started, and three members. They share the host's loopback."""
    if not etcd.ETCD:
        raise RuntimeError("etcd is not on the PATH, and ETCD does not name it")
    with contextlib.ExitStack() as stack:
        home = Path(tempfile.mkdtemp(dir=places.SCRATCH))
        stack.callback(shutil.rmtree, home)
        members = etcd.Etcd(home, 3)
        stack.callback(members.stop)
        members.start()
        daemon = harness.Daemon(home)
        daemon.config.write_text(json.dumps({"cluster": {"name": "bench", "etcd": members.urls}}))
        stack.callback(lambda: daemon.process and daemon.stop())
        yield daemon


def _lateness_ms(seconds):
    """Of a local job and of a cluster job, half a period apart."""
    with _host() as daemon:
        first = math.ceil(time.time()) + 2
        stamps, jobs = {}, {}
        for name, offset in ("local", 0), ("shared", PERIOD_MS / 2e3):
            (daemon.home / name).mkdir()
            stamps[name] = Stamps(daemon.home / name)
            jobs[name] = {"every": f"{PERIOD_MS}ms", "not_before": rfc3339(first + offset),
                          "command": stamps[name].line(), "cluster": name == "shared"}
        daemon.define(**jobs).start()
        processes.sleep_until(first + seconds)
        return [[(start - slot) * 1e3 for slot, start in each.slots_and_starts()]
                for each in stamps.values()]


def _claims_a_second(count):
    with _host() as daemon:
        stamps = Stamps(daemon.home)
        plan = Plan(math.ceil(time.time()) + 3, count)
        job = {"schedule": f"{utc(plan.slot):%S %M %H * * *}", "command": stamps.line(),
               "cluster": True}
        daemon.define(**{f"job-{i}": job for i in range(count)}).start()
        late_ms = stamps.last_start_ms(plan)
        processes.until(lambda: daemon.call("STATUS")["running"] == 0, "the results to be shared")
        return count / late_ms * 1e3


def cluster(run):
    count, seconds = run.sized(1000), run.sized(15, least=2)
    added = run.measure("Lateness that `cluster: true` adds, p50", "ms", under=20)
    rate = run.measure(f"Claims won and started, of {count:,} due at once", "a second")
    run.pace(seconds + 6)
    local, shared = _lateness_ms(seconds)
    added.add(*(theirs - ours for ours, theirs in zip(local, shared)))
    for _ in range(run.rounds):
        run.pace(15)
        rate.add(_claims_a_second(count))
