"""The log as tools read it: JSON, and the native protocol of systemd's journal."""

import json
import os
import random
import socket
import subprocess
import threading
import unittest
from pathlib import Path

import sandbox
from harness import DaemonTest, lines, wait_for

JOURNALD = Path("/usr/lib/systemd/systemd-journald")
SOCKET = Path("/run/systemd/journal/socket")  # in the /run of the test's own mount namespace


class Json(DaemonTest):
    def run_once(self, command, **keys):
        """The run's history entry, and all of the log."""
        self.daemon.define(job={"command": command, **keys})
        row = self.daemon.start("--container", "--log-format", "json").run("job")
        self.stored = self.daemon.output(row["id"])
        self.daemon.stop()
        return row, [json.loads(line) for line in self.daemon.log.read_bytes().splitlines()]

    def test_output_has_its_stream_and_the_run_its_figures(self):
        row, log = self.run_once(r"echo out; printf '\42a\\\tb\033\377' >&2; exit 3")
        self.assertCountEqual([(line["job"], line["run"], line["stream"], line["message"])
                               for line in log if "stream" in line],
                              [("job", row["id"], "stdout", "out"),
                               ("job", row["id"], "stderr", '"a\\\tb\\x1b\\xff')])
        end, = [line for line in log if "result" in line]
        self.assertEqual([end[key] for key in "level run result exit_code duration_ms".split()],
                         ["warning", row["id"], "failed", 3, row["duration_ms"]])
        self.assertEqual(len(self.stored), 11)

    def test_a_signal_is_no_exit_code(self):
        end, = [line for line in self.run_once("kill -9 $$")[1] if "result" in line]
        self.assertEqual((end["signal"], end.get("exit_code")), (9, None))

    def test_long_lines_are_split_into_whole_objects(self):
        chance = random.Random(6)
        texts = ["".join(chance.choices('"\\\té€x', k=chance.randrange(9000))) for _ in range(20)]
        (self.home / "text").write_text("\n".join(texts))
        _, log = self.run_once(f"cat {self.home}/text")
        self.assertEqual("".join(line["message"] for line in log if "stream" in line),
                         "".join(texts))
        self.assertLess(max(map(len, self.daemon.log.read_bytes().splitlines())), 4096)

    def test_a_secret_is_masked_on_each_stream(self):
        (self.home / "env").write_text("TOKEN=hunter2hunter2\n")
        self.run_once("printf hunter2 >&2; echo $TOKEN; sleep 0.1; echo hunter2 >&2",
                      env_file=f"{self.home}/env")
        self.assertNotIn("hunter2", self.daemon.log.read_text() + self.stored)


class JournalTest(sandbox.HostTest):
    def start_as_service(self, settings=""):
        self.daemon.config.write_text(settings)
        self.daemon.log.touch()
        info = self.daemon.log.stat()
        self.daemon.env["JOURNAL_STREAM"] = f"{info.st_dev}:{info.st_ino}"
        return self.daemon.start()


class MockJournal(JournalTest):
    def listen(self):
        SOCKET.parent.mkdir(parents=True)
        journal = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
        self.addCleanup(journal.close)
        journal.bind(str(SOCKET))
        return journal

    def collect(self):
        """A list that grows by the fields of each entry."""
        journal, entries = self.listen(), []

        def read():
            while datagram := journal.recv(8192):
                entries.append(dict(line.split("=", 1) for line in datagram.decode().splitlines()))
        reader = threading.Thread(target=read)
        reader.start()
        self.addCleanup(reader.join)
        self.addCleanup(journal.shutdown, socket.SHUT_RD)
        return entries

    def test_only_roots_output_is_copied_and_only_when_asked(self):
        entries = self.collect()
        self.daemon.define(job={"command": r"printf 'one\nPRIORITY=0\n' >&2; seq 500"})
        self.start_as_service().run("job")
        self.daemon.config.write_text("journal_output: true\n")
        self.daemon.ctl("reload")
        self.run_as("alice", "aectl", "add", "own", "--schedule", "@manual", "--", "echo private")
        self.run_as("alice", "aectl", "run", "--wait", "own")
        run = str(self.daemon.run("job")["id"])
        wait_for(lambda: [e for e in entries if e["MESSAGE"] == "500"])
        self.assertEqual([(e["AECRON_JOB"], e["AECRON_RUN"], e["PRIORITY"], e["MESSAGE"])
                          for e in entries if "AECRON_STREAM" in e],
                         [("job", run, "6", str(text))
                          for text in ("one", "PRIORITY=0", *range(1, 501))])
        self.assertIn("alice/own", [entry.get("AECRON_JOB") for entry in entries])

    def test_a_journal_that_is_stuck_holds_up_nothing(self):
        self.listen()
        self.daemon.define(job={"command": "seq 5000"}, bad={"command": "false"})
        row = self.start_as_service("journal_output: true\n").run("job")
        self.assertEqual(row["result"], "ok")
        self.assertRegex(row["reason"], r"\d+ lines were not copied to the journal")
        for _ in range(20):
            self.daemon.run("bad")
        self.assertRegex(self.daemon.log.read_text(), r"(?m)^<4>warning: bad: run \d+ failed")

    def test_an_inherited_variable_does_not_divert_the_log(self):
        entries = self.collect()
        self.daemon.env["JOURNAL_STREAM"] = "1:1"
        self.daemon.define(job={}).start().run("job")
        self.assertRegex(lines(self.daemon.log)[0], r"^\d{4}-")
        self.assertEqual(entries, [])


@unittest.skipUnless(JOURNALD.exists(), "needs systemd-journald")
class RealJournal(JournalTest):
    def test_journalctl_selects_by_priority_and_by_job(self):
        sandbox.put("/etc/machine-id", "0123456789abcdef0123456789abcdef\n")
        sandbox.put("/etc/systemd/journald.conf.d/zz.conf",
                    "[Journal]\nStorage=volatile\nReadKMsg=no\nAudit=\nForwardToWall=no\n")
        journald = subprocess.Popen([JOURNALD], stderr=subprocess.DEVNULL,
                                    env={"PATH": os.environ["PATH"]})
        self.addCleanup(journald.wait)
        self.addCleanup(journald.kill)
        wait_for(SOCKET.exists)
        self.daemon.define(good={"command": "echo fine"}, bad={"command": "exit 7"})
        self.start_as_service("journal_output: true\n").run("good")
        run = self.daemon.run("bad")["id"]

        def entries(*words):
            done = subprocess.run(["journalctl", "-D", "/run/log/journal", "-o", "json", *words],
                                  capture_output=True, text=True)
            return [json.loads(line) for line in done.stdout.splitlines()]
        failure, = wait_for(lambda: entries("-p", "warning", f"AECRON_RUN={run}"))
        self.assertEqual([failure[f"AECRON_{key}"] for key in ("JOB", "RESULT", "EXIT_CODE")],
                         ["bad", "failed", "7"])
        self.assertIn("fine", [entry["MESSAGE"] for entry in entries("AECRON_JOB=good")])
        self.assertEqual(entries("-p", "warning", "AECRON_JOB=good"), [])


if __name__ == "__main__":
    sandbox.main()
