"""The key `sandbox`. Every socket, device and mount that a job here tries is the test's own.

`make check-sandbox-mutants` removes each guard in turn, and requires its test to fail.
"""

import ctypes
import json
import os
import random
import shutil
import signal
import socket
import stat
import subprocess
import sysconfig
import unittest
from pathlib import Path

import sandbox
from harness import DaemonTest, Gate, built_with, children, is_alive, process_file, wait_for
from sandbox import UIDS, HostTest, identity, put

IS_BUILT = built_with("libseccomp")
LIBC = ctypes.CDLL(None)
HAS_LANDLOCK = LIBC.syscall(444, 0, 0, 1) >= 2
# A 32-bit system may have a 64-bit kernel, so the kernel's own name for the machine will not do.
ABI = sysconfig.get_config_var("MULTIARCH") or ""
ON_AMD64 = ABI == "x86_64-linux-gnu"
USES_SOCKETCALL = ABI == "i386-linux-gnu"

AREA = Path("/var/lib/area")

needs_empty_tmp = unittest.skipIf("AECRON_COVERAGE" in os.environ, "gcov writes its counts to /tmp")

# chown, dac_override, fowner, kill, setgid, setuid and net_bind_service.
ROOT_KEEPS = 0x4eb

# Runs each of its arguments as Python, and prints "ok" or the name of the error.
PROBE = """
import ctypes, errno, os, sys
from socket import *
libc = ctypes.CDLL(None, use_errno=True)
def call(function, *args):
    args = [ctypes.c_long(arg) if isinstance(arg, int) else arg for arg in args]
    result = getattr(libc, function)(*args)
    if result == -1:
        raise OSError(ctypes.get_errno(), "")
    return result
for attempt in sys.argv[1:]:
    try:
        exec(attempt)
        print("ok")
    except OSError as error:
        print(errno.errorcode[error.errno])
"""


@unittest.skipUnless(IS_BUILT, "built without the sandbox")
class SandboxTest(HostTest):
    """AREA is a mount of the test's own, on which everybody may write and devices work."""

    def setUp(self):
        super().setUp()
        AREA.mkdir()
        self.mount("tmpfs", AREA, "-t", "tmpfs", "-o", "mode=777")

    def define(self, **keys):
        self.daemon.define(job={"sandbox": True, **keys})
        self.daemon.ctl("reload") if self.daemon.process else self.daemon.start()

    def finish(self, command, **keys):
        self.define(command=command, **keys)
        return self.daemon.finish("job")

    def output(self, command, **keys):
        row = self.finish(command, **keys)
        self.assertEqual(row["result"], "ok", row)
        return row["output"]

    def check(self, attempts, **keys):
        """`attempts` maps lines of Python to what must come of them in the sandbox."""
        said = self.output(["/usr/bin/python3", "-IS", "-c", PROBE, *attempts], **keys).split()
        self.assertEqual(dict(zip(attempts, said)), attempts)

    def assert_error(self, cause, **keys):
        row = self.finish("echo ran", **keys)
        self.assertEqual((row["result"], row["output"]), ("error", ""))
        self.assertIn(cause, row["reason"])

    def listen(self, address, family=socket.AF_UNIX, kind=socket.SOCK_STREAM):
        server = socket.socket(family, kind)
        self.addCleanup(server.close)
        server.bind(address)
        if kind == socket.SOCK_STREAM:
            server.listen()
        return server

    def status(self, **keys):
        text = self.output(["cat", "/proc/self/status"], **keys)
        return dict(line.split(":\t", 1) for line in text.splitlines() if ":\t" in line)


class Ps(SandboxTest):
    def test_the_pid_is_the_jobs_and_not_that_of_its_init(self):
        self.daemon.define(job={"command": "echo x; sleep 60", "sandbox": True}).start()
        self.daemon.begin("job")
        pid = self.daemon.json("ps")[0]["pid"]
        self.assertIn("sleep", Path(f"/proc/{pid}/cmdline").read_text())


