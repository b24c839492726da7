"""Jobs with `unit`, and timers that are taken over and handed back, under systemd.
So is cron.service, by the scripts of the package aecron-cron.

Each class boots one guest, and each check has units and jobs of its own in it.
"""

import datetime
import shlex
import shutil
import subprocess
import unittest

from harness import SOURCE
from qemu import PARTS, PATIENCE, Guest, until

UNITS = "/etc/systemd/system"
JOBS = "/etc/aecron/jobs.d"
WAIT_FOR_END = "until [ -e /run/end-%N ]; do sleep 0.3; done"


def script(line, key="ExecStart"):
    escaped = line.replace("$", "$$").replace('"', '\\"')
    return f'{key}=/bin/sh -c "{escaped}"\n'


class UnitTest(unittest.TestCase):
    masked = ["getty.target"]

    @classmethod
    def setUpClass(cls):
        home = PARTS / "runs" / cls.__name__
        shutil.rmtree(home, ignore_errors=True)
        home.mkdir(parents=True)
        cls.guest = guest = Guest(home)
        subprocess.run(["cp", "--sparse=always", PARTS / "timers-disk", guest.disk], check=True)
        cls.addClassCleanup(guest.disk.unlink)
        cls.addClassCleanup(lambda: guest.qemu and guest.cut_power())
        cls.boot()
        guest.sh(f"mkdir -p {JOBS}; systemctl start aecron")

    @classmethod
    def boot(cls):
        cls.guest.boot(kernel_options="root=/dev/nvme0n1 rootwait rw systemd.wants=agent.service "
                       + " ".join(f"systemd.mask={unit}" for unit in cls.masked))

    def put(self, path, text):
        self.guest.sh(f"mkdir -p $(dirname {path}); printf %s {shlex.quote(text)} >{path}")

    def define(self, name, service, *flags, kind="oneshot", unit=""):
        """A service, and a manual job of the same name for it."""
        self.put(f"{UNITS}/{name}.service", f"[Unit]\n{unit}\n[Service]\nType={kind}\n{service}")
        self.add(name, f"{name}.service", *flags)

    def add(self, name, unit, *flags):
        self.guest.ctl("add", name, "--schedule", "@manual", "--unit", unit, *flags)

    def show(self, unit, name):
        return self.guest.sh(f"systemctl show --value --property {name} {unit}")

    def logs(self, job):
        return self.guest.attempt(f"aectl logs {job}")[1]

    def begin(self, job):
        self.guest.ctl("run", job)
        until(lambda: "before" in self.logs(job), f"the output of {job}")

    def ended(self, job):
        until(lambda: self.guest.rows(job)[-1]["result"] not in ("waiting", "running"),
              f"{job} to end")
        return self.guest.rows(job)[-1]

    def perform(self, job):
        # aectl fails if the run has already done so.
        self.assertIn('"manual"', self.guest.attempt(f"aectl --json run {job}")[1])
        return self.ended(job)

    def assert_row(self, row, result, reason="", **more):
        self.assertEqual({key: row[key] for key in ("result", *more)}, {"result": result, **more},
                         row)
        self.assertIn(reason, row["reason"] or "")


