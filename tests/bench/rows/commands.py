"""Adding and listing jobs: from the command line, and through the socket."""

import threading
import time

import harness
import workload
from peers import Atd, Systemd
from product import Aecron

REPEATS = 10


def _add_all(aecron, requests):
    """Return the seconds they take. They are encoded beforehand, so the client costs little."""
    payload = b"".join(harness.Connection.encode("JOB.ADD", *words) for words in requests)
    wanted = b"+OK\r\n" * len(requests)
    with aecron.daemon.connect() as connection:
        writer = threading.Thread(target=connection.socket.sendall, args=[payload])
        began = time.monotonic()
        writer.start()
        replies = connection.stream.read(len(wanted))
        seconds = time.monotonic() - began
        if replies != wanted:
            raise RuntimeError(f"JOB.ADD was refused: {replies.replace(wanted[:5], b'')[:200]}")
        writer.join()
    return seconds


def _adding(run):
    measure = run.measure("`aectl add`", "ms", beats={"systemd-run": 2})
    with Aecron() as aecron, Systemd() as systemd, Atd() as atd:
        for subject in aecron, systemd, atd:
            subject.hold(10)
        for i in range(run.rounds * REPEATS):
            measure.add(aecron.ctl_ms("add", f"new-{i}", "--at", "now + 1 day", "--", "/bin/true"))
            measure.add(systemd.time_ms("/usr/bin/systemd-run", "--user", "--on-active=1d",
                                        "/bin/true"), of="systemd-run")
            measure.add(atd.time_ms(atd.AT, "now + 1 day", stdin="/bin/true\n"), of="at")


def _listing(run):
    count = run.sized(10_000)
    measure = run.measure(f"`aectl list` of {count:,} one-shots", "ms", beats={"atq": 5})
    with Aecron() as aecron, Atd() as atd:
        atd.hold(count)
        aecron.start()
        tomorrow = time.time() + 86400
        _add_all(aecron, [(name, "at", workload.rfc3339(tomorrow + 60 * i), "command", command)
                          for i, (name, _, command) in enumerate(workload.dormant(count))])
        if len(atd.run(atd.ATQ).splitlines()) != count:
            raise RuntimeError("atq does not list all the jobs")
        for _ in range(run.rounds * REPEATS // 2):
            measure.add(aecron.ctl_ms("list"))
            measure.add(atd.time_ms(atd.ATQ), of="atq")


def commands(run):
    for part in _adding, _listing:
        run.pace(5)
        part(run)


def pipeline(run):
    count = run.sized(100_000)
    measure = run.measure(f"Durable `JOB.ADD`, {count:,} pipelined", "a second", least=50_000)
    requests = [(name, "schedule", schedule, "command", command)
                for name, schedule, command in workload.dormant(count)]
    for _ in range(run.rounds):
        run.pace(4)
        with Aecron() as aecron:
            aecron.start()
            measure.add(count / _add_all(aecron, requests))
            aecron.expect_jobs(count)
