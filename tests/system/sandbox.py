"""A host of the tests' own, with users, in private mount and pid namespaces.

A script derives its cases from HostTest and ends in sandbox.main(). Without root or namespaces they
are skipped. Each case gets a fresh /etc, /usr/sbin, /run, /var/lib and /var/spool, with no cron
jobs, no anacron, and a sendmail that only keeps what it is given.
"""

import email
import json
import os
import shutil
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

from harness import AECROND, BUILD, PATIENCE, SOURCE, Connection, Daemon, DaemonTest, wait_for

# Inside, harness.BUILD is a copy of the programs that every user can reach.
INSIDE = "AECRON_BUILD_TREE" in os.environ
BUILD_TREE = Path(os.environ.get("AECRON_BUILD_TREE", BUILD))
COMPAT = BUILD / "libexec/aecron"
SPOOL = Path("/var/spool/cron/crontabs")

UIDS = {"root": 0, "alice": 61001, "bob": 61002, "carol": 61003}
CREW_GID = 61100  # alice's second group

UNSHARE = ["unshare", "--mount", "--pid", "--fork", "--kill-child", "--mount-proc"]
OVERLAID = ["/etc", "/usr/sbin"]
EMPTIED = ["/run", "/var/lib", "/var/spool"]

SENDMAIL = """#!/usr/bin/python3 -IS
import json, os, sys, time
mail = {"args": sys.argv[1:], "uid": os.getuid(), "text": os.fsdecode(sys.stdin.buffer.read())}
path = f"/var/spool/sent/{time.monotonic_ns():020}-{os.getpid()}"
with open(path, "w") as file:
    json.dump(mail, file)
os.rename(path, path + ".json")
"""


def put(path, text, mode=0o644, owner="root"):
    """Replace a file in one step."""
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}~")
    draft.write_bytes(os.fsencode(text))
    os.chown(draft, UIDS[owner], UIDS[owner])
    draft.chmod(mode)
    return draft.rename(path)


def identity(user):
    """The arguments that make subprocess run a program as this user."""
    groups = [CREW_GID] if user == "alice" else []
    return {"user": UIDS[user], "group": UIDS[user], "extra_groups": groups}


def mails():
    """What sendmail got, oldest first: its `args` and `uid`, the `text` and that as a `message`."""
    paths = sorted(Path("/var/spool/sent").glob("*.json"))
    found = [json.loads(path.read_text()) for path in paths]
    return [dict(mail, message=email.message_from_string(mail["text"])) for mail in found]


class HostDaemon(Daemon):
    """Root's aecrond in its default places."""

    def __init__(self, home):
        super().__init__(home)
        self.config = put("/etc/aecron/aecrond.yaml", "")
        self.jobs = Path("/etc/aecron/jobs.d")
        self.jobs.mkdir()
        self.state = Path("/var/lib/aecron")
        self.socket = Path("/run/aecron/control.sock")
        del self.env["AECRON_SOCKET"], self.env["AECRON_STATE_DIR"]

    def command(self, *flags):
        return [AECROND, *flags]

    def connect(self, user="root"):
        os.seteuid(UIDS[user])
        try:
            return Connection(self.socket)
        finally:
            os.seteuid(0)

    def call(self, *words, user="root"):
        with self.connect(user) as connection:
            return connection.call(*words)

    def start_with_crontabs(self, settings=""):
        self.config.write_text("system_crontabs: true\n" + settings)
        return self.start()

    def listing(self, user="root"):
        """The jobs that this user sees, by what the user calls them."""
        with self.connect(user) as connection:
            return {job["job"]: job for job in connection.pages("JOB.LIST")}

    def problems(self, user="root"):
        return "\n".join(item["message"] for item in self.call("STATUS", user=user)["problems"])

    def finish(self, job):
        """Run the job now, and give its row with its `output`."""
        run = self.call("JOB.RUN", job)
        wait_for(lambda: self.call("RUN.OUTPUT", run, "OFFSET", 2**30, "WAIT")["done"])
        return dict(self.call("RUN.INFO", run), output=self.call("RUN.OUTPUT", run)["data"])


