"""Private mount, pid and network namespaces, which end with all that runs in them."""

import shutil
import subprocess
import tempfile
from pathlib import Path

import places
import processes

LIFETIME_S = 900
ENVIRONMENT = {"PATH": "/usr/sbin:/usr/bin:/sbin:/bin", "TZ": "UTC", "LANG": "C.UTF-8"}


class Sandbox:
    """Under `home`, cron.d is its /etc/cron.d and spool its /var/spool."""

    def __init__(self, lifetime_s=LIFETIME_S):
        self.home = Path(tempfile.mkdtemp(dir=places.SCRATCH))
        self.home.chmod(0o755)
        self.env = dict(ENVIRONMENT, HOME=str(self.home))
        self.log = self.home / "log"
        self.started = []
        for directory in "etc/pam.d", "etc.work", "spool/cron/crontabs":
            (self.home / directory).mkdir(parents=True)
        # All get the same PAM modules, so that none pays more for a session.
        for service in "cron", "atd", "aecron":
            shutil.copy(places.PEERS / "etc/pam.d/cron", self.home / "etc/pam.d" / service)
        (self.home / "etc/at.deny").touch()
        self.holder = subprocess.Popen(
            ["unshare", "-m", "-p", "-n", "-f", "--kill-child", "--mount-proc", "sh",
             places.SOURCE / "sandbox.sh", self.home, str(lifetime_s)],
            stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, env=self.env)
        with self.holder.stdout as said:
            if said.readline() != b"ready\n":
                raise RuntimeError("cannot make a sandbox; it needs namespaces and overlayfs")
        self.init, = processes.children(self.holder.pid)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def close(self):
        self.holder.kill()
        for process in self.holder, *self.started:
            process.wait()
        processes.until(lambda: not processes.read(self.init, "cmdline"), "a sandbox to end")
        shutil.rmtree(self.home)

    def _inside(self, command):
        return ["nsenter", "-t", str(self.init), "-m", "-p", "-n", *map(str, command)]

    def spawn(self, *command):
        """Start a program, and return its pid as we see it."""
        with open(self.log, "a") as log:
            entry = subprocess.Popen(self._inside(command), env=self.env, stdin=subprocess.DEVNULL,
                                     stdout=log, stderr=log)
        self.started.append(entry)
        return processes.until(lambda: self.check() or processes.children(entry.pid), "a start")[0]

    def check(self):
        """Fail if the latest program has ended."""
        if self.started[-1].poll() is not None:
            raise RuntimeError(f"{self.started[-1].args[6:]} ended: {self.log.read_text()[-800:]}")

    def run(self, *command, stdin=""):
        done = subprocess.run(self._inside(command), env=self.env, input=stdin, text=True,
                              capture_output=True, check=False)
        if done.returncode:
            raise RuntimeError(f"{command} failed: {done.stderr[-800:]}")
        return done.stdout

    def time_ms(self, *command, stdin=""):
        return float(self.run(places.BUILT / "stopwatch", *command, stdin=stdin))
