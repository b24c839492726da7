"""Jobs with `unit` on a host with no systemd. tests/vm/test_timers.py has them under systemd."""

import json
import unittest

import jsonschema

import sandbox
from harness import BUILD
from sandbox import HostTest, put

needs_helper = unittest.skipUnless((BUILD / "libexec/aecron/aecron-unit").exists(),
                                   "needs libsystemd")


class WithoutSystemd(HostTest):
    def check(self, keys, status):
        path = put(self.home / "job.yaml", f"jobs:\n  a: {{every: 1h, {keys}}}\n")
        done = self.daemon.ctl("check", path, status=status)
        return done.stdout + done.stderr

    @needs_helper
    def test_a_manual_run_and_a_slot_are_errors_that_name_the_cause(self):
        self.daemon.start()
        self.daemon.ctl("add", "by-hand", "--schedule", "@manual", "--unit", "a.service")
        self.daemon.ctl("at", "now", "--unit", "a.service")
        for row in self.daemon.run("by-hand"), self.daemon.wait_rows("at-1", "error")[0]:
            self.assertEqual(row["result"], "error")
            self.assertIn("cannot start a.service: systemd is not running", row["reason"])

    @needs_helper
    def test_there_is_nothing_to_take_over(self):
        self.daemon.start()
        self.daemon.ctl("add", "a", "--schedule", "@manual", "--unit", "a.service",
                        "--timer", "a.timer")
        self.daemon.finish("a")
        self.assertEqual([row["trigger"] for row in self.daemon.json("history", "a")], ["manual"])

    @needs_helper
    def test_a_job_that_runs_as_a_user_never_asks_the_systemd_of_root(self):
        put("/run/systemd/system/booted", "")
        self.daemon.start()
        job = "--schedule", "@manual", "--unit", "a.service"
        self.run_as("alice", "aectl", "add", "own", *job)
        self.daemon.ctl("add", "lent", "--as", "alice", *job)
        for name in "alice/own", "lent":
            self.assertIn("enable-linger 61001", self.daemon.finish(name)["reason"])

    @needs_helper
    def test_the_defaults_of_commands_do_not_reach_the_helper(self):
        self.daemon.config.write_text("defaults: {workdir: /none, env_file: /none}\n")
        self.daemon.start()
        self.daemon.ctl("add", "a", "--schedule", "@manual", "--unit", "a.service")
        self.assertIn("systemd is not running", self.daemon.run("a")["reason"])

    def test_a_bad_unit_is_refused(self):
        for keys, message in [("unit: a", "does not end in .service"),
                              ("unit: a.timer", "does not end in .service"),
                              ("unit: a@.service", "is a template"),
                              ("unit: ../a.service", "not the name of a systemd unit"),
                              ("unit: a.service, timer: ../../a.timer", "not the name"),
                              ("unit: a.service, command: x", "keep one"),
                              ("unit: a.service, limits: {memory: 1G}", "systemctl edit")]:
            with self.subTest(keys):
                self.assertIn(message, self.check(keys, 1))

    def test_keys_of_a_process_draw_a_warning_unless_a_condition_uses_them(self):
        self.assertIn("workdir does nothing", self.check("unit: a.service, workdir: /", 0))
        self.assertNotIn("does nothing",
                         self.check("unit: a.service, workdir: /, require: {command: 'true'}", 0))

    def test_the_schema_takes_a_unit_for_a_command(self):
        schema = jsonschema.Draft7Validator(json.loads(self.daemon.ctl("schema").stdout))
        self.assertTrue(schema.is_valid({"jobs": {"a": {"every": "1h", "unit": "a.service"}}}))
        self.assertFalse(schema.is_valid({"jobs": {"a": {"every": "1h"}}}))


if __name__ == "__main__":
    sandbox.main()
