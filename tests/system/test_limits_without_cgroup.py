"""limits.memory, limits.cpu and limits.tasks with no cgroup. tests/vm tries them with one."""

import unittest

from harness import DaemonTest


class WithoutCgroup(DaemonTest):
    def setUp(self):
        super().setUp()
        self.daemon.env["AECRON_CGROUP"] = str(self.home / "absent")

    def test_memory_binds_each_process(self):
        row = self.daemon.define(job={"command": "ulimit -d", "limits": {"memory": "64M"}}) \
            .start().run("job")
        self.assertEqual((row["result"], self.daemon.output(row["id"])), ("ok", "65536\n"))

    def test_cpu_and_tasks_are_errors_and_nothing_runs(self):
        command = f"touch {self.home}/ran"
        self.daemon.define(cpu={"command": command, "limits": {"cpu": "50%", "memory": "64M"}},
                           tasks={"command": command, "limits": {"tasks": 5}}).start()
        for job in "cpu", "tasks":
            row = self.daemon.run(job)
            self.assertEqual(row["result"], "error")
            self.assertIn(f"limits.{job} needs a cgroup, but ", row["reason"])
        self.assertFalse((self.home / "ran").exists())


if __name__ == "__main__":
    unittest.main()
