"""Rows that C programs measure within one process. Each prints a JSON object a line."""

import json
import subprocess

import places


def _lines(run, program, seconds):
    run.pace(seconds)
    output = subprocess.run([places.BUILT / program], capture_output=True, text=True, check=True)
    return [json.loads(line) for line in output.stdout.splitlines()]


def timers(run):
    """The program has its own rounds, and gives their least, median and most."""
    for line in _lines(run, "timers", 10):
        count = line["timers"]
        if "operation" not in line:
            run.measure(f"Longest turn while {count:,} timers fire", "ms",
                        most=2).add(line["longest_turn_ms"])
            continue
        measure = run.measure(f"Timer {line['operation']} at {count:,}", "ns",
                              beats={"libev": 2 if count < 1_000_000 else 1})
        measure.add(*line["ae_ns"].values())
        measure.add(*line["libev_ns"].values(), of="libev")


def next_slot(run):
    """Each round gives the slowest expression of each kind."""
    measures = {kind: run.measure(f"Next slot, slowest {kind} expression", "ns", under=limit)
                for kind, limit in (("typical", 200), ("worst", 50_000))}
    for _ in range(run.rounds):
        lines = _lines(run, "next_slot", 1)
        for kind, measure in measures.items():
            measure.add(max(line["next_ns"] for line in lines if line["kind"] == kind))


def simulation(run):
    measure = run.measure("Seeded simulation, with its checks", "firings a second", least=1_000_000)
    for _ in range(run.rounds):
        measure.add(*(line["firings_per_second"] for line in _lines(run, "simulation", 3)))
