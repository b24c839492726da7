"""Real daemons on private sockets, for the system tests.

The programs come from AECRON_BUILD: a build tree, or a prefix that they were installed under.
"""

import json
import os
import re
import shutil
import signal
import socket
import subprocess
import tempfile
import time
import unittest
from datetime import datetime
from pathlib import Path

BUILD = Path(os.environ["AECRON_BUILD"])
SOURCE = Path(os.environ.get("AECRON_SOURCE", Path(__file__).resolve().parents[2]))
AECROND = BUILD / "sbin/aecrond"
AECTL = BUILD / "bin/aectl"


def built_with(library):
    return f"{library}.so".encode() in (BUILD / "libexec/aecron/aecron-run").read_bytes()


# Only a failing test waits this long.
PATIENCE = 30

# A uid with no privileges.
STRANGER = 65534


def wait_for(condition, what=None, timeout=PATIENCE):
    """Return the first true value of condition()."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        if time.monotonic() > deadline:
            code = condition.__code__
            raise AssertionError(f"timed out: {what or (code.co_filename, code.co_firstlineno)}")
        time.sleep(0.02)
    return value


def epoch(text):
    """Unix seconds of a time in RFC 3339."""
    return datetime.fromisoformat(text).timestamp()


def millis(text):
    return round(epoch(text) * 1000)


def lines(path):
    return path.read_text().splitlines() if path.exists() else []


def is_alive(pid):
    """A zombie counts as dead, since not every PID 1 collects them."""
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


def process_file(pid, name):
    """The text of a file in /proc/PID, which is empty if the process has gone."""
    try:
        return Path(f"/proc/{pid}/{name}").read_text()
    except (FileNotFoundError, ProcessLookupError):
        return ""


def children(pid):
    return [int(child) for child in process_file(pid, f"task/{pid}/children").split()]


def wait_asleep(pid, seconds):
    """Wait for one spell that long in which the process never wakes.

    Other programs wake a daemon by changing /etc, so not every spell is quiet.
    """
    def switches():
        return [line for line in lines(Path(f"/proc/{pid}/status")) if "ctxt_switches" in line]

    def is_asleep():
        before = switches()
        time.sleep(seconds)
        return before and switches() == before
    wait_for(is_asleep, f"{seconds} s without a wake-up")


def can_run_as_stranger():
    return os.geteuid() == 0 and subprocess.run(["test", "-x", AECROND],
                                                user=STRANGER).returncode == 0


def jobs_yaml(**jobs):
    """A job file. A job with no trigger is manual, and one with no command does nothing."""
    def complete(job):
        triggered = job.keys() & {"schedule", "every", "at", "after", "on_calendar", "repeat_after",
                                  "after_boot"}
        return {"command": "true", **({} if triggered else {"schedule": "@manual"}), **job}
    return "jobs:\n" + "".join(f"  {name}: {json.dumps(complete(job))}\n"
                               for name, job in jobs.items())


class Gate:
    """Holds a job's command until the test lets it go, or the test's directory is removed."""

    def __init__(self, home, name="gate"):
        self.path = home / name
        self.path.touch()
        self.wait = f"while [ -e {self.path} ]; do sleep 0.05; done"

    def open(self):
        self.path.unlink()


class Refusal(Exception):
    """An error reply."""

    @property
    def code(self):
        return self.args[0].split()[0]


class Connection:
    """A RESP3 client. Strings that are not UTF-8 come back with surrogate escapes."""

    def __init__(self, path, hello=True):
        self.socket = socket.socket(socket.AF_UNIX)
        self.socket.settimeout(PATIENCE)
        self.stream = self.socket.makefile("rb")
        try:
            self.socket.connect(str(path))
            if hello:
                self.call("HELLO", 3)
        except BaseException:
            self.close()
            raise

    def close(self):
        self.stream.close()
        self.socket.close()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    @staticmethod
    def encode(*words):
        words = [w if isinstance(w, bytes) else os.fsencode(str(w)) for w in words]
        return b"*%d\r\n" % len(words) + b"".join(b"$%d\r\n%s\r\n" % (len(w), w) for w in words)

    def read(self):
        """The next reply; an error is returned, not raised."""
        line = self.stream.readline()
        if not line:
            raise ConnectionError("the daemon closed the connection")
        kind, text = chr(line[0]), os.fsdecode(line[1:-2])
        if kind == "_" or (kind in "$*" and text == "-1"):
            return None
        if kind == "$":
            return os.fsdecode(self.stream.read(int(text) + 2)[:-2])
        if kind in "*>":
            return [self.read() for _ in range(int(text))]
        if kind == "%":
            return {self.read(): self.read() for _ in range(int(text))}
        return {"+": str, "-": Refusal, ":": int, "#": "t".__eq__}[kind](text)

    def send(self, *words):
        self.socket.sendall(self.encode(*words))

    def call(self, *words):
        self.send(*words)
        reply = self.read()
        if isinstance(reply, Refusal):
            raise reply
        return reply

    def event(self):
        """The next event, after SUBSCRIBE."""
        return json.loads(self.read()[2])

    def pages(self, *words):
        items, cursor = [], "0"
        while True:
            cursor, page = self.call(*words, "CURSOR", cursor)
            items += page if isinstance(page, list) else [page]
            if cursor == "0":
                return items


class Daemon:
    """An aecrond with its settings, jobs.d, state and socket under `home`."""

    def __init__(self, home):
        self.home = home
        self.config = home / "aecrond.yaml"
        self.jobs = home / "jobs.d"
        self.state = home / "state"
        self.socket = home / "control.sock"
        self.log = home / "log"
        self.process = None
        self.programs = BUILD
        self.jobs.mkdir(parents=True)
        self.config.write_text("")
        self.env = dict(os.environ, AECRON_SOCKET=str(self.socket), TZ="UTC",
                        AECRON_STATE_DIR=str(self.state),
                        ASAN_OPTIONS=f"log_path={home}/sanitizer",
                        UBSAN_OPTIONS=f"log_path={home}/sanitizer:print_stacktrace=1")

    def command(self, *flags):
        return [self.programs / "sbin/aecrond", "--config", self.config, "--state-dir", self.state,
                *flags]

    def start(self, *flags, prefix=(), **popen):
        """Return once the daemon answers. `prefix` is a command that execs it."""
        with open(self.log, "a") as log:
            popen = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log, **popen}
            self.process = subprocess.Popen([*prefix, *self.command(*flags)], env=self.env, **popen)
        wait_for(self._answers, "the daemon to answer")
        return self

    def _answers(self):
        assert self.process.poll() is None, f"aecrond exited:\n{self.log.read_text()}"
        try:
            return self.call("PING") == "PONG"
        except (OSError, Refusal):
            return False

    def stop(self, how=signal.SIGTERM):
        self.process.send_signal(how)
        status, self.process = self.process.wait(PATIENCE), None
        assert status == (-how if how == signal.SIGKILL else 0), self.log.read_text()

    def restart(self, how=signal.SIGTERM):
        self.stop(how)
        return self.start()

    def helper(self, program):
        """The pid of the daemon's child that runs this program, once there is one."""
        return wait_for(lambda: [pid for pid in children(self.process.pid) if is_alive(pid)
                                 and process_file(pid, "comm") == f"{program}\n"], program)[0]

    def wait_writable(self):
        try:
            wait_for(lambda: self.call("STATUS")["store"] == "ok", "the database to be writable")
        except AssertionError as error:
            raise AssertionError(f"{error}: {self.call('STATUS')['problems']}") from error

    def write(self, text, name="jobs.yaml"):
        (self.jobs / name).write_text(text)

    def define(self, **jobs):
        self.write(jobs_yaml(**jobs))
        return self

    def refusal(self, *flags):
        """What a daemon says as it fails to start."""
        done = subprocess.run(self.command(*flags), env=self.env, capture_output=True, text=True,
                              timeout=PATIENCE)
        assert done.returncode == 1, done
        return done.stderr

    def connect(self):
        return Connection(self.socket)

    def call(self, *words):
        with self.connect() as connection:
            return connection.call(*words)

    def ctl(self, *args, status=0, **run):
        """Run aectl, and check its exit status unless that is None."""
        run = {"capture_output": True, "text": True, "timeout": PATIENCE, "env": self.env, **run}
        done = subprocess.run([self.programs / "bin/aectl", *map(str, args)], **run)
        assert status in (None, done.returncode), done
        return done

    def json(self, *args, **run):
        return json.loads(self.ctl("--json", *args, **run).stdout)

    def job(self, name):
        return self.call("JOB.SHOW", name)

    def names(self):
        with self.connect() as connection:
            return sorted(job["job"] for job in connection.pages("JOB.LIST"))

    def problems(self):
        return "\n".join(problem["message"] for problem in self.call("STATUS")["problems"])

    def output(self, run_id):
        """The start of what the run has printed so far."""
        return self.call("RUN.OUTPUT", run_id)["data"]

    def begin(self, job):
        """Run a job, and return the run's id once it has printed something."""
        run_id = self.call("JOB.RUN", job)
        wait_for(lambda: self.output(run_id), f"output from {job}")
        return run_id

    def ended(self, run_id):
        """The run's final row."""
        def final():
            row = self.call("RUN.INFO", run_id)
            return row["result"] not in ("waiting", "running") and row
        return wait_for(final, f"the end of run {run_id}")

    def run(self, job):
        return self.ended(self.call("JOB.RUN", job))

    def rows(self, job, result=None):
        """The job's history, oldest first."""
        with self.connect() as connection:
            rows = connection.pages("JOB.HISTORY", job)
        return [row for row in reversed(rows) if result in (None, row["result"])]

    def wait_rows(self, job, result, count=1):
        def enough():
            rows = self.rows(job, result)
            return rows if len(rows) >= count else None
        return wait_for(enough, f"{count} {result} of {job}")

    def why(self, job):
        return "\n".join(self.call("JOB.WHY", job)["sentences"])


