"""A command that ends at a false leading test is skipped, and any other failure is a failure."""

import json
import unittest

from harness import DaemonTest, lines, wait_for

NO = "test -x /nonexistent"

# A command, with its result and exit code.
COMMANDS = [
    ("test -x /bin/sh -a \\! -d / && echo ran", "skipped", 1),
    ("[ -x /nonexistent ] && if [ -d / ]; then echo ran; fi", "skipped", 1),
    ("[ -d / ] && ! [ -d / ] && { echo a; echo b || true; } | cat;", "skipped", 1),
    ("command -v nonexistent > /dev/null 2>&1 && nonexistent 1 1", "skipped", (1, 127)),
    (f"{NO} &&\n  echo 'a || b; c' $(a; b) # or || else\n", "skipped", 1),
    ("test -d / && false", "failed", 1),
    ("test -d / && false && test -d /", "failed", 1),
    ("command -v sh >/dev/null && nonexistent", "failed", 127),
    ("test 1 -eq x && true", "failed", 2),
    (NO, "failed", 1),
    (f"test -d / && {NO}", "failed", 1),
    (f"{NO} && true; false", "failed", 1),
    (f"{NO} && true\nfalse", "failed", 1),
    (f"{NO} && true || exit 3", "failed", 3),
    (f"{NO} || exit 1; true", "failed", 1),
    (f"{NO} && true &", "ok", 0),
    ("test -d / && test ! -e /proc/self/fd/9 -a $# = 0 || exit 4", "ok", 0),
    ("test -d / && sh -c 'test ! -e /proc/self/fd/9'", "ok", 0),
]


class Guards(DaemonTest):
    def finish(self, job):
        return self.daemon.ended(self.daemon.call("JOB.RUN", job))

    def test_only_a_false_leading_test_is_skipped(self):
        self.daemon.define(**{f"j{i}": {"command": row[0]} for i, row in enumerate(COMMANDS)})
        self.daemon.start()
        for i, (command, result, codes) in enumerate(COMMANDS):
            with self.subTest(command):
                row = self.finish(f"j{i}")
                self.assertEqual(row["result"], result)
                self.assertIn(row["exit_code"], codes if isinstance(codes, tuple) else [codes])

    def test_the_guard_runs_once_and_in_the_shell_of_the_rest(self):
        count = self.home / "count"
        self.daemon.define(job={"command": f'[ "${{A:=$(echo x | tee -a {count})}}" ] && echo $A'})
        self.assertEqual(self.daemon.start().ctl("run", "--wait", "job").stdout, "x\n")
        self.assertEqual(count.read_text(), "x\n")

    def test_a_guard_may_use_the_syntax_of_bash(self):
        command = "[[ -d / ]] && command -v nonexistent &>/dev/null && nonexistent &>>/dev/null"
        self.daemon.define(job={"command": command, "shell": "/bin/bash"}).start()
        self.assertEqual(self.finish("job")["result"], "skipped")

    def test_success_codes_come_first(self):
        self.daemon.define(job={"command": f"{NO} && true", "success_codes": [0, 1]}).start()
        self.assertEqual(self.finish("job")["result"], "ok")

    def test_a_false_guard_ends_earlier_failures(self):
        flag, alerts = self.home / "flag", self.home / "alerts"
        flag.touch()
        self.daemon.define(job={"command": f"test -e {flag} && false",
                                "notify": {"command": f"cat >> {alerts}"}}).start()
        self.finish("job")
        self.daemon.ctl("health", status=2)
        flag.unlink()
        self.finish("job")
        self.daemon.ctl("health")
        wait_for(lambda: len(lines(alerts)) == 2, "two alerts")
        self.assertEqual([json.loads(line)["event"] for line in lines(alerts)],
                         ["failure", "recovery"])

    def test_a_crontab_line_and_its_import_are_skipped_alike(self):
        crontab = self.home / "stock"
        crontab.write_text(f"@every 200ms {NO} && echo ran\n")
        self.daemon.write(self.daemon.ctl("import", crontab).stdout)
        self.daemon.start("--crontab", crontab, "--jobs", self.daemon.jobs)
        self.assertEqual(len(self.daemon.names()), 2)
        for job in self.daemon.names():
            self.assertIn("was false", self.daemon.wait_rows(job, "skipped", 2)[0]["reason"])
            self.assertEqual(self.daemon.rows(job, "failed"), [])
        self.daemon.ctl("health")


if __name__ == "__main__":
    unittest.main()
