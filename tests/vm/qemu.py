"""A qemu guest with one emulated CPU, one NVMe disk and no network.

Its serial ports are the console, the agent (guest/agent) and the witness. Jobs report to the
witness, so the host knows what really ran, whatever the guest's disk says after a power cut.
"""

import gzip
import json
import os
import shlex
import shutil
import signal
import socket
import subprocess
import sys
import time
import unittest

from harness import BUILD, wait_for

PARTS = BUILD / "vm"

# qemu is killed this many seconds after it starts, whatever becomes of the test.
LIFETIME = 600
PATIENCE = 120

# The kernel's own tests of timers and ciphers are slow, and fail on a busy host.
KERNEL_OPTIONS = "aecron.test-guest console=ttyS0 panic=-1 no_timer_check cryptomgr.notests"

# For a job's command.
REPORT = "echo $AECRON_JOB $AECRON_SLOT >/dev/ttyS2"


def until(condition, what):
    """wait_for(), but slow enough to leave the guest's CPU some time for its jobs."""
    return wait_for(lambda: condition() or time.sleep(0.2), what, PATIENCE)


class Guest:
    """Its disk and logs are in `home`, and last from one boot to the next."""

    def __init__(self, home):
        self.home = home
        self.disk = home / "disk"
        self.drive_options = ""
        self.qemu = self.agent = None

    def boot(self, *options, kernel_options=""):
        ours, theirs = socket.socketpair()
        command = [
            "timeout", "--foreground", "--signal=KILL", str(LIFETIME),
            "qemu-system-x86_64", "-nodefaults", "-no-user-config", "-no-reboot",
            "-accel", "tcg", "-m", "384", "-nic", "none", "-display", "none",
            # With no room for a second CPU, qemu 7.2's NVMe disk now and then loses a command.
            "-smp", "1,maxcpus=2",
            "-kernel", PARTS / "vmlinuz",
            "-append", f"{KERNEL_OPTIONS} {kernel_options}",
            "-drive", f"id=disk,if=none,format=raw,file=disk{self.drive_options}",
            "-device", "nvme,drive=disk,serial=1",
            "-chardev", "file,id=console,path=console,append=on", "-serial", "chardev:console",
            "-chardev", f"socket,id=agent,fd={theirs.fileno()}", "-serial", "chardev:agent",
            "-chardev", "file,id=witness,path=witness,append=on", "-serial", "chardev:witness",
            "-pidfile", "pid", *options]
        with ours, theirs:
            self.qemu = subprocess.Popen(command, cwd=self.home, stdin=subprocess.DEVNULL,
                                         pass_fds=[theirs.fileno()])
            ours.settimeout(PATIENCE)
            self.agent = ours.makefile("rwb")
        assert self.agent.readline() == b"ready\n", f"no boot; see {self.home}/console"

    def cut_power(self):
        """What the guest's kernel has not yet given to the disk is lost."""
        if self.qemu.poll() is None:
            os.kill(int((self.home / "pid").read_text()), signal.SIGKILL)
        self.qemu.wait()
        self.agent.close()
        self.qemu = None
        # A line that was cut short must not pass for a whole one, or run into the next.
        witness = self.home / "witness"
        os.truncate(witness, witness.read_bytes().rfind(b"\n") + 1)

    def attempt(self, script):
        """The exit status and output of a shell script."""
        self.agent.write(script.replace("\\", "\\\\").replace("\n", "\\n").encode() + b"\n")
        self.agent.flush()
        answer = self.agent.readline()
        assert answer, f"the guest is gone; see {self.home}/console"
        status, size = map(int, answer.split())
        return status, gzip.decompress(self.agent.read(size)).decode().strip()

    def sh(self, script):
        status, output = self.attempt(script)
        assert status == 0, f"{script}\nexited with {status}: {output}"
        return output

    def ctl(self, *words):
        return json.loads(self.sh(shlex.join(["aectl", "--json", *words])))

    def write_jobs(self, jobs):
        self.sh(f"printf %s {shlex.quote(json.dumps({'jobs': jobs}))} >/etc/aecron/jobs.d/t.yaml")

    def rows(self, job, result=None):
        """The job's history, oldest first."""
        rows = reversed(self.ctl("history", "--all", job))
        return [row for row in rows if result in (None, row["result"])]

    def wait_row(self, job, result):
        return until(lambda: self.rows(job, result), f"{job} to be {result}")[0]

    def start_run(self, job):
        self.ctl("run", job)
        until(lambda: self.witnessed(job), f"{job} to start")

    def settle(self):
        """Start nothing more and let runs end, so that history and witness can be compared."""
        self.sh("aectl pause --all")
        until(lambda: not any(map(self.ctl("status").get, ("running", "waiting"))), "runs to end")

    def witnessed(self, subject=None):
        """The pairs of words that the witness has had, or the second words that go with a first."""
        pairs = [tuple(line.split()) for line in (self.home / "witness").read_text().split("\n")]
        return [pair[1] if subject else pair for pair in pairs[:-1] if subject in (None, pair[0])]

    def wait_witness(self, subject, more):
        goal = len(self.witnessed(subject)) + more
        wait_for(lambda: len(self.witnessed(subject)) >= goal, f"{more} of {subject}", PATIENCE)


class SmallGuest(Guest):
    """Busybox and our programs, with the daemon's state on an ext4 disk."""

    def __init__(self, home):
        super().__init__(home)
        # Lazy initialisation would compete with the daemon for a throttled disk.
        subprocess.run(["/sbin/mke2fs", "-q", "-t", "ext4", "-E", "lazy_itable_init=0", self.disk,
                        "256M"], check=True, stdout=subprocess.DEVNULL)

    def boot(self, date="utc"):
        super().boot("-initrd", PARTS / "initramfs", "-rtc", f"base={date}")

    def start_daemon(self, first=":"):
        """`first` runs in the shell that starts it."""
        self.sh(f"{first}; aecrond >/dev/console 2>&1 & echo $! >/run/pid")
        until(lambda: self.attempt("aectl ping")[0] == 0, "the daemon to answer")

    def stop_daemon(self, how):
        self.sh(f"pid=$(cat /run/pid); kill -{how} $pid\n"
                "while [ -d /proc/$pid ]; do sleep 0.1; done")


class GuestTest(unittest.TestCase):
    """self.guest is not yet booted. Its console's log stays in vm/runs of the build tree."""

    guest_class = SmallGuest

    def setUp(self):
        home = PARTS / "runs" / self._testMethodName
        shutil.rmtree(home, ignore_errors=True)
        home.mkdir(parents=True)
        self.guest = self.guest_class(home)
        self.addCleanup(self.guest.disk.unlink)
        self.addCleanup(lambda: self.guest.qemu and self.guest.cut_power())

    @staticmethod
    def figures(text):
        """They go on the line that gets the check's outcome."""
        print(f"\n    {text}", end=" ... ", file=sys.stderr, flush=True)
