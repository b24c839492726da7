"""From exec to ready, with many jobs."""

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
