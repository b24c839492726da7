"""One test for each kind of vulnerability that cron, cronie, at and fcron have had."""

import os
import stat

import sandbox
from harness import BUILD, Refusal, wait_for
from sandbox import SPOOL, UIDS, HostTest, mails, put

YAML = "jobs: {{{}: {{schedule: '@manual', command: 'true'}}}}"


class HardeningTest(HostTest):
    def run_job(self, user, command, *keys):
        self.daemon.call("JOB.REPLACE", f"{user}/job", "schedule", "@manual", "command", command,
                         *keys)
        return self.daemon.finish(f"{user}/job")


class Privileges(HardeningTest):
    def test_no_program_is_setuid_or_setgid(self):
        programs = [path for directory in ("bin", "sbin", "libexec/aecron")
                    for path in (BUILD / directory).iterdir()]
        self.assertIn("crontab", [path.name for path in programs])
        self.assertEqual([p for p in programs if p.stat().st_mode & (stat.S_ISUID | stat.S_ISGID)],
                         [])

    def test_a_job_keeps_nothing_of_root(self):
        self.daemon.start()
        row = self.run_job("bob", "grep -E '^(Uid|Gid|Groups|CapPrm|CapEff):' /proc/self/status")
        uid = str(UIDS["bob"])
        self.assertEqual(row["output"].split(), ["Uid:", *[uid] * 4, "Gid:", *[uid] * 4, "Groups:",
                                                 uid, "CapPrm:", "0" * 16, "CapEff:", "0" * 16])
        row = self.run_job("bob", "echo ran", "nice", -5)
        self.assertEqual((row["result"], row["output"]), ("error", ""))

    def test_a_drop_that_fails_runs_nothing(self):
        self.daemon.start(prefix=["setpriv", "--bounding-set=-setuid"])
        row = self.run_job("alice", "echo ran")
        self.assertEqual((row["result"], row["output"]), ("error", ""))
        self.assertIn("cannot become", row["reason"])

    def test_the_job_of_a_removed_user_is_kept_and_does_not_run(self):
        self.daemon.start()
        self.run_job("carol", "echo ran")
        self.remove_user("carol")
        row = self.daemon.restart().finish("carol/job")
        self.assertEqual((row["result"], row["output"]), ("error", ""))

    def test_paths_that_a_user_chose_are_opened_as_that_user(self):
        self.daemon.start()
        private = put(self.home / "root/variables", "KEY=private\n", 0o600)
        script = put(self.home / "root/shell", "#!/bin/sh\necho private\n", 0o700)
        for keys in (("env_file", private), ("workdir", private.parent), ("shell", script)):
            with self.subTest(keys):
                row = self.run_job("alice", "echo $KEY; ls", *keys)
                self.assertEqual((row["result"], row["output"]), ("error", ""))
                self.assertIn("Permission denied", row["reason"])
        for command in (("crontab", private), ("at", "-f", private, "now")):
            self.assertIn("Permission denied", self.run_as("alice", *command, status=1).stderr)

    def test_conditions_and_notifiers_run_as_the_user(self):
        self.daemon.start()
        self.run_job("alice", "false", "require.command", "id -un >condition",
                     "notify.command", "id -un >draft; mv draft notifier")
        wait_for((self.home / "alice/notifier").exists)
        for name in ("condition", "notifier"):
            self.assertEqual((self.home / "alice" / name).read_text(), "alice\n")

    def test_mail_is_sent_as_the_user_and_mailto_is_never_an_option(self):
        put(SPOOL / "alice", "MAILTO=-oQ/tmp\n@yearly echo 1\nMAILTO=bob\n@yearly echo 2\n", 0o600,
            "alice")
        self.daemon.start_with_crontabs()
        self.assertEqual([self.daemon.finish(job)["output"] for job in self.daemon.listing()],
                         ["1\n", "2\n"])
        [mail] = wait_for(mails)
        self.assertEqual((mail["uid"], mail["args"][-2:]), (UIDS["alice"], ["--", "bob"]))

    def test_a_job_has_only_the_three_standard_descriptors(self):
        with open(self.home / "root/inherited", "w") as inherited:
            self.daemon.start(pass_fds=[inherited.fileno()])
        for user in ("root", "alice"):
            self.assertEqual(self.run_job(user, "ls /proc/$$/fd; true")["output"], "0\n1\n2\n")


