"""Runs that follow one another: the steps of a pipeline, and the items of a queue."""

import json
import os
import shutil
import sys
import time

import harness
import places
import processes
from product import Aecron, Scheduler

LAYERS = 20
AT_ONCE = 2


def _program(name):
    """Task, Luigi and pueue are not in Debian. BENCH_PATH is searched for them before PATH."""
    found = shutil.which(name, path=f"{os.environ.get('BENCH_PATH', '')}:{os.environ['PATH']}")
    if not found:
        print(f"{name} is not to be found, and is left out", file=sys.stderr)
    return found


def _starts_ms(subject, count, *command):
    """Run the command, and give the first and last start of its `count` jobs, from its own."""
    line = " ".join(subject.stamps.argv())
    subject.run("sh", "-c", f'{line} && exec "$@"', "sh", *command)
    processes.until(lambda: subject.stamps.path.read_bytes().count(b"\n") > count,
                    f"{count} jobs to start", timeout=300, pause=0.1)
    began, *starts = subject.stamps.starts()
    if len(starts) != count:
        raise RuntimeError(f"{len(starts)} starts of {count} jobs")
    return (starts[0] - began) * 1e3, (starts[-1] - began) * 1e3


# A graph maps each step to its parents. It begins with "first" and ends with "last".

def _layered(count):
    width = max(count // LAYERS, 2)
    graph, above = {"first": []}, ["first"]
    for layer in range(LAYERS):
        names = [f"s{layer}-{i}" for i in range(width)]
        for i, name in enumerate(names):
            graph[name] = sorted({above[i % len(above)], above[(i + 1) % len(above)]})
        above = names
    return {**graph, "last": above}


def _chain(count):
    names = ["first", *(f"s{i}" for i in range(count - 2)), "last"]
    return {name: names[max(i - 1, 0):i] for i, name in enumerate(names)}


def _by_aecron(graph):
    with Aecron() as aecron:
        aecron.daemon.config.write_text(f"max_runs: {AT_ONCE}\n")
        aecron.write({name: {"command": aecron.stamps.line(),
                             **({"after": parents} if parents else {"schedule": "@manual"})}
                      for name, parents in graph.items()})
        aecron.start()
        return _starts_ms(aecron, len(graph), harness.AECTL, "run", "first")


def _by_make(graph):
    with Scheduler() as box:
        (box.home / "Makefile").write_text("".join(
            f"{name}: {' '.join(parents)}\n\t@{box.stamps.line()}\n"
            for name, parents in graph.items()))
        return _starts_ms(box, len(graph), "make", f"-rsj{AT_ONCE}", "-C", box.home, "last")


def _by_task(graph):
    with Scheduler() as box:
        tasks = {name: {"deps": parents, "cmds": [box.stamps.line()]}
                 for name, parents in graph.items()}
        (box.home / "Taskfile.yml").write_text(
            json.dumps({"version": "3", "run": "once", "silent": True, "tasks": tasks}))
        return _starts_ms(box, len(graph), _program("task"), "-C", AT_ONCE, "-d", box.home, "last")


def _by_luigi(graph):
    with Scheduler() as box:
        plan = box.home / "plan.json"
        plan.write_text(json.dumps({"graph": graph, "argv": box.stamps.argv()}))
        python = os.path.join(os.path.dirname(_program("luigi")), "python3")
        is_chain = all(len(parents) < 2 for parents in graph.values())
        return _starts_ms(box, len(graph), python, places.SOURCE / "with_luigi.py", plan,
                          1 if is_chain else AT_ONCE)


def steps(run):
    layered, chain = _layered(run.sized(500)), _chain(run.sized(200, least=3))
    whole = run.measure(f"{len(layered):,} steps in {LAYERS} layers, two at a time", "ms",
                        beats={"Task": 2})
    each = run.measure(f"One step of a chain of {len(chain)}", "ms", beats={"Task": 1})
    subjects = {Aecron.name: _by_aecron, "make": _by_make}
    subjects |= {name: work for name, work in (("Task", _by_task), ("Luigi", _by_luigi))
                 if _program(name.lower())}
    for _ in range(run.rounds * 2):
        for name, work in subjects.items():
            run.pace(5)
            whole.add(work(layered)[1], of=name)
            first, last = work(chain)
            each.add((last - first) / (len(chain) - 1), of=name)


def _one_by_one(subject, count, *client):
    loop = f'for _ in $(seq {count}); do "$@" >/dev/null || exit; done'
    return _starts_ms(subject, count, "sh", "-c", loop, "sh", *client, *subject.stamps.argv())[1]


def _queued_by_aecron(count, at_once):
    with Aecron() as aecron:
        aecron.start()
        aecron.run(harness.AECTL, "lock", "queue", "--capacity", AT_ONCE)
        client = [harness.AECTL, "at", "now", "--lock", "queue"]
        if not at_once:
            return _one_by_one(aecron, count, *client, "--")
        (aecron.home / "list").write_text(f"{aecron.stamps.line()}\n" * count)
        return _starts_ms(aecron, count, *client, "--each", aecron.home / "list")[1]


def _queued_by_task_spooler(count):
    with Scheduler() as box:
        box.env["TMPDIR"] = str(box.home)
        box.run(places.PEERS / "usr/bin/tsp", "-S", AT_ONCE)
        return _one_by_one(box, count, places.PEERS / "usr/bin/tsp")


def _queued_by_xargs(count):
    with Scheduler() as box:
        (box.home / "list").write_text(f"{box.stamps.path}\n" * count)
        return _starts_ms(box, count, "xargs", "-n1", f"-P{AT_ONCE}", "-a", box.home / "list",
                          places.STAMP)[1]


def _queued_by_pueue(count):
    with Scheduler() as box:
        box.spawn(_program("pueued"))
        processes.until(lambda: list(box.home.rglob("*.socket")), "pueued to listen", pause=0.1)
        time.sleep(0.5)
        box.run(_program("pueue"), "parallel", AT_ONCE)
        return _one_by_one(box, count, _program("pueue"), "add", "--")


def queue(run):
    count, few = run.sized(500, least=2), run.sized(30, least=2)
    title = f"{count:,} queued commands, two at a time"
    together = run.measure(f"{title}, with `--each`", "ms", beats={"task-spooler": 2})
    apart = run.measure(f"{title}, one by one", "ms", beats={"task-spooler": 1})
    for _ in range(run.rounds * 2):
        run.pace(5)
        together.add(_queued_by_aecron(count, True))
        apart.add(_queued_by_aecron(count, False))
        for name, work in ("task-spooler", _queued_by_task_spooler), ("xargs", _queued_by_xargs):
            ms = work(count)
            together.add(ms, of=name)
            apart.add(ms, of=name)
    if _program("pueue"):
        run.pace(15)
        short = run.measure(f"{few} queued commands, two at a time, one by one", "ms")
        short.add(_queued_by_aecron(few, False))
        short.add(_queued_by_pueue(few), of="pueue")
