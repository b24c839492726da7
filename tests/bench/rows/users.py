"""The lateness of root's job beside a user who plays every row of tests/system/greed.py."""

import contextlib
import itertools
import os
import time

import greed
from product import Aecron

TICK_MS = 20
USER = 65534
PATIENCE_S = 5

# A load that never lets up: each slot of the first job gives one to each of the others.
DEPENDENTS = 1000

# The sandbox has no network, and so no server for these.
URL_KEYS = {name for name, row in greed.KEYS.items() if greed.URL in row.values}


def _connect(aecron):
    os.seteuid(USER)
    try:
        return aecron.daemon.connect()
    finally:
        os.seteuid(0)


def _play_key(connection, name, _):
    for values in greed.most_repeated(name, ""), greed.largest(name, ""):
        greed.ask(connection, "JOB.REPLACE", name, *greed.definition(name, values))
    for command in "JOB.RUN", "JOB.DEL", "JOB.KILL", "JOB.KILL":
        greed.ask(connection, command, name)


def _play_command(connection, name, run_id):
    greed.repeat_command(connection, name, {"JOB": "job", "RUN": run_id})


def _prepare(aecron, dependents):
    """Returns the id of a run of the user's."""
    with _connect(aecron) as connection:
        connection.call("JOB.ADD", "job", *greed.SUBJECT)
        run_id = connection.call("JOB.RUN", "job")
        connection.call("JOB.STAGE", "first", "every", "10ms", "command", "true")
        for i in range(dependents):
            connection.call("JOB.STAGE", f"then-{i}", "after", "first", "command", "true")
        connection.call("JOB.COMMIT")
    return run_id


def greedy_user(run):
    seconds = max(10 * run.rounds * run.scale, 1)
    plays = [(_play_key, name) for name in greed.KEYS if name not in URL_KEYS]
    plays += [(_play_command, name) for name in greed.COMMANDS]
    run.pace(seconds + 4)
    with Aecron() as aecron:
        aecron.daemon.config.write_text("sendmail: /bin/true\nsystem_crontabs: true\n" +
                                        greed.NOTIFIERS)
        aecron.write({"tick": {"every": f"{TICK_MS}ms", "overlap": "allow",
                               "command": aecron.stamps.line()}})
        aecron.start()
        measure = run.measure("Lateness, p99, beside a user who takes every share", "ms",
                              part=0.99, under=10)
        # The slots that passed while it started are not the user's doing.
        time.sleep(0.3)
        began = time.time()
        run_id = _prepare(aecron, run.sized(DEPENDENTS))
        for count, (play, name) in enumerate(itertools.cycle(plays)):
            if count >= len(plays) and time.time() > began + seconds:
                break
            # A request may have to wait a minute until the user's debt of slots is paid.
            with _connect(aecron) as connection, contextlib.suppress(TimeoutError):
                connection.socket.settimeout(PATIENCE_S)
                play(connection, name, run_id)
        slots = aecron.stamps.first_starts(TICK_MS, began, time.time())
        measure.add(*(late_ms for _, late_ms in slots))
