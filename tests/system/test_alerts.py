"""When alerts are raised, what they say, and how they are delivered."""

import json
import signal
import time
import unittest
import uuid

from harness import DaemonTest, lines, wait_for
from mocks import Sendmail, WebServer, at_least, needs_curl

TOKEN = "s3cr3t-t0ken"


class AlertTest(DaemonTest):
    def setUp(self):
        super().setUp()
        self.web = WebServer(self)
        self.sendmail = Sendmail(self.home / "mail")
        self.heard = self.home / "heard"
        self.listener = f"cat >>{self.heard}"

    def configure(self, settings=None, **jobs):
        """Jobs are manual, and fail, unless they say otherwise."""
        settings = {"sendmail": str(self.sendmail.path), **(settings or {})}
        self.daemon.config.write_text(json.dumps(settings))
        for name, job in jobs.items():
            trigger = {} if "every" in job else {"schedule": "@manual"}
            jobs[name] = {"command": "exit 3", "workdir": str(self.home), **trigger, **job}
        self.daemon.write(json.dumps({"jobs": jobs}))
        return self.daemon.ctl("reload") if self.daemon.process else self.daemon.start()

    def run_job(self, name="job"):
        self.daemon.ctl("run", "--wait", name, status=None, text=False)

    def alerts(self):
        return [json.loads(line) for line in lines(self.heard)]

    def await_delivery(self):
        wait_for(lambda: self.daemon.call("STATUS")["undelivered"] == 0)

    def events(self):
        self.await_delivery()
        return [alert["event"] for alert in self.alerts()]

    def await_status(self, text):
        wait_for(lambda: text in str(self.daemon.call("STATUS")["problems"]), text)


class Policy(AlertTest):
    def script(self, *codes):
        """A command that exits with each of these in turn."""
        (self.home / "codes").write_text("".join(f"{code}\n" for code in codes))
        return "code=$(head -n 1 codes); sed -i 1d codes; exit $code"

    def test_output_can_be_kept_out_of_every_alert(self):
        for count, shows in enumerate((False, True), 1):
            self.configure(**{f"job{count}": {
                "command": "echo private | tr a-z A-Z; exit 3",
                "notify": {"command": self.listener, "mail": "ops", "output": shows,
                           "when": ["failure", "output"]}}})
            self.run_job(f"job{count}")
            wait_for(lambda: len(self.events()) == 2 * count)
            mails = [mail.message.get_content() for mail in self.sendmail.mails()
                     if f"job{count}" in mail.message["X-Aecron-Job"]]
            texts = mails + lines(self.heard)[-2:]
            self.assertEqual(["PRIVATE" in text for text in texts], [shows] * 4, texts)

    def test_only_the_last_attempt_alerts(self):
        self.configure(job={"command": self.script(1, 1, 0, 1, 1, 1),
                            "retry": {"attempts": 3, "delay": "10ms"},
                            "notify": {"command": self.listener}})
        self.run_job()
        self.daemon.wait_rows("job", "ok")
        self.assertEqual(self.events(), [])
        self.run_job()
        self.daemon.wait_rows("job", "failed", 5)
        self.assertEqual(self.events(), ["failure"])
        self.assertEqual(self.alerts()[0]["run"]["attempt"], 3)
        self.assertEqual(len(self.daemon.rows("job")), 6)

    def test_after_failures_counts_across_a_restart(self):
        self.configure(job={"command": self.script(1, 0, 1, 1, 1, 1, 0),
                            "notify": {"command": self.listener, "after_failures": 3}})
        counts = []
        for number in range(1, 8):
            self.run_job()
            counts.append(len(self.events()))
            if number in (3, 5):
                self.daemon.restart()
        self.assertEqual(counts, [0, 0, 0, 0, 1, 1, 2])
        self.assertRegex(self.alerts()[1]["text"],
                         "Last success before this: 2.*\n4 slots in a row had failed")
        self.assertEqual(self.events(), ["failure", "recovery"])

    def test_hung_paused_and_blocked_jobs_are_stale_once(self):
        watched = {"expect_success_within": "500ms", "notify": {"command": self.listener}}
        hold = "until [ -e release ]; do sleep 0.05; done"
        self.configure(hung={"command": hold, "lock": "one", **watched},
                       blocked={"command": "true", "lock": "one", **watched},
                       paused={"command": "true", **watched})
        for words in (("pause", "paused"), ("run", "hung"), ("run", "blocked")):
            self.daemon.ctl(*words)
        at_least(3, self.alerts)
        self.await_delivery()
        self.daemon.restart()
        self.assertIn("hung is stale", self.daemon.ctl("health", status=2).stdout)
        self.assertEqual(self.events(), ["stale"] * 3)
        (self.home / "release").touch()
        wait_for(lambda: {a["job"] for a in self.alerts() if a["event"] == "recovery"} ==
                 {"hung", "blocked"})

    def test_downtime_is_one_missed_alert(self):
        self.configure(job={"every": "100ms", "command": "true", "overlap": "allow",
                            "notify": {"command": self.listener}})
        self.daemon.wait_rows("job", "ok")
        self.daemon.stop()
        until = time.time() + 0.5
        wait_for(lambda: time.time() > until)
        self.daemon.start()
        missed = self.daemon.wait_rows("job", "missed")
        wait_for(lambda: any(a["run"]["slot"] == missed[-1]["slot"] for a in self.alerts()))
        slots = [alert["run"]["slot"] for alert in self.alerts() if alert["event"] == "missed"]
        self.assertEqual(slots.count(missed[-1]["slot"]), 1)

    def test_an_alert_says_host_job_cause_last_success_and_last_lines(self):
        self.configure(job={"command": f"seq 5000; {self.script(0, 7)}",
                            "notify": {"command": self.listener}})
        self.run_job()
        self.run_job()
        [alert] = at_least(1, self.alerts)
        self.assertCountEqual(alert, ["event", "job", "host", "run", "last_success", "output",
                                      "text", "owner"])
        self.assertEqual(alert["last_success"], self.daemon.rows("job", "ok")[0]["finished"])
        self.assertEqual(alert["output"].split(), [str(n) for n in range(4981, 5001)])
        self.assertEqual(alert["run"]["exit_code"], 7)
        self.assertRegex(alert["text"], rf"^job on {alert['host']}: .*7.*\nLast success: 2")