class DaemonTest(unittest.TestCase):
    """self.daemon is not yet started. It and its runs are stopped when the test ends."""

    def setUp(self):
        os.umask(0o022)
        self.home = Path(tempfile.mkdtemp(prefix="aecron-", dir="/tmp"))
        self.home.chmod(0o755)
        self.addCleanup(shutil.rmtree, self.home, ignore_errors=True)
        self.daemon = self.new_daemon(self.home)

    def new_daemon(self, home):
        daemon = Daemon(home)
        self.addCleanup(self._finish, daemon)
        return daemon

    def assert_every_slot_once(self, job, every_ms):
        """Its rows cover consecutive slots, with no repeat, and no gap but a run about to start."""
        def is_unbroken():
            slots = [millis(row["slot"]) + i * every_ms
                     for row in self.daemon.rows(job) for i in range(row["count"])]
            self.assertEqual(slots, sorted(set(slots)))
            return slots == list(range(slots[0], slots[-1] + 1, every_ms))
        wait_for(is_unbroken, f"a row for every slot of {job}")

    def _finish(self, daemon):
        if process := daemon.process:
            # The second SIGINT ends the drain. Signals merge, so they are repeated.
            wait_for(lambda: process.send_signal(signal.SIGINT) or process.poll() is not None)
        reports = "".join(path.read_text() for path in daemon.home.glob("sanitizer.*"))
        # The search for leaks says this if its process is killed meanwhile.
        self.assertEqual(re.sub(r"==\d+==Unable to get registers .*\n", "", reports), "")
        if process:
            self.assertEqual(process.returncode, 0, daemon.log.read_text())
