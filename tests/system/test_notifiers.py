"""The keys of a notifier, its chat formats, and the alerts of crontabs."""

import base64
import json
import re
import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path

import sandbox
from harness import wait_for
from mocks import Proxy, WebServer, at_least, needs_curl
from sandbox import HostTest, mails, put

TOKEN = "t0ken9f3a"
MARKUP = "<!channel> @everyone <at>all</at> ``` ```` *b* [a](b) {{DATE(2031-01-01T00:00:00Z)}} &"

# Each is more than an alert's excerpt holds, in the bytes that grow most in some format.
FLOODS = [b"`" * 9000, b"\1" * 9000, b'"\\' * 4500, b"{" * 9000, "\U0001f600".encode() * 2300,
          b"\xff\0" * 4500, (b'"' * 200 + b"\n") * 50, b"\n" * 9000]


def utf16_size(text):
    return len(text.encode("utf-16-le")) // 2


class NotifierTest(HostTest):
    def setUp(self):
        super().setUp()
        self.web = WebServer(self)
        self.env_file = put("/etc/aecron/chat.env", f"TOKEN={TOKEN}\r\n", 0o600)

    def configure(self, **notifier):
        """The notifier `chat`, and root's `job`, which prints a file and fails unless mended."""
        put(self.daemon.config, json.dumps({"notifiers": {"chat": notifier}}, default=str))
        if self.daemon.process:
            return self.daemon.ctl("reload")
        self.daemon.start()
        self.daemon.ctl("add", "job", "--schedule", "@manual", "--notify-to", "chat",
                        "--notify-when", "failure,recovery,failed_output", "--",
                        "cat output 2>/dev/null; test -e mended")

    def alert(self, output=b""):
        """The last request that a run with this output makes."""
        (self.home / "root/output").write_bytes(output)
        count = len(self.web.requests)
        self.daemon.run("job")
        at_least(count + 1, self.web.accepted)
        self.await_delivery()
        return self.web.requests[-1]

    def await_delivery(self):
        wait_for(lambda: self.daemon.call("STATUS")["undelivered"] == 0)

    def failure(self):
        done = self.daemon.ctl("notify-test", "job", status=1)
        self.assertNotIn(TOKEN, done.stdout + done.stderr)
        return done.stdout + done.stderr


