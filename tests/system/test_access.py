"""The setting `access`: what the members of a group may do with root's jobs. Alice is in crew."""

import json
from pathlib import Path

import sandbox
from harness import Refusal
from sandbox import CREW_GID, UIDS, HostTest, put
from test_isolation import DEFINITION, REQUESTS

LEVELS = ["health", "read", "operate"]
JOBS = """
jobs:
  web: {schedule: '@yearly', tags: [www], command: 'echo served; false # recipe'}
  classified: {schedule: '@yearly', tags: [db], command: 'echo classified; false'}
"""

# The level that each command needs. No rule applies to any other command.
LISTINGS = {"STATUS": "health", "HEALTH": "health", "METRICS": "health", "JOB.LIST": "health",
            "JOB.SOONEST": "health", "HISTORY": "read", "TIMELINE": "read"}
TARGETED = {
    **dict.fromkeys(["JOB.SHOW", "JOB.NEXT", "JOB.HISTORY", "JOB.WHY", "JOB.PROGRESS", "RUN.INFO",
                     "RUN.OUTPUT", "JOB.SLOTS", "JOB.STEP"], "read"),
    **dict.fromkeys(["JOB.RUN", "JOB.RERUN", "JOB.PAUSE", "JOB.RESUME", "JOB.KILL", "WINDOW.ADD",
                     "WINDOW.END"], "operate"),
}


class AccessTest(HostTest):
    def setUp(self):
        super().setUp()
        self.daemon.write(JOBS)
        self.daemon.start()

    def grant(self, *rules):
        put(self.daemon.config, f"access: [{', '.join(rules)}]")
        self.daemon.call("RELOAD")

    def ctl(self, *args, user="alice", status=0):
        done = self.run_as(user, "aectl", *args, status=status)
        return done.stdout + done.stderr

    def paused(self):
        return {name: job["paused_by"] for name, job in self.daemon.listing().items()
                if job["paused_by"]}


class Table(AccessTest):
    def setUp(self):
        super().setUp()
        self.daemon.call("JOB.ADD", "classified-bobs", *DEFINITION, "tags", "www", user="bob")
        self.runs = {job: self.daemon.finish(job)["id"]
                     for job in ("web", "classified", "bob/classified-bobs")}

    def ask(self, command, job, user="alice"):
        """The reply to the command, aimed at the job; None if it is refused."""
        owner, name = job.split("/") if "/" in job else ("root", job)
        words = {"JOB": f"{owner}/{name}", "NEW": f"{owner}/new", "GONE": f"{owner}/{name}",
                 "RUN": self.runs[job], "alice": owner, "alice/lock": f"{owner}/lock",
                 "none-*": name}
        args = () if command == "JOB.LIST" else REQUESTS[command][0]
        try:
            return str(self.daemon.call(command, *(words.get(a, a) for a in args), user=user))
        except Refusal as refusal:
            self.assertIn(refusal.code, ("NOPERM", "NOTFOUND"), refusal)

    def reach(self, job, user="alice"):
        """The commands that tell of the job or act on it."""
        found = set()
        for command, (_, outcome, _) in REQUESTS.items():
            if outcome in ("NOPERM", "NOTFOUND"):
                reply = self.ask(command, job, user)
                found |= {command} if reply is not None else set()
            elif outcome == "answered":
                reply = self.ask(command, job, user)
                found |= {command} if job.split("/")[-1] in reply else set()
            self.assertNotIn("recipe", reply or "", command)
        return found

    def test_nothing_is_granted_by_default_or_outside_the_group(self):
        self.assertEqual(self.reach("web"), set())
        self.grant("{group: crew, allow: operate}", "{group: no-such-group, allow: operate}")
        self.assertEqual(self.reach("web", "carol"), set())

    def test_each_level_reaches_its_commands_and_only_the_tagged_jobs_of_roots(self):
        for count, level in enumerate(LEVELS, 1):
            with self.subTest(level):
                self.grant(f"{{group: crew, allow: {level}, tags: [x, www]}}")
                self.assertEqual(self.reach("classified"), set())
                self.assertEqual(self.reach("bob/classified-bobs"), set())
                self.assertEqual(self.reach("web"), {
                    command for command, needed in {**LISTINGS, **TARGETED}.items()
                    if needed in LEVELS[:count]})

    def test_a_rule_without_tags_stops_at_other_users_jobs(self):
        self.grant("{group: crew, allow: operate}")
        self.assertEqual(self.reach("bob/classified-bobs"), set())
        self.assertEqual(self.reach("classified"), {*LISTINGS, *TARGETED})
        self.assertEqual(self.daemon.call("JOB.LIST", "DEFINITIONS", user="alice")[1], [])

    def test_an_operator_sets_no_variable_and_reruns_no_hidden_parent(self):
        self.grant("{group: crew, allow: operate, tags: www}")
        self.assertIn("only root may", self.ctl("run", "root/web", "--env", "A=1", status=1))
        self.daemon.call("JOB.ADD", "page", "after", "classified", "tags", "www", "command", "true")
        self.daemon.finish("classified")
        self.daemon.wait_rows("page", "blocked")
        entries = json.loads(self.ctl("rerun", "root/page", "--json"))
        self.assertEqual([(entry["job"], entry["caller"]) for entry in entries],
                         [("root/page", "alice")])
        self.daemon.wait_rows("page", "blocked", 2)
        self.assertEqual(len(self.daemon.rows("classified")), 2)

    def test_a_wide_low_rule_does_not_widen_a_high_one(self):
        self.grant("{group: crew, allow: health}", "{group: crew, allow: operate, tags: www}")
        self.assertEqual(self.reach("classified"),
                         {command for command, level in LISTINGS.items() if level == "health"})

    def test_a_pipeline_shows_only_the_steps_with_the_tag(self):
        self.daemon.call("JOB.ADD", "next", "after", "classified", "tags", "www", "command", "true")
        self.daemon.finish("classified")
        self.daemon.wait_rows("next", "blocked")
        self.grant("{group: crew, allow: read, tags: www}")
        (slot,) = json.loads(self.ctl("pipeline", "next", "--json"))
        self.assertEqual([step["job"] for step in slot["steps"]], ["root/next"])
        self.assertEqual(json.loads(self.ctl("why", "next", "--json"))["cause"]["job"], "root/next")

    def test_a_hidden_job_and_a_missing_one_get_the_same_answer(self):
        self.grant("{group: crew, allow: operate, tags: www}")
        for prefix in ("root/", ""):
            hidden, missing = (self.ctl("why", prefix + name, status=1).replace(name, "")
                               for name in ("classified", "classifies"))
            self.assertEqual(hidden, missing)


