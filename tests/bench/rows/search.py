"""Searching stored output, beside journalctl over the same lines."""

import os
import random
import time

import harness
import processes
from product import Aecron

RUN_BYTES = 4_000_000
RUNS = 250
JOBS = 10
TICK_MS = 20
NEEDLE = "ERROR upstream db-7 timed out after 3000 ms"  # one line of each run
PATTERNS = "timed out after", r"ERROR .* \d+ ms$"

JOURNALD = """[Journal]
Storage=persistent
RateLimitIntervalSec=0
SystemMaxUse=40G
SystemMaxFileSize=1G
SystemKeepFree=1G
SyncIntervalSec=1h
ReadKMsg=no
Audit=
ForwardToWall=no
"""
IN_OWN_DIRECTORIES = """
mkdir -p "$HOME/var-log/journal" /run/systemd /etc/systemd/journald.conf.d
cp "$HOME/journald.conf" /etc/systemd/journald.conf.d/zz.conf
test -s /etc/machine-id || echo 0123456789abcdef0123456789abcdef >/etc/machine-id
mount --bind "$HOME/var-log" /var/log
"""


def _output(number, templates):
    """One run's lines, of about 100 bytes. All differ, as the journal keeps equal lines once."""
    lines = [f"{number:03}-{i:05} {text}\n" for i, text in enumerate(templates)]
    lines[number * 97 % len(lines)] = f"{number:03} {NEEDLE}\n"
    return "".join(lines)


def _templates():
    chance = random.Random(1)
    return [f"INFO worker-{chance.randrange(32):02} copied /srv/data/{chance.getrandbits(128):032x}"
            f".tar, {chance.randrange(10**6, 10**7)} bytes in {chance.randrange(100, 999)} ms"
            for _ in range(RUN_BYTES // 100)]


def _start_journal(aecron):
    (aecron.home / "journald.conf").write_text(JOURNALD)
    aecron.run("sh", "-ec", IN_OWN_DIRECTORIES)
    aecron.spawn("/usr/lib/systemd/systemd-journald")
    path = f"/proc/{aecron.init}/root/run/systemd/journal/io.systemd.journal"
    processes.until(lambda: os.path.exists(path), "journald to listen")
    aecron.run("journalctl", "--flush")


def _fill(aecron, runs):
    templates, path = _templates(), aecron.home / "output"
    _start_journal(aecron)
    for number in range(runs):
        output = _output(number, templates)
        path.write_text(output)
        aecron.daemon.run(f"job-{number % JOBS}")
        aecron.run("systemd-cat", "-t", "job", "cat", path)
        processes.until(lambda: output.splitlines()[-1] in
                        aecron.run("journalctl", "-q", "-o", "cat", "-n", 5),
                        "journald to store the lines", timeout=120, pause=0.05)
    aecron.run("journalctl", "--sync")
    aecron.run("sync", "-f", aecron.home)


def search(run):
    runs = run.sized(RUNS)
    size = f"{runs * RUN_BYTES / 1e6:,.0f} MB of output"
    tools = {"aecron": [harness.AECTL, "logs", "--grep"],
             "journalctl": ["/usr/bin/journalctl", "-q", "-o", "cat", "--case-sensitive", "--grep"]}
    with Aecron(lifetime_s=3600) as aecron:
        aecron.daemon.config.write_text("history: {max_size: 16G}\n")
        aecron.write({f"job-{i}": {"schedule": "@manual", "command": f"cat {aecron.home}/output",
                                   "max_output": "8M"} for i in range(JOBS)})
        aecron.start()
        _fill(aecron, runs)
        for pattern in PATTERNS:
            measure = run.measure(f"`logs --grep '{pattern}'`, {size}", "ms",
                                  beats={"journalctl": 2})
            for name, command in tools.items():
                # This also fills the page cache.
                if (found := len(aecron.run(*command, pattern).splitlines())) != runs:
                    raise RuntimeError(f"{name} found {found} lines of {runs}")
                measure.add(*(aecron.time_ms(*command, pattern) for _ in range(run.rounds)),
                            of=name)
        _lateness(run, aecron, size)


def _lateness(run, aecron, size):
    measure = run.measure(f"Lateness, p99, during a search of {size}", "ms", part=0.99, under=10)
    aecron.daemon.call("JOB.ADD", "tick", "every", f"{TICK_MS}ms", "overlap", "allow",
                       "command", aecron.stamps.line())
    began = time.time() + 0.3
    while time.time() < began + max(10 * run.scale, 1):
        aecron.ctl_ms("logs", "--grep", PATTERNS[0])
    slots = aecron.stamps.first_starts(TICK_MS, began, time.time())
    measure.add(*(late_ms for _, late_ms in slots))
