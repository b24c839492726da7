"""aectl logs --grep, --since and --until, and aectl timeline --failed."""

import random
import re
import sqlite3
from contextlib import closing

import sandbox
from harness import DaemonTest, Gate, Refusal, epoch, wait_for


class Search(DaemonTest):
    def found(self, *words):
        return [(hit["job"], hit["line"]) for hit in self.daemon.json("logs", *words)]

    def store(self, output, **keys):
        (self.home / "output").write_bytes(output)
        self.daemon.define(cat={"command": f"cat {self.home}/output", **keys}).start().run("cat")

    def test_lines_of_all_jobs_come_newest_run_first(self):
        self.daemon.define(a={"command": "echo error 1; echo fine; printf 'error 2'"},
                           b={"command": "echo Error 3; exit 1", "tags": ["db"]}).start()
        first, second = (self.daemon.run(job)["id"] for job in "ab")
        self.assertEqual(self.daemon.ctl("logs", "--grep", r"[Ee]rror \d$").stdout,
                         f"b {second} | Error 3\na {first} | error 1\na {first} | error 2\n")
        self.assertEqual(self.daemon.json("logs", "a", "--grep", "fine"),
                         [{"job": "a", "run": first, "line": "fine"}])
        for selector in ["--tag", "db"], ["b*"], ["--failed"]:
            self.assertEqual(self.found(*selector, "-i", "--grep", "error"), [("b", "Error 3")])
        self.assertEqual(self.found("b", "--grep", "error"), [])
        self.assertIn("No lines match", self.daemon.ctl("logs", "--grep", "absent").stderr)
        self.daemon.stop()
        self.assertEqual(self.found("--grep", "fine"), [("a", "fine")])

    def test_since_and_until_choose_runs(self):
        self.daemon.define(a={"command": "echo old"}, b={"command": "echo new"}).start()
        old = self.daemon.run("a")
        new = wait_for(lambda: (row := self.daemon.run("b")) and
                       epoch(row["slot"]) > epoch(old["finished"]) and row)
        self.assertEqual(self.found("--since", new["slot"])[0], ("b", "new"))
        self.assertEqual(self.found("a", "--since", new["slot"]), [])
        self.assertEqual(self.found("--until", old["slot"]), [("a", "old")])

    def test_it_finds_what_python_finds_wherever_pieces_end(self):
        chance = random.Random(17)
        lines = ["".join(chance.choices("abcé ", k=chance.choice([0, 3, 80, 80, 3000])))
                 for _ in range(1500)] + ["b" * 200_000 + "c"]
        self.store("".join(line + chance.choice(["\n", "\r\n"]) for line in lines).encode(),
                   max_output="4M")
        for pattern in ("", "^$", "^a.*c$", r"é\s+é$", "^.{3}$", "^(a|b)*c$", r"c\s*\Z", "^é",
                        "abcé|ccc", r"\Aab", "c[^a]a", r"cc(?!\s)", r"^\S{3} ", r"^\D\Da", "c.",
                        "^(a|b)*c", r"\béa", r"^\w{3} "):
            self.assertTrue([line for _, line in self.found("--grep", pattern)] ==
                            [line for line in lines if re.search(pattern, line)], pattern)

    def test_binary_output_is_searched(self):
        self.store(b"\xff\0 needle \x1b[2J\nhay\n")
        self.assertEqual(self.found("--grep", "needle"), [("cat", "\ufffd\0 needle \x1b[2J")])
        self.assertEqual(len(self.found("--grep", r"^\S. needle|hay")), 2)

    def test_no_line_spans_dropped_bytes(self):
        self.store(b"a" * 100_000 + b"b" * 100_000, max_output="8K")
        self.assertEqual([set(line) for _, line in self.found("--grep", ".")], [{"a"}, {"b"}])

    def test_dropped_output_is_warned_of(self):
        self.store(b"hay\n" * 9000 + b"needle\n" + b"hay\n" * 9000, max_output="8K")
        self.daemon.ctl("add", "whole", "--schedule", "@manual", "--", "seq 40000")
        self.daemon.run("whole")
        self.assertIn("output of 1 run ", self.daemon.ctl("logs", "--grep", "needle").stderr)
        self.assertEqual(self.daemon.ctl("logs", "whole", "--grep", "^7$").stderr, "")

    def test_output_that_was_dropped_whole_is_warned_of(self):
        self.store(b"needle\n")
        self.daemon.stop()
        with closing(sqlite3.connect(self.daemon.state / "aecron.db")) as database:
            database.executescript("UPDATE runs SET dropped_bytes = output_bytes")
        self.assertIn("output of 1 run ", self.daemon.ctl("logs", "--grep", "needle").stderr)

    def test_a_run_that_is_going_is_searched(self):
        self.daemon.define(a={"command": f"echo stuck here; {Gate(self.home).wait}"}).start()
        self.daemon.begin("a")
        self.assertEqual(self.found("--grep", "stuck"), [("a", "stuck here")])

    def test_secrets_cannot_be_found(self):
        (self.home / "env").write_text("TOKEN=hunter2hunter2\n")
        self.daemon.define(a={"command": "echo is $TOKEN", "env_file": f"{self.home}/env"}).start()
        self.daemon.run("a")
        self.assertEqual([len(self.found("--grep", word)) for word in ("is", "hunter")], [1, 0])

    def test_a_pattern_that_gives_up_fails_and_the_search_goes_on(self):
        self.store(b"a" * 60 + b"b\naa\n")
        done = self.daemon.ctl("logs", "--grep", "^(a|aa)+$", status=1)
        self.assertRegex(done.stderr, "was not searched: match limit exceeded")
        self.assertRegex(done.stdout, r"^cat \d+ \| aa\n$")

    def test_mistakes_are_named(self):
        self.daemon.start()
        for words, status, message in ((["--grep", "("], 2, "missing closing parenthesis"),
                                       (["--grep", "x", "-f"], 2, "pipe them to grep"),
                                       (["--grep", "x", "--grep", "y"], 2, "--grep once"),
                                       (["--since", "1h", "--until", "2h"], 2, "after --until"),
                                       (["--tag", "typo", "--grep", "x"], 0, "No run with"),
                                       (["a", "-i"], 2, "go with a search"),
                                       (["nosuch", "--grep", "x"], 1, "nosuch")):
            self.assertIn(message, self.daemon.ctl("logs", *words, status=status).stderr)

    def test_a_cursor_resumes_within_a_run_and_a_forged_one_is_refused(self):
        output = "".join(f"{i}\n" for i in range(40_000))
        self.store(output.encode())
        with self.daemon.connect() as connection:
            pieces = connection.pages("HISTORY", "OUTPUT", "COUNT", 1)
        self.assertGreater(len(pieces), 2)
        self.assertEqual("".join(piece["data"] for piece in pieces), output)
        for cursor in "0.1.1", "0.1.1.-1.0", "0.1.1.1.2", f"0.1.{2**63}.1.1", f"0.1.1.{2**63}.1":
            with self.assertRaisesRegex(Refusal, "not one that this command gave"):
                self.daemon.call("HISTORY", "OUTPUT", "CURSOR", cursor)

    def test_a_search_ends_beside_a_run_that_never_stops_writing(self):
        self.daemon.define(a={"command": "echo first; yes", "timeout": "30s"}).start().begin("a")
        self.assertEqual(self.found("--grep", "first"), [("a", "first")])
        self.assertEqual(self.daemon.call("JOB.KILL", "a"), 1)


