"""How a cluster treats etcd: logins, slow answers, alarms, refusals, and the load that it makes."""

import collections
import http.client
import http.server
import json
import threading
import time
import unittest

from etcd import ClusterTest, encoded, free_ports
from harness import lines, wait_for
from test_cluster import HOLD, TICK, manual


class ProxyHandler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        proxy = self.server
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        kind = "write" if b"request_put" in body else self.path.removeprefix("/v3/")
        proxy.requests.append(kind)
        if kind in proxy.refused:
            self.send_response(403)
            self.end_headers()
            self.wfile.write(b'{"message": "etcdserver: permission denied"}')
            return
        member = http.client.HTTPConnection(proxy.member.removeprefix("http://"))
        try:
            headers = {key: value for key, value in self.headers.items() if key == "Authorization"}
            member.request(self.command, self.path, body, headers)
            reply = member.getresponse()
            time.sleep(proxy.delay if kind in ("write", "lease/grant") else 0)
            self.send_response(reply.status)
            self.end_headers()
            while piece := reply.read1():
                self.wfile.write(piece)
        except (OSError, http.client.HTTPException):
            pass
        finally:
            member.close()

    do_POST = do_GET

    def log_message(self, *_):
        pass


class Proxy(http.server.ThreadingHTTPServer):
    """Stands before one member. It counts requests, and can delay writes or refuse some kinds."""

    request_queue_size = 256

    def __init__(self, member):
        [address] = free_ports(1)
        host, port = address.split(":")
        super().__init__((host, int(port)), ProxyHandler)
        self.url, self.member = f"http://{address}", member
        self.requests, self.refused, self.delay = [], set(), 0
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def counts(self):
        return collections.Counter(list(self.requests))

    def await_polls(self, count):
        """Let the follower poll so many more times."""
        goal = self.counts()["kv/txn"] + count
        wait_for(lambda: self.counts()["kv/txn"] >= goal)


class ProxiedTest(ClusterTest):
    def start_proxied(self, *flags):
        self.member = self.start_etcd(1, flags=flags).members[0]
        self.proxy = Proxy(self.member.url)
        self.addCleanup(self.proxy.server_close)
        self.addCleanup(self.proxy.shutdown)
        self.etcd.urls = [self.proxy.url]

    def enable_auth(self, permission="READWRITE"):
        """The user `cron` has `permission` on the cluster's keys."""
        keys = {"permType": permission, "key": encoded("/aecron/"),
                "range_end": encoded("/aecron0")}
        for name in "root", "cron":
            self.member.call("auth/user/add", {"name": name, "password": "s3cret"})
            self.member.call("auth/role/add", {"name": name})
            self.member.call("auth/user/grant", {"user": name, "role": name})
        self.member.call("auth/role/grant", {"name": "cron", "perm": keys})
        self.member.call("auth/enable", {})


class Logins(ProxiedTest):
    JOBS = {f"j{i}": {"command": "true"} for i in range(8)}

    def setUp(self):
        super().setUp()
        self.start_proxied("--bcrypt-cost", "4")

    def start_host(self):
        return self.start_hosts("a", manual(**self.JOBS), user="cron", password="s3cret",
                                compact="0")[0]

    def run_all(self, host):
        for run in [host.call("JOB.RUN", job) for job in self.JOBS]:
            self.assertEqual(host.ended(run)["result"], "ok")

    def test_a_host_logs_in_once(self):
        self.enable_auth()
        host = self.start_host()
        self.run_all(host)
        self.assertEqual(self.proxy.counts()["auth/authenticate"], 1)
        self.assertEqual((host.state / "etcd-token").stat().st_mode & 0o777, 0o600)

    def test_a_user_works_before_and_after_authentication_is_turned_on(self):
        host = self.start_host()
        self.run_all(host)
        self.enable_auth()
        self.run_all(host)
        self.assertEqual(self.proxy.counts()["auth/authenticate"], 2)

    def test_a_user_who_cannot_write_is_a_problem(self):
        self.enable_auth("READ")
        self.assertRegex(self.start_host().ctl("health", status=2).stdout,
                         "takes no writes.*permission denied")


