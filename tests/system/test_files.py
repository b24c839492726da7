"""Files as people save them, and the host's own: its zone and its accounts."""

import os
import re
import shutil
import subprocess
import unittest
from datetime import datetime
from pathlib import Path
from zoneinfo import ZoneInfo

from harness import DaemonTest, jobs_yaml, wait_for

ZONES = Path("/usr/share/zoneinfo")

YAML = """\
# Café
jobs:
  script:
    schedule: "0 0 1 jan *"
    command: |
      echo one
      echo two
  plain:
    every: 400d
    command: echo café
"""

CRONTAB = """\
# Café
MAILTO=""
WORD=café
0 0 1 jan * echo $WORD
"""


def around_lines(text, before="", after=""):
    return "".join(f"{before}{line}{after}\n" for line in text.splitlines())


HARMLESS = {
    "CRLF": lambda text: text.replace("\n", "\r\n").encode(),
    "BOM": lambda text: text.encode("utf-8-sig"),
    "Notepad": lambda text: text.strip().replace("\n", "\r\n").encode("utf-8-sig"),
    "no final newline": lambda text: text.strip().encode(),
    "blank lines": lambda text: f"\n  \n{text}\n\n  \n".encode(),
    "indented by a template": lambda text: around_lines(text, before="    ").encode(),
    "upper case month": lambda text: text.replace("jan", "JAN").encode(),
}

# Each comes with the text that its error must have, unless the file loads.
DOUBTFUL = {
    "UTF-16": (lambda text: text.replace("\n", "\r\n").encode("utf-16"), "UTF-16"),
    "Latin-1 comment": (lambda text: text.encode().replace("Café".encode(), b"Caf\xe9"), "UTF-8"),
    "lone CR": (lambda text: text.replace("\n", "\r").encode(), "(?i)carriage return|CR"),
    "tabs": (lambda text: text.replace("  ", "\t").replace("* e", "*\te").encode(), "tab"),
    "no-break space": (lambda text: text.replace("0 0", "0\xa00").encode(), "no-break"),
    "unfilled template": (lambda text: re.sub(r'"?0 0 1 jan \*"?', "{{ when }}", text).encode(),
                          "template"),
    "NUL padding": (lambda text: text.encode() + bytes(50), "NUL|control char"),
}


def can_mount():
    return os.geteuid() == 0 and shutil.which("unshare") and subprocess.run(
        ["unshare", "--mount", "true"], capture_output=True).returncode == 0


class Saving(DaemonTest):
    def check_ways_of_saving(self, flag, path, text):
        path.write_text(text)
        daemon = self.daemon.start(flag, path)

        def behaviour():
            return [(daemon.job(job)["next"], daemon.output(daemon.run(job)["id"]))
                    for job in daemon.names()]
        clean = behaviour()
        self.assertIn("café\n", [output for _, output in clean])
        for name, (save, cause) in {**{name: (save, None) for name, save in HARMLESS.items()},
                                    **DOUBTFUL}.items():
            with self.subTest(name):
                path.write_bytes(save(text))
                daemon.call("RELOAD")
                if cause and (problems := daemon.problems()):
                    self.assertRegex(problems, cause)
                else:
                    self.assertEqual((daemon.problems(), behaviour()), ("", clean))

    def test_yaml(self):
        self.check_ways_of_saving("--jobs", self.home / "jobs.yaml", YAML)

    def test_crontab(self):
        self.check_ways_of_saving("--crontab", self.home / "crontab", CRONTAB)

    def test_settings(self):
        daemon = self.daemon.define(job={"command": "echo $WORD"}).start()
        for name, save in HARMLESS.items():
            daemon.config.write_bytes(save(f"defaults:\n  env:\n    WORD: {name}\n"))
            daemon.ctl("reload")
            self.assertEqual(daemon.output(daemon.run("job")["id"]), f"{name}\n")

    def test_files_with_no_jobs_are_no_errors(self):
        for i, text in enumerate(["", "\ufeff", "# later\n", "---\n", "jobs:\n", "jobs: {}\n..."]):
            self.daemon.write(text, f"{i}.yaml")
        self.assertEqual(self.daemon.start().problems(), "")

    def test_which_files_of_a_directory_are_read(self):
        read, ignored = ["example.com.yaml", "a.yml", "B.YAML"], ["a.yaml.dpkg-old", "notes.txt"]
        for name in read + ignored:
            self.daemon.write(jobs_yaml(**{name: {}}), name)
        os.mkfifo(self.daemon.jobs / "pipe.yaml")
        self.assertEqual(self.daemon.start().names(), sorted(read))
        self.assertRegex(self.daemon.problems(), r"^\S+pipe\.yaml: error: .*regular file.*$")
        (self.daemon.jobs / "link.yaml").symlink_to(self.home)
        for command in ["reload"], ["check", self.daemon.jobs]:
            done = self.daemon.ctl(*command, status=1)
            for name in "pipe", "link":
                self.assertRegex(done.stdout + done.stderr, rf"{name}\.yaml: error: .*regular file")
        (self.daemon.jobs / "link.yaml").unlink()
        (self.daemon.jobs / "pipe.yaml").unlink()
        reasons = {Path(entry["file"]).name: entry["reason"]
                   for entry in self.daemon.json("check", self.daemon.jobs)["ignored"]}
        self.assertEqual([name for name in sorted(reasons) if reasons[name]], ignored)


