"""Changes to files, however they are made."""

import os
import shutil
import signal
import time
import unittest

from harness import STRANGER, DaemonTest, Gate, can_run_as_stranger, jobs_yaml, lines, wait_for

BROKEN = "jobs:\n  fresh:\n    shedule: '@daily'\n    command: x\n"


class ReloadTest(DaemonTest):
    def wait_names(self, *names):
        wait_for(lambda: self.daemon.names() == sorted(names), f"the jobs {names}")

    def command(self, job):
        return self.daemon.json("show", job)["definition"]["command"]

    def events(self):
        return [event["text"] for event in self.daemon.json("events", "--all")
                if event["kind"] == "reload"]


class Noticing(ReloadTest):
    def test_files_come_change_and_go(self):
        daemon = self.daemon.start()
        daemon.define(a={}, b={})
        self.wait_names("a", "b")
        daemon.define(b={}, c={})
        self.wait_names("b", "c")
        wait_for(lambda: self.events()[0] == "reloaded: 1 added, 0 changed, 1 removed")
        (daemon.jobs / "jobs.yaml").unlink()
        self.wait_names()
        self.assertIn("no longer in any file", daemon.why("b"))

    def test_editors_renames(self):
        daemon, path = self.daemon.define(first={}).start(), self.daemon.jobs / "jobs.yaml"
        daemon.write(jobs_yaml(renamed={}), ".jobs.yaml.tmp")
        (daemon.jobs / ".jobs.yaml.tmp").rename(path)
        self.wait_names("renamed")
        (daemon.jobs / ".#jobs.yaml").symlink_to("someone@host.1234")
        path.rename(daemon.jobs / "jobs.yaml~")
        daemon.define(rewritten={})
        self.wait_names("rewritten")
        self.assertEqual(daemon.problems(), "")

    def test_a_file_that_is_taken_away_gets_a_second_to_come_back(self):
        daemon = self.daemon.define(job={}).start()
        began = time.monotonic()
        (daemon.jobs / "jobs.yaml").rename(daemon.jobs / "jobs.yaml~")
        self.wait_names()
        self.assertGreater(time.monotonic() - began, 0.99)

    def test_a_config_map_swaps_a_link(self):
        jobs = self.daemon.jobs

        def publish(name):
            (jobs / f"..{name}").mkdir()
            (jobs / f"..{name}/jobs.yaml").write_text(jobs_yaml(**{name: {}}))
            (jobs / "..data_tmp").symlink_to(f"..{name}")
            (jobs / "..data_tmp").rename(jobs / "..data")
        publish("one")
        (jobs / "jobs.yaml").symlink_to("..data/jobs.yaml")
        self.daemon.start()
        publish("two")
        self.wait_names("two")
        publish("three")
        shutil.rmtree(jobs / "..two")
        self.wait_names("three")

    def test_a_link_to_nothing_is_reported_until_its_target_comes(self):
        (self.daemon.jobs / "linked.yaml").symlink_to(self.home / "elsewhere/jobs")
        self.assertIn("linked.yaml: error: it is a link to nothing", self.daemon.start().problems())
        (self.home / "elsewhere").mkdir()
        for name in "one", "two":
            (self.home / "elsewhere/jobs").write_text(jobs_yaml(**{name: {}}))
            self.wait_names(name)
        self.assertEqual(self.daemon.problems(), "")

    def test_two_changes_with_the_same_size_and_time(self):
        self.daemon.start()
        for name in "aaa", "bbb":
            self.daemon.define(**{name: {}})
            os.utime(self.daemon.jobs / "jobs.yaml", (1, 1))
            self.wait_names(name)

    def test_half_a_command_is_never_loaded(self):
        daemon = self.daemon.define(job={"command": "old"}).start()
        with open(daemon.jobs / "jobs.yaml", "w") as file:
            print("jobs:\n  job:\n    schedule: '@manual'\n    command: echo /srv", end="",
                  file=file, flush=True)
            self.assertIn("still being written", daemon.ctl("reload", status=1).stderr)
            self.assertEqual(self.command("job"), "old")
            daemon.restart()
            self.assertEqual(self.command("job"), "old")
            file.write("/cache\n")
        wait_for(lambda: self.command("job") == "echo /srv/cache")
        self.assertEqual(daemon.problems(), "")

    @unittest.skipUnless(can_run_as_stranger(), "needs root, and programs that anybody can run")
    def test_a_reload_waits_for_another_users_file_to_be_still(self):
        daemon = self.daemon
        self.home.chmod(0o777)
        daemon.start(user=STRANGER).config.write_text("auto_reload: false\n")
        daemon.ctl("reload")
        daemon.define(new={}).ctl("reload")
        self.assertGreaterEqual(time.time() - (daemon.jobs / "jobs.yaml").stat().st_mtime, 1)
        self.assertEqual(daemon.names(), ["new"])
        self.assertNotIn("error", daemon.log.read_text())

    def test_a_directory_that_appears_later_or_is_replaced(self):
        daemon = self.daemon
        daemon.jobs.rmdir()
        daemon.start().jobs.mkdir()
        daemon.define(late={})
        self.wait_names("late")
        daemon.jobs.rename(self.home / "old")
        daemon.jobs.mkdir()
        for name in "swapped", "edited":
            daemon.define(**{name: {}})
            self.wait_names(name)

    def test_a_directory_that_had_jobs_is_a_problem_while_it_is_gone(self):
        daemon = self.start_with_alerts()
        daemon.jobs.rename(self.home / "away")
        self.assert_lost("the directory has gone")
        (self.home / "away").rename(daemon.jobs)
        self.wait_names("job")
        wait_for(lambda: daemon.problems() == "")

    def start_with_alerts(self):
        notify = {"command": f"cat >>{self.home}/alerts"}
        return self.daemon.define(job={"every": "1d", "notify": notify}).start()

    def assert_lost(self, words):
        self.wait_names()
        wait_for(lambda: "no longer run" in "".join(lines(self.home / "alerts")), "the alert")
        wait_for(lambda: words in self.daemon.problems())
        self.assertIn(words, self.daemon.restart().ctl("health", status=2).stdout)

    def test_an_empty_directory_in_place_of_the_jobs_is_critical_until_it_is_touched(self):
        daemon = self.start_with_alerts()
        daemon.stop()
        daemon.jobs.rename(self.home / "away")
        (daemon.jobs / "lost+found").mkdir(parents=True)
        os.utime(daemon.jobs, (0, 0))
        daemon.start()
        self.assert_lost("an empty directory has taken its place")
        daemon.jobs.touch()
        wait_for(lambda: daemon.problems() == "")

    def test_a_file_that_is_cut_to_nothing_is_critical_until_it_is_deleted(self):
        daemon = self.start_with_alerts()
        daemon.write("")
        self.assert_lost("the file has become empty")
        (daemon.jobs / "jobs.yaml").unlink()
        daemon.write("", "new.yaml")
        daemon.ctl("reload")
        daemon.ctl("health")

    def test_the_last_file_may_be_deleted(self):
        daemon = self.start_with_alerts()
        (daemon.jobs / "jobs.yaml").unlink()
        daemon.ctl("reload")
        daemon.ctl("health")
        self.assertEqual(daemon.call("STATUS")["undelivered"], 0)
        self.assertEqual(lines(self.home / "alerts"), [])

    def test_a_directory_without_jobs_may_go(self):
        daemon = self.daemon.define().start()
        shutil.rmtree(daemon.jobs)
        daemon.ctl("reload")
        self.assertEqual(daemon.problems(), "")

    def test_without_auto_reload_it_waits_to_be_asked(self):
        self.daemon.config.write_text("auto_reload: false\n")
        daemon = self.daemon.define(same={}, edited={}, gone={}, nap={"command": "sleep 0.4"})
        daemon.start().define(same={}, edited={"command": "date", "timeout": "1h"}, new={})
        daemon.run("nap")
        diff = daemon.json("diff")
        self.assertEqual(
            {change["job"]: (change["change"], change["keys"]) for change in diff["changes"]},
            {"edited": ("changed", ["command", "timeout"]), "new": ("added", []),
             "gone": ("removed", []), "nap": ("removed", [])})
        self.assertEqual(daemon.names(), ["edited", "gone", "nap", "same"])
        self.assertEqual(daemon.json("reload"), diff)
        self.assertEqual(daemon.ctl("diff").stdout, "No changes.\n")
        daemon.write(BROKEN, "more.yaml")
        daemon.define(hup={}).process.send_signal(signal.SIGHUP)
        self.wait_names("hup")
        self.assertIn("run aectl reload", daemon.why("fresh"))
        daemon.config.write_text("")
        self.assertTrue(daemon.json("reload", status=1)["settings"])
        daemon.define(noticed={})
        self.wait_names("noticed")