class Files(SandboxTest):
    def test_all_is_readable_and_nothing_can_be_changed(self):
        put(AREA / "file", "text", 0o600, "alice")
        self.check({f"assert open('{AREA}/file').read() == 'text'": "ok",
                    f"os.mkdir('{AREA}/new')": "EROFS",
                    f"os.chmod('{AREA}/file', 0o777)": "EROFS",
                    f"os.unlink('{AREA}/file')": "EROFS",
                    "open('/etc/new', 'w')": "EROFS"})

    def test_the_host_sees_none_of_its_mounts(self):
        before = Path("/proc/self/mountinfo").read_text()
        self.output("true", sandbox={"hidden": [str(AREA)]})
        self.assertEqual(Path("/proc/self/mountinfo").read_text(), before)

    @needs_empty_tmp
    def test_tmp_and_shm_are_its_own(self):
        self.mount("tmpfs", "/dev/shm", "-t", "tmpfs")
        put("/dev/shm/outside", "")
        for user in "root", "alice":
            # The first test keeps a broken sandbox from writing to the real /tmp.
            self.assertEqual(self.output(f"set -e; test ! -e {self.home}; ls -A /tmp; ls /dev/shm; "
                                         "touch /tmp/a /dev/shm/a; mkdir /tmp/b; ln /tmp/a /tmp/b",
                                         user=user), "")
        self.assertEqual(os.listdir("/dev/shm"), ["outside"])

    def test_writable_files_and_directories_reach_the_host(self):
        file, directory = put(AREA / "file", ""), self.home / "alice"
        (AREA / "link").symlink_to(directory)
        self.output(f"echo one >{file} && echo two >new && ! touch {AREA}/other",
                    sandbox={"writable": [str(file), f"{AREA}/link"]}, workdir=str(directory))
        self.assertEqual((file.read_text(), (directory / "new").read_text()), ("one\n", "two\n"))

    def test_hidden_files_and_directories_are_covered_and_the_longest_path_decides(self):
        for name in "file", "closed/secret", "closed/out/key", "closed/out/keys/key":
            put(AREA / name, "secret")
        hidden = [f"{AREA}/{name}" for name in ("file", "closed", "closed/out/keys")]
        self.check({f"open('{AREA}/file')": "EACCES",
                    f"open('{AREA}/closed/secret')": "ENOENT",
                    f"os.mkdir('{AREA}/closed/new')": "EROFS",
                    f"open('{AREA}/closed/out/key', 'a')": "ok",
                    f"open('{AREA}/closed/out/keys/key')": "ENOENT"},
                   sandbox={"hidden": hidden, "writable": [f"{AREA}/closed/out"]})

    def test_the_nearest_listed_directory_decides_in_any_nesting(self):
        directories = [AREA / name for name in ("a", "a/b", "a/b/c", "a/b/c/d", "a/bb", "aa")]
        for directory in directories:
            put(directory / "file", "")
        for seed in range(6):
            rng = random.Random(seed)
            listed = rng.sample(directories, 4)
            kinds = {path: rng.choice(["writable", "hidden"]) for path in listed}
            nearest = {path: next(filter(None, map(kinds.get, (path, *path.parents))), None)
                       for path in directories}
            results = {"writable": "ok", "hidden": "ENOENT", None: "EROFS"}
            with self.subTest(seed=seed):
                self.check({f"open('{path}/file', 'r+')": results[kind]
                            for path, kind in nearest.items()},
                           sandbox={kind: [str(path) for path in kinds if kinds[path] == kind]
                                    for kind in kinds.values()})

    def test_the_workdir_is_inside_and_a_hidden_env_file_is_still_read(self):
        put(AREA / "env", "SIZE=3\n")
        self.assertEqual(self.output("pwd; ls; echo $SIZE", workdir=str(AREA), env_file="env",
                                     sandbox={"hidden": [str(AREA)]}), f"{AREA}\n3\n")

    def test_a_workdir_that_the_sandbox_covers_is_blamed_on_it(self):
        (AREA / "work").mkdir()
        self.assert_error("the sandbox covers it", workdir=f"{AREA}/work",
                          sandbox={"hidden": [str(AREA)]})

    def test_a_program_that_the_sandbox_covers_is_blamed_on_it(self):
        private = str(put(self.home / "script", "#!/bin/sh\necho ran\n", 0o755))
        hidden = str(put(AREA / "script", "", 0o755))
        own_tmp = f"cannot find {private}: the sandbox has its own, empty /tmp"
        for command, cause in [(f"{private} a; exit", own_tmp), ([private], own_tmp),
                               (hidden, "sandbox.hidden covers it"),
                               (f"true && {private}", "the sandbox covers, such as /tmp"),
                               ("/tmpx/script", "a command was not found")]:
            with self.subTest(command):
                row = self.finish(command, sandbox={"hidden": [f"{AREA}/"]})
                self.assertIn(cause, row["reason"])
        self.assertEqual(self.output(private, sandbox={"writable": [private]}), "ran\n")

    @needs_empty_tmp
    def test_without_a_cgroup_the_memory_limit_binds_the_files_in_memory(self):
        self.daemon.env["AECRON_CGROUP"] = str(AREA / "absent")
        fill = "for f in /tmp/f /dev/shm/f; do head -c 9M /dev/zero >$f 2>&-; wc -c <$f; done"
        self.assertEqual(self.output(fill, limits={"memory": "8M"}), f"{8 << 20}\n" * 2)
        self.assertEqual(self.output(fill), f"{9 << 20}\n" * 2)

    def test_check_names_confinement_that_is_not_what_it_seems(self):
        for keys, status, message in [
                ("sandbox:\n    #  network: false", 1, "error: sandbox has no value"),
                ("sandbox: {writable: [/a/b], hidden: [/a/b/]}", 0, "/a/b, which is also hidden"),
                ("limits: {memory: 512}", 0, "512 bytes is too little"),
                ("sandbox: {writable: [/a/b], hidden: [/a, /a/bc, /a/b/c]}", 0, "0 warnings"),
                ("sandbox: null\n    limits: {memory: 1M}", 0, "0 warnings")]:
            with self.subTest(keys):
                put(AREA / "a.yaml", f"jobs:\n  a:\n    every: 1h\n    command: ls\n    {keys}\n")
                done = self.daemon.ctl("check", AREA / "a.yaml", status=status)
                self.assertIn(message, done.stdout + done.stderr)

    def test_a_user_gains_no_path_by_listing_it(self):
        (AREA / "private").mkdir(0o700)
        (AREA / "private/open").mkdir()
        self.assert_error(f"find the writable path {AREA}/private/open: Permission", user="alice",
                          sandbox={"writable": [f"{AREA}/private/open"]})

    def test_a_path_that_is_missing_or_leads_out_is_an_error(self):
        (AREA / "link").symlink_to("/proc/sys")
        self.assert_error("cannot find the writable path", sandbox={"writable": [f"{AREA}/none"]})
        self.assert_error("cannot find the hidden path", sandbox={"hidden": [f"{AREA}/none"]})
        self.assert_error("out of the sandbox", sandbox={"writable": [f"{AREA}/link"]})
        (AREA / "top").symlink_to("/")
        self.assert_error("cannot be all of /", sandbox={"hidden": [f"{AREA}/top"]})

    def test_a_later_mount_on_the_host_stays_out(self):
        subprocess.run(["mount", "-n", "--make-shared", AREA], check=True)
        places = [AREA / "later", AREA / "out/later"]
        for place in places:
            place.mkdir(parents=True)
        gate = Gate(AREA)
        self.define(command=f"echo in; {gate.wait}; find {AREA} -name mounted",
                    sandbox={"writable": [f"{AREA}/out"]})
        run = self.daemon.begin("job")
        for place in places:
            self.mount("tmpfs", place, "-t", "tmpfs")
            put(place / "mounted", "")
        gate.open()
        self.assertEqual((self.daemon.ended(run)["result"], self.daemon.output(run)),
                         ("ok", "in\n"))

    def test_the_probe_of_a_condition_is_inside_too(self):
        self.define(command="true", every="100ms", require={"command": f"! mkdir {AREA}/new"})
        self.daemon.wait_rows("job", "ok")
        self.assertEqual(os.listdir(AREA), [])

    def test_the_command_of_an_alert_is_outside(self):
        self.finish("false", notify={"command": f"mkdir {AREA}/told"})
        wait_for((AREA / "told").exists)

    def test_the_settings_of_the_kernel_are_read_only(self):
        self.check({f"assert os.statvfs('{path}').f_flag & os.ST_RDONLY": "ok"
                    for path in ("/proc/sys", "/sys", "/dev")})

    @unittest.skipUnless(HAS_LANDLOCK, "needs Landlock")
    def test_a_fifo_takes_no_orders(self):
        os.mkfifo(AREA / "fifo")
        self.check({f"os.open('{AREA}/fifo', os.O_RDWR)": "EACCES",
                    "os.mkfifo('/tmp/fifo'); os.open('/tmp/fifo', os.O_RDWR)": "ok"})

    def test_the_fifo_of_init_is_covered(self):
        os.mkfifo("/run/initctl")
        self.output("test ! -p /run/initctl")


