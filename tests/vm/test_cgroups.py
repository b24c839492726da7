"""Limits on whole runs, and the sandbox, under a kernel with cgroup v2 and modules.

An emulated boot is slow, so the checks share one guest, and each starts a daemon of its own.
"""

import shutil
import unittest

from qemu import PARTS, SmallGuest, until

ROOT = "/sys/fs/cgroup"
OURS = f"{ROOT}/ours"


def holding(mebibytes, then):
    """A command that has this much memory in use while it runs `then`."""
    return f"dd if=/dev/zero bs={mebibytes}M count=1 | {{ head -c 1 >/dev/null; {then}; }}"


def holding_twice(mebibytes):
    return holding(mebibytes, holding(mebibytes, "echo held")) + "; true"


class Cgroups(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        home = PARTS / "runs/cgroups"
        shutil.rmtree(home, ignore_errors=True)
        home.mkdir(parents=True)
        cls.guest = SmallGuest(home)
        cls.addClassCleanup(cls.guest.disk.unlink)
        cls.guest.boot()
        cls.addClassCleanup(cls.guest.cut_power)
        cls.guest.sh(f"mount -t cgroup2 none {ROOT} && "
                     f"echo +cpu +memory +pids >{ROOT}/cgroup.subtree_control")

    def setUp(self):
        self.guest.sh(f"mkdir {OURS}")
        self.addCleanup(self.clear)

    def clear(self):
        self.guest.stop_daemon("TERM")
        self.guest.sh(f"echo 1 >{OURS}/cgroup.kill; rm -rf /var/lib/aecron /run/end\n"
                      f"until grep -q 'populated 0' {OURS}/cgroup.events; do sleep 0.1; done\n"
                      f"find {OURS} -depth -type d -exec rmdir {{}} +")

    def start(self, cgroup=OURS, **jobs):
        self.guest.write_jobs({name: {"schedule": "@manual", **job} for name, job in jobs.items()})
        self.guest.start_daemon(f"mkdir -p {cgroup}; echo 0 >{cgroup}/cgroup.procs")

    def ended(self, job):
        def final():
            rows = self.guest.rows(job)
            return rows and rows[-1]["result"] not in ("waiting", "running") and rows[-1]
        return dict(until(final, f"the end of {job}"), output=self.guest.sh(f"aectl logs {job}"))

    def finish(self, job):
        self.guest.ctl("run", job)
        return self.ended(job)

    def begin(self, job):
        self.guest.ctl("run", job)
        until(lambda: self.guest.attempt(f"aectl logs {job}") == (0, "in"), f"{job} to start")

    def run_cgroups(self):
        return self.guest.sh(f"find {ROOT} -name 'aecron-run-*'").split()

    def test_memory_is_counted_and_limited_for_all_processes_together(self):
        self.start(fits={"command": holding_twice(20), "limits": {"memory": "64M"}},
                   hog={"command": holding_twice(40), "limits": {"memory": "64M"}})
        fits, hog = self.finish("fits"), self.finish("hog")
        self.assertEqual(fits["result"], "ok")
        self.assertTrue(40 * 1024 <= fits["max_rss_kb"] < 64 * 1024, fits)
        self.assertEqual((hog["result"], hog["signal"]), ("failed", 9))
        self.assertEqual(hog["reason"], "out of memory: OOM-killed at its limits.memory of 64M")
        self.assertAlmostEqual(hog["max_rss_kb"], 64 * 1024, delta=1024)
        self.assertEqual(self.run_cgroups(), [])

    def test_a_kill_for_an_outer_limit_does_not_blame_the_jobs_own(self):
        self.start(hog={"command": holding_twice(40), "limits": {"memory": "1G"}})
        self.guest.sh(f"echo 64M >{OURS}/memory.max")
        self.assertIn("an outer cgroup ran short", self.finish("hog")["reason"])

    def test_cpu_is_shared_by_all_processes(self):
        self.start(spin={"command": "yes >/dev/null & yes >/dev/null", "timeout": "3s",
                         "limits": {"cpu": "20%"}})
        row = self.finish("spin")
        self.assertEqual(row["result"], "timeout")
        self.assertTrue(0 < row["cpu_ms"] < row["duration_ms"] * 0.3, row)

    def test_tasks_are_limited_and_what_is_left_behind_stays_so_until_it_ends(self):
        self.start(forks={"command": "for i in 1 2 3 4 5; do sleep 600 & echo $i; done 2>/dev/null",
                          "limits": {"tasks": 4}},
                   other={"command": "true", "limits": {"tasks": 1}})
        row = self.finish("forks")
        self.assertEqual((row["result"], row["output"].split()[:4]), ("failed", ["1", "2", "3"]))
        self.assertIn("limits.tasks", row["reason"])
        left, = self.run_cgroups()
        self.assertEqual(self.guest.sh(f"cat {left}/pids.current; echo 1 >{left}/cgroup.kill"), "3")
        self.assertEqual(self.finish("other")["result"], "ok")
        self.assertEqual(self.run_cgroups(), [])

    def test_a_kill_reaches_a_process_that_is_no_descendant(self):
        self.start(job={"command": "trap '' TERM; echo in; sleep 600", "kill_grace": "100ms",
                        "limits": {"tasks": 10}})
        self.begin("job")
        cgroup, = self.run_cgroups()
        pid = self.guest.sh(f"sleep 600 >/dev/null 2>&1 & echo $! | tee {cgroup}/cgroup.procs")
        self.guest.ctl("kill", "job")
        self.assertEqual(self.ended("job")["result"], "killed")
        until(lambda: self.guest.attempt(f"test -d /proc/{pid}")[0], "the process to be killed")

    def test_a_run_keeps_its_limit_through_a_restart(self):
        self.start(job={"command": "echo in; until [ -e /run/end ]; do sleep 0.2; done; "
                                   + holding_twice(40), "limits": {"memory": "64M"}},
                   where={"command": "cat /proc/self/cgroup", "limits": {"cpu": "100%"}})
        self.begin("job")
        self.guest.stop_daemon("KILL")
        self.guest.start_daemon(f"echo 0 >{OURS}/aecron-main/cgroup.procs")
        self.assertRegex(self.finish("where")["output"], "^0::/ours/aecron-run-[0-9-]+$")
        self.guest.sh("touch /run/end")
        self.assertIn("limits.memory", self.ended("job")["reason"])

    def test_a_daemon_in_the_root_cgroup_moves_nothing(self):
        self.start(ROOT, where={"command": "cat /proc/self/cgroup", "limits": {"tasks": 5}})
        self.assertRegex(self.finish("where")["output"], "^0::/aecron-run-[0-9-]+$")
        self.assertEqual(self.guest.sh("cat /proc/$(cat /run/pid)/cgroup"), "0::/")

    def test_a_unit_that_is_not_delegated_is_left_alone(self):
        self.guest.sh(f"echo +memory +pids >{OURS}/cgroup.subtree_control")
        self.start(f"{OURS}/some.service", tasks={"command": "true", "limits": {"tasks": 5}},
                   memory={"command": "ulimit -d", "limits": {"memory": "64M"}})
        self.assertEqual(self.finish("memory")["output"], "65536")
        self.assertIn("systemd has not delegated", self.finish("tasks")["reason"])
        self.assertEqual(self.guest.sh(f"find {OURS}/some.service -mindepth 1 -type d"), "")

    def test_root_in_a_sandbox_can_neither_lift_its_limits_nor_load_a_module(self):
        command = (f"echo max >{ROOT}$(cut -d: -f3 /proc/self/cgroup)/memory.max; "
                   f"insmod /etc/passwd; {holding_twice(40)}")
        self.start(job={"command": command, "sandbox": {"network": False},
                        "limits": {"memory": "64M", "cpu": "100%", "tasks": 20}})
        row = self.finish("job")
        self.assertRegex(row["output"], "(?s)Read-only file system.*insmod.*not permitted")
        self.assertIn("limits.memory", row["reason"])
