"""Looking at a busy daemon: `aectl ps`, and the first screen of `aectl top`."""

import os
import pty
import select
import subprocess
import termios
import time

import harness
import processes
from product import Aecron

REPEATS = 5
FOOTER = b"? help"


def ps(run):
    count = run.sized(1000)
    measure = run.measure(f"`aectl ps` with {count:,} runs", "ms", most=50)
    run.pace(10)
    with Aecron() as aecron:
        # Each job succeeds once first, so that it has a usual duration to look up.
        hold = aecron.home / "hold"
        job = {"schedule": "@manual", "command": f"[ ! -e {hold} ] || exec sleep 600"}
        aecron.daemon.config.write_text(f"max_runs: {count}\n")
        aecron.write({f"job-{i}": job for i in range(count)})
        aecron.start()
        aecron.run(harness.AECTL, "run", "--all")
        aecron.run(harness.AECTL, "wait", "--all")
        hold.touch()
        aecron.run(harness.AECTL, "run", "--all")
        processes.until(lambda: aecron.run(harness.AECTL, "ps", "--json").count('"pid": null') == 0
                        and aecron.daemon.call("STATUS")["running"] == count, "the runs to start")
        for _ in range(run.rounds * REPEATS):
            measure.add(aecron.ctl_ms("ps"))


def _first_screen_ms(aecron):
    """From the spawn until the last line of a screen with jobs on it has reached the terminal."""
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (24, 80))
    began, screen = time.monotonic(), b""
    with subprocess.Popen([harness.AECTL, "top"], env={**aecron.env, "TERM": "xterm"},
                          stdin=theirs, stdout=theirs, stderr=theirs) as top:
        try:
            while (FOOTER not in screen and time.monotonic() < began + harness.PATIENCE
                   and select.select([ours], [], [], harness.PATIENCE)[0]):
                screen += os.read(ours, 65536)
            seconds = time.monotonic() - began
        finally:
            top.kill()
            os.close(ours)
            os.close(theirs)
    if FOOTER not in screen or b"scheduled" not in screen:
        raise RuntimeError(f"top showed no jobs: {screen[-400:]}")
    return seconds * 1000


def top(run):
    count = run.sized(100_000)
    measure = run.measure(f"`aectl top`, first screen of {count:,} jobs", "ms", most=100)
    run.pace(5)
    with Aecron() as aecron:
        aecron.write_dormant(count)
        aecron.start()
        aecron.expect_jobs(count)
        for _ in range(run.rounds * REPEATS):
            measure.add(_first_screen_ms(aecron))