class Devices(SandboxTest):
    @staticmethod
    def make_null(path):
        path.parent.mkdir(exist_ok=True)
        os.mknod(path, stat.S_IFCHR, os.makedev(1, 3))
        path.chmod(0o666)
        return path

    def test_dev_has_only_harmless_devices_and_they_work(self):
        for user in "root", "alice":
            self.assertEqual(
                self.output("ls /dev >/dev/stdout; echo >/dev/null; head -c 1 /dev/urandom "
                            ">/dev/zero; exec 3<>/dev/ptmx; ls /dev/pts", user=user).split(),
                "fd full null ptmx pts random shm stderr stdin stdout tty urandom zero 0 ptmx"
                .split())

    def test_no_other_device_can_be_opened_or_made(self):
        self.check({f"open('{self.make_null(AREA / 'device')}')": "EACCES",
                    f"open('{self.make_null(AREA / 'out/device')}', 'w')": "EACCES",
                    "os.mknod('/tmp/device', 0o20600, os.makedev(1, 3))": "EPERM"},
                   sandbox={"writable": [f"{AREA}/out"]})

    def test_the_mode_of_a_shared_device_cannot_be_changed(self):
        self.mount(self.make_null(AREA / "null"), "/dev/null", "--bind")
        hidden = str(put(AREA / "file", ""))  # is covered with that device
        self.check({"os.chmod('/dev/null', 0o600)": "EROFS", "os.fchmod(0, 0o600)": "EROFS",
                    f"os.chmod('{hidden}', 0o600)": "EROFS"}, sandbox={"hidden": [hidden]})