class Units(UnitTest):
    def test_each_type_of_service_is_waited_for(self):
        for kind in "oneshot", "simple", "exec", "forking":
            with self.subTest(kind):
                work = "echo out; sleep 2; echo err >&2; exit 3"
                self.define(kind, script(f"/bin/sh -c '{work}' &" if kind == "forking" else work),
                            kind=kind)
                self.assert_row(self.perform(kind), "failed", exit_code=3)
                self.assertEqual(self.logs(kind), "out\nerr")

    def test_an_instance_gives_only_the_output_of_this_invocation(self):
        self.put(f"{UNITS}/say@.service", "[Service]\nType=oneshot\nExecStart=/bin/echo %i\n")
        self.add("say", "say@hello.service")
        for _ in range(6):
            self.assert_row(self.perform("say"), "ok", exit_code=0)
            self.assertEqual(self.logs("say"), "hello")

    def test_the_cpu_and_memory_are_those_of_the_unit(self):
        self.define("busy", script("head -c 40000000 /dev/zero | tail >/dev/null; "
                                   "(ulimit -t 2; while :; do :; done); sleep 3"))
        row = self.perform("busy")
        self.assertGreater(row["cpu_ms"], 1900)
        self.assertGreater(row["max_rss_kb"], 39000)

    def test_systemd_judges_the_end(self):
        done = script("true")
        cases = [
            ("accepted", script("exit 24") + "SuccessExitStatus=24", "", "ok", "", 24),
            ("pre", script("exit 5", "ExecStartPre") + done, "", "failed", "", 5),
            ("condition", done, "ConditionPathExists=/none", "skipped", "condition", None),
            ("exec-condition", script("exit 1", "ExecCondition") + done, "", "skipped",
             "ExecCondition", None),
            ("assertion", done, "AssertPathExists=/none", "failed", "assertion", None),
            ("needy", done, "Requires=pre.service\nAfter=pre.service", "failed", "another unit",
             None),
            ("slow", script("exec sleep 99") + "TimeoutStartSec=1", "", "timeout", "of its own",
             None),
            ("refusing", done, "RefuseManualStart=yes", "error", "refused", None),
        ]
        for name, service, unit, result, reason, code in cases:
            with self.subTest(name):
                self.define(name, service, unit=unit)
                self.assert_row(self.perform(name), result, reason, exit_code=code)

    def test_a_missing_unit_is_an_error(self):
        self.add("missing", "missing.service")
        self.assert_row(self.perform("missing"), "error", "not-found")

    def test_a_service_that_restarts_is_one_run(self):
        self.define("again", script("echo try; test -e /run/tried || { touch /run/tried; exit 1; }")
                    + "Restart=on-failure", kind="simple")
        self.assert_row(self.perform("again"), "ok")
        self.assertEqual(self.logs("again"), "try\ntry")

    def test_a_service_that_remains_active_ends_its_run(self):
        self.define("remains", script("true") + "RemainAfterExit=yes")
        self.assert_row(self.perform("remains"), "ok")
        self.assert_row(self.perform("remains"), "skipped", "stays active")

    def test_timeout_kills_a_unit_that_ignores_term(self):
        self.define("deaf", script("trap '' TERM; exec sleep 999") + "TimeoutStopSec=infinity",
                    "--timeout", "5s", "--kill-grace", "1s", kind="simple")
        self.assert_row(self.perform("deaf"), "timeout", signal=9)
        self.assertEqual(self.show("deaf", "MainPID"), "0")

    def test_kill_stops_the_unit_and_another_stop_interrupts_the_run(self):
        for kind in "oneshot", "simple":
            job = f"stop-{kind}"
            self.define(job, script("echo before; exec sleep 999"), kind=kind)
            for command, result in ("aectl kill", "killed"), ("systemctl stop", "interrupted"):
                with self.subTest(kind=kind, command=command):
                    self.begin(job)
                    self.guest.sh(f"{command} {job}")
                    self.assert_row(self.ended(job), result, signal=15)
                    self.assertEqual(self.show(job, "MainPID"), "0")

    def test_a_stop_or_a_restart_interrupts_a_unit_that_exits_cleanly_on_term(self):
        for kind in "oneshot", "simple":
            job = f"polite-{kind}"
            self.define(job, script("trap 'exit 0' TERM; echo before; sleep 999 & wait"), kind=kind)
            for command in "stop", "restart --no-block":
                with self.subTest(kind=kind, command=command):
                    self.begin(job)
                    self.guest.sh(f"systemctl {command} {job}")
                    self.assert_row(self.ended(job), "interrupted", "something other than aecron")
                    self.guest.sh(f"systemctl stop {job}")

    def test_an_active_unit_follows_overlap(self):
        self.define("shared", script(f"echo before; {WAIT_FOR_END}"), kind="simple")
        self.guest.sh("systemctl start shared")
        theirs = self.show("shared", "InvocationID")
        self.assert_row(self.perform("shared"), "skipped", "already active")
        self.add("queued", "shared.service", "--overlap", "queue", "--timeout", "3s")
        self.assert_row(self.perform("queued"), "timeout")
        self.assertEqual(self.show("shared", "InvocationID"), theirs)
        self.add("replacing", "shared.service", "--overlap", "replace")
        self.begin("replacing")
        self.assertNotEqual(self.show("shared", "InvocationID"), theirs)
        self.add("patient", "shared.service", "--overlap", "queue")
        self.guest.sh("aectl run patient; touch /run/end-shared")
        for job in "replacing", "patient":
            self.assert_row(self.ended(job), "ok")
            self.assertEqual(self.logs(job), "before")

    def test_a_run_outlives_a_restart_of_aecrond_and_a_reexec_of_systemd(self):
        for code, result in (0, "ok"), (7, "failed"):
            with self.subTest(code):
                job = f"long{code}"
                self.define(job, script(f"echo before; {WAIT_FOR_END}; echo after; exit {code}"))
                self.begin(job)
                self.guest.sh("systemctl restart aecron; systemctl daemon-reexec")
                self.assertEqual(self.guest.rows(job)[-1]["result"], "running")
                self.guest.sh(f"touch /run/end-{job}; systemctl daemon-reexec")
                self.assert_row(self.ended(job), result, exit_code=code)
                self.assertEqual(self.logs(job), "before\nafter")


