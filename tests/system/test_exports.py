"""What a user wrote gains no rights when root exports, imports and loads it."""

import json

import sandbox
from harness import wait_for
from sandbox import SPOOL, UIDS, HostTest, put

JOB = "jobs: {job: {schedule: '@manual', command: id -un}}\n"
WHO = "echo $(id -un) ${ROOTS-none}"


class ExportsTest(HostTest):
    def setUp(self):
        super().setUp()
        put(self.daemon.config, "defaults: {env: {ROOTS: secret}}")

    def aectl(self, *args, **run):
        return self.run_as("root", "aectl", *args, **run)

    def ways_to_load(self, text):
        """Yields while the jobs of the text are loaded, once for each way."""
        self.aectl("add", "-f", "-", input=text)
        yield "add"
        for job in self.daemon.listing():
            self.daemon.call("JOB.DEL", job)
        path = put(self.daemon.jobs / "loaded.yaml", text)
        self.aectl("reload")
        yield "file"
        path.unlink()
        self.aectl("reload")


class Export(ExportsTest):
    def export(self, *flags):
        self.daemon.start()
        self.run_as("alice", "aectl", "add", "job", "--schedule", "@manual", *flags)
        text = self.aectl("export", "alice/job").stdout
        self.daemon.call("JOB.DEL", "alice/job")
        return text

    def test_a_url_that_is_left_out_draws_a_warning(self):
        self.daemon.start()
        self.run_as("alice", "aectl", "add", "job", "--schedule", "@manual", "--notify-webhook",
                    "http://127.0.0.1:9/token", "--", "true")
        done = self.aectl("export", "alice/job")
        self.assertIn("notify.webhook of job is shown only to the job's owner", done.stderr)
        self.assertNotIn("token", done.stdout + done.stderr)
        self.assertEqual(self.run_as("alice", "aectl", "export").stderr, "")

    def test_the_command_and_the_notifier_run_as_the_user_without_roots_defaults(self):
        text = self.export("--as", "", "--notify-when", "success", "--notify-command",
                           f"{WHO} >notifier", "--", WHO)
        notifier = self.home / "alice/notifier"
        for way in self.ways_to_load(text):
            self.assertEqual(set(self.daemon.listing()), {"alice/job"}, way)
            self.assertEqual(self.daemon.finish("alice/job")["output"], "alice none\n", way)
            wait_for(lambda: self.daemon.call("STATUS")["undelivered"] == 0)
            self.assertEqual(notifier.read_text(), "alice none\n", way)
            notifier.unlink()

    def test_the_priority_is_not_raised(self):
        for way in self.ways_to_load(self.export("--nice=-20", "--", "nice")):
            self.assertIn("only root can lower it", self.daemon.finish("alice/job")["reason"], way)

    def test_one_export_has_one_owner(self):
        self.daemon.start()
        for user in ("root", "alice", "bob"):
            self.daemon.call("JOB.ADD", user, "schedule", "@manual", "command", "true", user=user)
        for other in ("root", "bob/bob"):
            self.assertIn("one owner", self.aectl("export", "alice/alice", other, status=1).stderr)
        self.assertNotIn("owner", self.aectl("export", "root/root").stdout)
        [job] = json.loads(self.aectl("export", "--json", "alice/alice").stdout)
        self.assertEqual(job["owner"], "alice")


class Import(ExportsTest):
    def assert_is_alices(self):
        [job] = self.daemon.listing()
        self.assertRegex(job, "^alice/")
        self.assertEqual(self.daemon.finish(job)["output"], "alice none\n")

    def test_a_users_crontab_and_a_copy_of_it_stay_that_users(self):
        self.daemon.start()
        for directory in (SPOOL, self.home / "copies"):
            path = put(directory / "alice", f"@yearly {WHO}\n", 0o600, "alice")
            for _ in self.ways_to_load(self.aectl("import", "--verify", path).stdout):
                self.assert_is_alices()

    def test_add_takes_a_crontab_in_the_spool_as_its_users(self):
        self.daemon.start()
        self.aectl("add", "-f", put(SPOOL / "alice", f"@yearly {WHO}\n", 0o600, "alice"))
        self.assert_is_alices()

    def test_a_crontab_under_another_users_name_is_refused(self):
        self.daemon.start()
        path = put(SPOOL / "root", "@yearly id\n", 0o600, "alice")
        for command in (("import",), ("add", "-f")):
            self.assertIn(f"belongs to another user, with the uid {UIDS['alice']}",
                          self.aectl(*command, path, status=1).stderr)


class OwnerKey(ExportsTest):
    def test_a_file_that_is_there_at_the_first_start_loads_and_outlasts_a_restart(self):
        put(self.daemon.jobs / "a.yaml", "owner: alice\n" + JOB)
        put(self.daemon.jobs / "b.yaml", JOB)
        self.aectl("check", self.daemon.jobs)
        self.daemon.start()
        wait_for(lambda: set(self.daemon.listing()) == {"job", "alice/job"})
        self.daemon.restart()
        self.assertEqual(self.daemon.finish("alice/job")["output"], "alice\n")
        self.assertEqual(self.daemon.problems(), "")

    def test_a_doubtful_file_loads_nothing(self):
        self.daemon.start()
        for text, message in (
                ("owner: nemo\n" + JOB, 'no user "nemo"'),
                ("owner:\n" + JOB, "name of a user"),
                ("owner: [alice]\n" + JOB, "name of a user"),
                ("owner: alice\ndefaults: {user: root}\n" + JOB, "only root's jobs may set user"),
                (JOB + "---\nowner: alice\n" + JOB.replace("job:", "hers:"), "same document"),
                ("owner: alice\n" + JOB + "---\n" + JOB.replace("job:", "his:"), "same document")):
            with self.subTest(text):
                self.assertIn(message, self.aectl("add", "-f", "-", input=text, status=1).stderr)
                put(self.daemon.jobs / "a.yaml", text)
                self.aectl("reload", status=1)
                self.assertIn(message, self.daemon.problems())
                self.assertEqual(self.daemon.listing(), {})

    def test_a_user_cannot_name_another_owner(self):
        self.daemon.start()
        for owner, status in (("root", 1), ("bob", 1), ("alice", 0)):
            self.run_as("alice", "aectl", "add", "-f", "-", input=f"owner: {owner}\n" + JOB,
                        status=status)
        self.assertEqual(set(self.daemon.listing()), {"alice/job"})


if __name__ == "__main__":
    sandbox.main()
