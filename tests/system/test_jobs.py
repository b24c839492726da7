"""Each kind of schedule runs, in the surroundings that the job asks for."""

import os
import signal
import time
import unittest
from datetime import datetime, timezone

from harness import DaemonTest, Gate, epoch, lines, process_file, wait_for


def instant(seconds):
    return datetime.fromtimestamp(int(seconds), timezone.utc).isoformat()


class Schedules(DaemonTest):
    def test_cron_and_interval_jobs_start_at_their_slots(self):
        daemon = self.daemon.define(cron={"schedule": "* * * * * *"}, fast={"every": "200ms"})
        daemon.start()
        for job, every_ms, count in ("cron", 1000, 2), ("fast", 200, 5):
            for row in daemon.wait_rows(job, "ok", count):
                self.assertEqual(round(epoch(row["slot"]) * 1000) % every_ms, 0)
                self.assertGreaterEqual(epoch(row["started"]), epoch(row["slot"]))
                self.assertEqual(row["trigger"], "schedule")
            self.assert_every_slot_once(job, every_ms)

    def test_an_interval_beyond_32_bits_of_milliseconds(self):
        start, days = int(time.time()) - 86400, 86400
        daemon = self.daemon.define(rare={"every": "40d", "not_before": instant(start)},
                                    plain={"every": "40d"}).start()
        for _ in range(2):
            self.assertEqual([epoch(slot) for slot in daemon.json("next", "rare", "-n", 2)],
                             [start + 40 * days, start + 80 * days])
            self.assertEqual(epoch(daemon.job("plain")["next"]) % (40 * days), 0)
            self.assertEqual(daemon.rows("rare"), [])
            daemon.restart()

    def test_added_jobs_history_and_pauses_survive_kill_9(self):
        daemon, mark = self.daemon.start(), self.home / "mark"
        daemon.call("JOB.ADD", "once", "at", "+1s", "command", f"echo ran | tee -a {mark}")
        daemon.ctl("add", "held", "--every", "1h", "--", "true")
        before = daemon.wait_rows("once", "ok")
        daemon.ctl("pause", "held", "--reason", "stocktaking")
        daemon.restart(signal.SIGKILL)
        self.assertEqual({job["name"]: (job["state"], job["source"]) for job in daemon.json("ls")},
                         {"once": ("done", "api"), "held": ("paused", "api")})
        self.assertIn("stocktaking", daemon.why("held"))
        self.assertEqual(daemon.ctl("logs", "once").stdout, "ran\n")
        self.assertEqual((daemon.rows("once"), lines(mark)), (before, ["ran"]))

    def test_a_one_shot_in_a_file_runs_once_for_each_time_that_it_is_given(self):
        daemon = self.daemon.define(once={"at": "2020-01-01 00:00"}).start()
        daemon.wait_rows("once", "missed")

        def runs_at_a_new_time():
            daemon.define(once={"at": instant(time.time() + 2)}).call("RELOAD")
            return wait_for(lambda: daemon.job("once")["state"] == "done") and \
                daemon.rows("once", "ok")
        ran = wait_for(runs_at_a_new_time)
        daemon.restart(signal.SIGKILL).call("RELOAD")
        self.assertEqual((daemon.job("once")["state"], daemon.rows("once")[-1:]), ("done", ran))

    def test_slots_in_downtime_share_an_entry_or_are_caught_up(self):
        daemon = self.daemon.define(tick={"every": "100ms"},
                                    keen={"every": "100ms", "catchup": "all"}).start()
        daemon.wait_rows("tick", "ok")
        daemon.stop()
        stopped = time.time()
        wait_for(lambda: time.time() > stopped + 0.5)
        daemon.start()
        self.assertTrue(any(row["count"] > 1 and "aecrond was not running" in row["reason"]
                            for row in daemon.wait_rows("tick", "missed")))
        self.assertIn("missed", daemon.why("tick"))
        wait_for(lambda: sum(row["trigger"] == "catch-up" for row in daemon.rows("keen", "ok")) > 2)
        self.assert_every_slot_once("keen", 100)
        self.assert_every_slot_once("tick", 100)


class Starts(DaemonTest):
    def test_next_includes_the_jitter(self):
        daemon = self.daemon.define(job={"every": "1d", "jitter": "20h"}).start()
        first, second = (epoch(each) for each in daemon.json("next", "job", "-n", 2))
        self.assertEqual((first, second), (epoch(daemon.job("job")["next"]), first + 86400))
        self.assertEqual([epoch(each) for each in daemon.json("next", "job", "-n", 1, "--from",
                                                              instant(first - 1))], [first])

    def test_simulate_includes_a_slot_on_its_first_instant(self):
        self.daemon.define(daily={"schedule": "0 0 * * *"}, once={"at": "2031-01-01 00:00"})
        done = self.daemon.json("simulate", self.daemon.jobs, "--from", "2031-01-01",
                                "--until", "2031-01-01 12:00")
        self.assertEqual(sorted(each["job"] for each in done), ["daily", "once"])

    def test_a_condition_is_tested_again_after_a_wait_for_a_lock(self):
        gate, broken = Gate(self.home), self.home / "broken"
        daemon = self.daemon.define(
            holder={"lock": "x", "command": f"echo up; {gate.wait}"},
            job={"lock": "x", "require": {"command": f"test ! -e {broken}", "wait": "0"}}).start()
        daemon.begin("holder")
        run = daemon.call("JOB.RUN", "job")
        wait_for(lambda: "for the lock x" in daemon.ctl("why", "job").stdout)
        broken.touch()
        gate.open()
        self.assertEqual(daemon.ended(run)["result"], "skipped")