class UnitsWithNoBus(Units):
    masked = ["getty.target", "dbus.socket", "dbus.service", "systemd-logind.service"]


class Users(UnitTest):
    def test_a_user_reaches_only_their_own_systemd(self):
        self.put(f"{UNITS}/who.service", "[Service]\nExecStart=/bin/touch /run/system-ran\n")
        self.put("/etc/systemd/user/who.service", "[Service]\n" + script("echo $USER; id -un"))
        self.guest.sh("useradd -m -u 1500 alice\n"
                      "runuser -u alice -- aectl add who --schedule @manual --unit who.service")
        self.guest.sh("loginctl enable-linger alice; systemctl start user@1500")
        # journald often cannot tell the unit of processes that end this soon.
        for _ in range(4):
            self.assert_row(self.perform("alice/who"), "ok")
            self.assertEqual(self.logs("alice/who"), "alice\nalice")
        self.assertNotEqual(self.guest.attempt("test -e /run/system-ran")[0], 0)


class CronAlias(UnitTest):
    def package_script(self, name, argument):
        path = SOURCE / f"contrib/packaging/debian/aecron-cron.{name}"
        self.put("/run/script", path.read_text())
        self.guest.sh(f"sh /run/script {argument}")

    def assert_tracked(self, unit):
        self.assertEqual(self.show(unit, "ActiveState"), "active")
        self.assertEqual(int(self.show(unit, "MainPID")), self.guest.ctl("status")["pid"])

    def test_systemd_keeps_track_of_aecrond_as_the_alias_comes_and_goes(self):
        self.guest.sh(f"mv -n {self.show('aecron', 'FragmentPath')} /lib/systemd/system\n"
                      "systemctl stop cron; rm /etc/init.d/cron /lib/systemd/system/cron.service\n"
                      "systemctl daemon-reload")
        # Which of the two units' states systemd would keep differs from one reload to the next.
        for _ in range(3):
            self.package_script("postinst", "configure")
            self.assert_tracked("cron")
            self.package_script("postrm", "remove")
            self.assert_tracked("aecron")
            self.assertEqual(self.show("cron", "LoadState"), "not-found")


