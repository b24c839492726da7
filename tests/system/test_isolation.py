"""Every command of the daemon's table, as the owner, as another user and as root."""

import json
from pathlib import Path

import sandbox
from harness import Refusal, wait_for
from sandbox import SPOOL, UIDS, HostTest, put

# Whatever belongs to alice or root holds this word, but for a name that is one letter from a guess.
SECRET = "classified"
DEFINITION = ("schedule", "@yearly", "description", SECRET, "env", f"KEY={SECRET}",
              "command", f"echo {SECRET} $KEY; false", "notify.command", "true")
TABLE = f"KEY={SECRET}\n@yearly {SECRET}\n"

# What becomes of another user's request.
ANSWERED, DENIED, UNKNOWN = "answered", "NOPERM", "NOTFOUND"

# The arguments of each command. JOB, NEW and GONE stand for a job of alice's that exists, does not
# and once did, and RUN for a run of hers. Then: the outcome for bob, and whether her reply and
# root's show the secret, which proves that there was something to hide.
REQUESTS = {
    "PING": ((), ANSWERED, False),
    "ECHO": (("text",), ANSWERED, False),
    "HELLO": ((3,), ANSWERED, False),
    "CLIENT": (("SETNAME", "name"), ANSWERED, False),
    "QUIT": ((), ANSWERED, False),
    "COMMAND": ((), ANSWERED, False),
    "SUBSCRIBE": (("events",), ANSWERED, False),
    "UNSUBSCRIBE": ((), ANSWERED, False),
    "MULTI": ((), ANSWERED, False),
    "EXEC": ((), "ERR", False),
    "DISCARD": ((), "ERR", False),
    "INFO": ((), ANSWERED, False),
    "STATUS": ((), ANSWERED, True),
    "HEALTH": ((), ANSWERED, True),
    "METRICS": ((), ANSWERED, True),
    "HISTORY": ((), ANSWERED, True),
    "TIMELINE": (("2020-01-01", "2090-01-01", 10), ANSWERED, True),
    "SHARES": (("alice",), DENIED, False),
    "EVENTS": ((), DENIED, False),
    "RELOAD": ((), DENIED, False),
    "DIFF": ((), DENIED, False),
    "BACKUP": ((), DENIED, False),
    "CLUSTER.RESET": (("any",), DENIED, False),
    "OWNER.ADOPT": (("alice",), DENIED, False),
    "OWNER.PURGE": (("alice",), DENIED, False),
    "JOB.ADD": (("NEW", *DEFINITION), DENIED, False),
    "JOB.REPLACE": (("JOB", *DEFINITION), DENIED, False),
    "JOB.STAGE": (("NEW", *DEFINITION), DENIED, False),
    "JOB.COMMIT": (("REPLACE",), ANSWERED, False),
    "JOB.DEL": (("JOB",), DENIED, False),
    "JOB.UNDELETE": (("GONE",), DENIED, False),
    "JOB.DELETED": (("CURSOR", f"{UIDS['alice']}/", "MATCH", "*", "MATCH", "*/*"), ANSWERED, True),
    "JOB.LIST": (("DEFINITIONS", "MATCH", "*", "MATCH", "*/*"), ANSWERED, True),
    "JOB.SHOW": (("JOB",), DENIED, True),
    "JOB.EXPORT": (("JOB",), DENIED, True),
    "JOB.NEXT": (("JOB",), DENIED, False),
    "JOB.HISTORY": (("JOB",), DENIED, True),
    "JOB.WHY": (("JOB",), DENIED, True),
    "JOB.SLOTS": (("JOB",), DENIED, False),
    "JOB.STEP": (("JOB", "now"), DENIED, True),
    "JOB.RUN": (("JOB",), DENIED, False),
    "JOB.RERUN": (("JOB",), DENIED, False),
    "BACKFILL.ADD": (("JOB", "FROM", "2001-01-02", "UNTIL", "2001-01-02"), DENIED, False),
    "BACKFILL.SLOTS": (("JOB", "FROM", "2001-01-01", "UNTIL", "2001-01-01"), DENIED, False),
    "BACKFILL.SHOW": (("JOB",), DENIED, False),
    "BACKFILL.CANCEL": (("JOB",), DENIED, False),
    "JOB.PAUSE": (("JOB",), DENIED, False),
    "JOB.RESUME": (("JOB",), DENIED, False),
    "JOB.KILL": (("JOB",), DENIED, False),
    "JOB.NOTIFY": (("JOB",), DENIED, False),
    "WINDOW.ADD": (("alice", "none-*"), DENIED, False),
    "WINDOW.END": (("alice", "none-*"), DENIED, False),
    "RUN.INFO": (("RUN",), UNKNOWN, True),
    "RUN.OUTPUT": (("RUN",), UNKNOWN, True),
    "AT.ADD": (("alice", "at", "2099-01-01", "command", SECRET), DENIED, False),
    "AT.STAGE": (("true",), ANSWERED, False),
    "AT.COMMIT": (("alice", "at", "2099-01-01"), DENIED, False),
    "JOB.PROGRESS": (("JOB",), DENIED, False),
    "LOCK.SET": (("alice/lock", 2), DENIED, False),
    "LOCK.GET": (("alice/lock",), DENIED, False),
    "LOCK.LIST": ((), ANSWERED, False),
    "LOCK.QUEUE": (("MATCH", "*/*"), ANSWERED, False),
    "JOB.SOONEST": (("MATCH", "*/*"), ANSWERED, False),
    "RUN.LIST": (("MATCH", "*/*"), ANSWERED, False),
    "AT.LIST": ((), ANSWERED, False),
    "CRONTAB.GET": (("alice",), DENIED, True),
    "CRONTAB.SET": (("alice", TABLE), DENIED, False),
    "CRONTAB.DEL": (("alice",), DENIED, False),
}
ONLY_ROOT = {"EVENTS", "RELOAD", "DIFF", "BACKUP", "CLUSTER.RESET", "OWNER.ADOPT", "OWNER.PURGE"}
JOB = f"{SECRET}-job"
GUESS = JOB.replace("fied", "fies")