class Crontabs(HardeningTest):
    def assert_refused(self, path, reason):
        self.assertRegex(self.daemon.problems(), f"{path}.*{reason}")

    def test_files_that_others_could_have_written_are_refused_with_the_reason(self):
        hers = put(self.home / "alice/file", "")
        for directory, end, text in (("/etc/cron.d", "", "@yearly root true # {}\n"),
                                     ("/etc/aecron/jobs.d", ".yaml", YAML)):
            put(f"{directory}/good{end}", text.format("good"))
            put(f"{directory}/mode{end}", text.format("mode"), 0o664)
            put(f"{directory}/owner{end}", text.format("owner"), owner="alice")
            os.symlink(hers, f"{directory}/link{end}")
            os.mkfifo(f"{directory}/fifo{end}")
        self.daemon.start_with_crontabs()
        self.assertEqual({job["source"] for job in self.daemon.listing().values()},
                         {"/etc/cron.d/good", "/etc/aecron/jobs.d/good.yaml"})
        for directory in ("cron.d", "jobs.d"):
            self.assert_refused(f"{directory}/mode", "chmod go-w")
            self.assert_refused(f"{directory}/owner", f"belongs to uid {UIDS['alice']}")
            self.assert_refused(f"{directory}/link", f"alice belongs to uid {UIDS['alice']}")
            self.assert_refused(f"{directory}/fifo", "not a regular file")

    def test_settings_that_others_could_have_written_are_refused(self):
        self.daemon.config.chmod(0o666)
        self.assertIn("chmod go-w", self.run_as("root", *self.daemon.command(), status=1).stderr)

    def test_a_crontab_in_the_spool_has_one_name_and_one_writer(self):
        put(SPOOL / "alice", "@yearly true\n", 0o620, "alice")
        os.link(put("/var/spool/elsewhere", "@yearly true\n", 0o600, "bob"), SPOOL / "bob")
        os.symlink(put("/run/table", "@yearly true\n", 0o600), SPOOL / "root")
        os.mkfifo(SPOOL / "carol")
        self.assertEqual(self.daemon.start_with_crontabs().listing(), {})
        for user, reason in (("alice", "chmod go-w"), ("bob", "hard link"),
                             ("root", "symbolic link"), ("carol", "not a regular file")):
            self.assert_refused(SPOOL / user, reason)

    def test_a_spool_in_which_a_user_could_rename_crontabs_is_refused(self):
        put(SPOOL / "root", "@yearly true\n", 0o600)
        os.chown(SPOOL, UIDS["alice"], 0)
        self.assertEqual(self.daemon.start_with_crontabs().listing(), {})
        self.assert_refused(SPOOL / "root", f"crontabs belongs to uid {UIDS['alice']}")

    def test_the_owner_comes_neither_from_the_content_nor_from_the_name_alone(self):
        put(SPOOL / "bob", "LOGNAME=root\nUSER=root\n@yearly echo $(id -un) $LOGNAME\n",
            0o600, "bob")
        for name in ("root", "carol"):
            put(SPOOL / name, f"@yearly echo {name}\n", 0o600, "alice")
        self.assertEqual(len(self.daemon.start_with_crontabs().listing()), 2)
        self.assert_refused(SPOOL / "root", f"belongs to uid {UIDS['alice']}")
        self.daemon.call("PING", user="alice")  # Now her name is known.
        rows = {row["owner"]: row for row in map(self.daemon.finish, self.daemon.listing())}
        self.assertEqual(rows["bob"]["output"], "bob bob\n")
        self.assertEqual((rows["alice"]["result"], rows["alice"]["output"]), ("error", ""))
        self.assertIn('cannot run as "carol"', rows["alice"]["reason"])

    def test_a_uid_with_no_account_is_not_listed_as_another_user(self):
        self.daemon.start_with_crontabs().call("PING", user="bob")
        os.chown(table := put("/var/spool/table", "@yearly true\n", 0o600), 61999, 61999)
        SPOOL.mkdir(parents=True)
        table.rename(SPOOL / "bob")
        [job] = wait_for(self.daemon.listing)
        self.assertRegex(job, "^61999/")

    def test_a_link_in_the_spool_is_never_followed(self):
        target = put("/run/precious", "# precious\n", 0o600)
        SPOOL.mkdir(parents=True)
        os.symlink(target, SPOOL / "alice")
        for user in ("root", "alice"):
            if user == "alice":
                self.daemon.start_with_crontabs()
            for action in ("-l", "-r", "-"):
                done = self.run_as(user, "crontab", "-u", "alice", action, status=None)
                self.assertIn("symbolic link", done.stderr)
                self.assertEqual((done.returncode != 0, done.stdout), (True, ""))
        self.assertEqual((target.read_text(), target.stat().st_uid), ("# precious\n", 0))

    def test_a_list_that_cannot_be_read_denies(self):
        self.daemon.start_with_crontabs()
        for name, make in (("cron.deny", os.mkfifo), ("cron.deny", os.mkdir),
                           ("cron.allow", lambda path: os.symlink("/nowhere", path))):
            make(f"/etc/{name}")
            with self.assertRaisesRegex(Refusal, f"NOPERM .* cannot be read.*{name}"):
                self.daemon.call("CRONTAB.SET", "", "", user="alice")
            (os.rmdir if make is os.mkdir else os.unlink)(f"/etc/{name}")

    def test_ends_and_steps_out_of_range_are_errors(self):
        self.daemon.start_with_crontabs()
        for field in ("0-60", "0-4294967297", "*/0", "1-5/0", "*/-1", "5--1", "-1-5", "60~61",
                      "0-2147483648/2147483647", "9" * 30, "H(0-99)", "1-"):
            with self.subTest(field), self.assertRaisesRegex(Refusal, "INVALID crontab:1"):
                self.daemon.call("CRONTAB.SET", "", f"-{field} * * * * true\n")

    def test_crontabs_are_bounded(self):
        put(SPOOL / "bob", "#" * 1024001, 0o600, "bob")
        put(SPOOL / "carol", "@yearly true\n" * 11, 0o600, "carol")
        self.daemon.start_with_crontabs("users: {max_jobs: 10}")
        self.assert_refused(SPOOL / "bob", "limit")
        self.assert_refused(SPOOL / "carol", " of 10")
        for table in ("#" * 1024001, "@yearly true\n" * 11, "@yearly " + "x" * 70000):
            with self.assertRaisesRegex(Refusal, "LIMIT|INVALID"):
                self.daemon.call("CRONTAB.SET", "", table, user="alice")
        self.assertEqual(self.daemon.listing(), {})

    def test_a_crontab_can_break_and_go_while_its_job_runs(self):
        os.mkfifo(gate := self.home / "gate", 0o644)
        table = put(SPOOL / "alice", f"@yearly cat {gate}\n", 0o600, "alice")
        [job] = self.daemon.start_with_crontabs().listing()
        self.daemon.call("JOB.RUN", job)
        self.daemon.wait_rows(job, "running")
        for text in (f"61 * * * * x\n@yearly cat {gate}\n", "A='\n\0\n* *", ""):
            put(table, text, 0o600, "alice")
            self.daemon.call("RELOAD")
        table.unlink()
        self.daemon.call("RELOAD")
        gate.write_text("still here")
        [row] = self.daemon.wait_rows(job, "ok")
        self.assertEqual(self.daemon.call("RUN.OUTPUT", row["id"])["data"], "still here")


if __name__ == "__main__":
    sandbox.main()