@unittest.skipUnless(INSIDE, "needs root, namespaces and overlayfs")
class HostTest(DaemonTest):
    """self.daemon is a HostDaemon, not yet started. Users' homes are self.home / NAME."""

    def new_daemon(self, home):
        if home != self.home:
            return super().new_daemon(home)
        self._mount_all()
        self._clear_cron()
        self._add_users()
        daemon = HostDaemon(home)
        self.addCleanup(self._finish, daemon)
        return daemon

    @staticmethod
    def remove_user(name):
        entries = Path("/etc/passwd").read_text().splitlines(True)
        put("/etc/passwd", "".join(line for line in entries if not line.startswith(f"{name}:")))

    def run_as(self, user, *command, status=0, env=(), **run):
        """Run a program as after a login, with ours first in PATH. A `status` of None is any."""
        env = {"PATH": f"{COMPAT}:{BUILD}/bin:/usr/bin:/bin", "HOME": str(self.home / user),
               "USER": user, "LOGNAME": user, "TZ": "UTC", **dict(env)}
        run = {"capture_output": True, "text": True, "timeout": PATIENCE, "input": "",
               "cwd": self.home / user, **identity(user), **run}
        done = subprocess.run(list(map(str, command)), env=env, **run)
        self.assertIn(status, (None, done.returncode), done)
        return done

    def mount(self, source, target, *flags):
        """Until the end of the case."""
        subprocess.run(["mount", "-n", *flags, source, target], check=True)
        self.addCleanup(subprocess.run, ["umount", "-n", "--lazy", target], check=True)

    def mount_overlay(self, target):
        upper, work = (tempfile.mkdtemp(dir=self.home / "layers") for _ in range(2))
        os.chmod(upper, 0o755)
        self.mount("overlay", target, "-t", "overlay",
                   "-o", f"lowerdir={target},upperdir={upper},workdir={work}")

    def _mount_all(self):
        (self.home / "layers").mkdir()
        self.mount("tmpfs", self.home / "layers", "-t", "tmpfs", "-o", "mode=700")
        for target in OVERLAID:
            self.mount_overlay(target)
        for target in EMPTIED:
            self.mount("tmpfs", target, "-t", "tmpfs", "-o", "mode=755")

    def _clear_cron(self):
        for pattern in ("etc/cron*", "etc/anacrontab", "etc/at.*", "etc/aecron",
                        "usr/sbin/anacron"):
            for path in list(Path("/").glob(pattern)):
                shutil.rmtree(path) if path.is_dir() and not path.is_symlink() else path.unlink()
        Path("/etc/cron.d").mkdir()
        put("/etc/pam.d/aecron", (SOURCE / "etc/aecron.pam").read_text())
        put("/usr/sbin/sendmail", SENDMAIL, 0o755)
        Path("/var/spool/sent").mkdir()
        Path("/var/spool/sent").chmod(0o1777)

    def _add_users(self):
        passwd, shadow = ("".join(line for line in Path(path).read_text().splitlines(True)
                                  if line.split(":")[0] not in UIDS)
                          for path in ("/etc/passwd", "/etc/shadow"))
        group = Path("/etc/group").read_text() + f"crew:x:{CREW_GID}:alice\n"
        for name, uid in UIDS.items():
            (self.home / name).mkdir(0o700)
            os.chown(self.home / name, uid, uid)
            passwd = f"{name}:x:{uid}:{uid}::{self.home / name}:/bin/sh\n" + passwd
            shadow += f"{name}:*:19000:0:99999:7:::\n"
            group += f"{name}:x:{uid}:\n" if uid else ""
        put("/etc/passwd", passwd)
        put("/etc/group", group)
        put("/etc/shadow", shadow, 0o600)


def _is_possible():
    probe = "mount -n -t tmpfs tmpfs /run && mount -n -t overlay -o lowerdir=/etc:/run overlay /etc"
    return (os.geteuid() == 0 and shutil.which("unshare") and
            subprocess.run([*UNSHARE, "sh", "-c", probe], capture_output=True).returncode == 0)


def _enter():
    with tempfile.TemporaryDirectory(prefix="aecron-", dir="/tmp") as prefix:
        for directory in ("bin", "sbin", "libexec/aecron"):
            shutil.copytree(BUILD / directory, Path(prefix, directory), symlinks=True)
        subprocess.run(["chmod", "-R", "a+rX,go-w", prefix], check=True)
        env = dict(os.environ, AECRON_BUILD=prefix, AECRON_BUILD_TREE=str(BUILD))
        return subprocess.run([*UNSHARE, sys.executable, "-B", *sys.argv], env=env).returncode


def _reap_until(child):
    while (ended := os.wait())[0] != child:
        continue
    return os.waitstatus_to_exitcode(ended[1])


def main():
    """unittest.main(), in the namespaces. What the tests leave running ends with them."""
    if not INSIDE and _is_possible():
        sys.exit(_enter())
    if INSIDE:
        # Only the first process of a new pid namespace may go on to mount things.
        assert os.getpid() == 1, "AECRON_BUILD_TREE is set outside the sandbox"
        if child := os.fork():
            sys.exit(_reap_until(child))
    unittest.main()