@needs_curl
class Formats(NotifierTest):
    def check(self, name, read):
        """`read` checks a request's shape and size, and gives the summary and output it shows."""
        self.configure(webhook=f"{self.web.url}/hook", format=name)
        summary, output = read(self.alert())
        self.assertRegex(summary, r"(?s)job on .*exit code 1.*\nLast success.*aectl why job$")
        self.assertEqual(output, "")
        self.assertEqual(read(self.alert(f"{MARKUP}\n\x1b\n".encode()))[1].replace("\u200b", ""),
                         MARKUP + "\n\\x1b")
        self.assertEqual(read(self.alert(b"one\r\ntwo\r\n"))[1], "one\ntwo")
        for flood in FLOODS:
            self.assertRegex(read(self.alert(flood + b"the end\n"))[1], "the end$")
        (self.home / "root/mended").touch()
        self.assertIn("has recovered", read(self.alert())[0])

    def json_of(self, request):
        self.assertEqual(request.headers.get_all("Content-Type"), ["application/json"])
        return json.loads(request.body)

    def test_slack_gets_literal_rich_text(self):
        def read(request):
            message = self.json_of(request)
            self.assertNotRegex(message["text"], "[<>]|@[a-z]")
            (block,) = message["blocks"]
            self.assertEqual(block["type"], "rich_text")
            texts = {"rich_text_section": "", "rich_text_preformatted": ""}
            for part in block["elements"]:
                for element in part["elements"]:
                    self.assertEqual(element["type"], "text")
                    self.assertIn(utf16_size(element["text"]), range(1, 3001))
                    texts[part["type"]] += element["text"]
            return tuple(texts.values())
        self.check("slack", read)

    def test_discord_gets_one_code_block_and_no_mentions(self):
        def read(request):
            message = self.json_of(request)
            self.assertEqual(request.path, "/hook?wait=true")
            self.assertEqual(message["allowed_mentions"], {"parse": []})
            self.assertLessEqual(utf16_size(message["content"]), 2000)
            summary, _, code = message["content"].partition("\n```\n")
            self.assertRegex(code, r"^$|\n```$")
            self.assertNotIn("``", code[:-4])
            return summary, code[:-4]
        self.check("discord", read)

    def test_teams_gets_an_adaptive_card_of_text_runs(self):
        def read(request):
            message = self.json_of(request)
            self.assertLessEqual(2 * utf16_size(request.body.decode()), 28000)
            (attachment,) = message["attachments"]
            card = attachment["content"]
            self.assertEqual((message["type"], attachment["contentType"], card["type"]),
                             ("message", "application/vnd.microsoft.card.adaptive", "AdaptiveCard"))
            self.assertNotIn("entities", card["msteams"])
            lines = {None: [], "monospace": []}
            for block in card["body"]:
                (run,) = block["inlines"]
                self.assertEqual((block["type"], run["type"]), ("RichTextBlock", "TextRun"))
                self.assertNotRegex(run["text"], r"^$|\{\{|\n")
                lines[run.get("fontType")].append(run["text"])
            return tuple(map("\n".join, lines.values()))
        self.check("teams", read)

    def test_ntfy_gets_plain_text_with_a_title_and_a_priority(self):
        def read(request):
            self.assertLess(len(request.body), 4096)
            self.assertEqual(request.headers.get_all("Content-Type"), ["text/plain; charset=utf-8"])
            event = re.match(r"(\w+): job on ", request.headers["Title"])[1]
            self.assertEqual(request.headers["Priority"],
                             "default" if event == "recovery" else "high")
            return request.body.decode().partition("\n\n")[::2]
        self.check("ntfy", read)

    def test_a_header_of_the_notifier_replaces_that_of_the_format(self):
        self.configure(webhook=self.web.url, format="ntfy", headers={"priority": 5})
        self.assertEqual(self.alert().headers.get_all("Priority"), ["5"])

    def test_a_refused_alert_goes_again_in_the_corrected_format(self):
        self.web.status = 400
        self.configure(webhook=self.web.url)
        self.daemon.run("job")
        wait_for(lambda: "HTTP 400" in self.daemon.problems())
        self.web.status = 200
        self.configure(webhook=self.web.url, format="discord")
        self.assertIn("exit code 1", at_least(1, self.web.alerts)[0]["content"])