class Refusals(ProxiedTest):
    def test_the_alarm_nospace_is_critical_until_it_is_disarmed(self):
        self.start_proxied()
        [host] = self.start_hosts("a", manual(j={"command": "true"}))
        alarm = {"alarm": "NOSPACE", "memberID": self.member.status()["header"]["member_id"]}
        self.member.call("maintenance/alarm", {"action": "ACTIVATE", **alarm})
        wait_for(lambda: "NOSPACE" in host.problems())
        host.ctl("health", status=2)
        self.member.call("maintenance/alarm", {"action": "DEACTIVATE", **alarm})
        wait_for(lambda: not host.problems())

    def test_a_refused_compaction_is_a_warning_until_it_is_allowed(self):
        self.start_proxied()
        self.proxy.refused.add("kv/compaction")
        [host] = self.start_hosts("a", manual(j={"command": "true"}))
        self.assertIn("refuses compaction", host.ctl("health", status=1).stdout)
        self.proxy.refused.clear()
        wait_for(lambda: not host.problems())

    def test_a_compaction_that_another_host_has_done_is_no_problem(self):
        self.start_proxied()
        for host in self.start_hosts("ab", manual(j={"command": "true"})):
            self.assertEqual(host.problems(), "")
        self.assertEqual(self.proxy.counts()["kv/compaction"], 2)

    def test_a_member_that_is_down_does_not_hide_anothers_answer(self):
        self.start_proxied()
        self.etcd.urls.append(f"http://{free_ports(1)[0]}")
        for host in self.start_hosts("ab", manual(j={"command": "true"}), user="u", password="p"):
            self.assertEqual(host.run("j")["result"], "ok")
            self.assertEqual(host.problems(), "")

    def test_a_disabled_gateway_is_explained(self):
        self.member = self.start_etcd(1).members[0]
        self.member.kill()
        self.member.command.append("--enable-grpc-gateway=false")
        self.member.start()
        host = self.add_host("a", TICK).start()
        wait_for(lambda: "enable-grpc-gateway: true" in host.problems())


class Load(ProxiedTest):
    def setUp(self):
        super().setUp()
        self.start_proxied()

    def test_slots_run_once_each_when_writes_take_over_a_second(self):
        self.proxy.delay = 1.2
        job = {"every": "3s", "overlap": "allow", "command": 'echo "$AECRON_SLOT" >> ran'}
        self.start_hosts("ab", json.dumps({"jobs": {"tick": job}}))
        wait_for(lambda: len(lines(self.home / "ran")) >= 3)
        ran = lines(self.home / "ran")
        self.assertEqual(len(ran), len(set(ran)))

    def test_a_claim_goes_on_to_the_next_member_when_one_is_silent(self):
        self.etcd.urls.append(self.member.url)
        [host] = self.start_hosts("a", manual(j={"command": "echo once >> ran"}))
        self.proxy.delay = 60
        self.assertEqual(host.run("j")["result"], "ok")
        self.assertEqual(lines(self.home / "ran"), ["once"])

    def test_runs_wait_for_a_lock_without_leases_and_start_when_it_is_free(self):
        waiters = {f"w{i}": {"command": "cat ended", "lock": "repo"} for i in range(5)}
        a, b = self.start_hosts("ab", manual(one={"command": HOLD, "lock": "repo"}, **waiters))
        a.ctl("run", "one")
        wait_for(lambda: lines(self.home / "started"))
        runs = [b.call("JOB.RUN", job) for job in waiters]
        wait_for(lambda: all("is held by one" in b.why(job) for job in waiters))
        self.proxy.await_polls(20)
        self.assertEqual(self.proxy.counts()["lease/grant"], 1)
        (self.home / "release").touch()
        wait_for(lambda: all(b.call("RUN.INFO", run)["result"] == "ok" for run in runs),
                 "the runs to be woken before their own next try, 30 s after the last", timeout=20)

    def test_records_come_without_a_listing_and_also_when_there_is_no_watch(self):
        a, b = self.start_hosts("ab", manual(j={"command": "test -e good"}))
        self.proxy.await_polls(6)
        listings = self.proxy.counts()["kv/range"]
        a.run("j")
        wait_for(lambda: b.job("j")["last_result"] == "failed")
        self.assertEqual(self.proxy.counts()["kv/range"], listings)
        self.proxy.refused.add("watch")
        b.restart()
        self.proxy.await_polls(6)
        (self.home / "good").touch()
        a.run("j")
        wait_for(lambda: b.job("j")["last_result"] == "ok")


if __name__ == "__main__":
    unittest.main()
