"""The installed programs need no build tree, and installing touches nothing of a user's."""

import os
import signal
import stat
import subprocess
import unittest

from harness import BUILD, DaemonTest, epoch, lines

JOBS = """
jobs:
  cron: {schedule: "* * * * * *", command: "readlink /proc/$PPID/exe"}
  quick: {every: 200ms, command: [echo, quick]}
  slow: {every: 40d, command: "true"}
"""


class Installed(DaemonTest):
    def test_the_installed_daemon_runs_jobs_and_keeps_them_through_a_crash(self):
        root = self.home / "root"
        env = {key: value for key, value in os.environ.items() if not key.startswith("MAKE")}
        subprocess.run(
            ["make", "-s", "-C", BUILD, "install", f"DESTDIR={root}"],
            env=env,
            check=True,
            capture_output=True,
        )
        files = [path for path in root.rglob("*") if path.is_file()]
        self.assertEqual([path for path in files if "etc" in path.relative_to(root).parts], [])
        self.assertFalse(any(path.stat().st_mode & (stat.S_ISUID | stat.S_ISGID) for path in files))
        self.assertLessEqual(
            {"aecrond.8", "aectl.1", "aecron.yaml.5"}, {path.name for path in files}
        )

        daemon, once = self.daemon, self.home / "once"
        daemon.programs = next(root.rglob("sbin/aecrond")).parents[1]
        daemon.write(JOBS)
        daemon.start().ctl("add", "once", "--at", "+1s", "--", f"echo ran >> {once}")
        for job in ("cron", "quick", "once"):
            daemon.wait_rows(job, "ok")
        run = daemon.rows("cron", "ok")[0]["id"]
        self.assertIn(str(root), daemon.ctl("logs", "cron", "--run", run).stdout)
        self.assertEqual(epoch(daemon.job("slow")["next"]) % (40 * 86400), 0)

        before = len(daemon.rows("quick", "ok"))
        daemon.restart(signal.SIGKILL).wait_rows("quick", "ok", before + 3)
        self.assertEqual((daemon.job("once")["state"], lines(once)), ("done", ["ran"]))


if __name__ == "__main__":
    unittest.main()