@needs_curl
class EnvFile(NotifierTest):
    def test_values_fill_the_url_and_headers_at_each_delivery(self):
        self.configure(webhook="${URL}/${TOKEN}", env_file=self.env_file,
                       headers={"Authorization": "Bearer ${TOKEN}", "X-Cost": "$5 ${}"})
        for token in ("first", "second"):
            put(self.env_file, f"\ufeffexport URL='{self.web.url}'\r\nTOKEN={token}", 0o600)
            request = self.alert(b"output")
            self.assertEqual((request.path, request.headers["Authorization"]),
                             (f"/{token}", f"Bearer {token}"))
            self.assertEqual(request.headers["X-Cost"], "$5 ${}")

    def test_a_ping_extends_the_url_once_it_is_filled_in(self):
        put(self.env_file, f"URL={self.web.url}/id?create=1\n", 0o600)
        self.configure(ping="${URL}", env_file=self.env_file)
        self.daemon.run("job")
        self.assertRegex(at_least(2, self.web.accepted)[1].path, r"^/id/fail\?create=1&rid=")

    def test_a_user_sends_with_roots_secrets_which_are_never_stored_or_shown(self):
        self.web.status, self.web.body = 503, f"bad credentials: Bearer {TOKEN}".encode()
        self.configure(webhook=self.web.url, env_file=self.env_file, shared=True,
                       headers={"Authorization": "Bearer ${TOKEN}"})
        self.run_as("alice", "aectl", "add", "mine", "--at", "now", "--notify-to", "chat", "--",
                    "false")
        wait_for(lambda: "bad credentials: *** ***" in self.daemon.problems("alice"))
        self.assertEqual(self.web.requests[0].headers["Authorization"], f"Bearer {TOKEN}")
        self.daemon.stop()
        for path in [self.daemon.log, *self.daemon.state.glob("aecron.db*")]:
            self.assertNotIn(TOKEN.encode(), path.read_bytes(), path)

    def test_a_users_alert_is_sent_by_nobody(self):
        self.configure(webhook=self.web.url + "/slow/${TOKEN}", env_file=self.env_file, shared=True)
        self.run_as("alice", "aectl", "add", "mine", "--at", "now", "--notify-to", "chat", "--",
                    "false")
        wait_for(lambda: self.web.requests)
        self.assertEqual(self.run_as("root", "ps", "-C", "aecron-notify", "-o", "ruser=,euser=")
                         .stdout.split(), ["nobody", "nobody"])

    def test_an_alert_that_waits_outlives_its_notifier_with_its_keys(self):
        self.web.status = 503
        self.configure(webhook=self.web.url + "/${TOKEN}", env_file=self.env_file, format="ntfy")
        self.daemon.run("job")
        wait_for(lambda: "HTTP 503" in self.daemon.problems())
        self.daemon.stop()
        put(self.daemon.config, "max_runs: 9")
        self.web.status = 200
        self.daemon.start()
        request = at_least(1, self.web.accepted)[0]
        self.assertEqual((request.path, request.headers["Tags"]), (f"/{TOKEN}", "warning"))

    def test_a_bad_file_is_named_and_nothing_is_sent(self):
        self.configure(webhook="${URL}", env_file=self.env_file, headers={"Key": "${TOKEN}"})
        url = f"URL={self.web.url}\n"
        for text, cause in ((url, "does not set TOKEN"), (url + "TOKEN=", "does not set TOKEN"),
                            (url + f'TOKEN="{TOKEN}\nHost: b"', "control character"),
                            (url + f"{TOKEN}", "chat.env:2: "),
                            (f"URL={TOKEN}\nTOKEN=a", "must start with http")):
            put(self.env_file, text, 0o600)
            self.assertIn(cause, self.failure())
        self.env_file.unlink()
        self.assertIn("No such file", self.failure())
        self.assertEqual(self.web.requests, [])


