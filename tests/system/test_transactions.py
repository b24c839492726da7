"""MULTI, EXEC, DISCARD and UNSUBSCRIBE."""

import signal
import time
import unittest

from harness import DaemonTest, Gate, Refusal, lines, wait_for
from injector import Fault, Injector

try:
    import redis
except ImportError:
    redis = None


def add(name, command="JOB.ADD"):
    return f"{command} {name} every 1d command true"


class ConnectedTest(DaemonTest):
    def setUp(self):
        super().setUp()
        self.gate = Gate(self.home)
        self.daemon.define(filed={"command": f"echo up; {self.gate.wait}", "lock": "one"}).start()
        self.client = self.daemon.connect()
        self.addCleanup(self.client.close)

    def queue(self, *requests):
        """The reply to each request after MULTI."""
        self.assertEqual(self.client.call("MULTI"), "OK")
        return [self.client.send(*request.split()) or self.client.read() for request in requests]

    def execute(self, *requests):
        self.assertEqual(self.queue(*requests), ["QUEUED"] * len(requests))
        return self.client.call("EXEC")

    def state(self):
        return {name: (self.daemon.job(name), self.daemon.rows(name))
                for name in self.daemon.names()}

    def redis_client(self):
        client = redis.Redis(unix_socket_path=str(self.daemon.socket), decode_responses=True)
        self.addCleanup(client.connection_pool.disconnect)
        return client


class Transactions(ConnectedTest):
    def test_commands_see_earlier_changes_and_all_survive_a_crash(self):
        *replies, shown, run = self.execute(add("a"), add("b"), "JOB.DEL a", "JOB.PAUSE filed",
                                            "JOB.SHOW filed", "JOB.RUN b")
        self.assertEqual((replies, shown["state"]), (["OK", "OK", 1, "OK"], "paused"))
        self.assertEqual(self.daemon.ended(run)["result"], "ok")
        self.daemon.restart(signal.SIGKILL)
        self.assertEqual(self.daemon.names(), ["b", "filed"])
        self.assertEqual(self.daemon.job("filed")["state"], "paused")

    def test_nothing_happens_before_exec_or_after_discard(self):
        self.queue(add("a"))
        self.assertEqual(self.daemon.names(), ["filed"])
        self.assertRaisesRegex(Refusal, "nested", self.client.call, "MULTI")
        self.assertEqual(self.client.call("DISCARD"), "OK")
        for command in "EXEC", "DISCARD":
            self.assertRaisesRegex(Refusal, "^ERR .* without MULTI", self.client.call, command)
        self.assertEqual(self.execute(), [])
        self.assertEqual(self.daemon.names(), ["filed"])

    def test_a_failure_takes_back_every_change_and_leaves_no_event(self):
        self.execute(*map(add, ["kept", "edited", "idle", "held", "gone"]), "JOB.DEL gone",
                     "JOB.PAUSE idle REASON first", "JOB.PAUSE held REASON first")
        changes = [add("new"), "JOB.DEL kept", "JOB.REPLACE edited every 2h command false",
                   "JOB.UNDELETE gone", "JOB.PAUSE filed", "JOB.RESUME idle",
                   "JOB.PAUSE held FOR 1h REASON second", "AT.ADD root at 2099-01-01 command true"]
        before = self.state()
        with self.daemon.connect() as watcher:
            watcher.call("SUBSCRIBE", "events")
            for failing, code in [([add("new")], "EXISTS"), (["JOB.DEL filed"], "READONLY"),
                                  (["JOB.ADD bad every never command x"], "INVALID"),
                                  (["JOB.SHOW nemo-nobody/x"], "NOTFOUND"),
                                  (["JOB.RUN filed", "JOB.RUN kept"], "NOTFOUND")]:
                number = len(changes + failing)
                with self.assertRaisesRegex(Refusal, rf"^EXECABORT .* {number} \(.*: {code} "):
                    self.execute(*changes, *failing)
                self.assertEqual(self.state(), before)
            self.execute(add("last"))
            self.assertEqual(watcher.event()["job"], "last")
        self.daemon.call("JOB.DEL", "last")
        self.daemon.restart(signal.SIGKILL)
        self.assertEqual(self.state(), before)

    def test_a_command_that_is_refused_when_queued_spoils_the_transaction(self):
        for requests in (["FLUSHALL"], ["JOB.DEL"], ["JOB.KILL filed"], ["RELOAD"], ["JOB.COMMIT"],
                         ["SUBSCRIBE events"], ["JOB.RUN filed", "PING"], ["JOB.LIST"] * 17,
                         ["PING"] * 2000):
            *accepted, refused = self.queue(add("a"), *requests)
            self.assertEqual(set(accepted), {"QUEUED"})
            self.assertIn(refused.code, ("ERR", "LIMIT"))
            self.assertRaisesRegex(Refusal, "^EXECABORT", self.client.call, "EXEC")
            self.assertEqual((self.daemon.names(), self.daemon.rows("filed")), (["filed"], []))

    def test_requests_and_replies_are_bounded(self):
        large = "ECHO " + "x" * 1_000_000
        self.assertEqual(self.queue(*[large] * 18)[-1].code, "LIMIT")
        self.client.call("DISCARD")
        with self.assertRaisesRegex(Refusal, "^EXECABORT .* LIMIT"):
            self.execute(add("a"), *[large] * 3)
        self.assertEqual(self.daemon.names(), ["filed"])

    def test_a_waiting_run_is_cancelled_only_by_the_last_command(self):
        self.daemon.begin("filed")
        self.execute(add("next") + " lock one")
        run = self.daemon.call("JOB.RUN", "next")
        for request in "JOB.DEL next", "JOB.PAUSE next", add("next", "JOB.REPLACE") + " enabled no":
            self.assertRaisesRegex(Refusal, "^EXECABORT .* BUSY", self.execute, request, "PING")
        self.assertEqual(self.daemon.call("RUN.INFO", run)["result"], "waiting")
        self.assertEqual(self.execute("PING", "JOB.DEL next"), ["PONG", 1])
        self.gate.open()

    @unittest.skipUnless(redis, "needs python3-redis")
    def test_the_default_pipeline_of_redis_py(self):
        def pipeline(*requests):
            pipe = self.redis_client().pipeline()
            for request in requests:
                pipe.execute_command(*request.split())
            return pipe.execute()

        self.assertEqual(pipeline(add("a"), add("b"), "JOB.DEL a"), ["OK", "OK", 1])
        self.assertRaisesRegex(redis.ResponseError, "EXISTS", pipeline, add("c"), add("b"))
        self.assertRaisesRegex(redis.ResponseError, "transaction=False",
                               pipeline, add("c"), "RELOAD")
        self.assertEqual(self.daemon.names(), ["b", "filed"])