class Mail(AlertTest):
    def mail_for(self, command, **notify):
        self.configure(job={"command": command, "notify": {"mail": ["a@example.org"], **notify}})
        self.run_job()
        return at_least(1, self.sendmail.mails)[0]

    def test_recipients_are_arguments(self):
        mail = self.mail_for("echo oops; exit 3", mail=["a@example.org", "b"], mail_from="me")
        self.assertEqual(mail.args, ["-i", "-f", "me", "--", "a@example.org", "b"])
        self.assertIn("failure: job on", mail.message["Subject"])
        self.assertIn("oops", mail.message.get_content())

    def test_a_command_adds_no_header(self):
        mail = self.mail_for(f"echo 'Cc: x@y' #\rBcc: x@y {'a' * 999}\nBcc: x@y", when=["output"])
        self.assertEqual((mail.message["Bcc"], mail.message["Cc"]), (None, None))
        self.assertLessEqual(max(map(len, mail.raw.split(b"\n"))), 998)
        self.assertTrue(mail.message.get_content().startswith("Cc: x@y\n"))

    def test_values_that_could_add_headers_or_options_are_refused(self):
        self.daemon.start()
        for key, value in (("mail", "a\nBcc: b"), ("mail", "-oQ/tmp"), ("mail_from", "a\rb"),
                           ("content_type", "text/plain\nBcc: b"), ("webhook", "file:///x"),
                           ("ping", f"{self.web.url}/\r\nHost: b")):
            flag = "--notify-" + key.replace("_", "-")
            done = self.daemon.ctl("add", "job", "--every", "1h", f"{flag}={value}", "--", "true",
                                   status=None)
            self.assertIn(key.split("_")[0], done.stderr, value)
            self.assertEqual(self.daemon.json("list"), [])

    def test_long_lines_and_binary_output_arrive_whole(self):
        output = b"x" * 5000 + b"\n.\nend \n" + bytes(range(256))
        (self.home / "output").write_bytes(output)
        mail = self.mail_for("cat output\n: secret\n", when=["output"])
        self.assertRegex(mail.message["Subject"], "^Cron <.+@.+> cat output$")
        self.assertLessEqual(max(map(len, mail.raw.split(b"\n"))), 998)
        self.assertEqual(mail.message.get_payload(decode=True), output)

    def test_an_alert_escapes_what_a_terminal_would_obey(self):
        mail = self.mail_for(r"printf '\033[2J\377\0'; head -c 3000 /dev/zero; exit 1")
        self.assertIn(r"\x1b[2J\xff\x00", mail.message.get_content())
        self.assertLessEqual(max(map(len, mail.raw.split(b"\n"))), 998)

    def test_headers_are_short_lines_of_ascii_that_read_back_whole(self):
        to = [f"operator{number}@example.org" for number in range(60)]
        commands = [f"echo {'größer € 日本_? ' * 12}.", "echo =?UTF-8?Q?a?=", f"echo{' word' * 50}"]
        for count, command in enumerate(commands, 1):
            self.mail_for(command, mail=to, when=["output"])
            mail = at_least(count, self.sendmail.mails)[-1]
            head = mail.raw.partition(b"\n\n")[0].decode("ascii")
            self.assertLessEqual(max(map(len, head.split("\n"))), 76)
            self.assertEqual(mail.message["Subject"].partition("> ")[2], command)
            self.assertEqual(mail.message["To"].split(", "), to)

    def test_mail_that_sendmail_refuses_is_not_retried(self):
        self.sendmail.path.write_text("#!/bin/sh\necho unknown user; exit 67\n")
        self.configure(job={"notify": {"mail": ["nobody-here"]}})
        self.run_job()
        self.await_status("was refused (it exited with 67: unknown user)")

    def test_with_no_mailer_only_mail_that_was_asked_for_is_a_problem(self):
        line = "0 0 1 1 * echo kept"
        crontab = self.home / "crontab"
        crontab.write_text(f"{line} 1\nMAILTO=root\n{line} 2\nMAILTO=ops@example.org\n{line} 3\n")
        self.configure({"sendmail": str(self.home / "absent")},
                       job={"command": "echo kept 4",
                            "notify": {"mail": ["root"], "when": ["output"]}})
        self.daemon.stop()
        self.daemon.start("--crontab", crontab, "--jobs", self.daemon.jobs)
        runs = {name: self.daemon.run(name)["id"] for name in self.daemon.names()}
        names = {self.daemon.output(run): name for name, run in runs.items()}
        wait_for(lambda: self.daemon.call("STATUS")["undelivered"] == 2 and
                 {line.split(": ")[0] for line in self.daemon.problems().splitlines()} ==
                 {names["kept 3\n"], names["kept 4\n"]})
        self.assertEqual(len(names), 4)
        self.assertEqual(self.daemon.log.read_text().count("is not installed"), 1)

    def test_mail_waits_for_a_sendmail_that_exists(self):
        job = {"notify": {"mail": ["ops"]}}
        self.configure({"sendmail": str(self.home / "absent")}, job=job)
        self.run_job()
        self.await_status("absent")
        self.assertIn("Delivery to notify.mail has failed", self.daemon.why("job"))
        self.configure(job=job)
        self.await_delivery()
        self.assertEqual(len(self.sendmail.mails()), 1)
        self.assertEqual(self.daemon.problems(), "job is failing (1 in a row)")


