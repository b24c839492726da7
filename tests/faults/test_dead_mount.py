"""A mount that never answers stops nothing but the file that is on it.

The mount is a FUSE file system whose server is the test, which never reads a request.
"""

import ctypes
import os
import re
import select
import signal
import struct
import threading
import unittest
from contextlib import contextmanager

import sandbox
from harness import Refusal, children, jobs_yaml, process_file, wait_for
from rig import FaultTest, wait_runs, write_jobs

LIBC = ctypes.CDLL(None, use_errno=True)
MNT_DETACH = 2
FUSE_GETATTR, FUSE_INIT = 3, 26


@contextmanager
def dead_mount(directory):
    """At the end, calls that are waiting fail, and the directory is as it was."""
    try:
        server = os.open("/dev/fuse", os.O_RDWR)
    except OSError as error:
        raise unittest.SkipTest(f"needs FUSE: {error}")
    try:
        options = f"fd={server},rootmode=40000,user_id=0,group_id=0".encode()
        if LIBC.mount(b"dead", bytes(directory), b"fuse", ctypes.c_ulong(0), options) != 0:
            raise unittest.SkipTest(f"needs FUSE: {os.strerror(ctypes.get_errno())}")
        yield server
    finally:
        os.close(server)
        LIBC.umount2(bytes(directory), MNT_DETACH)


@contextmanager
def half_dead_mount(directory):
    """The directory itself answers. A look-up in it is read and never answered, and the kernel then
    lets nothing kill the caller."""
    answers = {FUSE_INIT: struct.pack("II56x", 7, 23),
               FUSE_GETATTR: struct.pack("Q8xQ52xII20x", 3600, 1, 0o40755, 2)}
    over = threading.Event()

    def serve():
        while not over.is_set():
            if select.select([server], [], [], 0.05)[0]:
                opcode, unique = struct.unpack_from("4xIQ", os.read(server, 1 << 20))
                if body := answers.get(opcode):
                    os.write(server, struct.pack("IiQ", 16 + len(body), 0, unique) + body)
    with dead_mount(directory) as server:
        thread = threading.Thread(target=serve)
        thread.start()
        try:
            yield
        finally:
            over.set()
            thread.join()