class Handover(UnitTest):
    """Every unit notes the day on which it starts. The guest's clock is set to each midnight in
    turn, so that a slow guest has all the time that it needs for a slot."""

    RESULTS = {"logrotate": "ok", "man-db": "ok", "failing": "failed", "hanging": "timeout",
               "conditional": "skipped"}

    def install_timers(self):
        false = script("exit 1", "ExecCondition")
        own = {"failing": script("exit 4"),
               "hanging": script("exec sleep 999") + "TimeoutStartSec=10",
               "conditional": script("true")}
        for name, service in own.items():
            self.put(f"{UNITS}/{name}.service", f"[Service]\nType=oneshot\n{service}")
            self.put(f"{UNITS}/{name}.timer", "[Timer]\nOnCalendar=daily\nPersistent=true\n"
                     "[Install]\nWantedBy=timers.target\n")
        for name in self.RESULTS:
            self.put(f"{UNITS}/{name}.timer.d/prompt.conf",
                     "[Timer]\nAccuracySec=1ms\nRandomizedDelaySec=0\n")
            # The note is made outside the unit's sandbox.
            note = script(f"date +%%F >>/run/starts/{name}", "ExecCondition").replace("=/", "=+/")
            self.put(f"{UNITS}/{name}.service.d/note.conf",
                     f"[Service]\n{note}{false if name == 'conditional' else ''}")

    def wait_in_guest(self, test):
        """Asking often would starve the units that have a low priority."""
        until(lambda: self.guest.attempt(f"sleep 2; {test}")[0] == 0, test)

    def pass_midnight(self):
        day = self.guest.sh("date -s 23:59:57 >/dev/null; date -d '1 hour' +%F")
        self.days.append(day)
        self.wait_in_guest(f"[ $(grep -l {day} /run/starts/* | wc -l) = {len(self.RESULTS)} ]")
        self.wait_in_guest('[ -z "$(systemctl list-jobs --no-legend)" ]')
        until(lambda: not any(map(self.guest.ctl("status").get, ("running", "waiting"))),
              "runs to end")

    def test_timers_are_taken_over_and_handed_back_with_one_run_for_each_slot(self):
        timers = " ".join(f"{name}.timer" for name in self.RESULTS)
        self.days = []
        # An emulated CPU needs minutes to index the manual, so man-db is left none to index.
        self.guest.sh("systemctl stop '*.timer' logrotate man-db; date -s 12:00\n"
                      "rm -rf /var/lib/systemd/timers/* /usr/share/man/* /usr/local/share/man/*\n"
                      "mkdir /run/starts")
        self.install_timers()
        self.guest.sh(f"systemctl daemon-reload; systemctl enable --now {timers}")
        enabled = self.guest.ctl("status")["systemd_timers"]
        for name in self.RESULTS:
            self.guest.sh(f"aectl import --verify {name}.timer >/run/job; mv /run/job "
                          f"{JOBS}/{name}.yaml")
        self.guest.sh("aectl reload")
        self.pass_midnight()

        self.guest.sh(f"systemctl disable --now {timers}")
        self.assertEqual(self.guest.ctl("status")["systemd_timers"], enabled - len(self.RESULTS))
        self.pass_midnight()
        self.pass_midnight()

        self.guest.sh(f"systemctl enable --now {timers}")
        self.pass_midnight()
        histories = {name: self.guest.rows(name) for name in self.RESULTS}
        self.guest.sh(f"rm {JOBS}/*.yaml; aectl reload")
        self.pass_midnight()

        for name, result in self.RESULTS.items():
            with self.subTest(name):
                self.assertEqual(self.guest.sh(f"cat /run/starts/{name}").split(), self.days)
                before, first, second, after = histories[name]
                for row in before, after:
                    self.assert_row(row, "skipped", f"{name}.timer is active")
                for row in first, second:
                    self.assert_row(row, result, "ExecCondition" if result == "skipped" else "")


