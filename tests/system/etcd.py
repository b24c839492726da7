"""Members of an etcd on loopback, and daemons that use them."""

import base64
import glob
import json
import os
import shutil
import signal
import socket
import subprocess
import unittest
import urllib.request
from pathlib import Path

from harness import BUILD, DaemonTest, wait_for

ETCD = os.environ.get("ETCD") or shutil.which("etcd")
AVAILABLE = bool(ETCD) and (BUILD / "libexec/aecron/aecron-cluster").exists()


def free_ports(count):
    """On an address of this process's own, so that no other test can take them meanwhile."""
    address = f"127.{1 + os.getpid() // 65536 % 100}.{os.getpid() // 256 % 256}.{os.getpid() % 256}"
    held = [socket.create_server((address, 0)) for _ in range(count)]
    ports = [f"{address}:{server.getsockname()[1]}" for server in held]
    for server in held:
        server.close()
    return ports


def encoded(text):
    return base64.b64encode(text.encode()).decode()


def lease_agents(host):
    """A lease agent is no child of the daemon's, but has a file of its state directory open."""
    def is_lanes(link):
        try:
            return Path(os.readlink(link)) == (host.state / "lanes").resolve()
        except OSError:
            return False
    return {int(link.split("/")[2]) for link in glob.glob("/proc/[0-9]*/fd/*") if is_lanes(link)}


class Member:
    def __init__(self, home, name, client, peers, flags, context):
        self.url = client
        self.log = home / f"{name}.log"
        self.context = context
        self.process = None
        self.command = [
            ETCD,
            "--name",
            name,
            "--data-dir",
            home / name,
            "--logger",
            "zap",
            "--listen-client-urls",
            client,
            "--advertise-client-urls",
            client,
            "--listen-peer-urls",
            peers[name],
            "--initial-advertise-peer-urls",
            peers[name],
            "--initial-cluster",
            ",".join(f"{key}={url}" for key, url in peers.items()),
            *flags,
        ]

    def start(self):
        with open(self.log, "a") as log:
            self.process = subprocess.Popen(self.command, stdout=log, stderr=log)

    def kill(self):
        if self.process:
            self.process.kill()
            self.process.wait()
        self.process = None

    def call(self, path, body, token=""):
        request = urllib.request.Request(
            f"{self.url}/v3/{path}",
            json.dumps(body).encode(),
            {"Authorization": token} if token else {},
        )
        opener = urllib.request.build_opener(
            urllib.request.ProxyHandler({}), urllib.request.HTTPSHandler(context=self.context)
        )
        with opener.open(request, timeout=2) as reply:
            return json.load(reply)

    def status(self):
        try:
            return self.call("maintenance/status", {})
        except OSError:
            return {}


class Etcd:
    def __init__(self, home, size, flags=(), context=None):
        ports = free_ports(2 * size)
        peers = {f"m{i}": f"http://{ports[size + i]}" for i in range(size)}
        scheme = "https" if context else "http"
        self.members = [
            Member(home, name, f"{scheme}://{ports[i]}", peers, flags, context)
            for i, name in enumerate(peers)
        ]
        self.urls = [member.url for member in self.members]

    def start(self):
        for member in self.members:
            member.start()
        self.leader()
        return self

    def stop(self):
        for member in self.members:
            member.kill()

    def leader(self):
        def find():
            for member in self.members:
                status = member.status()
                if status and status.get("leader") == status["header"]["member_id"]:
                    return member

        return wait_for(find, "etcd to elect a leader")

    def put(self, key, value):
        self.leader().call("kv/put", {"key": encoded(key), "value": encoded(json.dumps(value))})

    def keys(self):
        reply = self.leader().call("kv/range", {"key": encoded("/"), "range_end": encoded("0")})
        return {
            base64.b64decode(pair["key"]).decode(): json.loads(base64.b64decode(pair["value"]))
            for pair in reply.get("kvs", [])
        }


@unittest.skipUnless(AVAILABLE, "needs etcd, and a build with libcurl")
class ClusterTest(DaemonTest):
    def start_etcd(self, size, **options):
        self.etcd = Etcd(self.home, size, **options)
        self.addCleanup(self.etcd.stop)
        return self.etcd.start()

    def add_host(self, name, jobs, settings=None, **cluster):
        """A daemon that is not yet started. Its jobs find its name in $HOST."""
        host = self.new_daemon(self.home / name)
        cluster = {"name": "test", "etcd": self.etcd.urls, "host": name, **cluster}
        defaults = {"env": {"HOST": name}, "workdir": str(self.home), "cluster": True}
        host.config.write_text(
            json.dumps({"cluster": cluster, "defaults": defaults, "drain": "0", **(settings or {})})
        )
        host.write(jobs)
        self.addCleanup(lambda: host.process and host.process.send_signal(signal.SIGCONT))
        return host

    def start_hosts(self, names, jobs, **options):
        hosts = [self.add_host(name, jobs, **options).start() for name in names]
        for host in hosts:
            wait_for(lambda: host.call("STATUS")["cluster_state"] == "reachable")
        return hosts