class Continuity(ReloadTest):
    def test_reloads_lose_no_slot_and_leave_runs_and_pauses_alone(self):
        gate = Gate(self.home)
        jobs = {"tick": {"every": "50ms"}, "held": {}, "spread": {"every": "400d", "jitter": "9d"}}
        daemon = self.daemon.define(slow={"command": f"echo; {gate.wait}"}, **jobs).start()
        run_id, spread = daemon.begin("slow"), daemon.job("spread")["next"]
        daemon.ctl("pause", "held")
        for turn in range(8):
            daemon.define(**{name: {**job, "description": f"turn {turn}"}
                             for name, job in jobs.items()})
            daemon.call("RELOAD")
            daemon.wait_rows("tick", "ok", turn + 1)
        self.assert_every_slot_once("tick", 50)
        self.assertEqual((daemon.job("held")["state"], daemon.job("spread")["next"]),
                         ("paused", spread))
        gate.open()
        self.assertEqual(daemon.ended(run_id)["result"], "ok")

    def test_a_new_schedule_has_no_missed_past(self):
        daemon = self.daemon.define(job={"schedule": "0 0 29 2 *", "catchup": "once"}).start()
        start = time.gmtime(time.time() - 120)
        daemon.define(job={"schedule": f"{start.tm_min} {start.tm_hour} * * *", "catchup": "once"},
                      other={}).call("RELOAD")
        daemon.restart().run("other")
        self.assertEqual(daemon.rows("job"), [])

    def test_a_job_keeps_its_state_as_it_moves_and_while_it_is_absent(self):
        daemon, text = self.daemon.define(job={}).start(), jobs_yaml(job={})
        row = daemon.run("job")
        daemon.ctl("pause", "job")

        def assert_whole_in(name):
            daemon.call("RELOAD")
            job = daemon.job("job")
            self.assertEqual((job["source"], job["state"], daemon.rows("job"), daemon.problems()),
                             (str(daemon.jobs / name), "paused", [row], ""))
        (daemon.jobs / "jobs.yaml").rename(daemon.jobs / "z.yaml")
        assert_whole_in("z.yaml")
        daemon.write(text, "a.yaml")
        daemon.call("RELOAD")
        daemon.write("# Moved.\n", "z.yaml")
        assert_whole_in("a.yaml")
        daemon.write("# Moved.\n", "a.yaml")
        self.wait_names()
        daemon.restart().write(text, "z.yaml")
        assert_whole_in("z.yaml")


