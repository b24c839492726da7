"""The lateness of one job while the daemon has other work.

Each load prepares and starts a daemon, and returns a step, which is repeated for the time of the
trial or until it returns False.
"""

import itertools
import os
import time

import workload
from product import Aecron
from rows import history

TICK_MS = 20

# A batch is added whole, so it needs a gap between two slots.
BATCH_TICK_MS = 100


def _versions(aecron, count):
    """Two files, by turns, that have the same jobs with other commands."""
    versions = [aecron.home / f"{word}.yaml" for word in ("nightly", "weekly")]
    for path in versions:
        path.write_text(workload.as_yaml(workload.dormant(count, word=path.stem)))
    return itertools.cycle(versions)


def _reload(aecron, run):
    count = run.sized(100_000)
    turns = _versions(aecron, count)

    def swap():
        os.link(next(turns), aecron.home / "next")
        os.rename(aecron.home / "next", aecron.daemon.jobs / "many.yaml")

    def step():
        swap()
        aecron.daemon.call("RELOAD")
    swap()
    aecron.start()
    aecron.expect_jobs(count + 1)
    return f"reloads that change {count:,} jobs", step


def _listing(aecron, run):
    count = run.sized(100_000)
    aecron.write_dormant(count)
    aecron.start()
    return f"listings of {count:,} jobs", lambda: aecron.ctl_ms("list")


def _batches(aecron, run):
    count = run.sized(10_000)
    turns = _versions(aecron, count)
    aecron.start()
    return (f"`add -f` of {count:,} jobs",
            lambda: aecron.ctl_ms("add", "--replace", "-f", next(turns)))


def _pruning(aecron, run):
    history.fill(aecron, run.sized(500, least=50) * history.JOBS)
    aecron.run("sync", "-f", aecron.home)
    aecron.start()
    sizes = []

    def step():
        sizes.append(aecron.daemon.call("STATUS")["store_bytes"])
        if len(sizes) == 1:
            aecron.daemon.config.write_text("history: {keep: 10m}\n")
            aecron.daemon.call("RELOAD")
        elif sizes[-1] >= sizes[0]:
            raise RuntimeError("nothing was pruned")
        elif sizes[-1] >= sizes[-2]:
            return False
        time.sleep(0.3)
        return True
    return "pruning", step


def _flood(aecron, run):
    aecron.start()
    aecron.daemon.call("JOB.ADD", "flood", "schedule", "@manual",
                       "command", f"head -c {run.sized(10 ** 9)} /dev/zero")
    return "an output flood", lambda: aecron.ctl_ms("run", "--wait", "flood")


def _clients(aecron, run):
    aecron.start()
    return "64 busy clients", lambda: aecron.run(
        "redis-benchmark", "-s", aecron.daemon.socket, "-c", 64, "-n", run.sized(50_000, least=640),
        "-q", "JOB.SHOW", "tick")


def stress(run):
    seconds = max(2 * run.rounds * run.scale, 1)
    for load in _reload, _listing, _batches, _pruning, _flood, _clients:
        tick_ms = BATCH_TICK_MS if load is _batches else TICK_MS
        run.pace(seconds + 4)
        with run.guarded(), Aecron() as aecron:
            aecron.write({"tick": {"every": f"{tick_ms}ms", "overlap": "allow",
                                   "command": aecron.stamps.line()}})
            what, step = load(aecron, run)
            measure = run.measure(f"Lateness, p99, during {what}", "ms", part=0.99, under=10)
            # The slots that passed while it started are not the load's doing.
            time.sleep(0.3)
            began = time.time()
            while step() is not False and time.time() < began + seconds:
                pass
            slots = aecron.stamps.first_starts(tick_ms, began, time.time())
            measure.add(*(late_ms for _, late_ms in slots))