@needs_curl
@unittest.skipUnless(shutil.which("openssl"), "needs openssl")
class Transport(NotifierTest):
    @classmethod
    def setUpClass(cls):
        """Two certificates for loopback, each its own CA, and each in one file with its key."""
        directory = Path(tempfile.mkdtemp())
        cls.addClassCleanup(shutil.rmtree, directory)
        cls.ours, cls.other = directory / "ours.pem", directory / "other.pem"
        for path in (cls.ours, cls.other):
            path.write_bytes(subprocess.run(
                ["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256",
                 "-nodes", "-keyout", "-", "-days", "2", "-subj", f"/CN={path.stem}", "-addext",
                 "subjectAltName=IP:127.0.0.1"], capture_output=True, check=True).stdout)

    def test_https_needs_the_right_ca(self):
        self.web = WebServer(self, self.ours)
        for keys, cause in (({}, "ca_file"), ({"ca_file": self.other}, "certificate"),
                            ({"ca_file": self.env_file}, "no certificate in PEM"),
                            ({"ca_file": "/etc/aecron/absent"}, "No such file")):
            self.configure(webhook=self.web.url, **keys)
            self.assertIn(cause, self.failure())
        self.assertEqual(self.web.requests, [])
        self.configure(webhook=self.web.url, ca_file=self.ours)
        self.assertEqual(json.loads(self.alert().body)["event"], "failure")

    def test_https_goes_through_a_proxy_that_sees_only_its_own_password(self):
        self.web, proxy = WebServer(self, self.ours), Proxy(self)
        self.configure(webhook=f"{self.web.url}/hook", ca_file=self.ours, env_file=self.env_file,
                       proxy=proxy.url.replace("//", "//me:${TOKEN}@"), headers={"Key": "k"},
                       format="slack", shared=True)
        self.run_as("alice", "aectl", "add", "mine", "--at", "now", "--notify-to", "chat", "--",
                    "false")
        (request,), (tunnel,) = at_least(1, self.web.accepted), proxy.requests
        self.assertIn("alice/mine", json.loads(request.body)["text"])
        self.assertEqual((request.headers["Key"], request.headers["Proxy-Authorization"]),
                         ("k", None))
        self.assertEqual((tunnel.headers["Key"], tunnel.headers["Proxy-Authorization"]),
                         (None, "Basic " + base64.b64encode(f"me:{TOKEN}".encode()).decode()))

    def test_a_proxy_that_refuses_is_named_and_not_gone_around(self):
        self.web, proxy = WebServer(self, self.ours), Proxy(self)
        proxy.status = 407
        self.configure(webhook=self.web.url, ca_file=self.ours, proxy=proxy.url)
        self.assertIn("the proxy answered HTTP 407", self.failure())
        self.assertEqual(self.web.requests, [])

    def test_plain_http_goes_to_the_proxy(self):
        far = WebServer(self)
        self.configure(webhook=f"{far.url}/hook", proxy=self.web.url)
        self.assertEqual((self.alert().path, far.requests), (f"{far.url}/hook", []))


@needs_curl
class Crontabs(NotifierTest):
    def start(self, names):
        notifiers = {"root": {"webhook": f"{self.web.url}/root", "ping": f"{self.web.url}/ping"},
                     "all": {"webhook": f"{self.web.url}/all", "shared": True}}
        self.daemon.start_with_crontabs(f"notifiers: {json.dumps(notifiers)}\n"
                                        f"crontab_alerts: {names}\n")
        (job,) = wait_for(self.daemon.listing)
        return job

    def run_job(self, job):
        self.daemon.run(job)
        self.await_delivery()
        return [(request.path, json.loads(request.body)["event"]) for request in self.web.requests]

    def test_a_failure_and_its_recovery_alert_once_and_the_mail_stays_as_crons(self):
        put("/etc/cron.d/db", "0 0 1 1 * root echo out; test -e mended || exit 3\n")
        job = self.start("[root, root]")
        for _ in range(2):
            self.assertEqual(self.run_job(job), [("/root", "failure")])
        (self.home / "root/mended").touch()
        self.assertEqual(self.run_job(job), [("/root", "failure"), ("/root", "recovery")])
        self.assertEqual([mail["message"].get_payload() for mail in mails()], ["out\n"] * 3)
        self.assertIn("root (webhook)", self.daemon.ctl("notify-test", job).stdout)
        self.assertEqual(len(self.web.requests), 3)

    def test_a_users_crontab_reaches_only_shared_notifiers(self):
        sandbox.SPOOL.mkdir(parents=True)
        put(sandbox.SPOOL / "alice", 'MAILTO=""\n0 0 1 1 * exit 3\n', 0o600, "alice")
        self.assertEqual(self.run_job(self.start("[root, all]")), [("/all", "failure")])

    def test_other_jobs_and_a_removed_crontab_do_not_alert(self):
        crontab = put("/etc/cron.d/db", 'MAILTO=""\n0 0 1 1 * root exit 3\n')
        self.start("root")
        crontab.unlink()
        self.daemon.define(job={"command": "exit 3"})
        self.daemon.ctl("reload")
        self.assertEqual(self.run_job("job"), [])

    def test_without_the_setting_a_crontab_does_not_alert(self):
        put("/etc/cron.d/db", "0 0 1 1 * root exit 3\n")
        self.assertEqual((self.run_job(self.start("[]")), mails()), ([], []))


if __name__ == "__main__":
    sandbox.main()
