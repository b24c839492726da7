"""How soon a job with limits and a sandbox starts, beside a timer with the matching directives."""

from pathlib import Path

import processes
from peers import Systemd
from product import Aecron
from rows.starting import in_turn

ROOT = Path("/sys/fs/cgroup")

# Where the controllers are on cgroup v1, both sides limit only the data of each process.
HAS_CONTROLLERS = (ROOT / "cgroup.subtree_control").exists() and \
    {"cpu", "memory", "pids"} <= set((ROOT / "cgroup.subtree_control").read_text().split())


class ConfinedAecron(Aecron):
    def __init__(self):
        super().__init__()
        self.cgroup = ROOT / f"aecron-bench-{self.home.name}"
        self.env["AECRON_CGROUP"] = str(self.cgroup)
        self.keys = {"sandbox": {"writable": [str(self.stamps.path)], "hidden": ["/home"],
                                 "network": False},
                     "limits": {"memory": "64M"}}
        if HAS_CONTROLLERS:
            self.cgroup.mkdir()
            self.keys["limits"].update(cpu="50%", tasks=16)

    def close(self):
        super().close()
        if HAS_CONTROLLERS:
            processes.remove_cgroup(self.cgroup)


class ConfinedSystemd(Systemd):
    """systemd 252 has no directive for a pid namespace, so aecron does a little more."""

    def __init__(self):
        super().__init__()
        # Root's user manager covers paths with the nodes that a system manager would have made.
        self.run("mkdir", "-p", "/run/systemd")
        self.run("ln", "-s", "/run/user/0/systemd/inaccessible", "/run/systemd")
        self.directives = [
            "ProtectSystem=strict", f"ReadWritePaths={self.stamps.path}", "InaccessiblePaths=/home",
            "TemporaryFileSystem=/tmp", "PrivateDevices=yes", "PrivateIPC=yes",
            "PrivateNetwork=yes", "ProtectKernelTunables=yes", "ProtectControlGroups=yes",
            "NoNewPrivileges=yes", "RestrictNamespaces=~user", "SystemCallArchitectures=native",
            "RestrictAddressFamilies=AF_INET AF_INET6 AF_NETLINK",
            "SystemCallFilter=~@keyring io_uring_setup",
            "CapabilityBoundingSet=CAP_CHOWN CAP_DAC_OVERRIDE CAP_FOWNER CAP_KILL CAP_SETGID "
            "CAP_SETUID CAP_NET_BIND_SERVICE",
            *(["MemoryMax=64M", "MemorySwapMax=0", "CPUQuota=50%", "TasksMax=16"]
              if HAS_CONTROLLERS else ["LimitDATA=64M"])]


def confined(run):
    limits = "limits" if HAS_CONTROLLERS else "a memory limit on each process"
    title = f"Lateness with {limits} and a sandbox"
    measures = [run.measure(f"{title}, p50", "ms", beats={Systemd.name: 2}),
                run.measure(f"{title}, p99", "ms", part=0.99)]
    for _ in range(run.rounds):
        seconds = run.sized(15, least=2)
        run.pace(seconds)
        in_turn({ConfinedAecron: 0, ConfinedSystemd: 0.15}, measures, seconds)
