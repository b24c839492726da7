"""How soon jobs start: alone, a thousand at once, and a thousand each second."""

import functools
import math
import time
from contextlib import ExitStack

import processes
from peers import APScheduler, Atd, Busybox, Cron, Floor, Systemd
from product import Aecron
from workload import Plan, rfc3339

PERIOD_MS = 500

# Where in the period each fires. aecrond gets ready in the last quarter, so that is left free.
OFFSETS = {Aecron: 0, Systemd: 0.08, APScheduler: 0.18, Floor: 0.28}

# The fractions of a second at which copies of a cron are started. Their mean is a half.
PHASES = [(i + 0.5) / 6 for i in range(6)]

# The seconds after the minute at which a burst can begin.
BURST_BEGINS = {Busybox: 0.4, Cron: 1.4, Atd: 0}


def _on_the_minute(kind, count, measures, minute):
    with kind() as peer:
        plan = Plan(minute, count)
        peer.schedule(plan)
        yield
        late_ms = peer.stamps.last_start_ms(plan)
    for measure in measures:
        measure.add(late_ms, of=kind.name)


def _crons_at_each_phase(measures, minute):
    plan = Plan(minute)
    with ExitStack() as stack:
        crons = [(stack.enter_context(kind()), phase)
                 for kind in (Busybox, Cron) for phase in PHASES]
        for cron, _ in crons:
            cron.prepare(plan)
        for cron, phase in crons:
            cron.launch(phase)
        yield
        for cron, _ in crons:
            for measure in measures:
                measure.add(cron.stamps.last_start_ms(plan), of=cron.name)


def in_turn(offsets, measures, seconds):
    """All run at once, each in its own part of the period. `offsets` is like OFFSETS."""
    period = PERIOD_MS / 1e3
    with ExitStack() as stack:
        subjects = {stack.enter_context(kind()): offset for kind, offset in offsets.items()}
        for subject, offset in subjects.items():
            subject.schedule(Plan(math.ceil(time.time()) + offset, period_ms=PERIOD_MS))
        first = math.ceil(time.time()) + 1
        processes.sleep_until(first + seconds)
        for subject, offset in subjects.items():
            subject.check()
            starts = subject.stamps.starts()
            slots = [first + offset + i * period for i in range(int(seconds / period))]
            late = [(min(start for start in starts if start >= slot) - slot) * 1e3
                    for slot in slots]
            for measure in measures:
                measure.add(*late, of=subject.name)


def lateness(run):
    beats = {Cron.name: 100, Busybox.name: 100, Atd.name: 5, Systemd.name: 5, APScheduler.name: 2}
    measures = [run.measure("Lateness, p50", "ms", under=2, beats=beats,
                            close={APScheduler.name: 1.5}),
                run.measure("Lateness, p99", "ms", part=0.99)]
    run.book(functools.partial(_crons_at_each_phase, measures), busy=(0.05, 3), lead=5)
    for _ in range(run.rounds):
        run.book(functools.partial(_on_the_minute, Atd, 1, measures), busy=(0, 0.05), lead=1)
    for _ in range(run.rounds):
        seconds = run.sized(15, least=2)
        run.pace(seconds)
        in_turn(OFFSETS, measures, seconds)


def _burst_ms(kind, count, **how):
    """The lead lets it load, and then get ready as it would for any slot."""
    lead = {Floor: 0.3, Systemd: 1.5 + count / 300}.get(kind, 4.5 if "user" in how else 2)
    for _ in range(4):
        with kind() as subject:
            plan = Plan(math.ceil(time.time() + lead), count, **how)
            subject.schedule(plan)
            if plan.slot - time.time() > (0.1 if kind is Floor else 1.1):
                return subject.stamps.last_start_ms(plan)
        lead *= 2
    raise RuntimeError(f"{kind.name} was never ready in time")


def burst(run):
    count = run.sized(1000)
    title = f"{count:,} due at once, last start"
    beats = {Cron.name: 3, Busybox.name: 3, Atd.name: 3, Systemd.name: 3, APScheduler.name: 2}
    plain = run.measure(title, "ms", beats=beats, close={APScheduler.name: 1.5})
    shell = run.measure(f"{title}, `sh -c` jobs", "ms")
    user = run.measure(f"{title}, `user:` jobs", "ms")
    # These always use a shell, and all but busybox always open a PAM session.
    for _ in range(math.ceil(run.rounds / 2)):
        for kind, begins in BURST_BEGINS.items():
            measures = [plain, shell] if kind is Busybox else [plain, shell, user]
            run.book(functools.partial(_on_the_minute, kind, count, measures), busy=(begins, 60))
    trials = [(plain, {}, [Aecron, APScheduler, Floor, Systemd]),
              (shell, {"shell": True}, [Aecron, APScheduler, Floor]),
              (user, {"user": "nobody"}, [Aecron])]
    for _ in range(run.rounds):
        for measure, how, kinds in trials:
            for kind in kinds:
                run.pace(10 if kind is Systemd else 7)
                measure.add(_burst_ms(kind, count, **how), of=kind.name)
    user.add(*plain.samples[Floor.name], of=Floor.name)


def _staggered(aecron, count, first, seconds):
    """Jobs that each run once a second, evenly apart."""
    starts = [first + i / count for i in range(count)]
    return {f"job-{i}": {"every": "1s", "command": aecron.stamps.line(),
                         "not_before": rfc3339(start), "not_after": rfc3339(start + seconds - 0.5)}
            for i, start in enumerate(starts)}


def _resident_mb(aecron):
    """Without supervisors, whose number depends on the instant."""
    return processes.memory_kb([aecron.pid, *processes.children(aecron.pid)], "Rss") / 1e3


def sustained(run):
    count, seconds = run.sized(1000), run.sized(60, least=4)
    title = f"{count:,} runs a second for {seconds} s"
    early = "after a quarter of the time"
    unstarted = run.measure(f"{title}: starts lost or repeated", "", most=0)
    unrecorded = run.measure(f"{title}: slots not recorded as ok", "", most=0)
    late = run.measure(f"{title}: lateness, p99", "ms", part=0.99)
    memory = run.measure(f"{title}: RSS with the helpers at the end", "MB", grows={early: 1.1})
    with Aecron() as aecron:
        first = math.ceil(time.time()) + 2
        aecron.write(_staggered(aecron, count, first, seconds))
        aecron.start()
        processes.sleep_until(first + seconds / 4)
        memory.add(_resident_mb(aecron), of=early)
        processes.sleep_until(first + seconds)
        memory.add(_resident_mb(aecron))
        processes.settle(aecron.pid)
        starts = aecron.stamps.slots_and_starts()
        distinct = len({slot for slot, _ in starts})
        unstarted.add(abs(count * seconds - distinct) + len(starts) - distinct)
        late.add(*((start - slot) * 1e3 for slot, start in starts))
        with aecron.daemon.connect() as connection:
            good = sum(row["result"] == "ok" for row in connection.pages("HISTORY"))
        unrecorded.add(abs(count * seconds - good))
