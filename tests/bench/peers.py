"""The other schedulers. Each is a product.Scheduler."""

import shutil
import subprocess
import sys
import time
from pathlib import Path

import places
import processes
import workload
from product import Scheduler

PACKAGES = ["cron", "busybox-static", "at", "task-spooler"]
SYSTEMD = "/lib/systemd/systemd"
YEAR_S = 365 * 86400


def fetch():
    """Unpack the packages into the build tree. They are never installed."""
    places.PEERS.mkdir(exist_ok=True)
    for package in PACKAGES:
        if not any(places.PEERS.glob(f"{package}_*.deb")):
            subprocess.run(["apt-get", "download", package], cwd=places.PEERS, check=True)
        subprocess.run(["dpkg", "-x", max(places.PEERS.glob(f"{package}_*.deb")), places.PEERS],
                       check=True)
    # Only root runs it, and the build tree is no place for a set-uid program.
    (places.PEERS / "usr/bin/at").chmod(0o755)


def versions():
    def output(*command):
        return subprocess.run(command, text=True, capture_output=True, check=False).stdout
    unpacked = [output("dpkg-deb", "-W", max(places.PEERS.glob(f"{package}_*.deb")))
                for package in PACKAGES]
    installed = output("dpkg-query", "-W", "systemd", "python3-apscheduler", "libev4")
    return ", ".join(line.replace("\t", " ") for line in "".join([*unpacked, installed]).split("\n")
                     if line)


class Crond(Scheduler):
    """It sleeps whole seconds, so the fraction of a second at which it starts adds to its lateness.

    prepare() and launch() let the caller choose that phase; schedule() takes the mean one.
    """

    def prepare(self, plan):
        when = f"{workload.utc(plan.slot):%M %H} * * *"
        self.write([(None, when, self.stamps.line())] * plan.count)

    def launch(self, phase):
        time.sleep((phase - time.time()) % 1)
        self.pid = self.spawn(*self.command())

    def schedule(self, plan):
        self.prepare(plan)
        self.launch(0.5)

    def hold(self, count):
        """Return the seconds until it first sleeps."""
        self.write(list(workload.dormant(count)))
        began = time.monotonic()
        self.pid = self.spawn(*self.command())
        processes.until(lambda: self.check() or "nanosleep" in processes.read(self.pid, "wchan"),
                        f"{self.name} to load")
        return time.monotonic() - began


class Cron(Crond):
    name = "Debian cron"
    TABLE_LINES = 5000

    def command(self):
        return [places.PEERS / "usr/sbin/cron", "-f"]

    def write(self, jobs):
        for first in range(0, len(jobs), self.TABLE_LINES):
            table = workload.as_crontab(jobs[first:first + self.TABLE_LINES], "root")
            (self.home / f"cron.d/table-{first}").write_text(table)


class Busybox(Crond):
    name = "busybox crond"
    MOST_JOBS = 65_000  # it ignores the lines of a table after about this many

    def command(self):
        return [places.PEERS / "bin/busybox", "crond", "-f", "-c", "/var/spool/cron/crontabs"]

    def write(self, jobs):
        (self.home / "spool/cron/crontabs/root").write_text(workload.as_crontab(jobs))


class Atd(Scheduler):
    name = "atd"
    AT = places.PEERS / "usr/bin/at"
    ATQ = places.PEERS / "usr/bin/atq"

    def __init__(self):
        super().__init__()
        self.queue = self.home / "spool/cron/atjobs"
        shutil.copytree(places.PEERS / "var/spool/cron", self.queue.parent, dirs_exist_ok=True)
        (self.queue / ".SEQ").write_text("0\n")
        for path in self.queue, self.queue / ".SEQ", self.queue.with_name("atspool"):
            shutil.chown(path, "daemon", "daemon")

    def schedule(self, plan):
        """at(1) queues one job, and the others are copies under the following numbers."""
        self.run(self.AT, "-M", "-t", f"{workload.utc(plan.slot):%Y%m%d%H%M}",
                 stdin=self.stamps.line() + "\n")
        first, = self.queue.glob("a*")
        for number in range(2, plan.count + 1):
            shutil.copy(first, self.queue / f"a{number:05x}{first.name[6:]}")
        (self.queue / ".SEQ").write_text(f"{plan.count:05x}\n")
        self.pid = self.spawn(places.PEERS / "usr/sbin/atd", "-f")

    def hold(self, count):
        self.schedule(workload.Plan(time.time() + YEAR_S, count))