class Timeline(DaemonTest):
    def test_failed_keeps_the_jobs_with_a_failure_in_the_span(self):
        self.daemon.define(good={}, bad={"command": "false"}).start()
        self.daemon.run("good")
        self.assertIn("No failures", self.daemon.ctl("timeline", "--failed").stderr)
        self.daemon.run("bad")
        self.assertEqual([row["job"] for row in self.daemon.json("timeline", "--failed")["jobs"]],
                         ["bad"])
        self.assertEqual(self.daemon.json("timeline", "--failed", "--until", "1h")["jobs"], [])


class Users(sandbox.HostTest):
    def test_a_user_finds_only_that_users_output(self):
        self.daemon.start()
        for user in "root", "alice", "bob":
            self.run_as(user, "aectl", "add", "job", "--schedule", "@manual", "--", f"echo {user}")
            self.run_as(user, "aectl", "run", "--wait", "job")

        def found(user, *selector):
            text = self.run_as(user, "aectl", "logs", *selector, "--grep", ".", status=None).stdout
            return re.findall(r"^(\S+) \d+ \| (.*)", text, re.M)
        self.assertEqual(found("root"), [("bob/job", "bob"), ("alice/job", "alice"),
                                         ("job", "root")])
        self.assertEqual(found("alice"), [("job", "alice")])
        for selector in "bob/job", "bob/*", "root/job":
            self.assertEqual(found("alice", selector), [])


if __name__ == "__main__":
    sandbox.main()