class Sockets(SandboxTest):
    def test_no_unix_socket_can_be_reached(self):
        Path("/run/systemd").mkdir()
        manager, hidden = "/run/systemd/private", f"\\0{self.home}"
        self.listen(manager), self.listen(f"{AREA}/socket"), self.listen(f"\0{self.home}")
        self.check({f"socket(AF_UNIX).connect('{address}')": "EACCES"
                    for address in (self.daemon.socket, manager, f"{AREA}/socket", hidden)},
                   sandbox={"writable": [str(AREA)]})

    def test_a_pair_works_unless_it_could_send_elsewhere(self):
        self.listen(f"{AREA}/socket", kind=socket.SOCK_DGRAM)
        self.check({f"socketpair(AF_UNIX, SOCK_DGRAM)[0].sendto(b'x', '{AREA}/socket')": "EACCES",
                    f"socketpair(AF_UNIX, SOCK_RAW)[0].sendto(b'x', '{AREA}/socket')": "EACCES",
                    "a, b = socketpair(); a.send(b'x')": "EACCES" if USES_SOCKETCALL else "ok"})

    @unittest.skipIf(USES_SOCKETCALL, "libc cannot make a socket here")
    def test_the_network_is_the_hosts_unless_it_is_turned_off(self):
        address = self.listen(("127.0.0.1", 0), socket.AF_INET).getsockname()
        self.check({f"socket().connect({address})": "ok", "if_nameindex()": "ok"})
        self.check({f"socket().connect({address})": "ECONNREFUSED",
                    "own = create_server(('127.0.0.1', 0)); socket().connect(own.getsockname())":
                    "ok"}, sandbox={"network": False})

    @unittest.skipUnless(ON_AMD64, "has the numbers of amd64")
    def test_the_other_ways_to_a_socket_are_closed(self):
        self.check({"call('syscall', 41, 1 << 32 | AF_UNIX, SOCK_STREAM, 0)": "EACCES",
                    "call('syscall', 425, 0, 0)  # io_uring_setup": "ENOSYS"})

    @unittest.skipUnless(ON_AMD64, "has the numbers of amd64")
    def test_a_call_of_another_architecture_ends_the_process(self):
        getpid_of_x32 = "import ctypes; ctypes.CDLL(None).syscall(1 << 30 | 39)"
        row = self.finish(["/usr/bin/python3", "-IS", "-c", getpid_of_x32])
        self.assertEqual(row["signal"], signal.SIGSYS)


