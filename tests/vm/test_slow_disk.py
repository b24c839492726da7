"""A disk that takes only a few writes a second, as a throttled cloud volume does."""

import statistics

from harness import millis
from promises import assert_accounted, assert_honest
from qemu import REPORT, GuestTest, until

INTERVAL_MS = 250
SLOTS = 200


class SlowDisk(GuestTest):
    def run_throttled(self, writes_a_second):
        guest = self.guest
        guest.drive_options = f",throttling.iops-write={writes_a_second}"
        guest.boot()
        guest.start_daemon()
        # aecrond has seen how slow the disk is by the time of the first slot.
        guest.ctl("add", "tick", f"--every={INTERVAL_MS}ms", "--overlap=allow", "--not-before=+15s",
                  f"--command={REPORT}; echo one line")
        guest.wait_witness("tick", 1)
        first = millis(guest.witnessed("tick")[0])
        end = first + SLOTS * INTERVAL_MS
        until(lambda: millis(guest.witnessed("tick")[-1]) >= end, "the last slot")
        guest.settle()
        entries = guest.rows("tick")
        assert_honest("tick", entries, guest.witnessed("tick"))
        assert_accounted(entries, INTERVAL_MS)
        entries = [entry for entry in entries if millis(entry["slot"]) < end]
        late = [millis(entry["started"]) - millis(entry["slot"])
                for entry in entries if entry["started"]]
        missed = sum(entry["count"] for entry in entries if not entry["started"])
        cuts = statistics.quantiles(late, n=100, method="inclusive")
        self.figures(f"{writes_a_second} writes a second: {len(late)} slots ran, {missed} did not; "
                     f"lateness p50 {cuts[49]:.0f} ms, p99 {cuts[98]:.0f} ms, most {max(late)} ms")
        self.assertEqual(missed, 0)

    def test_ten_writes_a_second(self):
        self.run_throttled(10)

    def test_four_writes_a_second(self):
        self.run_throttled(4)
