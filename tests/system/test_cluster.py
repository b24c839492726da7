"""One run for each slot, and overlap, locks, results and alerts across hosts."""

import json
import shutil
import signal
import ssl
import subprocess
import time
import unittest

from etcd import ClusterTest, free_ports
from harness import DaemonTest, epoch, is_alive, jobs_yaml, lines, wait_for

TICK = 'jobs: {tick: {every: 500ms, command: echo "$AECRON_SLOT $HOST $AECRON_FENCE" >> ran}}'
HOLD = "echo $HOST $$ >> started; while [ ! -e release ]; do sleep 0.05; done; echo $HOST >> ended"


def manual(**keys):
    return json.dumps(
        {"jobs": {name: {"schedule": "@manual", **job} for name, job in keys.items()}}
    )


def reasons(host, job, result):
    return " ".join(row["reason"] for row in host.rows(job, result))


class Claims(ClusterTest):
    def setUp(self):
        super().setUp()
        self.start_etcd(1)

    def ran(self):
        return [line.split() for line in lines(self.home / "ran")]

    def test_each_slot_runs_once_and_hosts_take_turns(self):
        hosts = self.start_hosts("abc", TICK)
        wait_for(lambda: {host for _, host, _ in self.ran()} == set("abc"))
        slots, _, fences = zip(*self.ran())
        self.assertEqual(len(set(slots)), len(slots))
        self.assertEqual([int(fence) for fence in fences], sorted({int(fence) for fence in fences}))
        wait_for(lambda: "host b took this slot" in reasons(hosts[0], "tick", "skipped"))
        self.assertIn("Cluster   test (reachable)", hosts[0].ctl("status").stdout)
        self.assertLessEqual(
            set(self.etcd.keys()),
            {f"/aecron/test/{kind}/tick" for kind in ("claims", "records", "running")},
        )

    def test_clones_with_one_name_still_take_turns(self):
        hosts = [self.add_host(name, TICK, host="clone").start() for name in "ab"]
        for host in hosts:
            host.wait_rows("tick", "ok")
        slots = [slot for slot, _, _ in self.ran()]
        self.assertEqual(len(set(slots)), len(slots))

    def test_slots_agree_whatever_the_hosts_zones(self):
        jobs = 'jobs: {j: {schedule: "H H * * *", jitter: 10m, command: "true"}}'
        hosts = [self.add_host(name, jobs) for name in "ab"]
        hosts[1].env["TZ"] = "Asia/Kolkata"
        self.assertEqual(*[host.start().job("j")["next"] for host in hosts])

    def test_an_old_slot_cannot_be_claimed_after_a_later_one(self):
        self.etcd.put(
            "/aecron/test/claims/tick",
            {"slot": int(time.time() + 55) * 1000, "host": "quick", "changed": 2**50},
        )
        (host,) = self.start_hosts("a", TICK)
        wait_for(
            lambda: "host quick had already taken a later slot" in reasons(host, "tick", "skipped")
        )
        self.assertEqual(self.ran(), [])
        host.ctl("cluster-reset", "tick")
        host.wait_rows("tick", "ok")

    def test_a_claim_far_in_the_future_is_taken_back_with_a_record(self):
        far = 4_040_000_000_000
        self.etcd.put(
            "/aecron/test/claims/tick",
            {"slot": far, "after_leap": far, "before_leap": 1000, "host": "wrong", "changed": far},
        )
        (host,) = self.start_hosts("a", TICK)
        self.assertIn("the clock of wrong", host.wait_rows("tick", "ok")[0]["reason"])

    def test_keys_of_jobs_that_are_long_gone_are_removed(self):
        self.etcd.put("/aecron/test/claims/old", {"slot": 1000, "changed": 1000})
        self.etcd.put("/aecron/test/records/old", {"result": "ok"})
        self.etcd.put(
            "/aecron/test/claims/recent", {"slot": 1000, "changed": int(time.time()) * 1000}
        )
        self.start_hosts("a", "", compact="1s")
        wait_for(lambda: list(self.etcd.keys()) == ["/aecron/test/claims/recent"])
        wait_for(lambda: "compact" in self.etcd.members[0].log.read_text())

    def test_the_winner_makes_the_retries_and_alone_alerts(self):
        jobs = json.dumps(
            {
                "jobs": {
                    "j": {
                        "every": "1s",
                        "retry": {"attempts": 2, "delay": "10ms"},
                        "command": 'echo "$AECRON_SLOT $HOST $AECRON_ATTEMPT" >>ran; [ -e mended ]',
                        "notify": {
                            "command": f"cat >> {self.home}/alerts",
                            "after_failures": 2,
                            "when": ["failure", "recovery"],
                        },
                    }
                }
            }
        )
        hosts = self.start_hosts("ab", jobs)
        wait_for(lambda: all(host.job("j")["failures"] >= 4 for host in hosts))
        (self.home / "mended").touch()
        wait_for(lambda: all(host.job("j")["failures"] == 0 for host in hosts))
        wait_for(lambda: len(lines(self.home / "alerts")) >= 2)
        self.assertEqual(
            [json.loads(line)["event"] for line in lines(self.home / "alerts")],
            ["failure", "recovery"],
        )
        winners = {(slot, host) for slot, host, _ in self.ran()}
        self.assertEqual(len(winners), len({slot for slot, _ in winners}))

    def test_results_and_after_are_shared(self):
        jobs = json.dumps(
            {
                "jobs": {
                    "first": {"schedule": "@manual", "command": "true"},
                    "once": {"after": "first", "command": "echo once >> ran"},
                    "each": {"after": "first", "cluster": False, "command": "echo each >> ran"},
                }
            }
        )
        a, b = self.start_hosts("ab", jobs)
        a.ctl("run", "--wait", "first")
        wait_for(
            lambda: all(
                host.job(job)["last_result"] == "ok"
                for host in (a, b)
                for job in ("first", "once", "each")
            )
        )
        wait_for(lambda: a.rows("once", "skipped") or b.rows("once", "skipped"))
        self.assertEqual(sorted(lines(self.home / "ran")), ["each", "each", "once"])
        self.assertEqual(
            epoch(a.job("first")["last_success"]), epoch(b.job("first")["last_success"])
        )
        self.assertIn("last ran on a", b.why("first"))

    def test_only_one_host_raises_the_stale_alert(self):
        hosts = self.start_hosts(
            "ab",
            manual(
                j={
                    "command": "true",
                    "expect_success_within": "2s",
                    "notify": {"command": f"cat >> {self.home}/alerts"},
                }
            ),
        )
        wait_for(lambda: all(host.call("STATUS")["stale"] for host in hosts))
        wait_for(lambda: lines(self.home / "alerts"))
        for host in hosts:
            # An answer to a later question shows that the earlier ones have been answered.
            host.ctl("cluster-reset", "j")
        self.assertEqual(sum(host.log.read_text().count("is stale") for host in hosts), 1)