class Privileges(SandboxTest):
    def test_root_cannot_undo_a_mount(self):
        remount_writable = 32 | 4096
        self.check({f"call('mount', None, b'{AREA}', None, {remount_writable}, None)": "EPERM",
                    "call('umount2', b'/tmp', 2)": "EPERM",
                    "call('unshare', 0x20000)": "EPERM"})

    def test_root_keeps_few_capabilities_and_a_user_none_whatever_the_daemon_inherited(self):
        self.daemon.start(prefix=["setpriv", "--inh-caps=+sys_module",
                                  "--ambient-caps=+sys_module"])
        # A job that names root has a PAM session, in which pam_cap may empty the inherited set.
        for user, kept in (None, ROOT_KEEPS), ("alice", 0):
            status = self.status(user=user)
            self.assertEqual([int(status[f"Cap{name}"], 16)
                              for name in ("Eff", "Prm", "Inh", "Amb", "Bnd")],
                             [kept, kept, 0, 0, ROOT_KEEPS])

    def test_a_set_uid_program_gives_nothing(self):
        Path(shutil.copy("/usr/bin/id", AREA)).chmod(0o4755)
        self.assertEqual(self.output(f"{AREA}/id -u", user="alice"), f"{UIDS['alice']}\n")
        self.assertEqual(self.status()["NoNewPrivs"], "1")

    @unittest.skipUnless(ON_AMD64, "has the numbers of amd64")
    def test_no_user_namespace_can_be_made(self):
        self.check({"call('syscall', 56, 0x10000011, 0, 0, 0, 0) or os._exit(0)  # clone": "EPERM",
                    "call('syscall', 435, 0, 0)  # clone3": "ENOSYS",
                    "call('unshare', 0x10000000)": "EPERM",
                    "import threading; threading.Thread().start()": "ok"})

    @unittest.skipUnless(ON_AMD64, "has the numbers of amd64")
    def test_there_are_no_keyrings(self):
        self.check({f"call('syscall', {number}, 0, 0, 0, 0, 0)": "ENOSYS"
                    for number in (248, 249, 250)})

    def test_the_hosts_shared_memory_is_out_of_reach(self):
        segment = LIBC.shmget(0, 4096, 0o600)
        self.addCleanup(LIBC.shmctl, segment, 0, None)
        self.check({f"call('shmat', {segment}, 0, 0)": "EINVAL"})

    def test_no_process_outside_can_be_seen_or_signalled(self):
        self.daemon.start()
        self.check({f"os.kill({self.daemon.process.pid}, 0)": "ESRCH",
                    "assert sorted(filter(str.isdigit, os.listdir('/proc'))) == ['1', '2']": "ok",
                    "os.listdir('/proc/1/root')": "EACCES"})

    def test_without_namespaces_the_job_does_not_run(self):
        # In a user namespace of its own, the limit binds only this daemon.
        self.daemon.start(prefix=["unshare", "--map-root-user", "sh", "-c",
                                  'echo 0 >/proc/sys/user/max_mnt_namespaces && exec "$@"', "sh"])
        self.assert_error("sandbox: cannot make a mount namespace")