class Monitoring(AccessTest):
    def test_nagios_gets_roots_verdict(self):
        self.assertIn("access", self.ctl("health", status=3))
        self.grant("{group: alice, allow: health}")
        self.ctl("health")
        self.daemon.write("jobs: [", "broken.yaml")
        self.daemon.ctl("reload", status=1)
        self.assertIn("broken.yaml", self.ctl("health", status=1))
        self.daemon.finish("classified")
        self.assertIn("root/classified", self.ctl("health", status=2))
        self.ctl("health", "--tag", "www")
        self.assertIn("aecron_health_status 2\n", self.ctl("metrics"))
        self.grant("{group: alice, allow: health, tags: www}")
        self.assertNotRegex(self.ctl("health") + self.ctl("status"), "broken|classified")

    def test_ps_and_grep_need_read_and_keep_to_the_tags(self):
        for name, tag in ("slow", "www"), ("classified-slow", "db"):
            self.daemon.call("JOB.ADD", name, "schedule", "@manual", "tags", tag,
                             "command", "echo begun; exec sleep 600")
            self.daemon.begin(name)
            self.addCleanup(self.daemon.call, "JOB.KILL", name)
        for level, jobs in ("health", []), ("read", ["root/slow"]):
            self.grant(f"{{group: crew, allow: {level}, tags: www}}")
            for command in ["ps"], ["logs", "--grep", "begun"]:
                done = self.run_as("alice", "aectl", *command, "--json", status=None)
                self.assertEqual([row["job"] for row in json.loads(done.stdout)], jobs)

    def test_events_follow_the_rules(self):
        self.grant("{group: crew, allow: read, tags: www}")
        with self.daemon.connect("alice") as feed:
            feed.call("SUBSCRIBE", "events")
            self.daemon.finish("classified")
            self.daemon.call("JOB.PAUSE", "web")
            self.assertEqual(json.loads(feed.read()[2])["job"], "root/web")
            self.grant()
            self.daemon.call("JOB.RESUME", "web")
            self.daemon.call("JOB.ADD", "alice/last", *DEFINITION)
            self.assertEqual(json.loads(feed.read()[2])["job"], "last")


