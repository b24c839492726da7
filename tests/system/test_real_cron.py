"""aecrond beside Debian's own cron, at, anacron and busybox, which are unpacked in the build tree.

cron starts jobs only on the minute, so this is not among the tests of `make check`:
`make check-cron` runs it.
"""

import json
import shutil
import subprocess
import time
from pathlib import Path

import sandbox
from harness import PATIENCE, wait_for
from sandbox import SPOOL, HostTest, mails, put

PEERS = sandbox.BUILD_TREE / "tests/system/peers"
SEEN = Path("/var/spool/seen")

# The probe is the job's SHELL, so it sees exactly the arguments and environment that were passed.
PROBE = """#!/usr/bin/python3 -IS
import json, os, sys
with open("/proc/self/environ") as file:
    env = dict(pair.split("=", 1) for pair in file.read().split("\\0") if pair)
seen = {"args": sys.argv[1:], "stdin": sys.stdin.read(), "directory": os.getcwd(), "env": env,
        "ids": [os.getresuid(), os.getresgid(), sorted(set(os.getgroups()) | {os.getgid()})],
        "umask": os.umask(0), "nice": os.nice(0)}
with open(draft := f"/var/spool/seen/{os.getpid()}", "w") as file:
    json.dump(seen, file)
os.rename(draft, draft + ".json")
"""

USERS_TABLE = r"""* * * * * /run/probe shell-defaults "two  words" ~ $LOGNAME
* * * * * echo mail to the owner; echo and from stderr >&2
* * * * * false
SHELL=/run/probe
* * * * * plain "quoted  words" # and no comment
* * * * * input%one%two \% three
* * * * * input-in-quotes "a%b"
* * * * * input-with-its-own-end%one%
* * * * * escapes 100\% a\\b c\d
*/1 0-23 1-31 jan-dec sun-sat	fields
PLAIN = two words
QUOTED="  indented"
SINGLE='a "b"'
UNEXPANDED=$HOME:~/bin
EMPTY=""
COMMENT=a # b
PATH=/opt/bin:/bin
LOGNAME=somebody
* * * * * settings
HOME=/var/spool
PLAIN=again
* * * * * home
SHELL=/bin/sh
MAILTO=a@example.org,bob
CONTENT_TYPE=text/plain; charset=ISO-8859-1
* * * * * printf 'mail to a list\n.\nends here\n'
MAILTO=""
* * * * * echo no mail
"""
SYSTEM_TABLE = """* * * * * bob echo mail from a system table
SHELL=/run/probe
* * * * * root system-root
* * * * * bob system-user%input
"""
PACKAGE_TABLE = "* * * * * carol /run/probe package\n"
PROBES, MAILS = 12, 3

# The variables that aecron adds, as aecron-migrate(7) says. It also takes the PATH of
# /etc/environment, which Debian's cron ignores.
ADDED = {"AECRON_JOB", "AECRON_RUN_ID", "AECRON_ATTEMPT", "AECRON_SLOT", "AECRON_OUTPUT", "USER",
         "LANG", "TZ"}


def probes():
    return [json.loads(path.read_text()) for path in SEEN.glob("*.json")]


def gist(mail):
    message = mail["message"]
    return (message.get_payload(decode=True), mail["uid"], message["Subject"],
            message["To"].replace(" ", ""), message.get_content_type())


class PeerTest(HostTest):
    maxDiff = None

    def setUp(self):
        super().setUp()
        SEEN.mkdir()
        SEEN.chmod(0o1777)
        SPOOL.mkdir(parents=True)
        put("/run/probe", PROBE, 0o755)
        put("/etc/environment", "SITE=1\nPLAIN=site\nPATH=/site:/usr/bin:/bin\n")
        put("/etc/default/locale", "LANG=C.utf8\n")

    def start_peer(self, program, *args):
        peer = subprocess.Popen([PEERS / program, *args], env={"PATH": "/usr/bin:/bin"})
        self.addCleanup(peer.wait)
        self.addCleanup(peer.kill)
        return peer


