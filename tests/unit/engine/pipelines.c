/* pipelines.c - scenarios with `after`. `slots` lists a job's entries as "DAY HH:MM result". */
#include "unit/engine/cases.h"
#include "unit/engine/script.h"

#define NIGHTLY "job a schedule=0 1 * * *| job b schedule=0 2 * * *; "
#define JOIN "job j after=a; after=b| "

static const struct scenario scenarios[] = {
    {"a join that is added between its parents starts the next night", NIGHTLY
     "command=0| until 01:30| " JOIN "until 2026-06-03 12:00| slots j 2 01:00 ok, 3 01:00 ok| "
     "starts a 01:00, b 02:00, a 01:00, b 02:00, j 02:00, a 01:00, b 02:00, j 02:00|"},
    {"one failed night blocks only itself",
     NIGHTLY "command=0:010| " JOIN "until 2026-06-02 12:00| health j warning, blocked| "
             "alerts failure| why j its parent b failed| until 2026-06-05 12:00| health j ok| "
             "slots j 1 01:00 ok, 2 01:00 blocked, 3 01:00 ok, 4 01:00 ok, 5 01:00 ok|"},
    {"23:30 goes with the 00:30 that follows",
     "job a schedule=30 23 * * *| job b schedule=30 0 * * *| " JOIN
     "until 23:45| why j is waiting for b| crash| start| until 12:00| slots j 1 23:30 ok| "
     "starts b 00:30, a 23:30, b 00:30, j 00:30|"},
    {"the rarer parent leads",
     "job a every=1h; command=9m:1010| job b schedule=0 2 * * *| " JOIN
     "until 02:05| forget| until 02:30| starts j 02:09| until 2026-06-02 12:00| "
     "slots j 1 02:00 ok, 2 02:00 ok|"},
    {"the earlier of two equally near slots counts",
     "job a every=1h; command=0:010| job b schedule=30 1 * * *| " JOIN
     "until 05:00| slots j 1 01:30 ok|"},
    {"parents with no schedule contribute their latest runs",
     "job a schedule=@manual; command=0:010| job b schedule=@manual| " JOIN
     "run a| wait 1m| run a| wait 1m| run b| wait 1m| rows j blocked after| run a| wait 1m| "
     "rows j blocked after, ok after| run a| wait 1m| rows j blocked after, ok after|"},
    {"parents that are blocked together block their join once",
     "job r schedule=@manual; command=0:1| job a after=r| job b after=r| " JOIN
     "run r| wait 1m| rows j blocked after|"},
    {"a join of jobs with no schedule knows that the first cause is a pause",
     "job r schedule=@manual| job p after=r| job a after=p| job b schedule=@manual| " JOIN
     "pause p| run b| run r| wait 1m| why j its parent a was blocked, because p was skipped| "
     "health j ok|"},
    {"a date that another parent excepts blocks the join",
     NIGHTLY "command=0| job c after=b; except=2026-06-02| job j after=a; after=c| "
             "until 2026-06-03 12:00| slots j 1 01:00 ok, 2 01:00 blocked, 3 01:00 ok|"},
    {"a slower child has each slot of a catch-up, before the parent's next",
     "job a every=1h; catchup=all| job c after=a; command=2m| stop| until 08:01| start| "
     "until 08:05:30| crash| start| until 08:30| slots c 1 01:00 ok, 1 02:00 ok, 1 03:00 ok, "
     "1 04:00 ok, 1 05:00 ok, 1 06:00 ok, 1 07:00 ok, 1 08:00 ok|"},
    {"a restart just before the last slot of a catch-up does not lose that slot",
     "job a every=1h; catchup=all| job c after=a; command=1m| stop| until 03:01| start| "
     "wait 30s| crash| start| until 03:30| slots c 1 01:00 ok, 1 02:00 ok, 1 03:00 ok|"},
    {"two parents catch up night by night",
     "job a schedule=0 1 * * *; catchup=all; catchup_within=9d; command=1m| "
     "job b schedule=0 2 * * *; catchup=all; catchup_within=9d; command=1m| "
     "job j after=a; after=b; command=5m| stop| until 2026-06-02 12:00| start| wait 1h| "
     "starts a 12:00, b 12:01, j 12:02, a 12:07, b 12:08, j 12:09|"},
    {"ordinary slots follow the step's overlap",
     "job a every=1h| job c after=a; command=90m| until 03:10| "
     "slots c 1 01:00 ok, 1 02:00 skipped, 1 03:00 running|"},
    {"a step is decided after its parent's retries",
     "job a every=1d; command=0:10; retry.attempts=2; retry.delay=1h| job c after=a| wait 26h| "
     "slots c 2 00:00 ok|"},
    {"a failure reaches every later step, and alerts once",
     "job a every=1d; command=0:1| job b after=a| job c after=b| job t after=c; run_if=always| "
     "job f after=c; run_if=failure| wait 25h| starts a 00:00, t 00:00, f 00:00| alerts failure| "
     "why c its parent b was blocked, because a failed| blocks a b, c|"},
    {"a failure step is skipped after a success, and nothing is wrong below it",
     "job a every=1d| job f after=a; run_if=failure| job g after=f| wait 25h| "
     "rows f skipped after| rows g blocked after| health g ok| alerts|"},
    {"missed slots block in one entry, and a clean-up runs once",
     "job a every=1h| job c after=a| job t after=a; run_if=always| stop| until 05:30| start| "
     "wait 1m| rows c blocked*5 after| rows t blocked*4 after, ok after| alerts missed|"},
    {"a run by hand releases a blocked join and what follows it",
     NIGHTLY "command=0:10| " JOIN "job l after=j| until 09:00| run b| wait 1m| "
             "slots j 1 01:00 blocked, 1 01:00 ok| slots l 1 01:00 blocked, 1 01:00 ok| "
             "run b| run a| wait 1m| slots j 1 01:00 blocked, 1 01:00 ok| health l ok|"},
    {"a run by hand before the join is decided stands in too",
     "job a schedule=0 1 * * *; command=0:10| job b schedule=0 2 * * *| " JOIN
     "until 01:30| run a| until 03:00| slots j 1 01:00 ok|"},
    {"a new pipeline can be tried by hand",
     "until 15:00| " NIGHTLY "command=0| " JOIN
     "run a| wait 1m| rows j| run b| wait 1m| slots j 1 01:00 ok| "
     "alerts|"},
    {"a run by hand goes through a diamond once",
     "job r schedule=0 1 * * *| job a after=r| job m after=r; command=5m| job b after=m| " JOIN
     "until 09:00| run r| wait 1h| slots j 1 01:00 ok, 1 09:00 ok|"},
    {"and so it does below a job with no schedule",
     "job r schedule=@manual| job a after=r| job m after=r; command=5m:10| job b after=m| " JOIN
     "run r| wait 1h| run r| wait 1h| slots j 1 00:00 blocked, 1 01:00 ok|"},
    {"a job with a schedule waits for its parent's latest slot",
     "job a schedule=0 1 * * *; command=2h:010| job c schedule=0 2 * * *; after=a| "
     "until 02:30| restart| until 2026-06-02 12:00| starts a 01:00, c 03:00, a 01:00| run a| wait "
     "3h| "
     "slots c 1 02:00 ok, 2 02:00 blocked, 2 02:00 ok|"},
    {"until its next slot",
     "job a schedule=0 1 * * *; command=150m| job c schedule=0 2,3 * * *; after=a| until 04:00| "
     "slots c 1 02:00 blocked, 1 03:00 ok| alerts failure, recovery|"},
    {"a disabled parent blocks a join, which says so itself", NIGHTLY
     "enabled=false| " JOIN "until 03:00| why j b had no run for this slot| alerts failure|"},
    {"a paused parent blocks quietly",
     NIGHTLY "command=0| " JOIN
             "pause b| until 03:00| why j its parent b was skipped| health j ok| alerts|"},
    {"a one-shot follows a later one, which is deleted as it succeeds",
     "add a at=2026-06-01 02:00; queue=a; command=1m| add b at=2026-06-01 01:00; queue=a; after=a| "
     "until 01:30| crash| start| until 03:00| starts a 02:00, b 02:01| alerts|"},
    {"and one that was deleted long before",
     "add a at=2026-06-01 01:00; queue=a| add b at=2026-06-01 05:00; queue=a; after=a| "
     "until 03:00| health b ok| stop| start| until 06:00| starts a 01:00, b 05:00| alerts|"},
    {"but not one that was deleted before it ran",
     "add a at=2026-06-01 02:00; queue=a| add b at=2026-06-01 01:00; queue=a; after=a| "
     "until 01:30| remove a| until 03:00| starts| why b its parent a does not exist|"},
    {"a one-shot that is not needed has not failed",
     "add a at=2026-06-01 01:00; queue=a| "
     "add b at=2026-06-01 01:00; queue=a; after=a; run_if=failure| until 03:00| starts a 01:00| "
     "alerts|"},
    {"a parent that is removed ends the wait", NIGHTLY
     "command=0| " JOIN "until 01:30| remove b| wait 1s| why j its parent b does not exist|"},
    {"a parent that is moved is paired anew",
     NIGHTLY "command=0| " JOIN "until 01:30| job b schedule=0 4 * * *| until 05:00| "
             "starts a 01:00, b 04:00, j 04:00|"},
    {"a step has no slot on a date that it excepts, and neither has what it leads",
     "job a schedule=0 1 * * *| job c after=a; except=2026-06-02| job g after=c| "
     "until 2026-06-03 12:00| slots c 1 01:00 ok, 3 01:00 ok| slots g 1 01:00 ok, 3 01:00 ok| "
     "alerts|"},
    {"nor does a clean-up run for missed slots that end on such a date",
     "job a schedule=0 1 * * *| job t after=a; run_if=always; except=2026-06-02| stop| "
     "until 2026-06-02 12:00| start| wait 1m| rows t blocked*2 after|"},
    {"a join of jobs with no schedule keeps to its excepted dates",
     "job a schedule=@manual| job b schedule=@manual| job j after=a; after=b; except=2026-06-01| "
     "run a| run b| wait 25h| run a| wait 1m| rows j| run b| wait 1m| rows j ok after|"},
    {"a job with on_calendar keeps its own slots",
     "job a schedule=0 1 * * *; command=2h| job c on_calendar=02:00; after=a| until 12:00| "
     "starts a 01:00, c 03:00| slots c 1 02:00 ok|"},
    {"a one-shot waits for its parent",
     "job a at=2026-06-01T01:00Z; command=2h| job c at=2026-06-01T02:00Z; after=a| until 12:00| "
     "starts a 01:00, c 03:00|"},
    {"each run of a parent with repeat_after gives a slot",
     "job a repeat_after=1h; command=10m:010| job c after=a| until 03:40| "
     "slots c 1 01:00 ok, 1 02:10 blocked, 1 03:20 ok|"},
    {"a join keeps its slot if it loses the leader that is still running",
     "job a schedule=0 1 * * *; command=1h| job b schedule=0 1 * * *| " JOIN
     "until 01:30| job j after=b| until 2026-06-02 12:00| slots j 1 01:00 ok, 2 01:00 ok|"},
    {"or if a parent that has ended takes the lead",
     "job r schedule=0 1 * * *; command=3h| job a after=r| job b schedule=0 2 * * *| " JOIN
     "until 02:30| job j after=b; after=a| until 2026-06-02 12:00| "
     "slots j 1 02:00 ok, 2 02:00 ok|"},
    {"a step that moves to a parent whose slot is still to come runs once",
     "job a schedule=0 1 * * *; command=30m| job b schedule=0 2 * * *| job c after=a| "
     "until 01:10| job c after=b| until 12:00| slots c 1 02:00 ok| alerts|"},
    {"a step whose parent is renamed as it runs is blocked, and a clean-up step waits for the run",
     "job r schedule=0 1 * * *| job a after=r; command=1h| job c after=a| "
     "job t after=a; run_if=always| until 01:30| forget| remove a| job b after=r| job c after=b| "
     "job t after=b; run_if=always| until 12:00| slots c 1 01:00 blocked| starts t 02:00| "
     "alerts failure|"},
    {"a step keeps its slot through two edits and a restart",
     "job a schedule=0 1 * * *; command=1h| job b schedule=0 1 * * *| job x after=b| "
     "job c after=a| until 01:20| job c after=x| until 01:30| job c after=b| wait 1s| restart| "
     "until 12:00| slots c 1 01:00 ok|"},
    {"and if its parent is removed before the slot has come to that",
     "job r schedule=0 1 * * *; command=1h| job b schedule=0 1 * * *| job a after=r| "
     "job c after=a| job d after=a| until 01:20| job c after=b| remove a| job d after=b| wait 1s| "
     "restart| until 12:00| slots c 1 01:00 ok| slots d 1 01:00 ok|"},
    {"a slot that was on its way to a removed parent is blocked",
     "job r schedule=0 1 * * *; command=1h| job a after=r| job c after=a| until 01:20| remove a| "
     "until 2026-06-02 12:00| slots c 1 01:00 blocked|"},
    {"an edit gives a step no slot from before it was added",
     "job a every=1h; command=30m| job b schedule=0 1 * * *| until 03:10| " JOIN
     "job j after=b| until 12:00| slots j|"},
    {"a slot that comes again is not run again",
     "job a every=1h| job c after=a| until 05:30| step -5h| forget| until 06:30| "
     "starts a 06:00, c 06:00|"},
    {"a slot that another host has taken is not called unclaimed while its result is awaited",
     "job a every=1h; cluster=true; command=0:0e0| job b after=a; cluster=true| until 03:30| "
     "slots a 1 01:00 ok, 1 02:00 skipped, 1 03:00 ok| slots b 1 01:00 ok, 1 03:00 ok|"},
    {"a run that another host's join has used is not used again if its copy comes last",
     "job x schedule=@manual; cluster=true; command=1m| job y schedule=@manual; cluster=true| "
     "job j after=x; after=y; cluster=true| until 00:10| copy j 2026-06-01T00:10| wait 1s| run x| "
     "copy y 2026-06-01T00:10| until 00:20| starts x 00:10:01| run y| wait 1m| "
     "starts y 00:20, j 00:20|"},
};

START_TEST(pipelines)
{
    script_play(&scenarios[_i]);
}
END_TEST

void pipelines_add(Suite *suite)
{
    suite_add_table(suite_case(suite, "pipelines"), pipelines, scenarios);
}