class Leases(ClusterTest):
    def setUp(self):
        super().setUp()
        self.start_etcd(1)

    def hold(self, host, job):
        host.ctl("run", job)
        return int(wait_for(lambda: lines(self.home / "started"))[0].split()[1])

    def test_overlap_holds_through_a_restart_for_longer_than_the_lease(self):
        a, b = self.start_hosts("ab", manual(j={"command": HOLD}), lease="6s")
        self.hold(a, "j")
        a.stop(signal.SIGKILL)
        until = time.monotonic() + 7
        while time.monotonic() < until:
            self.assertIn("still going on host a", b.ctl("run", "--wait", "j", status=1).stderr)
        a.start()
        (self.home / "release").touch()
        a.wait_rows("j", "ok")
        b.ctl("run", "--wait", "j")

    def test_jobs_on_different_hosts_take_turns_at_a_lock(self):
        a, b = self.start_hosts(
            "ab",
            manual(
                one={"command": HOLD, "lock": "repo"}, two={"command": "cat ended", "lock": "repo"}
            ),
        )
        self.hold(a, "one")
        b.ctl("run", "two")
        wait_for(lambda: "the lock repo is held by one on host a" in b.why("two"))
        (self.home / "release").touch()
        b.wait_rows("two", "ok")

    def test_only_the_host_with_the_hung_run_raises_stuck(self):
        notify = {"command": f"cat >> {self.home}/alerts", "when": ["stuck", "recovery"]}
        hosts = self.start_hosts("ab", jobs_yaml(j={"every": "1s", "command": HOLD,
                                                    "notify": notify}))
        wait_for(lambda: lines(self.home / "alerts"))
        (self.home / "release").touch()
        wait_for(lambda: len(lines(self.home / "alerts")) >= 2)
        for host in hosts:
            host.wait_rows("j", "ok")
        self.assertEqual([json.loads(line)["event"] for line in lines(self.home / "alerts")],
                         ["stuck", "recovery"])

    def test_a_one_shot_that_its_winner_skips_has_failed(self):
        a, b = self.start_hosts("ab", manual(j={"command": HOLD}))
        self.hold(a, "j")
        soon = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(time.time() + 3))
        b.write(jobs_yaml(j={"at": soon, "notify": {"command": f"cat >> {self.home}/alerts"}}))
        b.ctl("reload")
        self.assertIn("still going on host a", b.wait_rows("j", "skipped")[0]["reason"])
        self.assertEqual(json.loads(wait_for(lambda: lines(self.home / "alerts"))[0])["event"],
                         "failure")

    def test_a_retry_that_is_skipped_fails_the_slot(self):
        (a,) = self.start_hosts("a", jobs_yaml(
            j={"every": "1s", "command": "false", "retry": {"attempts": 2, "delay": "1h"}}))
        a.wait_rows("j", "failed")
        a.ctl("pause", "j")
        wait_for(lambda: a.job("j")["failures"] == 1)

    def test_a_run_replaces_another_hosts(self):
        a, b = self.start_hosts("ab", manual(j={"command": HOLD, "overlap": "replace"}), lease="6s")
        first = self.hold(a, "j")
        b.ctl("run", "j")
        wait_for(lambda: len(lines(self.home / "started")) == 2)
        self.assertFalse(is_alive(first))
        self.assertIn("another host", a.wait_rows("j", "killed")[0]["reason"])

    def test_a_run_that_cannot_renew_is_stopped_while_its_lease_holds(self):
        job = {"command": f"trap '' TERM; {HOLD}", "kill_grace": "1h"}
        (a,) = self.start_hosts("a", manual(j=job), lease="4s")
        self.hold(a, "j")
        self.etcd.members[0].process.send_signal(signal.SIGSTOP)
        (row,) = a.wait_rows("j", "interrupted")
        self.assertIn("lease", row["reason"])
        self.assertEqual(row["signal"], signal.SIGKILL)

    def test_a_job_does_not_outlive_its_supervisor(self):
        (a,) = self.start_hosts("a", manual(j={"command": f"echo $PPID > parent; {HOLD}"}))
        job = self.hold(a, "j")
        subprocess.run(["kill", "-KILL", lines(self.home / "parent")[0]], check=True)
        a.wait_rows("j", "lost")
        wait_for(lambda: not is_alive(job))