class Cron(PeerTest):
    def take(self):
        """The records that one run of each crontab line has left."""
        wait_for(lambda: len(probes()) >= PROBES and len(mails()) >= MAILS,
                 timeout=60 + PATIENCE)
        seen, sent = probes(), mails()
        for path in (*SEEN.iterdir(), *Path("/var/spool/sent").iterdir()):
            path.unlink()
        self.assertEqual((len(seen), len(sent)), (PROBES, MAILS))
        return {" ".join(job["args"]): job for job in seen}, sorted(map(gist, sent))

    def test_jobs_see_and_send_the_same_under_both_and_never_run_twice(self):
        shutil.copy(PEERS / "etc/pam.d/cron", "/etc/pam.d")
        put(SPOOL / "alice", USERS_TABLE, 0o600, "alice")
        put("/etc/crontab", SYSTEM_TABLE)
        put("/etc/cron.d/package", PACKAGE_TABLE)
        # Both daemons must be up before the minute turns.
        wait_for(lambda: time.time() % 60 < 50)
        jobs = self.daemon.start_with_crontabs().listing()
        cron = self.start_peer("usr/sbin/cron", "-f")
        their_jobs, their_mail = self.take()
        for job in jobs:
            [row] = self.daemon.rows(job)
            self.assertIn("another cron daemon", row["reason"])
        cron.terminate()
        wait_for(lambda: not self.daemon.problems())
        for job in jobs:
            self.daemon.finish(job)
        our_jobs, our_mail = self.take()

        self.assertEqual(our_mail, their_mail)
        self.assertCountEqual(our_jobs, their_jobs)
        for name, theirs in their_jobs.items():
            with self.subTest(name):
                ours = our_jobs[name]
                for added in ADDED - set(theirs["env"]):
                    del ours["env"][added]
                if theirs["env"]["PATH"] == "/usr/bin:/bin":
                    theirs["env"]["PATH"] = "/site:/usr/bin:/bin"
                self.assertEqual(ours, theirs)


class Others(PeerTest):
    def test_busybox_is_left_the_spool(self):
        put(SPOOL / "alice", "0 0 1 1 * true\n", 0o600, "alice")
        put("/etc/crontab", "0 0 1 1 * root true\n")
        jobs = self.daemon.start_with_crontabs().listing()
        self.start_peer("bin/busybox", "crond", "-f")
        wait_for(lambda: "busybox" in self.daemon.problems())
        self.assertEqual([job["owner"] for name, job in jobs.items()
                          if "does not run it" in self.daemon.why(name)], ["alice"])

    def test_debians_own_crontabs_run_the_daily_directory_once(self):
        def runs():
            count = 0
            for name in self.daemon.listing():
                command = self.daemon.call("JOB.EXPORT", name)
                if "cron.daily" in str(command) and "does not run it" not in self.daemon.why(name):
                    count += self.daemon.finish(name)["output"].count("it ran")
            return count
        for table in ("crontab", "anacrontab"):
            shutil.copy(PEERS / "etc" / table, "/etc")
        put("/etc/cron.daily/script", "#!/bin/sh\necho it ran\n", 0o755)
        # After the crontab's 06:25, a daemon's first start would leave today's run to cron.
        self.daemon.env["TZ"] = f"NIGHT{time.gmtime().tm_hour - 2}"
        self.daemon.start_with_crontabs()
        self.assertEqual(runs(), 1)
        shutil.copy(PEERS / "usr/sbin/anacron", "/usr/sbin")
        self.assertEqual(runs(), 0)
        self.run_as("root", "/usr/sbin/anacron", "-dn", "-S", self.home / "root", "cron.daily")
        self.assertEqual(sum("\nit ran\n" in mail["text"] for mail in mails()
                             if "Anacron" in mail["message"]["Subject"]), 1)

    def test_each_crontab_lists_what_the_other_installed(self):
        self.daemon.start_with_crontabs()
        programs = "crontab", PEERS / "usr/bin/crontab"
        for writer, reader in (programs, reversed(programs)):
            table = f"# from {writer}\n0 0 1 1 * true\n"
            self.run_as("root", writer, "-u", "alice", "-", input=table)
            self.assertEqual(self.run_as("root", reader, "-u", "alice", "-l").stdout, table)

    def test_a_job_of_debians_at_is_listed_alike_and_runs_after_import(self):
        spool = Path("/var/spool/cron/atjobs")
        put(spool / ".SEQ", "0\n", 0o600)
        for path in (spool, spool / ".SEQ"):
            shutil.chown(path, "daemon", "daemon")
        at = PEERS / "usr/bin/at"
        theirs = self.run_as("root", at, "9am", "2050-03-01", input="/run/probe at\n", cwd="/etc",
                             umask=0o027, env={"WORDS": "it's $a\nb"})
        queue = self.run_as("root", at, "-l").stdout
        self.daemon.start().ctl("import", "--format", "atd")
        self.assertEqual(self.run_as("root", "atq").stdout, queue)
        self.assertEqual(self.run_as("root", at, "-l").stdout, "")
        self.daemon.finish("at-1")
        [seen] = probes()
        self.assertEqual((seen["directory"], seen["umask"], seen["env"]["WORDS"]),
                         ("/etc", 0o027, "it's $a\nb"))
        ours = self.run_as("root", "at", "9am", "2050-03-01").stderr
        self.assertEqual(ours.replace("job 2", "job 1").splitlines(),
                         theirs.stderr.splitlines()[:2])


if __name__ == "__main__":
    sandbox.main()