class LastTrigger(UnitTest):
    def daily(self, name, more=""):
        """A timer whose slot was ten minutes ago."""
        slot = datetime.datetime.utcfromtimestamp(int(self.guest.sh("date +%s")) - 600)
        self.put(f"{UNITS}/{name}.service", "[Service]\nType=oneshot\n"
                 + script(f"echo ran >>/run/{name}"))
        self.put(f"{UNITS}/{name}.timer",
                 f"[Timer]\nOnCalendar={slot:%H:%M} UTC\nPersistent=true\n{more}")
        self.guest.sh(f"touch -d '3 days ago' /var/lib/systemd/timers/stamp-{name}.timer\n"
                      f"aectl import {name}.timer >/run/{name}.yaml")

    def test_a_slot_that_the_timer_missed_is_run_once_by_the_job(self):
        self.daily("missed")
        self.guest.sh("aectl add -f /run/missed.yaml")
        self.assertEqual(self.guest.wait_row("missed", "ok")["trigger"], "catch-up")
        self.guest.sh("aectl rm missed; systemctl start missed.timer")
        # The next elapse of a timer with a slot to make up for is in the past.
        upcoming = self.show("missed.timer", "NextElapseUSecRealtime")
        self.assertGreater(int(self.guest.sh(f"date -d '{upcoming}' +%s")),
                           int(self.guest.sh("date +%s")))
        self.assertEqual(self.guest.sh("cat /run/missed"), "ran")

    def test_a_slot_that_the_timer_ran_after_the_import_is_not_run_again(self):
        self.daily("early", "AccuracySec=1ms")
        self.guest.sh("systemctl start early.timer")
        until(lambda: self.guest.attempt("test -e /run/early")[0] == 0, "the timer")
        self.guest.sh("systemctl stop early.timer; aectl add -f /run/early.yaml")
        self.assertIn("last triggered", self.guest.wait_row("early", "skipped")["reason"])
        self.assertEqual(self.guest.sh("cat /run/early"), "ran")

    def test_a_slot_that_the_timer_delays_is_run_once_the_timer_is_stopped(self):
        self.daily("delayed")
        self.guest.sh(f"echo RandomizedDelaySec=30year >>{UNITS}/delayed.timer\n"
                      "systemctl start delayed.timer; aectl add -f /run/delayed.yaml")
        until(lambda: "has yet to run" in self.guest.sh("aectl why delayed"), "the job to wait")
        self.guest.sh("systemctl stop delayed.timer")
        self.guest.wait_row("delayed", "ok")
        self.assertEqual(self.guest.sh("cat /run/delayed"), "ran")

    def take_over_once_triggered(self, name, timer):
        """The job is added after its timer has run the unit once and has been stopped."""
        self.put(f"{UNITS}/{name}.service", "[Service]\nType=oneshot\n"
                 + script(f"echo ran >>/run/{name}"))
        self.put(f"{UNITS}/{name}.timer", f"[Timer]\nAccuracySec=1ms\n{timer}")
        self.guest.sh(f"systemctl start {name}.timer")
        until(lambda: self.guest.attempt(f"test -e /run/{name}")[0] == 0, "the timer")
        self.guest.sh(f"aectl import {name}.timer >/run/{name}.yaml; systemctl stop {name}.timer\n"
                      "journalctl --sync")

    def test_a_slot_that_a_timer_with_no_stamp_has_run_is_not_run_again(self):
        now = int(self.guest.sh("date +%s"))
        slot = datetime.datetime.utcfromtimestamp(now + 20)
        self.take_over_once_triggered("brief", f"OnCalendar={slot:%H:%M:%S} UTC")
        # The job comes to the slot late, as it would with jitter.
        self.guest.sh("printf '    catchup: once\\n    last_run: 2020-01-01\\n' >>/run/brief.yaml\n"
                      "aectl add -f /run/brief.yaml")
        self.assertIn("last triggered", self.guest.wait_row("brief", "skipped")["reason"])
        self.assertEqual(self.guest.sh("cat /run/brief"), "ran")

    def test_a_repeat_counts_from_the_last_trigger_of_its_timer(self):
        self.take_over_once_triggered("repeat", "OnBootSec=1ms\nOnUnitActiveSec=1d")
        last = int(self.guest.sh("stat -c %Y /run/repeat"))
        stated = self.guest.sh("date +%s -d $(sed -n 's/.*last_run: \"\\(.*\\)\"/\\1/p' "
                               "/run/repeat.yaml)")
        self.assertIn(last - int(stated), range(60))


