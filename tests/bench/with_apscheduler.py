"""APScheduler with its default executor, starting a program with no shell and keeping no history.

Usage: with_apscheduler.py UNIX_SECONDS PERIOD_MS COUNT PROGRAM [ARGUMENT]...
"""

import signal
import subprocess
import sys
from datetime import datetime, timezone

from apscheduler.schedulers.background import BackgroundScheduler


def main(slot, period_ms, count, *command):
    first = datetime.fromtimestamp(float(slot), timezone.utc)
    trigger = {"trigger": "date", "run_date": first}
    if int(period_ms):
        trigger = {"trigger": "interval", "start_date": first, "seconds": int(period_ms) / 1e3}
    scheduler = BackgroundScheduler(timezone="UTC")
    for _ in range(int(count)):
        scheduler.add_job(subprocess.run, args=[command], misfire_grace_time=None, **trigger)
    scheduler.start()
    print("ready", flush=True)
    signal.pause()


if __name__ == "__main__":
    main(*sys.argv[1:])
