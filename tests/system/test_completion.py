"""Completion of aectl, by pressing Tab in each shell that is installed."""

import os
import pty
import select
import shutil
import subprocess
import unittest

from harness import AECTL, PATIENCE, SOURCE, DaemonTest, lines, wait_for

SCRIPTS = SOURCE / "contrib/completions"

SHELLS = {
    "bash": (["--norc", "--noprofile", "-i"], f". {SCRIPTS}/aectl"),
    "zsh": (["-f", "-i"], f"bindkey -e; fpath=({SCRIPTS} $fpath); autoload compinit; compinit -uD"),
    "fish": (["--no-config", "--private", "-i"],
             f"set fish_autosuggestion_enabled 0; source {SCRIPTS}/aectl.fish"),
}

# What is typed before Tab, and the words that the line then has.
CASES = [
    ("aectl hi", ["history"]),
    ("aectl why bac", ["why", "backup"]),
    ("aectl why 'bac", ["why", "backup"]),
    ('aectl why "bac', ["why", "backup"]),
    ("aectl 'why' oth", ["why", "other"]),
    ("aectl edit backup ", ["edit", "backup"]),
    ("aectl help wh", ["help", "why"]),
    ("aectl add job --overl", ["add", "job", "--overlap"]),
    ("aectl add job --catchup o", ["add", "job", "--catchup", "once"]),
    ("aectl add job --catchup=o", ["add", "job", "--catchup=once"]),
    ("aectl pause --reason 'a b' bac", ["pause", "--reason", "a b", "backup"]),
    (r"aectl pause --reason a\ b bac", ["pause", "--reason", "a b", "backup"]),
    (r"aectl import my\ cr", ["import", "my crontab"]),
    ("aectl import my\\ ", ["import", "my crontab"]),
    ("aectl import 'my cr", ["import", "my crontab"]),
]


class Completion(DaemonTest):
    def type_into(self, terminal, keys, result):
        """Type the keys, and return the lines of the file that they make."""
        def is_made():
            while select.select([terminal], [], [], 0)[0]:
                os.read(terminal, 65536)
            return lines(result)
        os.write(terminal, keys.encode())
        return wait_for(is_made, f"the shell to take {keys!r}")

    def try_cases(self, shell):
        if not shutil.which(shell):
            self.skipTest(f"{shell} is not installed")
        self.daemon.define(backup={}, base={}, other={}).start()
        (self.home / "my crontab").touch()
        flags, setup = SHELLS[shell]
        env = dict(self.daemon.env, PATH=f"{AECTL.parent}:/usr/bin:/bin", HOME=str(self.home),
                   TERM="dumb", INPUTRC="/dev/null")
        terminal, its_end = pty.openpty()
        process = subprocess.Popen(["setsid", "--ctty", shell, *flags], env=env, cwd=self.home,
                                   stdin=its_end, stdout=its_end, stderr=its_end)
        os.close(its_end)
        self.addCleanup(os.close, terminal)
        self.addCleanup(process.wait, PATIENCE)
        self.addCleanup(process.kill)
        self.type_into(terminal, f"{setup}; echo done >ready\n", self.home / "ready")
        for number, (typed, words) in enumerate(CASES):
            # Ctrl-A goes to the start of the line.
            keys = f"{typed}\t >new; mv new {number}\x01printf '%s\\n' \n"
            with self.subTest(typed):
                self.assertEqual(self.type_into(terminal, keys, self.home / str(number)),
                                 ["aectl", *words])

    def test_bash(self):
        self.try_cases("bash")

    def test_zsh(self):
        self.try_cases("zsh")

    def test_fish(self):
        self.try_cases("fish")

    def test_every_job_that_matches_is_offered(self):
        self.daemon.define(backup={}, base={}, other={}).start()
        offers = self.daemon.ctl("complete", "why", "ba").stdout.splitlines()
        self.assertCountEqual([offer.split("\t")[0] for offer in offers], ["backup", "base"])

    def test_a_daemon_that_is_down_is_no_error(self):
        done = self.daemon.ctl("complete", "why", "")
        self.assertEqual((done.stdout, done.stderr), ("", ""))


if __name__ == "__main__":
    unittest.main()