@needs_curl
class Delivery(AlertTest):
    def all_kinds(self, path):
        return {"mail": ["ops"], "command": self.listener,
                "webhook": f"{self.web.url}/{path}/hook", "ping": f"{self.web.url}/{path}/ping"}

    def test_own_and_named_notifiers_of_every_kind(self):
        self.configure({"notifiers": {"ops": self.all_kinds("named")}},
                       job={"notify": {"to": ["ops"], **self.all_kinds("own")}})
        self.run_job()
        self.assertEqual(self.events(), ["failure"] * 2)
        self.assertEqual(len(self.sendmail.mails()), 2)
        for which in ("own", "named"):
            got = {r.path.split("?")[0]: r for r in self.web.requests
                   if r.path.startswith(f"/{which}")}
            self.assertCountEqual(got, [f"/{which}/{end}"
                                        for end in ("hook", "ping/start", "ping/fail")])
            self.assertEqual(got[f"/{which}/hook"].headers["Content-Type"], "application/json")
            self.assertEqual(json.loads(got[f"/{which}/hook"].body), self.alerts()[0])

    def test_a_ping_is_told_of_a_slot_not_of_its_attempts(self):
        self.configure(job={"command": "test $AECRON_ATTEMPT = 2",
                            "retry": {"attempts": 2, "delay": "10ms"},
                            "notify": {"ping": f"{self.web.url}/id/?a=1"}})
        self.run_job()
        self.daemon.wait_rows("job", "ok")
        self.await_delivery()
        rid = uuid.UUID(self.web.requests[0].path.partition("rid=")[2])
        self.assertEqual([r.path for r in self.web.requests],
                         [f"/id/start?a=1&rid={rid}", f"/id/?a=1&rid={rid}"])
        self.run_job()
        self.assertNotIn(str(rid), at_least(3, self.web.accepted)[2].path)

    def test_a_ping_that_healthchecks_ignores_is_a_problem(self):
        self.web.body = b"OK (not found)"
        self.configure(job={"command": "true", "notify": {"ping": f"{self.web.url}/id"}})
        self.run_job()
        self.await_status("was refused (the server answered HTTP 200: OK (not found))")
        self.daemon.ctl("health", status=1)

    def test_a_refused_alert_shows_the_reply_and_goes_to_a_corrected_url(self):
        self.web.body = f"no_such_channel at /404/{TOKEN}".encode()
        self.configure(job={"notify": {"webhook": f"{self.web.url}/404/{TOKEN}"}})
        self.run_job()
        self.await_status("was refused (the server answered HTTP 404: no_such_channel at /***/***-")
        self.configure(job={"notify": {"webhook": f"{self.web.url}/right"}})
        self.await_delivery()
        self.assertEqual([r.status for r in self.web.requests], [404, 200])

    def test_the_outbox_keeps_its_order_across_kill_9(self):
        self.web.status = 503
        self.configure(job={"command": r"printf '\377\0'; test -e mended",
                            "notify": {"webhook": self.web.url}})
        self.run_job()
        (self.home / "mended").touch()
        self.run_job()
        self.await_status("HTTP 503); 2 waiting")
        # Once this change is confirmed, everything before it is on disk too.
        self.daemon.ctl("pause", "job")
        self.daemon.ctl("health", status=1)
        self.daemon.stop(signal.SIGKILL)
        self.web.status = 200
        self.daemon.start()
        self.await_delivery()
        events = [alert["event"] for alert in self.web.alerts()]
        self.assertEqual((set(events[:-1]), events[-1]), ({"failure"}, "recovery"))
        self.daemon.ctl("health")

    def test_tries_come_further_and_further_apart(self):
        self.configure(job={"notify": {"command": f"date +%s.%N >>{self.heard}; echo no; exit 9"}})
        self.run_job()
        first, second, third = at_least(3, self.alerts)[:3]
        self.assertGreater(second - first, 0.99)
        self.assertGreater(third - second, 1.99)
        self.await_status("exited with 9: no")
        self.assertEqual(self.daemon.log.read_text().count("will be tried again"), 1)

    def test_a_delivered_test_alert_ends_the_backoff(self):
        self.configure(job={"notify": {"command": f"tee -a {self.heard} | grep -q 'a test of'"}})
        self.run_job()
        self.await_status("has failed")
        # Left alone, the tenth try would come after eight minutes.
        wait_for(lambda: self.daemon.ctl("notify-test", "job") and
                 self.heard.read_text().count('"failure"') >= 10)

    def test_a_corrected_url_gets_the_alerts_that_wait(self):
        def point_at(path):
            self.configure({"notifiers": {"ops": {"webhook": f"{self.web.url}/{path}/named"}}},
                           job={"notify": {"to": ["ops"], "webhook": f"{self.web.url}/{path}/own"}})

        point_at("302")
        self.run_job()
        self.await_status("redirects")
        point_at("right")
        self.await_delivery()
        self.assertCountEqual([r.path for r in self.web.accepted()], ["/right/named", "/right/own"])

    def test_notify_test_reports_each_notifier_and_leaves_no_trace(self):
        broken = {"webhook": f"{self.web.url}/500/", "mail": ["ops"]}
        self.configure(job={"notify": self.all_kinds("own")}, broken={"notify": broken}, silent={},
                       astray={"notify": {"to": ["nowhere"]}})
        self.assertEqual([trial["ok"] for trial in self.daemon.json("notify-test", "job")],
                         [True] * 4)
        self.assertCountEqual([r.path for r in self.web.requests], ["/own/hook", "/own/ping/log"])
        self.assertEqual(self.events(), ["test"])
        self.assertIn("HTTP 500", self.daemon.ctl("notify-test", "broken", status=1).stdout)
        self.assertIn("nobody to notify", self.daemon.ctl("notify-test", "silent", status=1).stderr)
        self.assertIn("nowhere", self.daemon.ctl("notify-test", "astray", status=1).stderr)
        self.assertEqual((self.daemon.call("STATUS")["undelivered"], self.daemon.json("history")),
                         (0, []))

    def test_a_url_shows_only_in_export_and_edit(self):
        url = f"{self.web.url}/500/{TOKEN}?key={TOKEN}".replace("//", f"//me:{TOKEN}@")
        notify = {"to": ["ops"], "webhook": url, "ping": url, "command": self.listener}
        self.configure({"notifiers": {"ops": {"webhook": url}}}, job={"notify": notify})
        self.run_job()
        self.await_status("HTTP 500")
        self.daemon.write(f"jobs: {{bad: {{every: 1h, command: x, notify: {{ping: 'x{url}'}}}}}}",
                          "bad.yaml")
        self.daemon.write((self.daemon.jobs / "jobs.yaml").read_text().replace("key=", "id="))
        shown = {}
        for command in ("diff", "reload", "list", "status", "health", "metrics", "history",
                        "timeline", "show job", "why job", "logs job", "notify-test job",
                        f"check {self.daemon.jobs}", f"check {self.daemon.config}",
                        f"add api --every 1h --notify-webhook {url} -- true", "delete api"):
            for flags in ([], ["--json"]):
                done = self.daemon.ctl(*flags, *command.split(), status=None)
                shown[command.split()[0], *flags] = done.stdout + done.stderr
        shown.update(log=self.daemon.log.read_text(), alert=str(at_least(1, self.alerts)))
        self.assertEqual({place: text for place, text in shown.items() if TOKEN in text}, {})
        self.assertIn(TOKEN, self.daemon.ctl("export", "job").stdout)


class Stalled(AlertTest):
    """Deliveries that hang. They take 30 s to time out, so the other tests run meanwhile."""

    def begin(self):
        self.setUp()
        self.sendmail.path.write_text('#!/bin/sh\nwhile [ -e "$0" ]; do sleep 1; done\n')
        self.configure(mailed={"notify": {"mail": ["ops"], "command": self.listener}},
                       posted={"notify": {"webhook": f"{self.web.url}/slow"}})
        self.run_job("mailed")
        self.run_job("posted")
        at_least(1, self.alerts)
        self.assertEqual(len(self.daemon.rows("mailed", "failed")), 1)


stalled = Stalled()


def setUpModule():
    unittest.addModuleCleanup(lambda: stalled.assertTrue(stalled.doCleanups()))
    stalled.begin()


class Timeouts(unittest.TestCase):
    @needs_curl
    def test_a_server_that_never_answers(self):
        stalled.await_status("the server did not answer")

    def test_a_sendmail_that_never_exits(self):
        wait_for(lambda: "it timed out" in stalled.daemon.why("mailed"), timeout=60)
        self.assertIn("mailed: Delivery to notify.mail", stalled.daemon.ctl("status").stdout)


if __name__ == "__main__":
    unittest.main()
