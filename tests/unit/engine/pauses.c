/* pauses.c - what becomes of slots and runs in a job's own pause, and in a window. */
#include "unit/engine/cases.h"
#include "unit/engine/script.h"

static const struct scenario scenarios[] = {
    {"a paused one-shot is held until the pause ends",
     "add a at=2026-06-01 01:00; queue=a| pause a| until 02:00| restart| until 03:00| rows a| "
     "state a paused| resume a| wait 1m| starts a 03:00| rows a ok catch-up|"},
    {"also by a timed pause and by a window",
     "job a at=2026-06-01 01:00| job b at=2026-06-01 01:00| pause a 2h| window b 00:30-03:00| "
     "until 04:00| starts a 02:00, b 03:00|"},
    {"but not beyond its not_after, which alerts",
     "job a at=2026-06-01 01:00; not_after=2026-06-01 01:30| "
     "job b at=2026-06-01 01:00; not_after=2026-06-01 01:30| pause a 2h| window b 00:30-03:00| "
     "until 04:00| starts| alerts missed, missed| why a was paused| why b was paused|"},
    {"a one-shot that waits for a lock is held too, without the lock",
     "job a at=2026-06-01 00:50; lock=one; command=20m| job b at=2026-06-01 01:00; lock=one| "
     "job c at=2026-06-01 01:30; lock=one| until 01:01| pause b 1h| until 01:20| restart| "
     "why b for the pause to end| until 03:00| starts a 00:50, c 01:30, b 02:01|"},
    {"and so is its retry",
     "job a at=2026-06-01 01:00; command=1m:1; retry.attempts=2| until 01:00:30| pause a| "
     "until 03:00| resume a| wait 1h| starts a 01:00, a 03:00|"},
    {"a window leaves a job's own pause alone",
     "job a every=1h| job b every=1h| pause a| window *| until 01:30| unwindow *| until 02:30| "
     "starts b 02:00| state a paused|"},
    {"and the end of an own pause leaves the window",
     "job a every=1h| window *| pause a| resume a| until 01:30| starts| state a paused|"},
    {"an own pause within a window keeps the window's backlog",
     "job a every=1h; catchup=all| window *| until 02:30| pause a| wait 1m| restart| resume a| "
     "pause a 1m| wait 5m| unwindow *| wait 10m| rows a ok catch-up, ok catch-up|"},
    {"but skips its own slots if there is no backlog",
     "job a every=1h; catchup=all| window *| pause a| until 01:30| resume a| until 02:30| "
     "unwindow *| wait 10m| rows a skipped, ok catch-up|"},
    {"and skips the backlog if it outlasts the window",
     "job a every=1h; catchup=all| window *| until 02:30| pause a| unwindow *| wait 1m| "
     "resume a| wait 10m| starts|"},
    {"a window covers later jobs that match, and outlasts a crash",
     "window a*| job a1 every=1h| job b every=1h| crash| start| until 01:30| starts b 01:00| "
     "rows a1 skipped| why a1 To end the window: aectl resume 'a*'|"},
    {"a window has its beginning and not its end",
     "job a every=1h| window * 02:00-04:00| why a will pause it from 02:00| until 05:30| "
     "starts a 01:00, a 04:00, a 05:00| rows a ok, skipped*2, ok, ok|"},
    {"a run that a window releases after a step back does not start twice",
     "job a every=1d; catchup=once; lock=x| job b schedule=@manual; lock=x; command=25h| run b| "
     "wait 24h1m| window a| wait 2h| forget| step -9h| wait 1s| disk full| unwindow a| wait 1m| "
     "cut| disk fine| start| unwindow a| wait 1h| starts a 17:02:01|"},
    {"a window revokes a claim",
     "job a every=1h; catchup=once| wait 59m59s500ms| window *| until 02:30| unwindow *| wait 1m| "
     "rows a skipped, ok catch-up|"},
    {"its slots follow catchup, and raise no alert",
     "job a every=1h| job b every=1h; catchup=once| job c every=1h; catchup=all| "
     "job d every=1h; catchup=all; catchup_within=2h| job e every=1h; catchup=once; "
     "catchup_within=10m| window *| until 03:30| starts| unwindow *| wait 10m| alerts| "
     "rows a skipped*3| rows b skipped*2, ok catch-up| "
     "rows c ok catch-up, ok catch-up, ok catch-up| rows d skipped, ok catch-up, ok catch-up| "
     "rows e skipped*3|"},
    {"a window that passed in downtime explains its own slots only",
     "job a every=1h| window * 01:30-03:01| stop| until 03:02| start| wait 1m| starts| "
     "rows a missed, skipped*2|"},
    {"a boot in a window starts its jobs at the end",
     "job a schedule=@reboot| window *| cut| start| until 01:00| starts| unwindow *| wait 1m| "
     "starts a 01:00|"},
    {"and so does a parent's success",
     "job a every=1d| job b after=a| window b| run a| until 01:00| unwindow b| wait 1m| "
     "starts a 00:00, b 01:00|"},
    {"a step with catchup: all has each slot of a window, and so have the steps after it",
     "job a every=1h| job b after=a; catchup=all; command=1m| job c after=b; command=5m| "
     "window b| until 03:30| unwindow b| until 03:59| "
     "slots b 1 01:00 ok, 1 02:00 ok, 1 03:00 ok| slots c 1 01:00 ok, 1 02:00 ok, 1 03:00 ok|"},
    {"a step with catchup: once has the latest",
     "job a every=1h| job b after=a; catchup=once| window b| until 02:30| unwindow b| wait 1m| "
     "slots b 1 01:00 skipped, 1 02:00 ok|"},
    {"also if the daemon is restarted in the window",
     "job a every=1h| job b after=a; catchup=once| window b| until 01:30| restart| until 03:30| "
     "unwindow b| wait 1m| slots b 1 01:00 skipped, 1 02:00 skipped, 1 03:00 ok|"},
    {"a step's catchup_within applies to the slots of a window",
     "job a every=1h| job b after=a; catchup=all; catchup_within=1h| "
     "job c after=a; catchup=once; catchup_within=10m| window b| window c| until 02:30| "
     "unwindow b| unwindow c| wait 1m| slots b 1 01:00 skipped, 1 02:00 ok| "
     "slots c 1 01:00 skipped, 1 02:00 skipped| alerts|"},
    {"also if the window ends while the daemon is down",
     "job a schedule=0 1,2 * * *| job b after=a; catchup=all; catchup_within=2h| "
     "window b 00:30-03:00| until 02:30| stop| until 03:30| start| wait 1m| "
     "slots b 1 01:00 skipped, 1 02:00 ok|"},
    {"after a restart, a step in a window does not hold up its parent's catch-up",
     "job a every=1h; catchup=once| job b after=a| window b| until 01:30| forget| stop| "
     "until 02:30| start| until 03:30| starts a 02:30, a 03:00|"},
    {"one job can be resumed out of a window, until the window is set again",
     "job a every=1h; catchup=once| job b every=1h| window *| until 02:30| resume a| restart| "
     "until 03:30| window *| until 04:30| starts a 02:30, a 03:00|"},
    {"a run that a window held is not stuck",
     "job a schedule=@manual; lock=one; command=20m| job b every=1h; catchup=once; lock=one; "
     "command=1m| until 00:50| run a| until 01:01| window b| until 05:30| unwindow b| wait 10m| "
     "starts a 00:50, b 05:30| alerts|"},
    {"a timed window holds back stale",
     "job a every=1h; expect_success_within=2h| window * 00:30-05:30| until 07:00| alerts|"},
    {"a step back does not close a window",
     "job a every=1h| until 05:30| forget| window *| step -5h| restart| until 07:00| starts|"},
    {"a window that is set on a full disk holds, and is saved later",
     "job a every=1h| disk full| window *| until 01:30| disk free| crash| start| until 02:30| "
     "starts|"},
};

START_TEST(plays_as_written)
{
    script_play(&scenarios[_i]);
}
END_TEST

void pauses_add(Suite *suite)
{
    suite_add_table(suite_case(suite, "pauses"), plays_as_written, scenarios);
}
