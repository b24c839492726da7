"""What a scheduler costs while it waits: memory and wake-ups."""

import time
from contextlib import ExitStack

import processes
from peers import APScheduler, Atd, Busybox, Cron, Systemd
from product import Aecron

PEERS = [Cron, Busybox, Atd, Systemd, APScheduler]


def _weigh(run, count, kinds, **targets):
    rss = run.measure(f"Memory with {count:,} cron jobs, RSS", "MB", **targets)
    distinct = run.measure(f"Memory with {count:,} cron jobs, RSS counting each page once", "MB",
                           **targets)
    pss = run.measure(f"Memory with {count:,} cron jobs, PSS", "MB")
    for _ in range(run.rounds):
        for kind in kinds:
            with kind() as subject:
                subject.hold(count)
                processes.settle(subject.pid)
                rss.add(processes.memory_kb(subject.family(), "Rss") / 1e3, of=kind.name)
                distinct.add(processes.distinct_rss_kb(subject.family()) / 1e3, of=kind.name)
                pss.add(processes.memory_kb(subject.family(), "Pss") / 1e3, of=kind.name)


def memory(run):
    _weigh(run, 10, [Aecron, *PEERS], under=5)
    _weigh(run, run.sized(Busybox.MOST_JOBS), [Aecron, Cron, Busybox], beats={Busybox.name: 1})
    _weigh(run, run.sized(100_000), [Aecron, Cron])


def running(run):
    count = run.sized(200, least=10)
    measure = run.measure(f"PSS for each of {count} running jobs, without the job itself", "kB",
                          under=250)
    for _ in range(run.rounds):
        with Aecron() as aecron:
            jobs = {f"job-{i}": {"schedule": "@manual", "command": ["sleep", "60"]}
                    for i in range(count)}
            aecron.write(jobs)
            aecron.start()
            before = processes.memory_kb(aecron.family(), "Pss")
            for name in jobs:
                aecron.daemon.call("JOB.RUN", name)

            def sleepers():
                return {pid for pid in aecron.family() if processes.read(pid, "comm") == "sleep\n"}
            processes.until(lambda: len(sleepers()) == count, "the jobs to start", pause=0.1)
            processes.settle(aecron.pid)
            after = processes.memory_kb(set(aecron.family()) - sleepers(), "Pss")
            measure.add((after - before) / count)


def idle(run):
    """Other rows run meanwhile: a busy machine does not wake a process that waits for nothing."""
    watched = []
    with ExitStack() as stack:
        for count, kinds in (10, [Aecron, *PEERS]), (run.sized(100_000), [Aecron]):
            measure = run.measure(f"Wake-ups when idle with {count:,} jobs", "a minute", most=0)
            for kind in kinds:
                subject = stack.enter_context(kind())
                subject.hold(count)
                processes.settle(subject.pid, quiet=1 if kind is Aecron else 0.2)
                watched.append((measure, subject, processes.switches(subject.family()),
                                time.monotonic()))
        subjects = stack.pop_all()

    def count_again():
        with subjects:
            for measure, subject, before, began in watched:
                subject.check()
                woken = processes.switches(subject.family()) - before
                measure.add(woken * 60 / (time.monotonic() - began), of=subject.name)
    run.remind(60, count_again)