class Life(SandboxTest):
    def descendants(self, pid=None):
        found = children(pid or self.daemon.helper("aecron-run"))
        return found + [each for child in found for each in self.descendants(child)]

    def sleeper(self):
        return wait_for(lambda: [pid for pid in self.descendants()
                                 if process_file(pid, "comm") == "sleep\n"])[0]

    def test_a_job_runs_in_it(self):
        self.assertEqual(self.output("echo ran"), "ran\n")

    def test_no_other_job_pays_for_its_libraries(self):
        self.assertNotRegex(self.output("cat /proc/$PPID/maps", sandbox=False), "libcap|libseccomp")

    def test_status_signal_input_and_descriptors_are_as_outside(self):
        row = self.finish("cat; ls /proc/$$/fd; exit 3", stdin="given\n")
        self.assertEqual((row["exit_code"], row["output"]), (3, "given\n0\n1\n2\n"))
        self.assertEqual(self.finish("kill -USR1 $$")["signal"], signal.SIGUSR1)

    def test_what_it_leaves_behind_ends_with_it(self):
        gate = Gate(AREA)
        self.define(command=f"setsid sleep 600 & echo; until [ ! -e {gate.path} ]; do :; done")
        run, sleeper = self.daemon.begin("job"), self.sleeper()
        gate.open()
        self.assertEqual(self.daemon.ended(run)["result"], "ok")
        self.assertFalse(is_alive(sleeper))

    def test_all_of_it_dies_with_its_supervisor(self):
        self.define(command="setsid sleep 600 & echo; wait")
        self.daemon.begin("job")
        sleeper = self.sleeper()
        os.kill(self.descendants()[0], signal.SIGKILL)
        wait_for(lambda: not is_alive(sleeper))

    def test_a_stop_waits_for_a_child_that_cleans_up_and_for_no_longer(self):
        self.define(kill_grace="10m", command="(trap 'sleep 0.1; echo tidy; exit' TERM; echo in; "
                                              "while :; do sleep 600 & wait; done) & wait")
        run = self.daemon.begin("job")
        self.sleeper()
        self.daemon.ctl("kill", "job")
        self.assertEqual((self.daemon.ended(run)["result"], self.daemon.output(run)),
                         ("killed", "in\ntidy\n"))

    def test_it_outlives_the_daemon(self):
        gate = Gate(AREA)
        self.define(command=f"echo in; {gate.wait}; echo out")
        run = self.daemon.begin("job")
        self.daemon.restart(signal.SIGKILL)
        gate.open()
        self.assertEqual((self.daemon.ended(run)["result"], self.daemon.output(run)),
                         ("ok", "in\nout\n"))

    def test_a_daemon_without_privileges_has_it_too(self):
        home = self.home / "alice"
        if subprocess.run(["unshare", "-rmpf", "--mount-proc", "true"],
                          **identity("alice")).returncode:
            self.skipTest("users have no namespaces here")
        self.daemon = self.new_daemon(home / "own")
        subprocess.run(["chown", "-R", "alice", home], check=True)
        self.daemon.define(job={"command": f"id -u; touch {AREA}/no {home}/yes",
                                "sandbox": {"writable": [str(home)], "network": False}})
        row = self.daemon.start(**identity("alice")).run("job")
        self.assertRegex(self.daemon.output(row["id"]), f"^{UIDS['alice']}\n.*no.: Read-only .*\n$")
        self.assertTrue((home / "yes").exists())


class Keys(DaemonTest):
    @unittest.skipIf(IS_BUILT, "built with the sandbox")
    def test_a_build_without_it_refuses_the_key(self):
        self.daemon.define(job={"sandbox": True})
        done = self.daemon.ctl("check", self.daemon.jobs / "jobs.yaml", status=1)
        self.assertIn("built without libcap and libseccomp", done.stdout + done.stderr)

    @unittest.skipUnless(IS_BUILT, "built without the sandbox")
    def test_each_form_survives_an_export(self):
        forms = {"on": True, "off": False, "paths": {"writable": ["/srv"], "network": False}}
        self.daemon.define(**{name: {"sandbox": form} for name, form in forms.items()}).start()
        self.daemon.write(self.daemon.ctl("export").stdout)
        self.daemon.ctl("reload")
        for name, form in forms.items():
            self.assertIn(f'"sandbox": {json.dumps(form)}',
                          json.dumps(self.daemon.json("show", name)))


class Defaults(SandboxTest):
    def test_any_key_of_a_job_turns_it_on_and_only_false_turns_it_off(self):
        cases = [(False, {"network": True}, True), (False, {}, True), (True, False, False),
                 ({"network": True}, False, False), (True, None, False),
                 (False, {"enabled": None, "network": True}, True)]
        for default, own, is_on in cases:
            self.daemon.config.write_text(f"defaults: {{sandbox: {json.dumps(default)}}}")
            self.assertEqual(self.output("echo $$", sandbox=own) == "2\n", is_on, (default, own))

    def test_flags_and_the_protocol_turn_it_on(self):
        self.daemon.start()
        self.daemon.ctl("add", "plain", "--schedule=@manual", "--sandbox", "--", "echo $$")
        self.daemon.ctl("add", "paths", "--schedule=@manual", "--sandbox-writable", AREA, "--",
                        "echo $$")
        self.daemon.call("JOB.ADD", "wire", "schedule", "@manual", "command", "echo $$",
                         "sandbox", "true")
        for job in "plain", "paths", "wire":
            self.assertEqual(self.daemon.finish(job)["output"], "2\n")


if __name__ == "__main__":
    sandbox.main()