@unittest.skipUnless(can_mount(), "needs a mount namespace")
class Host(DaemonTest):
    """The daemon has a directory of the test's as its /etc, and an empty /var/spool."""

    def setUp(self):
        super().setUp()
        self.etc = self.home / "etc"
        self.etc.mkdir()
        for name in "passwd", "group":
            shutil.copy(f"/etc/{name}", self.etc)
        del self.daemon.env["TZ"]

    def start(self):
        script = 'mount -t tmpfs -o mode=755 none /var/spool && mount --bind "$0" /etc && exec "$@"'
        return self.daemon.start(prefix=["unshare", "--mount", "sh", "-c", script, self.etc])

    def assert_moves_to(self, zone):
        def is_at_nine():
            slot = datetime.fromisoformat(self.daemon.job("local")["next"])
            return slot.isoformat() == slot.astimezone(ZoneInfo(zone)).replace(hour=9).isoformat()
        wait_for(is_at_nine, f"09:00 in {zone}")

    def test_with_no_tzdata_it_runs_in_utc_unless_the_host_names_another_zone(self):
        link, nowhere = self.etc / "localtime", self.home / "zoneinfo"
        self.daemon.env["TZDIR"] = str(nowhere)
        self.assertEqual(self.start().call("STATUS")["timezone"], "UTC")
        self.daemon.stop()
        link.symlink_to(nowhere / "Etc/UTC")
        self.start().stop()
        link.unlink()
        link.symlink_to(nowhere / "Asia/Tokyo")
        with self.assertRaisesRegex(AssertionError, "Asia/Tokyo; install tzdata"):
            self.start()
        self.daemon.process = None

    def test_jobs_follow_the_hosts_zone(self):
        link = self.etc / "localtime"
        link.symlink_to(ZONES / "Europe/Paris")
        self.daemon.config.write_text("auto_reload: false\n")
        self.daemon.define(local={"schedule": "0 9 29 2 *"},
                           fixed={"schedule": "0 9 29 2 *", "timezone": "Europe/Paris"})
        fixed = self.start().job("fixed")["next"]
        self.assert_moves_to("Europe/Paris")
        (self.etc / "new").symlink_to(ZONES / "Europe/London")
        (self.etc / "new").rename(link)
        self.assert_moves_to("Europe/London")
        wait_for(lambda: "Europe/London" in self.daemon.ctl("events").stdout)
        link.unlink()
        for zone in "Asia/Tokyo", "Asia/Kolkata":
            shutil.copy(ZONES / zone, link)
            self.assert_moves_to(zone)
        self.assertEqual(self.daemon.job("fixed")["next"], fixed)

    def test_jobs_follow_new_zone_data(self):
        directory = self.home / "zoneinfo"
        (directory / "Far").mkdir(parents=True)
        shutil.copy(ZONES / "Asia/Tokyo", directory / "Far/Away")
        self.daemon.env["TZDIR"] = str(directory)
        self.daemon.define(local={"schedule": "0 9 29 2 *", "timezone": "Far/Away"})
        self.start()
        self.assert_moves_to("Asia/Tokyo")
        shutil.copy(ZONES / "Asia/Kolkata", directory / "Far/Away.new")
        (directory / "Far/Away.new").rename(directory / "Far/Away")
        self.assert_moves_to("Asia/Kolkata")

    def test_without_auto_reload_a_crontab_brings_no_other_change_with_it(self):
        self.daemon.config.write_text("auto_reload: false\nsystem_crontabs: true\n")
        self.daemon.define(old={})
        daemon = self.start().define(pending={})
        daemon.config.write_text("")
        daemon.call("CRONTAB.SET", "", "0 0 29 2 * true\n")
        self.assertEqual(len(daemon.names()), 2)
        daemon.call("CRONTAB.DEL", "")
        self.assertEqual(daemon.names(), ["old"])

    def test_a_user_who_becomes_known_later(self):
        self.daemon.define(job={"every": "100ms", "user": "latecomer", "command": "id -u"})
        self.assertIn("latecomer", self.start().wait_rows("job", "error")[0]["reason"])
        with open(self.etc / "passwd", "a") as passwd:
            passwd.write("latecomer:x:61234:61234::/:/bin/sh\n")
        (self.etc / "pam.d").mkdir()
        (self.etc / "pam.d/other").write_text("".join(
            f"{kind} required pam_permit.so\n" for kind in ("auth", "account", "session")))
        self.assertEqual(self.daemon.output(self.daemon.wait_rows("job", "ok")[0]["id"]), "61234\n")


if __name__ == "__main__":
    unittest.main()