class Pending(UnitTest):
    """A timer is taken over, or handed back, between a run's time and the run."""

    FOREVER = "RandomizedDelaySec=30year\n"

    def install(self, name, timer, delay=""):
        """The job is imported before `delay` is added to the timer, and so has no jitter."""
        self.put(f"{UNITS}/{name}.service", "[Service]\nType=oneshot\n"
                 + script(f"date +%%s >>/run/{name}"))
        self.put(f"{UNITS}/{name}.timer", f"[Timer]\nAccuracySec=1ms\n{timer}\n")
        self.guest.sh(f"aectl import {name}.timer >/run/{name}.yaml\n"
                      f"printf %s '{delay}' >>{UNITS}/{name}.timer; systemctl daemon-reload")

    def now(self):
        return int(self.guest.sh("date +%s"))

    def starts(self, name):
        return [int(word) for word in self.guest.sh(f"cat /run/{name} 2>&- || :").split()]

    def wait_for_timer(self, name):
        until(lambda: "has yet to run" in self.guest.sh(f"aectl why {name}"), "the job to wait")

    def take_over(self, name):
        """Add the job, and give its history once its takeover is over."""
        self.guest.sh(f"aectl add -f /run/{name}.yaml; sleep 1")
        until(lambda: not any(map(self.guest.ctl("status").get, ("running", "waiting"))),
              "the takeover")
        return [(row["trigger"], row["result"]) for row in self.guest.rows(name)]

    def pass_slot(self, name, timer, delay=""):
        """Install a daily timer, and start it before its slot, which has passed on return."""
        slot = datetime.datetime.utcfromtimestamp(self.now() + 3600)
        self.install(name, f"OnCalendar={slot:%H:%M:%S} UTC\n{timer}", delay)
        self.guest.sh(f"systemctl start {name}.timer; journalctl --sync\n"
                      f"date -s '{slot} UTC 1 second ago'; sleep 2")

    def test_a_first_delay_that_is_cut_short_has_one_run(self):
        for key in "OnBootSec", "OnStartupSec", "OnActiveSec":
            with self.subTest(key):
                self.install(key, f"{key}=1ms", self.FOREVER)
                self.guest.sh(f"systemctl start {key}.timer; aectl add -f /run/{key}.yaml")
                self.wait_for_timer(key)
                self.guest.sh(f"systemctl stop {key}.timer")
                self.assertEqual(self.guest.wait_row(key, "ok")["trigger"], "takeover")
                self.guest.sh(f"aectl rm {key}")
                self.take_over(key)
                self.assertEqual(len(self.starts(key)), 1)

    def test_so_has_one_that_was_cut_short_before_the_job_was_added(self):
        self.install("before", "OnBootSec=1ms", self.FOREVER)
        self.guest.sh("systemctl start before.timer; systemctl stop before.timer")
        self.assertEqual(self.take_over("before"), [("takeover", "ok")])

    def test_one_that_is_not_yet_due_has_its_run_at_its_time(self):
        due = int(float(self.guest.sh("cat /proc/uptime").split()[0])) + 20
        self.install("ahead", f"OnBootSec={due}")
        self.guest.sh("systemctl start ahead.timer; systemctl stop ahead.timer\n"
                      "aectl add -f /run/ahead.yaml")
        until(lambda: self.starts("ahead"), "the run")
        start, = self.starts("ahead")
        booted = int(self.guest.sh("sed -n 's/^btime //p' /proc/stat"))
        self.assertGreaterEqual(start - booted, due - 1)

    def test_a_first_delay_that_is_over_or_never_began_has_no_run(self):
        for name, stop in ("active", ":"), ("over", "systemctl stop over.timer"):
            self.install(name, "OnActiveSec=1ms")
            self.guest.sh(f"systemctl start {name}.timer")
            until(lambda: self.starts(name), "the timer")
            self.guest.sh(stop)
        self.install("never", "OnBootSec=1ms")
        for name in "active", "over", "never":
            self.assertEqual(self.take_over(name), [], name)

    def test_the_first_repeat_comes_one_interval_after_the_last_run_of_the_timer(self):
        self.install("again", "OnUnitActiveSec=1h")
        self.guest.sh("systemctl start again.timer; aectl add -f /run/again.yaml\n"
                      "date -s '10 minutes'; systemctl start again")
        self.guest.sh("date -s '55 minutes'")
        self.guest.wait_row("again", "skipped")
        self.guest.sh("systemctl stop again.timer; date -s '6 minutes'")
        self.guest.wait_row("again", "ok")
        self.guest.sh("aectl rm again")
        self.assertEqual(len(self.starts("again")), 2)

    def test_a_repeat_that_the_timer_delays_is_run_once_the_timer_is_stopped(self):
        self.install("slow", "OnUnitInactiveSec=1h", self.FOREVER)
        self.guest.sh("systemctl start slow.timer slow")
        self.take_over("slow")
        self.guest.sh("date -s '61 minutes'")
        self.wait_for_timer("slow")
        self.guest.sh("systemctl stop slow.timer")
        self.assertEqual(self.guest.wait_row("slow", "ok")["trigger"], "repeat")
        self.guest.sh("aectl rm slow")
        self.assertEqual(len(self.starts("slow")), 2)

    def test_a_slot_from_before_the_job_is_run_if_the_timer_was_still_delaying_it(self):
        self.pass_slot("held", "", self.FOREVER)
        self.guest.sh("aectl add -f /run/held.yaml")
        self.wait_for_timer("held")
        self.guest.sh("systemctl stop held.timer")
        self.assertEqual(self.guest.wait_row("held", "ok")["trigger"], "takeover")
        self.pass_slot("done", "")
        until(lambda: self.starts("done"), "the timer")
        self.guest.sh("systemctl stop done.timer")
        self.assertEqual(self.take_over("done"), [])

    def test_a_job_with_a_mistyped_timer_gives_way_to_the_real_one(self):
        self.install("real", "OnCalendar=yearly")
        self.guest.sh("systemctl start real.timer\n"
                      "aectl add typo --every 2s --unit real.service --timer rael.timer")
        until(lambda: "real.timer is active" in str(self.guest.rows("typo")), "a skip")
        self.assertEqual(self.starts("real"), [])
        self.guest.sh("systemctl stop real.timer")
        self.guest.wait_row("typo", "ok")
        self.guest.sh("aectl rm typo")

    def test_a_slot_from_before_a_timer_is_handed_back_stays_with_the_job(self):
        slot = datetime.datetime.utcfromtimestamp(self.now() - 2)
        self.install("back", f"OnCalendar={slot:%H:%M:%S} UTC")
        # The job comes to the slot late, as it would with jitter.
        self.guest.sh("printf '    catchup: once\\n    last_run: 2020-01-01\\n' >>/run/back.yaml\n"
                      "systemctl start back.timer")
        self.assertEqual([result for _, result in self.take_over("back")], ["ok"])


