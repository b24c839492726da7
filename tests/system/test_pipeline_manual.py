"""The worked examples of aecron-pipelines(7) do what the page shows."""

import re
import time
import unittest

import manual
from harness import AECTL, DaemonTest, lines

# What the page takes to exist. `orders` ends after `users`, and two things fail at the first try.
SCRIPTS = {
    "extract": f'''echo "$1 $2" >>calls
        [ "$1" = users ] || until {AECTL} --socket "$(cat socket)" history users --json -n 100 |
            grep "${{2%T*}}T01" | grep -q '"ok"'; do sleep 0.02; [ -e socket ] || exit; done
        case "$1 $2" in "orders 2025-03-02"*)
            ! mkdir tried || {{ echo refused; exit 7; }};; esac''',
    "merge": "touch merged.tmp; echo 1200",
    "load": 'echo "load $AECRON_SLOT $2" >>calls',
    "encode": '[ "$1" = b.wav ] && mkdir tried-b && exit 1; touch "${1%wav}ogg"',
}


def blocks(section):
    return manual.blocks("aecron-pipelines.7", section)


def steady(text):
    """Without what differs from run to run: durations, ids, the zone, and the spacing."""
    text = re.sub(r"\b(\d+(\.\d+)?(ms|[smh]))+\b|(?<=--run )\d+", "N", text)
    return " ".join(re.sub(r"(?<=:00:00)(Z|[-+]\d\d:00)", "", text).split())


class Examples(DaemonTest):
    def setUp(self):
        super().setUp()
        self.shop = self.home / "shop"
        self.shop.mkdir()
        for name, text in SCRIPTS.items():
            (self.shop / name).write_text(f"#!/bin/sh\n{text}\n")
            (self.shop / name).chmod(0o755)
        (self.shop / "socket").write_text(str(self.daemon.socket))
        # It is about noon in this zone, so no regular slot comes.
        self.daemon.env.update(TZ=f"Etc/GMT{time.gmtime().tm_hour - 12:+d}", LC_ALL="C",
                               PATH=f"{AECTL.parent}:{self.daemon.env['PATH']}")
        self.daemon.write(blocks("A nightly load")[0].replace("/srv/shop", str(self.shop)))
        self.daemon.start()

    def play(self, section):
        """Run each command of the section. In its output, "..." stands for anything."""
        for command, shown, output in manual.transcript(self, "".join(blocks(section)),
                                                        cwd=self.shop, env=self.daemon.env):
            pattern = ".*".join(re.escape(steady(part)) for part in shown.split("...\n"))
            self.assertRegex(steady(output), f"^{pattern}$", command)

    def calls(self):
        return [steady(line) for line in lines(self.shop / "calls")]

    def test_a_good_night_and_a_bad_one(self):
        self.daemon.ctl("backfill", "users", "--from", "2025-03-01", "--until", "2025-03-03",
                        "--wait", status=1)
        self.play("A nightly load")
        self.assertEqual(len(self.daemon.rows("tidy", "ok")), 2)
        before = len(self.calls())
        self.play("Mending")
        self.assertEqual(self.calls()[before:],
                         ["orders 2025-03-02T02:00:00", "load 2025-03-02T01:00:00 1200"])
        self.assertFalse((self.shop / "merged.tmp").exists())

    def test_a_weeks_backfill(self):
        self.play("A week")
        calls = self.calls()
        self.assertEqual([sorted(calls[i:i + 3]) for i in range(0, len(calls), 3)],
                         [[f"load 2025-02-0{day}T01:00:00 1200", f"orders 2025-02-0{day}T02:00:00",
                           f"users 2025-02-0{day}T01:00:00"] for day in range(1, 8)])

    def test_a_queue(self):
        for name in "abc":
            (self.shop / f"{name}.wav").touch()
        self.play("A queue")


if __name__ == "__main__":
    unittest.main()