class Stops(DaemonTest):
    def test_the_cost_of_a_stop_does_not_grow_with_the_other_runs(self):
        gate, others = Gate(self.home), 50
        daemon = self.daemon.define(
            idle={"overlap": "allow", "command": "echo up; exec sleep 100"},
            job={"kill_grace": "1h",
                 "command": f"trap 'echo term' TERM; echo $PPID; {gate.wait}"}).start()
        for _ in range(others):
            daemon.begin("idle")
        run = daemon.begin("job")
        supervisor = int(daemon.output(run))

        def reads():
            return int(process_file(supervisor, "io").split("syscr:")[1].split()[0])
        before = reads()
        daemon.call("JOB.KILL", "job")
        wait_for(lambda: "term" in daemon.output(run))
        self.assertLess(reads() - before, others)
        gate.open()


class Surroundings(DaemonTest):
    def printed(self, **job):
        self.daemon.define(job=job).start()
        return self.daemon.ctl("run", "--wait", "job").stdout

    def test_the_environment_is_the_jobs_own(self):
        (self.home / "env").write_text("TOKEN=hunter2\n")
        self.daemon.env["FOO"] = "bar"
        text = self.printed(command=["env"], env={"A": "b c"}, env_file=str(self.home / "env"))
        env = dict(line.split("=", 1) for line in text.splitlines())
        row = self.daemon.rows("job")[0]
        want = {"A": "b c", "TOKEN": "hunter2", "FOO": None, "AECRON_JOB": "job",
                "AECRON_RUN_ID": str(row["id"]), "AECRON_ATTEMPT": "1", "AECRON_SLOT": row["slot"]}
        self.assertEqual({name: env.get(name) for name in want}, want)
        self.assertLessEqual({"HOME", "USER", "LOGNAME", "SHELL", "LANG"}, env.keys())
        self.assertIn("/usr/local/bin", env["PATH"].split(":"))
        self.assertNotIn("hunter2", self.daemon.ctl("show", "job").stdout)

    def test_directory_umask_stdin_shell_and_limits(self):
        text = self.printed(command='pwd; umask; cat; echo "$0"; ulimit -n; nice', umask="027",
                            workdir=str(self.home), stdin="fed\n", shell="/bin/sh", nice=19,
                            limits={"nofile": 77})
        self.assertRegex(text, rf"^{self.home}\n0027\nfed\n(/bin/)?sh\n77\n19\n$")

    def test_signals_and_descriptors_are_clean(self):
        text = self.printed(command="ls /proc/$$/fd; exec grep -E 'Sig(Blk|Ign)' /proc/self/status")
        self.assertEqual(text.split(), ["0", "1", "2", "SigBlk:", "0" * 16, "SigIgn:", "0" * 16])

    def test_each_way_of_ending_is_recorded(self):
        daemon = self.daemon.define(
            fails={"command": "exit 3"}, tolerated={"command": "exit 3", "success_codes": [0, 3]},
            dies={"command": "kill -USR1 $$"}, nowhere={"workdir": "/no/such/directory"}).start()
        for job, want, status in [("fails", ("failed", 3, None), 3),
                                  ("tolerated", ("ok", 3, None), 0),
                                  ("dies", ("failed", None, signal.SIGUSR1), 128 + signal.SIGUSR1),
                                  ("nowhere", ("error", None, None), 1)]:
            row = daemon.json("run", "--wait", job, status=status)
            self.assertEqual((row["result"], row["exit_code"], row["signal"]), want)
        self.assertIn("/no/such/directory", row["reason"])
        self.assertGreater(daemon.rows("fails")[0]["max_rss_kb"], 0)

    def test_a_failure_that_its_exit_code_does_not_explain_has_a_reason(self):
        script = self.home / "script"
        script.write_bytes(b"#!/bin/sh\r\ntrue\r\n")
        script.chmod(0o755)
        daemon = self.daemon.define(zero={"command": "true", "success_codes": [3]},
                                    crlf={"command": f"{script} >/dev/null 2>&1"}).start()
        self.assertEqual(daemon.run("zero")["reason"],
                         "exit code 0 is not one of its success_codes")
        self.assertIn("ends in CRLF", daemon.run("crlf")["reason"])

    def test_percent_signs_are_crons_only_in_a_crontab(self):
        table = self.home / "crontab"
        table.write_text('MAILTO=""\n0 0 1 1 * date +\\%Y\n0 0 1 1 * cat%a%b\n')
        daemon = self.daemon.define(yaml={"command": "date +%Y"})
        daemon.start("--crontab", table, "--jobs", daemon.jobs)
        printed = "".join(sorted(daemon.output(daemon.run(job)["id"]) for job in daemon.names()))
        self.assertRegex(printed, r"^\d{4}\n\d{4}\na\nb\n$")

    def test_a_program_on_the_callers_path_only(self):
        (self.home / "mine").symlink_to("/bin/true")
        env = dict(self.daemon.env, PATH=f"{self.home}:{os.environ['PATH']}")
        daemon = self.daemon.define(filed={"command": ["mine", "x"]}).start()
        checked = daemon.ctl("check", daemon.jobs, env=env)
        self.assertRegex(checked.stdout + checked.stderr, "warning.*PATH")
        self.assertRegex(daemon.ctl("add", "added", "--every", "1d", "--", "mine", env=env).stderr,
                         "warning.*PATH")
        for job in "filed", "added":
            self.assertIn("PATH=/usr/local/sbin:", daemon.run(job)["reason"])


if __name__ == "__main__":
    unittest.main()
