"""The other side of shim.c: tell a daemon's processes which of their calls to hit."""

import errno
import mmap
import struct
from typing import NamedTuple

from harness import BUILD

SHIM = BUILD / "tests/faults/shim.so"
ROLES = {"daemon": 1, "template": 2, "supervisor": 3, "child": 4}

# For each kind of call, its bits in the plan and the error that it gets; 0 kills the caller.
KINDS = {
    "write": (1, errno.ENOSPC),
    "sync": (2, errno.EIO),
    "fork": (4, errno.EAGAIN),
    "pipe": (8, errno.EMFILE),
    "open": (16, errno.EMFILE),
    "kill": (63, 0),
}

PLAN = struct.Struct("6i")
FOR_EVER = 2**31 - 1


class Fault(NamedTuple):
    role: str
    kind: str
    first: int = 1
    last: int = FOR_EVER


class Injector:
    """Make it before the daemon starts."""

    def __init__(self, daemon):
        path = daemon.home / "plan"
        path.write_bytes(bytes(PLAN.size))
        with open(path, "r+b") as file:
            self.plan = mmap.mmap(file.fileno(), PLAN.size)
        daemon.env.update(LD_PRELOAD=str(SHIM), AECRON_FAULT_PLAN=str(path))
        daemon.env["ASAN_OPTIONS"] += ":verify_asan_link_order=0"

    def arm(self, fault):
        kinds, error = KINDS[fault.kind]
        PLAN.pack_into(self.plan, 0, 0, kinds, fault.first, fault.last, error, 0)
        struct.pack_into("i", self.plan, 0, ROLES[fault.role])

    def disarm(self):
        struct.pack_into("i", self.plan, 0, 0)

    @property
    def calls(self):
        """How many calls of the kind there have been since it was armed."""
        return PLAN.unpack(self.plan)[-1]
