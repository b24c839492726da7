"""Tell faults/shim.c which system calls of a daemon's processes to fail, delay or hold."""

import errno
import mmap
import struct
from typing import NamedTuple

from harness import BUILD, wait_for

SHIM = BUILD / "tests/faults/shim.so"

# The role "files" is aecron-files. A child is a job's process before its exec.
ROLES = {"daemon": 1, "template": 2, "supervisor": 4, "child": 8, "store": 16, "files": 32}
GROUPS = {"database": ROLES["daemon"] | ROLES["store"], "all": sum(ROLES.values())}

WRITE, SYNC, FORK, PIPE, OPEN, OTHER, PWRITE = (1 << bit for bit in range(7))

# For each kind of fault, the calls that it hits and the error that they get; 0 kills the caller.
KINDS = {
    "write": (WRITE | PWRITE, errno.ENOSPC),
    "sync": (SYNC, errno.EIO),
    "fork": (FORK, errno.EAGAIN),
    "pipe": (PIPE, errno.EMFILE),
    "open": (OPEN, errno.EMFILE),
    "kill": (WRITE | SYNC | FORK | PIPE | OPEN | OTHER | PWRITE, 0),
}

# These hit the database and the commit stamp, and leave sockets and the log alone.
DISK_KINDS = {"disk write": (PWRITE, errno.ENOSPC), "disk kill": (PWRITE | SYNC, 0)}

PLAN = struct.Struct("7i")
FOR_EVER = 2**31 - 1


class Fault(NamedTuple):
    """With a delay, the calls succeed late. A delay also ends when the injector is disarmed."""

    role: str
    kind: str
    first: int = 1
    last: int = FOR_EVER
    delay_ms: int = -1


class Injector:
    """Make it before the daemon starts."""

    def __init__(self, daemon, shim=SHIM):
        path = daemon.home / "plan"
        path.write_bytes(bytes(PLAN.size))
        with open(path, "r+b") as file:
            self.plan = mmap.mmap(file.fileno(), PLAN.size)
        self.env = {"LD_PRELOAD": str(shim), "AECRON_FAULT_PLAN": str(path)}
        daemon.env.update(self.env)
        daemon.env["ASAN_OPTIONS"] += ":verify_asan_link_order=0"

    def arm(self, fault):
        calls, error = (KINDS | DISK_KINDS)[fault.kind]
        PLAN.pack_into(self.plan, 0, 0, calls, fault.first, fault.last, error, fault.delay_ms, 0)
        struct.pack_into("i", self.plan, 0, (ROLES | GROUPS)[fault.role])

    def hold(self, kind, first=1):
        """From the `first` on, such calls to the database wait until disarm()."""
        self.arm(Fault("database", kind, first, delay_ms=FOR_EVER))

    def wait_calls(self, count):
        wait_for(lambda: self.calls >= count, f"call {count} of the plan")

    def disarm(self):
        struct.pack_into("i", self.plan, 0, 0)

    @property
    def calls(self):
        """How many calls of the kind have begun since it was armed."""
        return PLAN.unpack(self.plan)[-1]
