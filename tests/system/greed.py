"""The largest and most repeated values that a user can give each job key and each command.

test_greed.py fails for a key or a command that has no row here. The benchmark plays the same rows.
"""

from collections import namedtuple
from datetime import date, timedelta

from harness import Refusal

KIB = 2**10
REPEATS = 10_000
REQUEST_BYTES = 400 * KIB  # of the repeats of one key; a job may have 512K
COMMAND_REPEATS, COMMAND_BYTES = 70, 700 * KIB

FOREVER, FAR, HUGE = "3650d", "2199-01-01", "1000000G"
URL = "URL"  # stands for the address of a mock server


def text(size, start="", end=""):
    return start.ljust(size - len(end), "x") + end


def names(count, size=128):
    return [text(size, f"n{i}-") for i in range(count)]


def days(count):
    """Every other day, from today."""
    return [str(date.today() + timedelta(2 * i)) for i in range(count)]


def shell_line(size=64 * KIB):
    return text(size, "cat >/dev/null; false #")


Key = namedtuple("Key", "values others replaces refusal")


def key(*values, others=(), replaces=None, refusal=None):
    """A key's largest value, or for a list, as many of its largest as it may have.

    The job is `schedule @manual command false`, without the key that this one `replaces`, and with
    the keys and values in `others`. `refusal` is the error code if no user may set the key. A
    command that does not end by itself prints "stays".
    """
    return Key(values, others, replaces, refusal)


RETRYING = ("retry.attempts", 1000000, "retry.delay", 0)
EVERY_SECOND = ("schedule", "* * * * * *")
MAILING = ("notify.mail", "root")
ALL_EVENTS = ("failure", "recovery", "stale", "missed", "stuck", "success", "output",
              "failed_output")

KEYS = {
    "description": key(text(4096)),
    "tags": key(*names(256)),
    "schedule": key(*(",".join([str(i)] * 300) + " * * * * *" for i in range(16))),
    "every": key("10ms", replaces="schedule", others=("overlap", "allow")),
    "at": key(FAR, replaces="schedule"),
    "after": key(*names(2048), replaces="schedule"),
    "run_if": key("always", others=("after", "none"), replaces="schedule"),
    "on_calendar": key(*(f"*:*:{','.join([str(i)] * 50)}" for i in range(16)), replaces="schedule"),
    "repeat_after": key("10ms", replaces="schedule"),
    "after_boot": key(FOREVER),
    "every_nth": key(100, replaces="schedule",
                     others=("schedule", "* * * * * *", "not_before", "1971-01-01")),
    "except": key(*days(500), replaces="schedule", others=EVERY_SECOND),
    "except_move": key("later", replaces="schedule",
                       others=(*EVERY_SECOND, "except", ",".join(days(500)))),
    "calendars": key(*(f"c{i}={' '.join(days(500))}" for i in range(64)), replaces="schedule",
                     others=(*EVERY_SECOND, "except", "c0")),
    "timezone": key("America/Argentina/Rio_Gallegos"),
    "not_before": key(FAR),
    "not_after": key(FAR),
    "last_run": key("1971-01-01", replaces="schedule", others=("every", "10ms", "catchup", "all")),
    "enabled": key("false"),
    "jitter": key(FOREVER, replaces="schedule", others=("every", "10ms")),
    "catchup": key("all", replaces="schedule", others=("every", "10ms")),
    "catchup_within": key(FOREVER, others=("catchup", "all")),
    "user": key("root", refusal="NOPERM"),
    "command": key(shell_line()),
    "argv": key("false", *["word567"] * 8191, replaces="command"),
    "unit": key(text(255, end=".service"), replaces="command"),
    "timer": key(text(255, end=".timer"), replaces="command", others=("unit", "none.service")),
    "shell": key(text(4096, "/")),
    "stdin": key(text(256 * KIB)),
    "workdir": key(text(4096, "/")),
    "umask": key("777"),
    "env": key(*(text(120, f"V{i}=") for i in range(4096))),
    "env_file": key("/dev/zero"),
    "default_path": key(text(4096, "/usr/bin:/")),
    "overlap": key("allow", replaces="schedule", others=("every", "10ms")),
    "lock": key(text(128)),
    "priority": key(1000),
    "require.command": key(text(64 * KIB, "head -c 64M /dev/zero #"), others=("max_output", "64M")),
    "require.ac_power": key("true"),
    "require.max_load": key("0.001"),
    "require.hours": key("0-1"),
    "require.wait": key(FOREVER, others=("require.command", "false")),
    "timeout": key(FOREVER),
    "kill_grace": key(FOREVER, replaces="command",
                      others=("command", "trap '' TERM; echo stays; sleep 60")),
    "retry.attempts": key(1000000, others=("retry.delay", 0)),
    "retry.delay": key(FOREVER, others=("retry.attempts", 1000000)),
    "retry.backoff": key(1000, others=RETRYING),
    "retry.max_delay": key(FOREVER, others=RETRYING),
    "retry.codes": key(*range(256), others=RETRYING),
    "success_codes": key(*range(256)),
    "nice": key(-20),
    "ionice": key("realtime:0"),
    "limits.memory": key(HUGE),
    "limits.cpu_time": key(FOREVER),
    "limits.nofile": key(2**31 - 1),
    "limits.cpu": key("1000000%"),
    "limits.tasks": key(4194304),
    "sandbox.enabled": key("true", replaces="schedule", others=("every", "10ms")),
    "sandbox.writable": key(*(f"/var{'/.' * 700}{'/' * i}" for i in range(256))),
    "sandbox.hidden": key(*(f"/var{'/.' * 700}{'/' * i}" for i in range(256))),
    "sandbox.network": key("false", replaces="schedule", others=("every", "10ms")),
    "max_output": key("64M", replaces="command", others=("command", "head -c 64M /dev/zero")),
    "notify.to": key(*names(256)),
    "notify.mail": key(*names(1024, 320)),
    "notify.command": key(shell_line()),
    "notify.webhook": key(URL),
    "notify.ping": key(URL),
    "notify.when": key(*ALL_EVENTS, others=MAILING),
    "notify.after_failures": key(1000000, others=MAILING),
    "notify.output": key("true", others=MAILING),
    "notify.mail_from": key(text(320), others=MAILING),
    "notify.content_type": key(text(200, "text/"), others=MAILING),
    "expect_success_within": key("1ms", others=MAILING),
    "quiet": key("true"),
    "queue": key("a", replaces="schedule", others=("at", FAR)),
    "cluster": key("true", refusal="NOPERM"),
}