class Access(ClusterTest):
    def test_a_password_works_also_after_its_token_has_gone(self):
        member = self.start_etcd(1, flags=["--bcrypt-cost", "4"]).members[0]
        member.call("auth/user/add", {"name": "root", "password": "s3cret"})
        member.call("auth/role/add", {"name": "root"})
        member.call("auth/user/grant", {"user": "root", "role": "root"})
        member.call("auth/enable", {})
        (good,) = self.start_hosts(
            "a", manual(j={"command": "true"}), user="root", password="s3cret"
        )
        bad = self.add_host("b", TICK, user="root", password="guess").start()
        good.ctl("run", "--wait", "j")
        wait_for(lambda: "authentication failed" in bad.ctl("status", status=None).stdout)
        member.kill()
        wait_for(lambda: good.call("STATUS")["cluster_state"] == "unreachable")
        member.start()
        wait_for(lambda: good.call("STATUS")["cluster_state"] == "reachable")
        self.assertEqual(bad.rows("tick", "ok"), [])
        self.assertNotIn("s3cret", good.log.read_text() + good.ctl("status", "--json").stdout)

    @unittest.skipUnless(shutil.which("openssl"), "needs openssl")
    def test_certificates_are_checked_both_ways(self):
        cert, key = str(self.home / "cert.pem"), str(self.home / "key.pem")
        address = free_ports(1)[0].split(":")[0]
        subprocess.run(
            [
                "openssl",
                "req",
                "-x509",
                "-newkey",
                "ec",
                "-pkeyopt",
                "ec_paramgen_curve:P-256",
                "-nodes",
                "-subj",
                "/O=test",
                "-addext",
                f"subjectAltName=IP:{address},IP:127.0.0.1",
                "-keyout",
                key,
                "-out",
                cert,
            ],
            check=True,
            capture_output=True,
        )
        context = ssl.create_default_context(cafile=cert)
        context.load_cert_chain(cert, key)
        self.start_etcd(
            1,
            context=context,
            flags=[
                "--cert-file",
                cert,
                "--key-file",
                key,
                "--client-cert-auth",
                "--trusted-ca-file",
                cert,
            ],
        )
        (good,) = self.start_hosts("a", manual(j={"command": "true"}), ca=cert, cert=cert, key=key)
        good.ctl("run", "--wait", "j")
        for host in (self.add_host("b", "", ca=cert), self.add_host("c", "", cert=cert, key=key)):
            host.start()
            wait_for(lambda: host.call("STATUS")["cluster_state"] == "unreachable")


class NoCluster(DaemonTest):
    def test_a_cluster_job_does_not_run_alone(self):
        self.daemon.write(manual(j={"command": "true", "cluster": True}))
        self.daemon.start()
        self.assertIn("name no cluster", self.daemon.ctl("run", "--wait", "j", status=1).stderr)
        self.assertIsNone(self.daemon.call("STATUS")["cluster"])

    def test_incomplete_cluster_settings_are_an_error(self):
        for text, cause in (
            ("cluster: {name: x}", "both"),
            ("cluster: {name: x, etcd: [h:2379]}", "http://"),
            ("cluster: {name: x, etcd: 'http://u:p@h'}", "keys of their own"),
        ):
            self.daemon.config.write_text(text)
            done = self.daemon.ctl("check", self.daemon.config, status=1)
            self.assertIn(cause, done.stdout + done.stderr)


if __name__ == "__main__":
    unittest.main()