class DeadMount(sandbox.HostTest, FaultTest):
    def setUp(self):
        super().setUp()
        self.remote = self.home / "remote"
        self.remote.mkdir()
        write_jobs(self.daemon, tick={"every": "100ms"})

    def assert_only_this_is_stuck(self, name):
        daemon = self.daemon
        wait_for(lambda: name in daemon.problems(), f"status to name {name}")
        wait_runs(daemon, "tick", 15)
        daemon.write(jobs_yaml(other={}), "other.yaml")
        wait_for(lambda: "other" in daemon.names(), "another file to be loaded")
        daemon.call("JOB.ADD", "added", "schedule", "@manual", "command", "true")
        for job in "other", "added":
            self.assertEqual(daemon.run(job)["result"], "ok")
        self.assertIn(name, daemon.ctl("status").stdout)

    def assert_recovers(self):
        self.daemon.process.send_signal(signal.SIGHUP)
        wait_for(lambda: not self.daemon.problems(), "the problem to clear")
        self.assertEqual(self.assert_accounted(self.daemon, "tick", 100)["lost"], 0)

    def link_job_file(self):
        (self.remote / "linked.yaml").write_text(jobs_yaml(linked={}))
        (self.daemon.jobs / "linked.yaml").symlink_to(self.remote / "linked.yaml")
        self.assertIn("linked", self.daemon.start().names())

    def test_under_the_metrics_textfile(self):
        textfile = self.remote / "aecron.prom"
        self.daemon.config.write_text(f"metrics: {{textfile: {textfile}}}\n")
        self.daemon.start()
        wait_for(textfile.exists)
        with dead_mount(self.remote):
            self.assert_only_this_is_stuck(textfile.name)
        wait_for(lambda: '"added"' in textfile.read_text(), "the textfile to be written again")
        self.assert_recovers()

    def test_under_a_linked_job_file(self):
        self.link_job_file()
        with dead_mount(self.remote):
            self.daemon.process.send_signal(signal.SIGHUP)
            self.assert_only_this_is_stuck("linked.yaml")
            self.assertEqual(self.daemon.run("linked")["result"], "ok")
        self.assert_recovers()

    def test_under_a_linked_job_file_when_the_daemon_starts(self):
        self.link_job_file()
        self.daemon.stop()
        with dead_mount(self.remote):
            self.daemon.start()
            self.assert_only_this_is_stuck("linked.yaml")
            self.assertEqual(self.daemon.run("linked")["result"], "ok")
        self.assert_recovers()

    def file_helpers(self):
        return [pid for pid in children(self.daemon.process.pid)
                if process_file(pid, "comm") == "aecron-files\n"]

    def test_under_the_jobs_directory(self):
        daemon = self.daemon.define(job={}).start()
        with dead_mount(daemon.jobs):
            self.assertIn("gives no answer", daemon.ctl("reload", status=1).stderr)
            self.assertIn(f"{daemon.jobs} gives no answer", daemon.why("job"))
            self.assertEqual(daemon.run("job")["result"], "ok")
        wait_for(lambda: not daemon.problems(), "the problem to clear by itself")
        wait_for(lambda: not self.file_helpers(), "the helpers to leave")

    def test_under_the_settings(self):
        daemon = self.daemon.define(job={"command": "echo $COLOUR"})
        (self.remote / "settings").write_text("defaults: {env: {COLOUR: red}}\n")
        daemon.config.unlink()
        daemon.config.symlink_to(self.remote / "settings")
        daemon.start().stop()
        with dead_mount(self.remote):
            self.assertIn("aecrond.yaml: error", daemon.start().problems())
            self.assertEqual(daemon.ctl("run", "--wait", "job").stdout, "red\n")

    def test_under_the_spool(self):
        daemon = self.daemon.start_with_crontabs()
        daemon.call("CRONTAB.SET", "", "@yearly true\n", user="alice")
        with dead_mount(sandbox.SPOOL):
            for request in ["CRONTAB.GET", ""], ["CRONTAB.SET", "", ""], ["CRONTAB.DEL", ""]:
                with self.assertRaisesRegex(Refusal, "STORE .* gives no answer"):
                    daemon.call(*request, user="alice")
            daemon.ctl("reload", status=1)
            self.assertEqual(len(daemon.listing("alice")), 1)

    def link_many_files(self):
        for number in range(20):
            (self.remote / f"{number}.yaml").write_text(jobs_yaml(**{f"job{number}": {}}))
            (self.daemon.jobs / f"{number}.yaml").symlink_to(self.remote / f"{number}.yaml")
        return self.daemon.start()

    def test_a_mount_whose_files_hang_is_avoided_after_the_second(self):
        daemon = self.link_many_files()
        with half_dead_mount(self.remote):
            self.assertEqual(daemon.ctl("reload", status=1).stderr.count("no answer"), 20)
            stuck = wait_for(lambda: len(found := self.file_helpers()) == 2 and found)
            wait_for(lambda: all(re.search(r"ShdPnd:\t0*100$", process_file(pid, "status"), re.M)
                                 for pid in stuck),
                     "SIGKILL to be pending for both")
            daemon.ctl("reload", status=1)
            wait_for(lambda: len(self.file_helpers()) == 2, "two helpers to be left")
            self.assertEqual(daemon.log.read_text().count("warning: /"), 2)
        wait_for(lambda: not daemon.problems() and not self.file_helpers(), "all to clear")

    def test_many_files_and_reloads_share_one_waiting_helper(self):
        daemon = self.link_many_files()
        with dead_mount(self.remote):
            for _ in range(5):
                self.assertEqual(daemon.ctl("reload", status=1).stderr.count("no answer"), 20)
            wait_for(lambda: len(self.file_helpers()) == 1, "one helper to be left")
            self.assertEqual(daemon.log.read_text().count(f"warning: {self.remote} gives"), 1)
            self.assertEqual(len(daemon.names()), 21)

    def test_a_waiting_helper_is_replaced_by_a_probe(self):
        self.link_job_file()
        with dead_mount(self.remote):
            self.daemon.ctl("reload", status=1)
            first = wait_for(lambda: len(found := self.file_helpers()) == 1 and found)
            wait_for(lambda: len(found := self.file_helpers()) == 1 and found != first, "a probe")
            self.assertIn("linked.yaml", self.daemon.problems())
        wait_for(lambda: not self.daemon.problems(), "the problem to clear by itself")

    def test_a_job_that_hangs_before_its_exec_is_stopped(self):
        self.daemon.define(entering={"workdir": str(self.remote / "a"), "timeout": "100ms"},
                           loading={"command": str(self.remote / "program")})
        self.daemon.start()
        with dead_mount(self.remote):
            self.assertEqual(self.daemon.run("entering")["result"], "timeout")
            self.daemon.ctl("run", "loading")
            self.daemon.wait_rows("loading", "running")
            self.daemon.ctl("kill", "loading")
            self.daemon.wait_rows("loading", "killed")

    def test_a_detached_mount_is_no_longer_avoided(self):
        self.link_job_file()
        with dead_mount(self.remote):
            self.daemon.ctl("reload", status=1)
            LIBC.umount2(bytes(self.remote), MNT_DETACH)
            self.daemon.ctl("reload")


if __name__ == "__main__":
    sandbox.main()
