"""Loading and reloading many jobs."""

import itertools
import select
import time

from peers import Busybox, Cron
from product import Aecron


def _start_twice(count):
    with Aecron() as aecron:
        aecron.write_dormant(count)
        first = aecron.start()
        aecron.expect_jobs(count)
        aecron.stop()
        again = aecron.start()
        aecron.expect_jobs(count)
    return first, again


def load(run):
    count, few = run.sized(100_000), run.sized(Busybox.MOST_JOBS)
    smaller = f"{count:,} jobs"
    verbs = "Load", "Restart with"
    usual = [run.measure(f"{verb} {count:,} YAML jobs", "s", beats={Cron.name: 2})
             for verb in verbs]
    large = [run.measure(f"{verb} {count * 10:,} YAML jobs", "s", grows={smaller: 11})
             for verb in verbs]
    for _ in range(run.rounds):
        run.pace(5)
        for measure, tenfold, seconds in zip(usual, large, _start_twice(count)):
            measure.add(seconds)
            tenfold.add(seconds, of=smaller)
        for kind, jobs, name in (Cron, count, Cron.name), (Busybox, few, f"busybox, {few:,} jobs"):
            with kind() as peer:
                seconds = peer.hold(jobs)
            for measure in usual:
                measure.add(seconds, of=name)
        run.pace(15)
        for measure, seconds in zip(large, _start_twice(count * 10)):
            measure.add(seconds)


def _longest_ping_ms(aecron):
    """Ping without a pause until a reload has been answered."""
    longest = 0
    with aecron.daemon.connect() as reloader, aecron.daemon.connect() as pinger:
        reloader.send("RELOAD")
        while True:
            began = time.perf_counter()
            pinger.call("PING")
            longest = max(longest, time.perf_counter() - began)
            if select.select([reloader.socket], [], [], 0)[0]:
                return longest * 1e3


def timezone(run):
    count = run.sized(200_000)
    measure = run.measure(f"Longest turn while `defaults.timezone` changes for {count:,} jobs",
                          "ms", under=10)
    run.pace(5 + 3 * run.rounds)
    with Aecron() as aecron:
        aecron.daemon.config.write_text("auto_reload: false\n")
        aecron.write_dormant(count)
        aecron.start()
        aecron.expect_jobs(count)
        for zone in itertools.islice(itertools.cycle(["Asia/Tokyo", "Europe/Berlin"]), run.rounds):
            aecron.daemon.config.write_text(f"auto_reload: false\ndefaults: {{timezone: {zone}}}\n")
            measure.add(_longest_ping_ms(aecron))
            if aecron.daemon.job("job-0000")["timezone"] != zone:
                raise RuntimeError(f"the jobs did not move to {zone}")


def _load_dependents(count):
    with Aecron() as aecron:
        aecron.write({"first": {"schedule": "@manual", "command": "true"},
                      **{f"job-{i}": {"after": "first", "command": "true"} for i in range(count)}})
        seconds = aecron.start()
        aecron.expect_jobs(count + 1)
    return seconds


def dependents(run):
    count = run.sized(10_000)
    smaller = f"{count:,} dependents"
    measure = run.measure(f"Load {count * 5:,} dependents of one job", "s", grows={smaller: 5.5})
    for _ in range(run.rounds):
        run.pace(3)
        measure.add(_load_dependents(count), of=smaller)
        measure.add(_load_dependents(count * 5))
