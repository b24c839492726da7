#!/usr/bin/env python3
"""Rewrite the README's screens from the real programs, with a private daemon and tmux.

Usage: contrib/capture.py [BUILD_DIRECTORY [README]]

A console block of the README that starts with one of the commands in SCREENS is replaced.
"""

import os
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Callable

SOURCE = Path(__file__).resolve().parents[1]
WIDTH, HEIGHT = 96, 21
PATIENCE_S = 30
OPENING = "```console\n$ {}\n"

# Each command, and a pattern that its screen has once it is complete.
SCREENS = {
    "aectl top": r"running \S+ (\d\d\d|[4-9]\d)%(?s:.*)q quit",
    "aectl pipeline load": r"\nEND\n",
}

JOBS = """
jobs:
  backup:
    schedule: "30 2 * * *"
    lock: disk
    command: if [ -e {home}/ran ]; then sleep 60; else touch {home}/ran; sleep 4; fi
  prune: {schedule: "0 4 * * sun", lock: disk, command: 'true'}
  users: {schedule: "0 1 * * *", command: sleep 0.1}
  orders: {schedule: "0 2 * * *", command: 'sleep 0.3; [ ! -e {home}/down ]'}
  merge: {after: [users, orders], command: sleep 0.05}
  load: {after: merge, command: sleep 0.2}
"""


def wait_for(condition: Callable[[], object], what: str) -> None:
    deadline = time.monotonic() + PATIENCE_S
    while not condition():
        if time.monotonic() > deadline:
            sys.exit(f"capture.py: timed out waiting for {what}")
        time.sleep(0.05)


def aectl(*words: str) -> bool:
    return subprocess.run(["aectl", *words], capture_output=True, check=False).returncode == 0


def capture(home: Path, command: str, complete: str) -> str:
    def tmux(*words: str) -> str:
        return subprocess.check_output(
            ["tmux", "-u", "-f", "/dev/null", "-S", str(socket), *words], encoding="utf-8")

    socket = Path(tempfile.mkdtemp(dir=home)) / "tmux.sock"
    screens: list[str] = []

    def is_complete() -> object:
        screens.append(tmux("capture-pane", "-p"))
        return re.search(complete, screens[-1])

    tmux("new-session", "-d", "-x", str(WIDTH), "-y", str(HEIGHT),
         f"{command} && echo END; sleep {PATIENCE_S}")
    try:
        wait_for(is_complete, command)
    finally:
        tmux("kill-server")
    return screens[-1].rstrip().removesuffix("END").rstrip()


def make_history(home: Path) -> None:
    """Three nights of a pipeline, of which the last fails, and a backup that is under way."""
    aectl("run", "backup")
    aectl("backfill", "users", "--from", "4d", "--until", "2d", "--wait")
    (home / "down").touch()
    aectl("backfill", "users", "--from", "2d", "--until", "1d", "--wait")
    aectl("wait", "backup")
    aectl("run", "backup", "prune")


def capture_all(build: Path, home: Path, commands: list[str]) -> dict[str, str]:
    (home / "jobs.d").mkdir()
    (home / "jobs.d/jobs.yaml").write_text(JOBS.replace("{home}", str(home)))
    (home / "aecrond.yaml").touch()
    os.environ.update(AECRON_SOCKET=f"{home}/control.sock", TZ="UTC", LC_ALL="C.UTF-8",
                      SHELL="/bin/sh", PATH=f"{build}/bin:{os.environ['PATH']}")
    command = [f"{build}/sbin/aecrond", "--config", f"{home}/aecrond.yaml",
               "--state-dir", f"{home}/state"]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as daemon:
        try:
            wait_for(lambda: aectl("ping"), "aecrond")
            make_history(home)
            return {line: capture(home, line, SCREENS[line]) for line in commands}
        finally:
            aectl("kill", "--all")
            daemon.terminate()


def main() -> None:
    build = Path(sys.argv[1] if len(sys.argv) > 1 else SOURCE / "build").resolve()
    readme = Path(sys.argv[2] if len(sys.argv) > 2 else SOURCE / "README.md")
    text = readme.read_text(encoding="utf-8")
    commands = [command for command in SCREENS if OPENING.format(command) in text]
    if not commands:
        sys.exit(f"capture.py: {readme} has no block to replace")
    os.umask(0o022)
    with tempfile.TemporaryDirectory(prefix="aecron-") as home:
        screens = capture_all(build, Path(home), commands)
    for command, screen in screens.items():
        before, opening, rest = text.partition(OPENING.format(command))
        text = f"{before}{opening}{screen}\n{rest[rest.index('```'):]}"
    readme.write_text(text, encoding="utf-8")


if __name__ == "__main__":
    main()
