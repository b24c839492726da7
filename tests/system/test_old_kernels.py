"""Kernels and containers that lack a system call, played by a seccomp filter."""

import ctypes
import errno
import os
import struct
import subprocess
import unittest

from harness import PATIENCE, DaemonTest, is_alive, wait_for

# Calls that are this new have the same number on every architecture but Alpha and MIPS.
PIDFD_SEND_SIGNAL, PIDFD_OPEN = 424, 434
AFTER_LINUX_5_4 = range(436, 512)


def lacking(calls, error=errno.ENOSYS):
    """A function for preexec_fn, after which the calls in this range fail."""
    load_number, jump_if_at_least, give = 0x20, 0x35, 0x06
    fail, allow = 0x00050000 | error, 0x7FFF0000
    program = [(load_number, 0, 0, 0), (jump_if_at_least, 0, 2, calls.start),
               (jump_if_at_least, 1, 0, calls.stop), (give, 0, 0, fail), (give, 0, 0, allow)]
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in program))

    def install():
        prctl, word = ctypes.CDLL(None).prctl, ctypes.c_ulong
        set_no_new_privs, set_seccomp, mode_filter = 38, 22, 2
        header = struct.pack("HP", len(program), ctypes.addressof(code))
        assert prctl(set_no_new_privs, word(1), word(0), word(0), word(0)) == 0
        assert prctl(set_seccomp, word(mode_filter), header) == 0
    return install


class OldKernels(DaemonTest):
    def test_on_5_4_no_descriptor_reaches_a_job(self):
        with open(self.home / "secret", "w") as secret:
            os.dup2(secret.fileno(), 200)
        self.addCleanup(os.close, 200)
        self.daemon.define(job={"command": "ls /proc/$$/fd; true"})
        self.daemon.start(preexec_fn=lacking(AFTER_LINUX_5_4), pass_fds=[200])
        self.assertFalse(os.path.lexists(f"/proc/{self.daemon.process.pid}/fd/200"))
        run = self.daemon.run("job")
        self.assertEqual(self.daemon.output(run["id"]).split(), ["0", "1", "2"])

    def test_on_5_4_kill_ends_a_process_that_left_the_group(self):
        self.daemon.define(job={"command": "setsid sh -c 'echo $$; exec sleep 60' & wait"})
        self.daemon.start(preexec_fn=lacking(AFTER_LINUX_5_4))
        run_id = self.daemon.begin("job")
        stray = int(self.daemon.output(run_id))
        self.daemon.ctl("kill", "job")
        self.assertEqual(self.daemon.ended(run_id)["result"], "killed")
        wait_for(lambda: not is_alive(stray))

    def test_it_refuses_to_start_and_names_the_call(self):
        for number, name in (PIDFD_OPEN, "pidfd_open"), (PIDFD_SEND_SIGNAL, "pidfd_send_signal"):
            for error in errno.ENOSYS, errno.EPERM:
                done = subprocess.run(self.daemon.command(), env=self.daemon.env, text=True,
                                      capture_output=True, timeout=PATIENCE,
                                      preexec_fn=lacking(range(number, number + 1), error))
                self.assertEqual(done.returncode, 1)
                self.assertIn(f"without {name}(2): {os.strerror(error)}", done.stderr)
        self.assertFalse(self.daemon.state.exists())


if __name__ == "__main__":
    unittest.main()
