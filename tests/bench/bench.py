"""Run rows of the benchmark, or write their latest results into README.md and chart.svg."""

import argparse
import contextlib
import os
import platform
import re
import shutil
import signal
import sys
import time
import traceback

import chart
import peers
import places
import processes
import results
import table
from agenda import Agenda
from rows import ROWS

MARKED = re.compile(r"(?<=<!-- results -->\n).*(?=<!-- end of results -->)", re.DOTALL)


class Run:
    """What a row is given: the knobs, the agenda, and a place for its measures."""

    def __init__(self, record, agenda, options):
        self.record, self.agenda = record, agenda
        self.rounds, self.scale = options.rounds, options.scale
        self.pace = agenda.pace

    def sized(self, full, least=1):
        return max(round(full * self.scale), least)

    def measure(self, title, unit, **details):
        self.record.measures.append(results.Measure(title, unit, **details))
        return self.record.measures[-1]

    @contextlib.contextmanager
    def guarded(self):
        """A failure is recorded against this row, and the others go on."""
        try:
            yield
        except Exception as error:
            traceback.print_exc()
            self.record.errors.append(" ".join(str(error).split()))

    def book(self, trial, **when):
        def guarded_trial(minute):
            with self.guarded():
                yield from trial(minute)
        self.agenda.book(guarded_trial, **when)

    def remind(self, seconds, action):
        self.agenda.remind(seconds, self.guarded()(action))


def conditions(options):
    model = re.search(r"model name\s*: (.*)", processes.read(".", "cpuinfo"))
    return {"date": time.strftime("%F", time.gmtime()),
            "knobs": f"ROUNDS={options.rounds} SCALE={options.scale:g}",
            "machine": f"{os.cpu_count()} CPUs, {model[1] if model else platform.machine()}, "
                       f"Linux {platform.release()}",
            "load": f"load average {os.getloadavg()[0]:.1f} beforehand",
            "peers": peers.versions()}


def measure(options):
    os.umask(0o022)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    peers.fetch()
    shutil.copy(places.BUILT / "stamp", places.STAMP)
    agenda, records, began, shared = Agenda(), {}, time.monotonic(), conditions(options)
    for name in [name for name in ROWS if name in (options.rows or ROWS)]:
        print(f"{time.monotonic() - began:4.0f} s  {name}", file=sys.stderr)
        records[name] = results.Record(shared)
        run = Run(records[name], agenda, options)
        with run.guarded():
            ROWS[name](run)
        results.merge(records)
    print(f"{time.monotonic() - began:4.0f} s  {len(agenda.bookings)} trials wait for a minute",
          file=sys.stderr)
    agenda.finish()
    results.merge(records)
    print(table.render(records))
    return int(any(record.errors for record in records.values()))


def report():
    known = results.load()
    records = {name: known[name] for name in ROWS if name in known}
    if not records:
        return "There are no results yet; run `make bench` first."
    absent = ", ".join(f"`{name}`" for name in ROWS if name not in known)
    text = f"\n![Ratios to the peers, beside their targets](chart.svg)\n\n{table.render(records)}\n"
    text += f"Not run: {absent}.\n\n" if absent else ""
    readme = places.SOURCE / "README.md"
    readme.write_text(MARKED.sub(lambda _: text, readme.read_text()))
    (places.SOURCE / "chart.svg").write_text(chart.draw(records))
    return 0


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", help=f"any of: {' '.join(ROWS)} (all)")
    parser.add_argument("--rounds", type=int, default=3, help="how often each trial is repeated")
    parser.add_argument("--scale", type=float, default=1, help="a factor on sizes and durations")
    parser.add_argument("--report", action="store_true", help="measure nothing; write the files")
    options = parser.parse_args()
    if unknown := [name for name in options.rows if name not in ROWS]:
        parser.error(f"there is no row {unknown[0]}; choose from: {' '.join(ROWS)}")
    if options.rounds < 1 or not 0 < options.scale <= 1:
        parser.error("ROUNDS is at least 1, and SCALE above 0 and at most 1")
    if options.report:
        return report()
    if os.geteuid() != 0:
        return "The benchmark needs root, to put each scheduler in namespaces of its own."
    return measure(options)


if __name__ == "__main__":
    sys.exit(main())
