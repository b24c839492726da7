"""The recipes of aecron-operations(7) do what the page says."""

import os
import pwd
import re
import unittest

import manual
from harness import AECTL, STRANGER, DaemonTest, Gate, can_run_as_stranger, lines, wait_for
from mocks import WebServer, at_least, needs_curl


def blocks(section):
    return manual.blocks("aecron-operations.7", section)


class Recipes(DaemonTest):
    def setUp(self):
        super().setUp()
        self.daemon.env["PATH"] = f"{AECTL.parent}:{self.daemon.env['PATH']}"
        hang = f"echo waiting for the table lock; {Gate(self.home).wait}"
        self.daemon.define(
            dump={"tags": ["billing"], "every": "40d", "command": hang},
            sync={"tags": ["web"], "every": "40d",
                  "command": "echo starting; echo rsync: connection timed out; exit 30"})

    def play(self, text, **run):
        """The commands' outputs. Where the page shows one, "..." stands for anything."""
        outputs = []
        for command, shown, output in manual.transcript(self, text, env=self.daemon.env, **run):
            pattern = ".*".join(map(re.escape, shown.split("..."))).replace("1042", r"\d+")
            if shown:
                self.assertRegex(output, f"(?s)^{pattern}$", command)
            outputs.append(output)
        return outputs

    def states(self):
        return [self.daemon.job(name)["state"] for name in ("dump", "sync")]

    def test_a_hung_job(self):
        run_id = self.daemon.start().begin("dump")
        look, stop = blocks("A hung job")
        ps, why, _ = self.play(look)
        self.assertRegex(ps, rf"dump +{run_id} .*running")
        self.assertIn("running", why)
        self.play(stop)
        self.assertEqual(self.daemon.ended(run_id)["result"], "killed")
        self.assertEqual(self.states(), ["paused", "scheduled"])

    def test_a_maintenance_window(self):
        self.daemon.start()
        hold, book, ask = blocks("A maintenance window")
        self.play(hold)
        self.assertEqual(self.states(), ["paused", "scheduled"])
        self.play(book)
        self.assertEqual(self.states(), ["scheduled", "scheduled"])
        for output in self.play(ask):
            self.assertIn("billing", output)

    def test_finding_an_error(self):
        self.daemon.start().run("sync")
        _, history = self.play(*blocks("Finding an error"))
        self.assertRegex(history, "sync .*failed")

    def test_nagios_and_prometheus(self):
        settings, checks = blocks("Nagios")
        stranger = {"user": STRANGER} if can_run_as_stranger() else {}
        group = pwd.getpwuid(STRANGER).pw_gid if stranger else os.getgid()
        self.daemon.config.write_text(settings.replace("nagios", str(group)).replace(
            "/var/lib/prometheus/node-exporter", str(self.home)))
        self.daemon.start().run("sync")
        self.play(checks, **stranger)
        wait_for(lambda: "aecron_health_status 2" in lines(self.home / "aecron.prom"))

    @needs_curl
    def test_chat_alerts(self):
        web = WebServer(self)
        settings, trial = blocks("Chat alerts")
        secret = self.home / "chat.env"
        secret.touch(0o600)
        secret.write_text(f"CHAT_URL={web.url}/hook\n")
        self.daemon.config.write_text(settings.replace("/etc/aecron", str(self.home)))
        self.daemon.start()
        self.play(trial)
        self.assertIn("sync", web.alerts()[0]["text"])
        self.daemon.run("sync")
        self.assertIn(b"connection timed out", at_least(2, web.accepted)[1].body)


if __name__ == "__main__":
    unittest.main()