class Isolation(HostTest):
    def setUp(self):
        super().setUp()
        self.daemon.write(f"jobs: {{{SECRET}: {{{SECRET}: 1}}}}", f"{SECRET}.yaml")
        self.daemon.start_with_crontabs("metrics: {textfile: /run/aecron.prom}")
        self.feeds = {user: self.daemon.connect(user) for user in ("alice", "bob", "root")}
        for feed in self.feeds.values():
            self.addCleanup(feed.close)
            feed.call("SUBSCRIBE", "events")
        self.daemon.call("JOB.ADD", "roots", *DEFINITION)
        self.daemon.call("JOB.ADD", "own", "schedule", "@yearly", "command", "true", user="bob")
        self.daemon.call("AT.ADD", "", "at", "2099-01-01", "command", SECRET, user="alice")
        self.daemon.call("JOB.ADD", f"{SECRET}-gone", *DEFINITION, user="alice")
        self.restore()
        self.daemon.finish("roots")
        self.run_id = self.daemon.finish(f"alice/{JOB}")["id"]

    def restore(self):
        """Undo what a command may have done to alice's things."""
        with self.daemon.connect() as root:
            root.call("JOB.REPLACE", f"alice/{JOB}", *DEFINITION)
            for name in (f"{SECRET}-new", f"{SECRET}-gone"):
                root.socket.sendall(root.encode("JOB.DEL", f"alice/{name}"))
                root.read()
            if not (SPOOL / "alice").exists() or (SPOOL / "alice").read_text() == TABLE:
                put(SPOOL / "alice", f"{TABLE}@{SECRET} true\n", 0o600, "alice")
                root.call("RELOAD")

    def ask(self, user, command, args, prefix="alice/", job=JOB):
        names = {"JOB": prefix + job, "NEW": f"{prefix}{SECRET}-new",
                 "GONE": f"{prefix}{SECRET}-gone", "RUN": self.run_id}
        try:
            return ANSWERED, str(self.daemon.call(command, *(names.get(a, a) for a in args),
                                                  user=user))
        except Refusal as refusal:
            return refusal.code, str(refusal)

    def assert_hidden(self, text):
        self.assertNotRegex(text, f"{SECRET}|alice|roots")

    def check_stranger(self, command, args, outcome):
        code, text = self.ask("bob", command, args)
        self.assertEqual(code, outcome, text)
        self.assert_hidden(text)
        if "JOB" in args and command != "JOB.REPLACE":
            # Neither the error for an unknown user nor a suggested name reveals alice's job.
            for prefix in (f"{UIDS['alice']}/", "root/", "nemo/"):
                self.assertEqual(self.ask("bob", command, args, prefix), (code, text))
            self.assertEqual(self.ask("bob", command, args, "")[0], UNKNOWN)
            self.assert_hidden(self.ask("bob", command, args, "", GUESS)[1])

    def check_entitled(self, user, command, args, shows):
        code, text = self.ask(user, command, args)
        denied = command in ONLY_ROOT and user != "root"
        # There is no cluster, transaction or staged command, and alice has her account.
        allowed = {"CLUSTER.RESET": "DISABLED", "EXEC": "ERR", "AT.COMMIT": "INVALID",
                   "OWNER.ADOPT": "EXISTS", "OWNER.PURGE": "EXISTS",
                   "DISCARD": "ERR"}.get(command, ANSWERED)
        self.assertEqual(code, DENIED if denied else allowed, text)
        if shows:
            self.assertIn(SECRET, text)
        if user != "root":
            self.assertNotRegex(text, f"roots|{SECRET}.yaml|bob")
        self.restore()
        self.daemon.call("JOB.RESUME", f"alice/{JOB}")

    def events(self, user):
        """The events so far, read up to a new one that marks the end."""
        self.daemon.call("JOB.ADD", f"{user}/last", "schedule", "@manual", "command", "true")
        found = []
        while not found or found[-1]["job"] != "last":
            found.append(json.loads(self.feeds[user].read()[2]))
        return found

    def test_no_reply_or_event_shows_another_users_things(self):
        commands = [row["name"] for row in self.daemon.call("COMMAND")]
        self.assertCountEqual(commands, REQUESTS, "each command needs a row in REQUESTS")
        for command in commands:
            args, outcome, shows = REQUESTS[command]
            with self.subTest(command):
                self.check_stranger(command, args, outcome)
                self.check_entitled("alice", command, args, shows)
                self.check_entitled("root", command, args, shows)
        self.assertEqual([event["job"] for event in self.events("bob")], ["own", "last"])
        self.assertIn(JOB, {event["job"] for event in self.events("alice")})
        self.assertIn(f"alice/{JOB}", {event["job"] for event in self.events("root")})

    def test_a_transaction_has_only_the_rights_of_its_caller(self):
        def execute(user, *request):
            with self.daemon.connect(user) as client:
                client.call("MULTI")
                client.call(*request)
                return client.call("EXEC")

        for request in ("JOB.SHOW", f"alice/{JOB}"), ("JOB.RUN", f"alice/{JOB}"), ("EVENTS",):
            self.assertRaisesRegex(Refusal, "^EXECABORT .* NOPERM", execute, "bob", *request)
        self.assertEqual(execute("root", "JOB.ADD", "carol/new", *DEFINITION), ["OK"])

    def test_figures_count_only_the_callers_jobs(self):
        status = self.daemon.call("STATUS", user="bob")
        self.assertEqual((status["jobs"], status["failing"], status["store_bytes"]), (1, 0, None))
        self.assertEqual(self.daemon.call("HEALTH", user="bob")["status"], "ok")
        metrics = self.daemon.call("METRICS", user="bob")[1]
        self.assertIn("\naecron_jobs 1\n", metrics)
        self.assertIn("\naecron_reload_broken_files 0\n", metrics)
        self.assertNotIn("aecron_runs_total", metrics)

    def test_the_files_of_the_daemon_show_nothing_either(self):
        textfile = Path("/run/aecron.prom")
        wait_for(lambda: textfile.exists() and "roots" in textfile.read_text())
        self.assertNotIn("alice", textfile.read_text())
        self.daemon.call("CRONTAB.SET", "alice", TABLE)
        places = (self.daemon.state, SPOOL)
        found = self.run_as("bob", "find", *places, "-type", "f", "-readable", status=None)
        self.assertEqual(found.stdout, "")


if __name__ == "__main__":
    sandbox.main()