class Operating(AccessTest):
    def setUp(self):
        super().setUp()
        self.grant("{group: crew, allow: operate, tags: www}",
                   "{group: bob, allow: operate, tags: www}")

    def test_a_team_runs_its_jobs_by_name_or_tag_whatever_cron_allow_says(self):
        put("/etc/cron.allow", "root\n")
        self.assertIn("served", self.ctl("run", "--wait", "web", status=1))
        self.assertIn("served", self.ctl("logs", "web"))
        self.assertRegex(self.ctl("show", "web"), r"Only root can see.*\n\n# Source")
        self.ctl("run", "--tag", "www")
        self.daemon.wait_rows("web", "failed", 2)
        self.assertIn("no job matches", self.ctl("run", "--all", status=1))

    def test_an_operator_may_name_a_slot(self):
        for command in ["run", "--only"], ["rerun"]:
            self.ctl(*command, "web", "--slot", "2001-01-01", "--wait", status=1)
        self.assertEqual([(row["slot"][:10], row["result"]) for row in self.daemon.rows("web")],
                         [("2001-01-01", "failed")] * 2)

    def test_a_users_own_job_goes_before_roots(self):
        self.ctl("add", "web", "--schedule", "@manual", "--tags", "www", "--", "id", "-un")
        self.assertEqual(self.ctl("run", "--wait", "web"), "alice\n")
        self.ctl("pause", "--tag", "www")
        self.assertEqual(self.paused(), {"web": "alice", "alice/web": "alice"})

    def test_operators_end_each_others_pauses_but_not_roots(self):
        for selector in ["web"], ["--tag", "www"]:
            self.ctl("pause", *selector)
            self.daemon.restart()
            self.assertEqual(self.paused(), {"web": "alice"})
            self.assertRegex(self.ctl("resume", *selector, user="bob"), "Resumed (web|1 job)")
            self.assertEqual(self.paused(), {})
            self.ctl("pause", *selector, user="root")
            self.assertIn("only root", self.ctl("resume", "web", status=1))
            self.ctl("resume", *selector, user="root")

    def test_a_refusal_names_what_the_rule_would_have_to_allow(self):
        for command, level in ("logs", "read"), ("run", "operate"):
            self.assertIn(f"allows you to {level} root's",
                          self.ctl(command, "root/classified", status=1))

    def test_a_window_cannot_reach_past_the_rule(self):
        for selector in ["w*"], ["root/*"], ["root/*", "--tag", "db"]:
            self.assertIn("no rule", self.ctl("pause", *selector, status=1))
        self.assertIn("Paused 0 jobs", self.ctl("pause", "--all"))
        self.assertEqual(self.paused(), {})

    def test_leaving_the_group_ends_the_access_at_once(self):
        self.assertEqual(set(self.daemon.listing("alice")), {"root/web"})
        put("/etc/group", Path("/etc/group").read_text().replace(":alice\n", ":carol\n"))
        self.assertEqual(set(self.daemon.listing("alice")), set())
        self.assertEqual(set(self.daemon.listing("carol")), {"root/web"})


class Settings(AccessTest):
    def test_rules_add_up_over_files_and_a_group_may_be_a_gid(self):
        put("/etc/aecron/aecrond.d/db.yaml",
            f"access:\r\n- {{group: {UIDS['alice']}, allow: Read, tags: db}}")
        self.grant(f"{{group: {CREW_GID}, allow: read, tags: www}}")
        self.assertEqual(set(self.daemon.listing("alice")), {"root/web", "root/classified"})

    def test_a_mistake_is_named_and_grants_nothing(self):
        good = "{group: crew, allow: read}"
        for text, message in (
            ("[{group: crew, allow: read, tags: []}]", "tags is empty"),
            ("[{group: crew, allow: read, tags: }]", "tags is empty"),
            ("[{group: crew, allow: read, tag: www}]", 'did you mean "tags"'),
            ("[{group: crew, allow: all}]", "health, read and operate"),
            ("[{group: crew}]", "both group and allow"),
            ("[{group: [crew, bob], allow: read}]", "one group"),
            ("[crew]", "a rule of access must be"),
            (good, "a list"),
            (f"[{', '.join([good] * 65)}]", "maximum of 64"),
        ):
            with self.subTest(text):
                put(self.daemon.config, f"access: {text}")
                self.assertIn(message, self.ctl("reload", user="root", status=1))
                self.assertEqual(self.daemon.listing("alice"), {})

    def test_the_last_of_the_most_rules_counts(self):
        self.grant(*(f"{{group: g{i}, allow: read}}" for i in range(63)),
                   "{group: crew, allow: read, tags: www}")
        self.assertEqual(set(self.daemon.listing("alice")), {"root/web"})


if __name__ == "__main__":
    sandbox.main()
