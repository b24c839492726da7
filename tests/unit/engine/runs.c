/* runs.c - what happens between a slot and its result. */
#include "unit/engine/cases.h"
#include "unit/engine/script.h"

static const struct scenario scenarios[] = {
    {"overlap skip",
     "job a every=1m; command=150s| until 00:04| rows a ok, skipped*2, running| "
     "why a run 1 was still running, and this job has overlap: skip| state a running|"},
    {"a run that ended during a stall makes no skip",
     "job a every=1m; command=57s| until 00:01:56| stall 4s| wait 1s| rows a ok, running|"},
    {"a slot waits for the report of a run that has ended",
     "job a every=1m; command=57s| reports 5s| until 00:02:30| starts a 00:01, a 00:02:02|"},
    {"that slot is skipped if the run is retried",
     "job a every=1m; command=57s:1; retry.attempts=2; retry.delay=9s| reports 5s| until 00:02:30| "
     "starts a 00:01, a 00:02:06| why a was still waiting, and this job has overlap: skip|"},
    {"a run that has ended takes no place in the queue",
     "job a every=1m; command=117s; overlap=queue| reports 5s| until 00:03:30| "
     "rows a ok, running, waiting|"},
    {"overlap queue", "job a every=1m; command=150s; overlap=queue| until 00:03| "
                      "why a is waiting for the previous run to end| restart| until 00:03:40| "
                      "starts a 00:01, a 00:03:30| rows a ok, running, skipped|"},
    {"overlap replace",
     "job a every=1m; command=1h; overlap=replace| until 00:02:30| starts a 00:01, a 00:02:01| "
     "why a a newer run replaced it|"},
    {"overlap allow",
     "job a every=1m; command=1h; overlap=allow| until 00:07| "
     "why a 2 more runs are running or waiting.| "
     "why a Run 1, for 00:01, has been running for 6m. To follow it: aectl logs -f a|"},
    {"a replaced retry does not join its successor after a crash",
     "job a every=1h; command=2m:10; overlap=replace; retry.attempts=2; retry.delay=59m| "
     "until 02:00| crash| start| until 02:01:59| starts a 01:00, a 02:00|"},
    {"a timeout counts from the lock",
     "job a schedule=0 2 * * *; lock=x; command=3h| "
     "job b schedule=0 4 * * *; lock=x; command=9h; timeout=30m| until 04:30| state b waiting| "
     "why b waiting for the lock x, which is held by a (run 1).| until 06:00| "
     "starts a 02:00, b 05:00| why b timeout after 30m|"},
    {"a lock serves in order, also across a restart",
     "defaults lock=x| job a schedule=@manual; command=1m| job b schedule=@manual; command=1m| "
     "job c schedule=@manual; command=1m| run a| run c| run b| crash| start| wait 9m| "
     "starts a 00:00, c 00:01, b 00:02|"},
    {"a higher priority goes first at a lock, and an edit changes it",
     "defaults lock=x; command=1m| job a schedule=@manual| job b schedule=@manual| "
     "job c schedule=@manual; priority=1| job d schedule=@manual| run a| run b| run c| run d| "
     "job d schedule=@manual; priority=2| wait 9m| starts a 00:00, d 00:01, c 00:02, b 00:03|"},
    {"also if the lock came free while the daemon was down",
     "defaults lock=x; command=1m| job a schedule=@manual| job b schedule=@manual| "
     "job c schedule=@manual; priority=1| run a| run b| run c| stop| wait 2m| start| wait 9m| "
     "starts a 00:00, c 00:02, b 00:03|"},
    {"a user's priority under max_runs passes that user's runs only",
     "max_runs 4| job r schedule=@manual; command=9h; overlap=allow| run r| run r| run r| "
     "job s schedule=@manual; command=1m| run s| job t schedule=@manual; command=1m| run t| "
     "job a@8 schedule=@manual; command=1m| job b@8 schedule=@manual; command=1m; priority=9| "
     "run a@8| run b@8| wait 9m| "
     "starts r 00:00, r 00:00, r 00:00, s 00:00, t 00:01, b 00:02, a 00:03|"},
    {"a lock has a capacity, and an owner",
     "defaults lock=pair| job a every=1h; command=1m| job b every=1h; command=1m| "
     "job c every=1h| job d@9 every=1h; command=2m| job e@9 every=1h| until 01:09| "
     "starts d 01:00, a 01:00, b 01:00, c 01:01, e 01:02|"},
    {"a waiting run follows an edit of its lock",
     "job a every=1h; lock=x; command=5m| job b every=1h; lock=y; command=9m| "
     "job c every=1h; lock=x| until 01:01| job c every=1h; lock=y| until 01:30| "
     "starts a 01:00, b 01:00, c 01:09|"},
    {"max_runs delays and drops nothing",
     "max_runs 1| job a every=1h; command=1m| job b every=1h; command=1m| job c every=1h| "
     "until 01:00:30| why c because max_runs runs are going| until 01:01:30| max_runs 2| "
     "wait 1s| starts a 01:00, b 01:01, c 01:01:30|"},
    {"root keeps a reserve",
     "max_runs 2| job a@8 every=1h; command=9m| job b@9 every=1h| job c schedule=1 1 * * *| "
     "until 01:05| why b@9 their share of max_runs| until 01:30| "
     "starts a 01:00, c 01:01, b 01:09|"},
    {"one user leaves places for the next",
     "max_runs 5| job a@8 schedule=@manual; command=9h; overlap=allow| run a@8| run a@8| run a@8| "
     "run a@8| rows a@8 running manual, running manual, waiting manual, waiting manual| "
     "job b@9 every=1h| until 01:05| starts a 00:00, a 00:00, b 01:00|"},
    {"users take turns at a place, however many runs each has waiting",
     "max_runs 2| job a@8 schedule=@manual; command=1m; overlap=allow| run a@8| run a@8| run a@8| "
     "job b@9 schedule=@manual; command=1m| run b@9| wait 9m| "
     "starts a 00:00, a 00:01, b 00:02, a 00:03|"},
    {"a user's quota holds up no other",
     "quota 1| job a@8 every=1h; command=9m| job b@8 every=1h| job c@9 every=1h| until 01:05| "
     "why b@8 users.max_runs| until 01:30| starts a 01:00, c 01:00, b 01:09|"},
    {"after waits for all, across a restart",
     "job a every=1h| job b every=3h| job c after=a; after=b| job d@9 after=a| until 02:30| "
     "why c It has a slot for each slot of b.| crash| start| "
     "until 05:30| rows c ok after| rows d@9| why d@9 there is no such job|"},
    {"after counts only new slots",
     "job a every=1h; command=0:010| until 01:30| job b after=a| job c after=a; enabled=false| "
     "until 02:30| rows b blocked after| until 03:30| rows b blocked after, ok after| rows c|"},
    {"a condition that comes true uses no retry",
     "job a every=1h; require.command=true; retry.attempts=2| conditions unmet| until 01:00:18| "
     "state a waiting| why a because the host is on battery| conditions met| wait 1m| "
     "starts a 01:00:20| rows a ok| alerts|"},
    {"a wait for mains outlasts a restart",
     "job a schedule=0 9 * * *; require.ac_power=true| conditions unmet| until 12:00| cut| "
     "start| until 14:09:59| conditions met| wait 1h| starts a 14:10|"},
    {"a wait ends at its limit, or before the next slot",
     "job a every=1h; require.ac_power=true; require.wait=1m| "
     "job b every=1h; require.ac_power=true| conditions unmet| until 01:01| rows a skipped| "
     "rows b waiting| until 01:59:58| why b its conditions were not met in time|"},
    {"require.hours holds after a wait for a lock",
     "job a schedule=0 1 * * *; lock=x; command=9h| "
     "job b schedule=0 2 * * *; lock=x; require.hours=22-6| until 10:30| starts a 01:00| "
     "why b outside require.hours| until 22:30| starts b 22:00|"},
    {"a condition is tested again after a wait for a lock, and the lock is passed on",
     "job a schedule=0 1 * * *; lock=x; command=2h| "
     "job b schedule=0 2 * * *; lock=x; require.command=true| job c schedule=30 2 * * *; lock=x| "
     "until 02:45| conditions unmet| until 03:00:58| starts a 01:00, c 03:00| conditions met| "
     "wait 1m| starts b 03:01|"},
    {"the second test does not cost a run its place in the queue",
     "job a schedule=0 1 * * *; lock=x; command=2h| "
     "job b schedule=0 2 * * *; lock=x; require.command=true; command=1m| "
     "job c schedule=30 2 * * *; lock=x; command=1h| until 05:00| starts a 01:00, b 03:00, c "
     "03:01|"},
    {"nor its place under max_runs",
     "max_runs 1| job a schedule=0 1 * * *; command=2h| "
     "job b schedule=0 2 * * *; require.command=true; command=1m| "
     "job c schedule=30 2 * * *; command=1h| until 05:00| starts a 01:00, b 03:00, c 03:01|"},
    {"conditions hold after a wait for the database",
     "job a at=2026-06-01 01:00; require.hours=1-2| disk full| until 03:00| disk free| wait 1h| "
     "starts| why a outside require.hours|"},
    {"a retry whose conditions fail is not silent",
     "job a every=1h; command=1m:1; retry.attempts=2; require.command=true; require.wait=1m| "
     "until 01:00:30| conditions unmet| until 01:30| rows a failed, missed| alerts missed, "
     "failure|"},
    {"not_after holds after a wait for a lock",
     "job a schedule=0 1 * * *; lock=x; command=3h| "
     "job b schedule=0 2 * * *; lock=x; not_after=2026-06-01 03:00| until 05:00| starts a 01:00| "
     "rows b missed| why b not_after passed before| run b| wait 1m| starts b 05:00|"},
    {"not_after holds for a retry",
     "job a every=1h; command=0:1; retry.attempts=2; retry.delay=9m; not_after=2026-06-01 01:05| "
     "until 02:00| rows a failed, missed| alerts missed, failure|"},
    {"a slot on not_after runs, even with jitter",
     "job a every=1h; jitter=30m; not_after=2026-06-01 01:00| until 03:00| rows a ok, ok|"},
    {"require.hours", "job a every=1d; require.hours=3-5| until 2026-06-02 09:00| starts a 03:00|"},
    {"retries back off up to a limit", "job a every=1d; command=0:1; retry.attempts=4; "
                                       "retry.delay=1m; retry.backoff=3; retry.max_delay=5m| "
                                       "wait 25h| starts a 00:00, a 00:01, a 00:04, a 00:09|"},
    {"a pending retry outlasts a power cut",
     "job a every=1h; command=0:10; retry.attempts=2; retry.delay=9m| until 01:02| "
     "why a (attempt 2 of 2), is waiting until 01:09.| cut| wait 1m| start| until 01:30| "
     "starts a 01:00, a 01:09|"},
    {"a kill ends the attempts",
     "job a every=1h; command=1m:1; retry.attempts=3; retry.delay=9m| until 01:00:30| kill a| "
     "crash| start| until 02:05| kill a| until 02:59| rows a killed, failed, killed| alerts "
     "failure|"},
    {"a pause ends them too",
     "job a every=1h; command=1m:1; retry.attempts=3| until 01:00:30| pause a| wait 30m| "
     "rows a failed|"},
    {"success_codes",
     "job a every=1h; command=0:10; success_codes=1| until 02:30| rows a ok, failed|"},
    {"only the last attempt alerts",
     "job a every=1h; command=0:1101; retry.attempts=3| until 01:30| alerts| until 02:30| "
     "alerts failure| rows a failed, failed, ok, failed, failed, failed|"},
    {"after_failures counts across a restart",
     "job a every=1h; command=0:1011110; notify.after_failures=3| until 04:30| alerts| crash| "
     "start| until 05:30| alerts failure| until 06:30| alerts| until 07:30| alerts recovery|"},
    {"a hung job is stale once",
     "job a every=1h; command=99h; expect_success_within=26h| wait 25h| alerts stuck| wait 2h| "
     "restart| wait 9h| alerts stale| "
     "why a It is stale: it should succeed within 1d2h, and never has.|"},
    {"a paused job is stale, recovers, and is watched again",
     "job a every=1h; expect_success_within=26h| until 01:30| pause a| wait 27h| alerts stale| "
     "why a last did at| resume a| wait 1h| alerts recovery| pause a| wait 27h| alerts stale| "
     "job a every=1h| resume a| wait 1h| alerts|"},
    {"success and output alert on request",
     "job a every=1h; command=0:02; notify.when=success; notify.when=output| until 02:30| "
     "alerts success, output|"},
};

START_TEST(plays_as_written)
{
    script_play(&scenarios[_i]);
}
END_TEST

void runs_add(Suite *suite)
{
    suite_add_table(suite_case(suite, "runs"), plays_as_written, scenarios);
}