class Systemd(Scheduler):
    """A user manager that sees only its own units and its own part of the cgroup tree."""

    name = "systemd"
    directives = []  # more for each service
    UNIT = "[Unit]\nDefaultDependencies=no\nStartLimitIntervalSec=0\n"
    ENTER = 'echo 0 >"$0/cgroup.procs" && exec unshare -C sh -c "$1"'
    START = ("mkdir -p /run/systemd/system /run/user/0 && mount -t cgroup2 none /sys/fs/cgroup && "
             f"exec {SYSTEMD} --user --unit=bench.target")

    def __init__(self):
        mounts = [line.split() for line in processes.read("self", "mounts").splitlines()]
        root = next(Path(mount[1]) for mount in mounts if mount[2] == "cgroup2")
        super().__init__()
        self.cgroup = root / f"aecron-bench-{self.home.name}"
        self.cgroup.mkdir()
        self.units = self.home / "units"
        self.units.mkdir()
        self.env.update(XDG_RUNTIME_DIR="/run/user/0", SYSTEMD_LOG_TARGET="null",
                        SYSTEMD_UNIT_PATH=f"{self.units}:/run/user/0/systemd/transient",
                        SYSTEMD_GENERATOR_PATH="/run/none",
                        SYSTEMD_ENVIRONMENT_GENERATOR_PATH="/run/none")

    def close(self):
        super().close()
        processes.remove_cgroup(self.cgroup)

    def schedule(self, plan):
        slot = workload.utc(plan.slot)
        calendar = f"{slot:%F %T} UTC"
        if plan.period_ms:
            period = plan.period_ms / 1e3
            calendar = f"*:*:{plan.slot % period:06.3f}/{period}"
        for i in range(plan.count):
            (self.units / f"job-{i}.timer").write_text(
                f"{self.UNIT}[Timer]\nAccuracySec=1us\nOnCalendar={calendar}\n")
            (self.units / f"job-{i}.service").write_text(
                f"{self.UNIT}[Service]\nExecStart={self.stamps.line()}\nStandardOutput=null\n" +
                "".join(f"{line}\n" for line in self.directives))
        (self.units / "bench.target").write_text(
            self.UNIT + "".join(f"Wants=job-{i}.timer\n" for i in range(plan.count)))
        self.pid = self.spawn("sh", "-c", self.ENTER, self.cgroup, self.START)
        socket = Path(f"/proc/{self.init}/root/run/user/0/systemd/private")
        processes.until(lambda: self.check() or socket.exists(), "systemd to listen")
        self.run("systemctl", "--user", "start", "bench.target")

    def hold(self, count):
        self.schedule(workload.Plan(time.time() + YEAR_S, count))


class APScheduler(Scheduler):
    name = "APScheduler"

    def schedule(self, plan):
        self.pid = self.spawn(sys.executable, places.SOURCE / "with_apscheduler.py", plan.slot,
                              plan.period_ms, plan.count, *self.stamps.argv(plan.shell))
        processes.until(lambda: self.check() or "ready" in self.log.read_text(), self.name)

    def hold(self, count):
        self.schedule(workload.Plan(time.time() + YEAR_S, count))


class Floor(Scheduler):
    name = "bare vfork"

    def schedule(self, plan):
        self.pid = self.spawn(places.BUILT / "floor", round(plan.slot * 1e3), plan.period_ms,
                              plan.count, *self.stamps.argv(plan.shell))