class Errors(ReloadTest):
    def test_a_clash_names_both_files_and_the_holder_keeps_the_job(self):
        daemon = self.daemon.define(job={"command": "old"}).start()
        daemon.write(jobs_yaml(other={}, job={"command": "new"}), "a.yaml")
        self.assertRegex(daemon.ctl("reload", status=1).stderr, r"a\.yaml:3: .*jobs\.yaml:2")
        for _ in range(2):
            self.assertEqual((daemon.names(), self.command("job")), (["job"], "old"))
            self.assertIn("already defined", daemon.why("other"))
            daemon.restart()

    def test_a_clash_with_an_added_job(self):
        daemon = self.daemon.define(filed={}).start()
        self.assertRegex(daemon.ctl("add", "filed", "--every", "1d", "--", "x", status=1).stderr,
                         r"jobs\.yaml.*api")
        daemon.ctl("add", "added", "--every", "1d", "--", "x")
        daemon.write(jobs_yaml(added={}), "a.yaml")
        self.assertRegex(daemon.ctl("reload", status=1).stderr, r"a\.yaml:2: .*api")
        daemon.ctl("delete", "added")
        daemon.ctl("reload")
        self.assertEqual(daemon.job("added")["source"], f"{daemon.jobs}/a.yaml")

    def test_a_cycle_across_sources(self):
        daemon = self.daemon.define(a={"after": "b"}).start()
        daemon.ctl("add", "b", "--after", "c", "--", "true")
        daemon.write(jobs_yaml(c={"after": "a"}), "c.yaml")
        self.assertRegex(daemon.ctl("reload", status=1).stderr,
                         r"c\.yaml:2: .*cycle: c -> b -> a -> c")
        self.assertEqual(daemon.names(), ["a", "b"])
        daemon.define(a={})
        self.wait_names("a", "b", "c")

    def test_a_broken_file_keeps_its_last_good_jobs(self):
        daemon = self.daemon.define(kept={}).start()
        daemon.write(BROKEN)
        daemon.write(jobs_yaml(other={}), "other.yaml")
        error = 'jobs.yaml:3:5: error: unknown key "shedule"; did you mean "schedule"?'
        self.assertIn(error, daemon.ctl("reload", status=1).stderr)
        daemon.ctl("reload", status=1)
        self.assertEqual(daemon.log.read_text().count(error), 1)
        for _ in range(2):
            self.assertEqual(daemon.names(), ["kept", "other"])
            self.assertEqual(daemon.run("kept")["result"], "ok")
            for command in ["status"], ["why", "kept"], ["why", "fresh"]:
                self.assertIn(error, daemon.ctl(*command).stdout)
            daemon.restart(signal.SIGKILL)
        daemon.define(kept={})
        wait_for(lambda: not daemon.problems())

    def test_breaking_and_mending_a_file_are_events(self):
        daemon = self.daemon.define(kept={}).start()
        daemon.write(BROKEN)
        wait_for(lambda: any("some files have errors" in text for text in self.events()))
        daemon.define(kept={})
        wait_for(lambda: self.events()[0] == "reloaded: 0 added, 0 changed, 0 removed")

    def test_broken_settings_keep_the_last_good_ones(self):
        daemon = self.daemon.define(job={"command": "echo $COLOUR"})
        daemon.config.write_text("max_run: 3\n")
        self.assertIn('did you mean "max_runs"', daemon.refusal())
        daemon.config.write_text("defaults: {env: {COLOUR: red}}\n")
        daemon.start().config.write_text("defaults: {env: {COLOUR: blue}}\nmax_run: 3\n")
        daemon.ctl("reload", status=1)
        for _ in range(2):
            self.assertIn("aecrond.yaml:2:1: error", daemon.problems())
            self.assertEqual(daemon.ctl("run", "--wait", "job").stdout, "red\n")
            daemon.restart()
        daemon.config.write_text("defaults: {env: {COLOUR: blue}}\n")
        wait_for(lambda: not daemon.problems())
        self.assertEqual(daemon.ctl("run", "--wait", "job").stdout, "blue\n")


if __name__ == "__main__":
    unittest.main()
