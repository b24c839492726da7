"""The Debian package and its unit, under systemd."""

import subprocess

from qemu import PARTS, REPORT, Guest, GuestTest, until
from promises import assert_accounted, assert_honest

JOBS = {
    "tick": {"every": "2s", "overlap": "allow", "command": REPORT},
    "long": {"schedule": "@manual", "success_codes": [7],
             "command": f"echo before; {REPORT}; until [ -e /run/end ]; do sleep 1; done; "
                        "echo after; exit 7"},
    # It passes its limit only once it is let go, and so shows that the limit is still there.
    "limited": {"schedule": "@manual", "sandbox": {"writable": ["/run/in"]},
                "limits": {"memory": "24M", "cpu": "100%", "tasks": 8},
                "command": "touch /run/in/yes; until [ -e /run/end ]; do sleep 1; done; "
                           "tail /dev/zero"},
    # The input has no newline, so tail keeps all that it reads.
    "hog": {"schedule": "@manual", "command": ["tail", "/dev/zero"]},
}


class DebianGuest(Guest):
    def __init__(self, home):
        super().__init__(home)
        subprocess.run(["cp", "--sparse=always", PARTS / "disk", self.disk], check=True)

    def boot(self):
        super().boot(kernel_options="root=/dev/nvme0n1 rootwait rw systemd.wants=agent.service "
                                    "systemd.mask=getty.target")


class Systemd(GuestTest):
    """Each check disturbs a run of `long`, which must go on and be recorded in full."""

    guest_class = DebianGuest

    def setUp(self):
        super().setUp()
        self.guest.boot()
        self.guest.sh("dpkg --install /old.deb")
        self.guest.write_jobs(JOBS)
        self.guest.sh("aectl reload")
        self.guest.start_run("long")
        self.guest.wait_witness("tick", 1)
        self.pid = self.unit("MainPID")

    def unit(self, name):
        return self.guest.sh(f"systemctl show --value --property {name} aecron")

    def assert_nothing_suffered(self, also=""):
        self.assertEqual((self.unit("ActiveState"), self.unit("NRestarts")), ("active", "0"))
        self.assertEqual([row["result"] for row in self.guest.rows("long")], ["running"])
        self.guest.sh("touch /run/end")
        self.assertEqual(self.guest.wait_row("long", "ok")["exit_code"], 7)
        self.assertEqual(self.guest.sh("aectl logs long"), "before\nafter")
        self.guest.wait_witness("tick", 2)
        self.guest.settle()
        rows, slots = self.guest.rows("tick"), self.guest.witnessed("tick")
        assert_honest("tick", rows, slots)
        assert_accounted(rows, 2000)
        missed = sum(row["count"] for row in rows if row["result"] == "missed")
        self.figures(f"{also}the run kept its status and output; "
                     f"{len(slots)} slots ran, {missed} missed")

    def test_a_restart_during_a_run(self):
        self.guest.sh("systemctl restart aecron")
        self.assertNotEqual(self.unit("MainPID"), self.pid)
        self.assert_nothing_suffered()

    def test_an_upgrade_during_a_run(self):
        self.guest.sh("dpkg --install /new.deb")
        self.assertTrue(self.guest.sh("dpkg-query --show aecron").endswith("+next"))
        # The old program's link would end in "(deleted)".
        self.assertEqual(self.guest.sh(f"readlink /proc/{self.unit('MainPID')}/exe"),
                         "/usr/sbin/aecrond")
        self.assertNotEqual(self.unit("MainPID"), self.pid)
        self.assert_nothing_suffered()

    def test_a_run_keeps_its_limits_through_restarts_and_an_upgrade(self):
        self.guest.sh("mkdir /run/in; aectl run limited")
        until(lambda: self.guest.attempt("test -e /run/in/yes")[0] == 0, "the run to start")
        self.guest.sh("set -e; systemctl restart aecron; systemctl daemon-reexec\n"
                      "systemctl stop aecron; systemctl start aecron; dpkg --install /new.deb")
        self.assertIn("Operation refused", self.guest.attempt("systemctl restart aecron-runs")[1])
        self.assertEqual([row["result"] for row in self.guest.rows("limited")], ["running"])
        self.assert_nothing_suffered()
        self.assertIn("limits.memory of 24M", self.guest.wait_row("limited", "failed")["reason"])
        self.guest.sh("aectl resume --all; aectl run limited")
        until(lambda: len(self.guest.rows("limited", "failed")) == 2, "a second OOM kill")
        self.guest.sh("dpkg --remove aecron")
        until(lambda: self.guest.attempt("systemctl is-active aecron-runs")[0], "the unit to end")

    def test_a_job_that_exhausts_memory_dies_alone(self):
        # An emulated guest that runs out of all its memory thrashes for minutes before it kills.
        self.guest.sh("systemctl set-property --runtime aecron MemoryMax=48M; aectl run hog")
        self.assertEqual(self.guest.wait_row("hog", "failed")["signal"], 9)
        victims = self.guest.sh(r"dmesg | sed -n 's/.*Killed process [0-9]* (\([^)]*\)).*/\1/p'")
        self.assertEqual(victims, "tail")
        self.assertEqual(self.unit("MainPID"), self.pid)
        self.assert_nothing_suffered("the kernel killed one process; ")