# The settings that let a user name the notifiers above.
NOTIFIERS = "notifiers:\n" + "".join(f"  {name}: {{command: 'true', shared: true}}\n"
                                     for name in KEYS["notify.to"].values)

Command = namedtuple("Command", "args before refusal")


def command(*args, before=(), refusal=None):
    """A command's largest arguments. It is repeated, each time after the requests `before`.

    JOB and RUN stand for a job of the user's and a run of it, and NEW and NEW_GLOB for a name and a
    pattern that are new at each repeat. `refusal` is the error code of the first reply, if any.
    """
    return Command(args, before, refusal)


SMALL_JOB = ("schedule", "@manual", "command", "true")
LARGE_JOB = (*SMALL_JOB, "stdin", text(256 * KIB))
WORDS = ("x",) * REPEATS
GLOB = "*?" * 127 + "*"
SELECTOR = ("MATCH", GLOB) * 64
REASON = ("REASON", text(1024))
SPAN = ("FROM", "1971-01-01", "UNTIL", FAR)
ONLY_ROOT = {"refusal": "NOPERM"}

COMMANDS = {
    "PING": command(text(1000 * KIB)),
    "ECHO": command(text(1000 * KIB)),
    "HELLO": command(3, *WORDS),
    "CLIENT": command("SETNAME", *WORDS),
    "QUIT": command(),
    "COMMAND": command(*WORDS),
    "SUBSCRIBE": command("events", "AFTER", 0, *SELECTOR),
    "UNSUBSCRIBE": command("events", before=[("SUBSCRIBE", "events")]),
    "MULTI": command(),
    "EXEC": command(before=[("MULTI",), *[("JOB.SHOW", "JOB")] * 1000, *[("JOB.LIST",)] * 16]),
    "DISCARD": command(before=[("MULTI",), ("JOB.ADD", "NEW", *LARGE_JOB)]),
    "INFO": command(*WORDS),
    "STATUS": command(),
    "HEALTH": command(*SELECTOR),
    "METRICS": command(),
    "SHARES": command(""),
    "HISTORY": command("COUNT", 10**9, *SELECTOR),
    "TIMELINE": command("1971-01-01", FAR, 500, *SELECTOR),
    "EVENTS": command(**ONLY_ROOT),
    "RELOAD": command(**ONLY_ROOT),
    "DIFF": command(**ONLY_ROOT),
    "BACKUP": command(**ONLY_ROOT),
    "CLUSTER.RESET": command("JOB", **ONLY_ROOT),
    "OWNER.ADOPT": command("root", **ONLY_ROOT),
    "OWNER.PURGE": command("root", **ONLY_ROOT),
    "JOB.ADD": command("NEW", *LARGE_JOB),
    "JOB.REPLACE": command("replaced", *LARGE_JOB),
    "JOB.STAGE": command("NEW", *LARGE_JOB),
    "JOB.COMMIT": command("REPLACE", before=[("JOB.STAGE", "NEW", *LARGE_JOB)]),
    "JOB.DEL": command("NEW", before=[("JOB.ADD", "NEW", *LARGE_JOB)]),
    "JOB.UNDELETE": command("NEW", before=[("JOB.ADD", "NEW", *SMALL_JOB), ("JOB.DEL", "NEW")]),
    "JOB.DELETED": command(*SELECTOR),
    "JOB.LIST": command("COUNT", 10**9, "DEFINITIONS", *SELECTOR),
    "JOB.SHOW": command("JOB"),
    "JOB.EXPORT": command("JOB"),
    "JOB.NEXT": command("JOB", "COUNT", 1000),
    "JOB.HISTORY": command("JOB", "COUNT", 10**9, "OUTPUT"),
    "JOB.WHY": command("JOB"),
    "JOB.SLOTS": command("JOB", "UNTIL", FAR, "COUNT", 10**9),
    "JOB.STEP": command("JOB", ",".join([FAR] * 100)),
    "JOB.PROGRESS": command("JOB"),
    "JOB.RUN": command("JOB", "SLOT", "1971-01-01", "ENV", text(31 * KIB, "V=")),
    "JOB.RERUN": command("JOB"),
    "BACKFILL.ADD": command("NEW", *SPAN, "PARALLEL", 32,
                            before=[("JOB.ADD", "NEW", "every", "1h", "command", "false")]),
    "BACKFILL.SLOTS": command("JOB", *SPAN, "FAILED", "COUNT", 10**9),
    "BACKFILL.SHOW": command("BACKFILL.ADD-0"),
    "BACKFILL.CANCEL": command("BACKFILL.ADD-0"),
    "JOB.PAUSE": command("JOB", "FOR", FOREVER, *REASON),
    "JOB.RESUME": command("JOB", before=[("JOB.PAUSE", "JOB")]),
    "JOB.KILL": command("JOB", before=[("JOB.RUN", "JOB")]),
    "JOB.NOTIFY": command("JOB"),
    "WINDOW.ADD": command("", "NEW_GLOB", "FOR", FOREVER, *REASON),
    "WINDOW.END": command("", "WINDOW.ADD-0*"),
    "RUN.INFO": command("RUN"),
    "RUN.OUTPUT": command("RUN"),
    "AT.ADD": command("", "at", FAR, "command", shell_line()),
    "AT.STAGE": command(*WORDS),
    "AT.COMMIT": command("", "at", FAR, "stdin", text(256 * KIB),
                         before=[("AT.STAGE", *WORDS, "x")], refusal="LIMIT"),
    "AT.LIST": command(),
    "LOCK.SET": command("NEW", 100000),
    "LOCK.GET": command(text(128)),
    "LOCK.LIST": command(),
    "LOCK.QUEUE": command("COUNT", 10**9, *SELECTOR),
    "JOB.SOONEST": command("COUNT", 10**9, *SELECTOR),
    "RUN.LIST": command("COUNT", 10**9, *SELECTOR),
    "CRONTAB.GET": command("", before=[("CRONTAB.SET", "", text(200 * KIB, "#", "\n"))]),
    "CRONTAB.SET": command("", "".join(f"@yearly {shell_line(8 * KIB)}{i}\n" for i in range(100))),
    "CRONTAB.DEL": command("", before=[("CRONTAB.SET", "", text(200 * KIB, "#", "\n"))]),
}