class AtBoot(UnitTest):
    def test_after_boot_has_one_run_for_each_reboot_and_none_for_a_restart(self):
        self.guest.sh("systemctl enable aecron\n"
                      "aectl add up --after-boot 0s -- sh -c 'echo ran >>/run/up'\n"
                      "aectl add later --after-boot 10s -- sh -c 'cat /proc/uptime >>/run/later'")
        for boots in 1, 2:
            self.guest.sh("systemd-run --on-active=1 --timer-property=AccuracySec=1ms reboot")
            self.guest.qemu.wait(PATIENCE)
            self.guest.cut_power()
            self.boot()
            until(lambda: self.guest.attempt("test -s /run/up")[0] == 0, "the first run")
            began = int(self.show("aecron", "ExecMainStartTimestampMonotonic")) / 1e6
            self.guest.sh("systemctl restart aecron")
            until(lambda: len(self.guest.rows("later", "ok")) == boots, "the delayed run")
            uptime, _ = self.guest.sh("cat /run/later").split()
            self.assertGreater(float(uptime), began + 10)
            self.assertEqual(self.guest.sh("cat /run/up"), "ran")

    def test_the_run_of_a_boot_is_made_once_whichever_comes_to_it_first(self):
        delays = {"late": "RandomizedDelaySec=30year\n", "early": ""}
        for name, delay in delays.items():
            self.put(f"{UNITS}/{name}.service", "[Service]\nType=oneshot\n"
                     + script(f"echo ran >>/run/{name}"))
            self.put(f"{UNITS}/{name}.timer", f"[Timer]\nOnBootSec=1ms\nAccuracySec=1ms\n{delay}"
                     "[Install]\nWantedBy=timers.target\n")
        self.guest.write_jobs({name: {"unit": f"{name}.service", "timer": f"{name}.timer",
                                      "after_boot": "0s"} for name in delays})
        self.guest.sh("aectl reload; systemctl disable --now aecron\n"
                      "systemctl enable late.timer early.timer; sync")
        self.guest.cut_power()
        self.boot()
        until(lambda: self.guest.attempt("test -e /run/early")[0] == 0, "the timer")
        self.guest.sh("systemctl stop early.timer; journalctl --sync; systemctl start aecron")
        until(lambda: "has yet to run" in self.guest.sh("aectl why late"), "the job to wait")
        self.guest.sh("systemctl stop late.timer")
        for name, result in ("late", "ok"), ("early", "skipped"):
            self.assertEqual(self.guest.wait_row(name, result)["trigger"], "boot")
            self.assertEqual(self.guest.sh(f"cat /run/{name}"), "ran")
