"""What is running now: `aectl ps`, the titles of supervisors, and `aectl list`."""

import sys
import unittest

from harness import DaemonTest, Gate, process_file, wait_for


class Ps(DaemonTest):
    def setUp(self):
        super().setUp()
        self.gate = Gate(self.home)
        self.held = f"echo $$; {self.gate.wait}"

    def test_it_shows_the_process_of_a_run_and_what_another_waits_for(self):
        job = {"command": self.held, "lock": "db"}
        daemon = self.daemon.define(dump={**job, "tags": ["x"]}, vacuum=job).start()
        self.assertEqual(daemon.json("ps"), [])
        self.assertIn("Nothing is running", daemon.ctl("ps").stderr)
        first, second = daemon.begin("dump"), daemon.call("JOB.RUN", "vacuum")
        pid = int(daemon.output(first))
        running, waiting = daemon.json("ps")
        self.assertEqual([running[key] for key in ("id", "job", "state", "pid", "waiting_for")],
                         [first, "dump", "running", pid, None])
        self.assertEqual([waiting[key] for key in ("id", "state", "pid", "started", "rss_kb")],
                         [second, "waiting", None, None, None])
        self.assertEqual(waiting["waiting_for"],
                         f"the lock db, which is held by dump (run {first})")
        self.assertRegex(daemon.ctl("ps").stdout,
                         rf"\ndump +{first} +{pid} .* running\nvacuum .* waiting for the lock db")
        self.assertEqual(daemon.json("ps", "--tag", "x")[0]["id"], first)
        self.assertEqual([run["id"] for run in daemon.json("ps", "v*")], [second])
        self.assertEqual(process_file(running["supervisor"], "cmdline").rstrip("\0"),
                         f"aecron-run: dump (run {first})")
        daemon.restart()
        self.assertEqual(daemon.json("ps")[0]["pid"], pid)

    def test_cpu_and_memory_cover_children_that_live_and_that_have_ended(self):
        burn = "import time\nwhile time.process_time() < 0.1: pass"
        hold = "import time; x = b'x' * (50 << 20); print(1, flush=True); time.sleep(60)"
        command = f'{sys.executable} -c "{burn}"; {sys.executable} -c "{hold}"; true'
        self.daemon.define(big={"command": command}).start().begin("big")
        run, = self.daemon.json("ps")
        self.assertGreaterEqual(run["cpu_ms"], 80)
        self.assertTrue(50 << 10 < run["rss_kb"] < 100 << 10, run)

    def test_the_usual_duration_is_the_median_of_successes(self):
        script = self.home / "script"
        daemon = self.daemon.define(job={"command": f". {script}"}).start()
        durations = []
        for text in "sleep 0.2", "true", "sleep 0.05", "exit 1":
            script.write_text(text)
            durations.append(daemon.run("job")["duration_ms"])
        script.write_text(self.held)
        daemon.begin("job")
        self.assertEqual(daemon.json("ps")[0]["usual_ms"], sorted(durations[:3])[1])
        self.assertRegex(daemon.ctl("ps").stdout, r"running \S{8} \d+[%x]\n")

    def test_the_run_of_a_deleted_job_is_listed(self):
        self.daemon.start().call("JOB.ADD", "gone", "schedule", "@manual", "command", self.held)
        self.daemon.begin("gone")
        self.daemon.ctl("delete", "gone")
        self.assertEqual([run["job"] for run in self.daemon.json("ps")], ["gone"])

    def test_list_shows_the_age_of_a_run_and_commands(self):
        daemon = self.daemon.define(a={"command": self.held}, b={"command": ["ls", "/"]}).start()
        daemon.begin("a")
        started = daemon.json("ps")[0]["started"]
        self.assertEqual([job["running_since"] for job in daemon.json("list")], [started, None])
        self.assertRegex(daemon.ctl("list").stdout, r"\na +running \d+s ")
        self.assertRegex(daemon.ctl("list", "--commands").stdout, r"COMMAND\n.*\nb .* ls /\n")
        self.assertEqual(daemon.json("list", "--commands", "b")[0]["command"], "ls /")


class AnsibleNames(DaemonTest):
    LINE = "0 0 1 1 * echo hello\n"

    def setUp(self):
        super().setUp()
        self.crontab = self.home / "web"

    def start(self, text):
        self.crontab.write_text(text)
        return self.daemon.start("--crontab", self.crontab)

    def change(self, text, names):
        self.crontab.write_text(text)
        self.daemon.ctl("reload")
        wait_for(lambda: self.daemon.names() == names, names)

    def test_a_label_names_only_the_next_line(self):
        text = ("#Ansible: rotate logs\r\n@daily a\r\n@daily b\n#Ansible: off\n#@daily c\n"
                "@daily d\n#Ansible: None\n@daily e\n#Ansible: rotate logs\n@daily f\n"
                "#Ansible: ???\n@daily g\n")
        self.assertRegex(" ".join(self.start(text).names()),
                         r"^(web\.[bdeg]-\w{8} ){4}web.rotate-logs web.rotate-logs-2$")

    def test_history_and_pause_outlast_a_new_label_and_an_edit(self):
        daemon = self.start(self.LINE)
        old, = daemon.names()
        run = daemon.run(old)["id"]
        daemon.ctl("pause", old)
        for label, line in ("one", self.LINE), ("two", self.LINE), ("two", "@yearly other\n"):
            self.change(f"#Ansible: {label}\n{line}", [f"web.{label}"])
            self.assertEqual([row["id"] for row in daemon.rows(f"web.{label}")], [run])
            self.assertEqual(daemon.job(f"web.{label}")["state"], "paused")
        daemon.stop()
        self.start("#Ansible: three\n@yearly other\n")
        self.assertEqual([row["id"] for row in daemon.rows("web.three")], [run])
        daemon.stop()
        self.start("#Ansible: three\n@yearly other\n" + self.LINE)
        self.assertEqual([row["id"] for row in daemon.rows("web.three")], [run])
        self.assertEqual(daemon.rows(old), [])

    def test_import_keeps_the_whole_label(self):
        self.crontab.write_text(f"#Ansible: dump database\n{self.LINE}#Ansible: x\n@daily y\n")
        self.assertRegex(self.daemon.ctl("import", self.crontab).stdout,
                         r"(?s)\n  web.dump-database:\n.*\n  web.x:\n")


if __name__ == "__main__":
    unittest.main()