# What JOB is.
SUBJECT = ("schedule", "@yearly", "overlap", "allow", "command", "seq 20000",
           "notify.command", "true")


def ask(connection, *words):
    """The reply, which may be a Refusal."""
    connection.send(*words)
    return connection.read()


def definition(name, values):
    """The words of a job that has these values for the key."""
    row = KEYS[name]
    base = [word for pair in (("schedule", "@manual"), ("command", "false"))
            if pair[0] not in (name, row.replaces) for word in pair]
    return (*base, *row.others, *(word for value in values for word in (name, value)))


def largest(name, url):
    return [text(4096, f"{url}/") if value == URL else value for value in KEYS[name].values]


def most_repeated(name, url):
    value = largest(name, url)[0]
    return [value] * max(min(REPEATS, REQUEST_BYTES // len(str(value))), 2)


def repeat_command(connection, name, stand_ins):
    """Give the command again and again, and return its replies."""
    row, replies, sent = COMMANDS[name], [], 0
    while len(replies) < COMMAND_REPEATS and sent < COMMAND_BYTES:
        new = f"{name}-{len(replies)}"
        words = {**stand_ins, "NEW": new, "NEW_GLOB": f"{new}*"}
        for request in *row.before, (name, *row.args):
            request = [words.get(word, word) for word in request]
            sent += sum(len(str(word)) + 100 for word in request)
            reply = ask(connection, *request)
        replies.append(reply)
        if name == "QUIT":
            break
    return replies


def code_of(reply):
    return reply.code if isinstance(reply, Refusal) else None