class FullDisk(DaemonTest):
    def test_a_failed_commit_takes_back_the_whole_transaction(self):
        injector = Injector(self.daemon)
        self.daemon.define(filed={}).start()
        with self.daemon.connect() as client:
            for request in "MULTI", add("a"), "JOB.PAUSE filed":
                client.call(*request.split())
            injector.arm(Fault("database", "disk write"))
            self.assertRaisesRegex(Refusal, "^STORE", client.call, "EXEC")
            self.assertEqual(self.daemon.names(), ["filed"])
            self.assertEqual(self.daemon.job("filed")["state"], "scheduled")
            for request in "MULTI", "JOB.PAUSE filed":
                client.call(*request.split())
            self.assertRaisesRegex(Refusal, "^STORE", client.call, "EXEC")
            self.assertEqual(client.call("PING"), "PONG")
        injector.disarm()


class RestartOnFullDisk(DaemonTest):
    def load_unstored(self, jobs):
        """Have the daemon load `jobs()` while it cannot commit."""
        self.injector = Injector(self.daemon)
        self.daemon.start()
        self.injector.arm(Fault("store", "disk write"))
        self.daemon.define(**jobs())
        wait_for(lambda: self.daemon.names() and self.daemon.call("STATUS")["store"] != "ok")

    def restart_with_room(self):
        self.daemon.stop(signal.SIGKILL)
        self.injector.disarm()
        self.daemon.start()

    def test_a_one_shot_that_was_never_stored_still_runs(self):
        self.load_unstored(lambda: {"once": {"at": time.strftime(
            "%Y-%m-%d %H:%M:%S", time.gmtime(time.time() + 4))}})
        wait_for(lambda: self.daemon.job("once")["state"] == "waiting")
        self.restart_with_room()
        self.daemon.wait_rows("once", "ok")

    def test_runs_of_a_job_that_was_never_stored_are_lost_and_keep_their_ids(self):
        ids = self.home / "ids"
        self.load_unstored(lambda: {"job": {"every": "200ms",
                                            "command": f"echo $AECRON_RUN_ID >> {ids}"}})
        wait_for(lambda: len(lines(ids)) >= 4)
        self.restart_with_room()
        self.daemon.wait_rows("job", "lost")
        self.daemon.wait_rows("job", "ok", 4)
        found = lines(ids)
        self.assertEqual(found, sorted(set(found), key=int))


class Unsubscribe(ConnectedTest):
    def test_events_stop_and_other_commands_work_again(self):
        self.assertEqual(self.client.call("UNSUBSCRIBE"), ["unsubscribe", None, 0])
        self.client.call("SUBSCRIBE", "events")
        self.assertRaisesRegex(Refusal, "follows events", self.client.call, "MULTI")
        self.assertEqual(self.client.call("UNSUBSCRIBE", "news"), ["unsubscribe", "news", 1])
        self.assertEqual(self.client.call("UNSUBSCRIBE"), ["unsubscribe", "events", 0])
        self.assertEqual([self.client.call(*add(name).split()) for name in "ab"], ["OK", "OK"])

    @unittest.skipUnless(redis, "needs python3-redis")
    def test_redis_py_stops_listening(self):
        pubsub = self.redis_client().pubsub()
        self.addCleanup(pubsub.close)
        pubsub.subscribe("events")
        self.assertEqual(wait_for(pubsub.get_message)["type"], "subscribe")
        pubsub.unsubscribe()
        self.assertEqual([message["type"] for message in pubsub.listen()], ["unsubscribe"])


if __name__ == "__main__":
    unittest.main()
