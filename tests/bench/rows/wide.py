"""The other commands, at a generous size and at ten times that.

Each case is given a new sandbox and a size, and returns the ms that its command took.
"""

import harness
import workload
from product import Aecron

GROWTH = 11


def _file(aecron, name, text):
    (aecron.home / name).write_text(text)
    return aecron.home / name


def _yaml(aecron, count):
    return _file(aecron, "input.yaml", workload.as_yaml(workload.dormant(count)))


def _crontab(aecron, count):
    return _file(aecron, "input", workload.as_crontab(workload.dormant(count)))


def _check(aecron, count):
    return aecron.ctl_ms("check", _yaml(aecron, count))


def _import(aecron, count):
    return aecron.ctl_ms("import", "--format", "crontab", _crontab(aecron, count))


def _export(aecron, count):
    aecron.write_dormant(count)
    aecron.start()
    return aecron.ctl_ms("export")


def _install_crontab(aecron, count):
    aecron.daemon.config.write_text("system_crontabs: true\n")
    aecron.start()
    took = aecron.time_ms(harness.BUILD / "libexec/aecron/crontab", _crontab(aecron, count))
    aecron.expect_jobs(count)
    return took


def _add_file(aecron, count):
    aecron.start()
    took = aecron.ctl_ms("add", "-f", _yaml(aecron, count))
    aecron.expect_jobs(count)
    return took


def _simulate(aecron, count):
    hourly = [(name, f"{i % 60} * * * *", command)
              for i, (name, _, command) in enumerate(workload.dormant(count))]
    return aecron.ctl_ms("simulate", _file(aecron, "input.yaml", workload.as_yaml(hourly)),
                         "--from", "2030-01-01T00:00Z", "--until", "2030-01-02T00:00Z")


def _print(aecron, size, *keys):
    """Return the run's own duration."""
    aecron.start()
    aecron.daemon.call("JOB.ADD", "loud", "schedule", "@manual", *keys,
                       "command", f"head -c {size} /dev/zero")
    aecron.daemon.call("JOB.RUN", "loud")
    row, = aecron.daemon.wait_rows("loud", "ok")
    if row["output_bytes"] != size:
        raise RuntimeError(f"{row['output_bytes']} bytes of {size} were counted")
    return max(row["duration_ms"], 1)


def _logs(aecron, size):
    _print(aecron, size, "max_output", "64M")
    return aecron.ctl_ms("logs", "loud")


CASES = [
    ("`check` of {} jobs", 10_000, _check),
    ("`import` of {} lines", 10_000, _import),
    ("`export` of {} jobs", 10_000, _export),
    ("`crontab` with {} lines", 1000, _install_crontab),
    ("`add -f` with {} jobs", 1000, _add_file),
    ("`simulate` a day of {} hourly jobs", 1000, _simulate),
    ("`logs` of {} bytes", 5_000_000, _logs),
    ("A job that prints {} bytes", 100_000_000, _print),
]


def wide(run):
    for title, usual, case in CASES:
        size = run.sized(usual)
        smaller = f"{size:,}"
        measure = run.measure(title.format(f"{size * 10:,}"), "ms", grows={smaller: GROWTH})
        with run.guarded():
            for _ in range(run.rounds):
                run.pace(3)
                with Aecron() as aecron:
                    measure.add(case(aecron, size), of=smaller)
                with Aecron() as aecron:
                    measure.add(case(aecron, size * 10))
