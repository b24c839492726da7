"""A supervisor may serve several plain runs in a row, and passes nothing from one to the next."""

import contextlib
import os
import signal

import sandbox
from harness import children, wait_for
from sandbox import HostTest, put

SUPERVISOR = "echo $PPID"


class Spares(HostTest):
    def chain(self, *jobs):
        """Run the jobs as one pipeline. Give the first word of each output, and the rest."""
        names = [f"step{i}" for i in range(len(jobs))]
        self.daemon.define(**{name: {**job, **({"after": names[i - 1]} if i else {})}
                              for i, (name, job) in enumerate(zip(names, jobs))})
        self.daemon.ctl("reload") if self.daemon.process else self.daemon.start()
        before = len(self.daemon.rows(names[-1], "ok"))
        self.daemon.run(names[0])
        self.daemon.wait_rows(names[-1], "ok", before + 1)
        outputs = [self.daemon.output(self.daemon.rows(name)[-1]["id"]) for name in names]
        return [output.split(maxsplit=1) + [""] for output in outputs]

    def shared(self, *jobs):
        """What the jobs print, from a try in which one supervisor served them all."""
        def attempt():
            outputs = self.chain(*jobs)
            return len({output[0] for output in outputs}) == 1 and outputs
        return wait_for(attempt, "one supervisor for all steps")

    def test_the_second_run_has_nothing_of_the_first(self):
        state = f"{SUPERVISOR}; umask; ulimit -n; pwd; echo $A; ls /proc/$$/fd; true"
        odd = {"command": f"{SUPERVISOR} $AECRON_OUTPUT", "umask": "077", "workdir": "/tmp",
               "env": {"A": "1"}, "limits": {"nofile": 50}, "timeout": "1h"}
        fresh = self.chain({"command": state})[0]
        first, second = self.shared(odd, {"command": state})
        self.assertEqual(second[1], fresh[1])
        first, second = self.shared(odd, odd)
        self.assertNotEqual(first[1], second[1])

    def test_the_second_run_has_none_of_the_variables_that_the_first_was_given(self):
        state = {"command": f"{SUPERVISOR} $LANG $TZ"}
        odd = {"command": SUPERVISOR, "env": {"LANG": "xx", "TZ": "Asia/Tokyo"}}
        self.assertEqual(self.shared(odd, state)[1][1], self.chain(state)[0][1])

    def test_an_idle_daemon_keeps_none(self):
        self.shared({"command": SUPERVISOR}, {"command": SUPERVISOR})
        template = self.daemon.helper("aecron-run")
        wait_for(lambda: not children(template), "the spare to go")

    def test_runs_with_secrets_users_limits_or_leftovers_share_none(self):
        put(self.home / "env", "TOKEN=0123456789\n")
        plain = {"command": SUPERVISOR}
        for keys in ({"user": "alice"}, {"env_file": str(self.home / "env")},
                     {"limits": {"memory": "1G"}}):
            before, special, after = self.chain(plain, {**plain, **keys}, plain)
            self.assertNotIn(special[0], [before[0], after[0]], keys)
        first, second = self.chain({"command": "sleep 20 >/dev/null 2>&1 & echo $PPID $!"}, plain)
        os.kill(int(first[1]), signal.SIGKILL)
        self.assertNotEqual(first[0], second[0])

    def test_a_spare_that_was_killed_costs_no_run(self):
        def kill_a_spare():
            pid = int(self.chain({"command": SUPERVISOR})[0][0])
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
                return True
        wait_for(kill_a_spare)
        self.assertEqual(self.daemon.run("step0")["result"], "ok")

    def test_a_signal_from_before_a_run_does_not_reach_it(self):
        """A run with several processes can leave a SIGCHLD unread."""
        def reuse_after(number):
            pid = int(self.daemon.output(self.daemon.run("job")["id"]))
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, number)
            row = self.daemon.run("job")
            self.assertEqual((row["result"], row["reason"]), ("ok", None))
            return int(self.daemon.output(row["id"])) == pid
        self.daemon.define(job={"command": SUPERVISOR})
        self.daemon.start()
        for number in (signal.SIGCHLD, signal.SIGTERM, signal.SIGUSR1):
            with self.subTest(number.name):
                for _ in range(20):
                    wait_for(lambda: reuse_after(number), "a supervisor to serve both runs")


if __name__ == "__main__":
    sandbox.main()
