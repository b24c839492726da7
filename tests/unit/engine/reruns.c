/* reruns.c - scenarios with `run --slot`, `rerun` and `backfill`. */
#include "unit/engine/cases.h"
#include "unit/engine/script.h"

#define NIGHTLY "schedule=0 1 * * *; "
#define MAY(from, until) "2026-05-0" #from " 2026-05-0" #until "T12:00"

static const struct scenario scenarios[] = {
    {"a slot that runs again waits for both sides of a diamond",
     "job a " NIGHTLY
     "command=0| job b after=a| job c after=a; command=5m| job e after=c; command=5m| "
     "job d after=b; after=e| until 12:00| forget| run_for a 2026-06-01T01:00| wait 7m| crash| "
     "start| wait 1h| starts a 12:00, b 12:00, c 12:00, e 12:05, d 12:10|"},
    {"a failure blocks steps that succeeded the first time",
     "job a " NIGHTLY "command=0:01| job b after=a| job c after=b| until 12:00| "
     "run_for a 2026-06-01T01:00| wait 1m| rows c ok after, blocked manual|"},
    {"a slot that is run ahead of its time moves no cursor",
     "job a " NIGHTLY
     "command=0| job b after=a| run_for a 2026-06-02T01:00| until 2026-06-02 12:00| "
     "slots b 2 01:00 ok, 1 01:00 ok, 2 01:00 ok|"},
    {"a rerun goes back night by night, and leaves out what succeeded",
     "job a " NIGHTLY
     "command=0| job b schedule=0 2 * * *; command=0:1100| job j after=a; after=b| "
     "until 2026-06-03 12:00| forget| rerun a| wait 1m| rerun j| wait 1m| rerun j| wait 1m| "
     "starts b 12:00, j 12:00, b 12:01, j 12:01| slots j 1 01:00 blocked, 2 01:00 blocked, "
     "3 01:00 ok, 2 01:00 ok, 1 01:00 ok|"},
    {"a rerun takes one of several missed slots",
     "job a every=1h| job b after=a| stop| until 03:30| start| wait 1m| rerun b| wait 1m| rerun b| "
     "wait 1m| slots b 1 01:00 blocked, 1 03:00 ok, 1 02:00 ok|"},
    {"a join that still waits takes the rerun of a parent",
     "job a " NIGHTLY "command=30m:10| job b schedule=0 2 * * *| job j after=a; after=b| "
     "until 01:45| rerun a| until 12:00| rows j ok after|"},
    {"a join gets one run if its leader ends during a rerun",
     "job a " NIGHTLY "command=3h| job b schedule=0 2 * * *; command=0:10| job j after=a; after=b| "
     "until 02:30| rerun b| until 12:00| rows j ok rerun|"},
    {"a rerun mends a join of jobs with no schedule",
     "job a schedule=@manual; command=0:10| job b schedule=@manual| job j after=a; after=b| run a| "
     "wait 1m| run b| wait 1m| rerun j| wait 1m| rows j blocked after, ok rerun| health j ok|"},
    {"a past slot of a join's parents, one after the other, raises no alarm",
     "job a " NIGHTLY "command=0| job b schedule=0 2 * * *| job j after=a; after=b| job l after=j| "
     "run_for a 2026-05-02T01:00| wait 1m| health j ok| health l ok| run_for b 2026-05-02T02:00| "
     "wait 1m| rows l blocked manual, ok manual| alerts|"},
    {"the next night's run by an earlier schedule does not stand in for a slot",
     "job a " NIGHTLY "command=0| job b after=a| job c after=b| until 2026-06-02 12:00| "
     "job a schedule=0 3 * * *; command=0| forget| backfill c 2026-05-31 2026-06-01| wait 1m| "
     "starts a 12:00, b 12:00, c 12:00|"},
    {"nor does one that was backfilled",
     "job a " NIGHTLY "command=0| job b after=a| backfill a 2026-05-02 2026-05-03| until 00:10| "
     "job a schedule=0 3 * * *; command=0| forget| backfill b 2026-05-01 2026-05-02| wait 1m| "
     "starts a 00:10, b 00:10|"},
    {"or run for its slot",
     "job a " NIGHTLY "command=0| job b after=a| run_for a 2026-05-02T01:00| until 00:10| "
     "job a schedule=0 3 * * *; command=0| forget| backfill b 2026-05-01 2026-05-02| wait 1m| "
     "starts a 00:10, b 00:10|"},
    {"or mended",
     "job a " NIGHTLY "command=0:10| job b after=a| until 11:00| rerun a| until 12:00| "
     "job a schedule=0 3 * * *; command=0| forget| backfill b 2026-05-31 2026-06-01| wait 1m| "
     "starts a 12:00, b 12:00|"},
    {"but the same night's does",
     "job a " NIGHTLY "command=0| job b after=a| job c after=b| until 2026-06-02 12:00| "
     "job a schedule=30 0 * * *; command=0| forget| backfill c 2026-06-01 2026-06-02| wait 1m| "
     "starts c 12:00|"},
    {"also if the new time is later",
     "job a " NIGHTLY "command=0| job b after=a| job c after=b| until 2026-06-02 12:00| "
     "job a schedule=0 3 * * *; command=0| forget| backfill c 2026-06-01 2026-06-02| wait 1m| "
     "starts c 12:00|"},
    {"so that only the night that failed is taken again, from its join",
     "job a " NIGHTLY "command=0| job b schedule=0 2 * * *| "
     "job j after=a; after=b; command=0:0100| until 2026-06-03 12:00| "
     "job a schedule=0 3 * * *; command=0| forget| backfill a 2026-06-01 2026-06-04 1 failed| "
     "wait 1m| starts j 12:00| slots j 1 01:00 ok, 2 01:00 failed, 3 01:00 ok, 2 03:00 ok|"},
    {"a join waits for a slot that has moved to later tonight",
     "job a " NIGHTLY "command=0| job b schedule=0 2 * * *| job j after=b; after=a| until 01:30| "
     "job a schedule=0 3 * * *; command=0| forget| until 12:00| "
     "starts b 02:00, a 03:00, j 03:00|"},
    {"and takes tonight's run if the new time has passed",
     "job a " NIGHTLY "command=0| job b schedule=0 2 * * *| job j after=b; after=a| until 01:45| "
     "job a schedule=30 1 * * *; command=0| forget| until 12:00| starts b 02:00, j 02:00|"},
    {"a rerun finds a night that was killed",
     "job a " NIGHTLY "command=0| job b after=a; command=1h| until 01:30| kill b| "
     "until 2026-06-02 12:00| rerun a| wait 2h| slots b 1 01:00 killed, 2 01:00 ok, 1 01:00 ok|"},
    {"but not a run that was replaced", "job a every=1h; command=90m; overlap=replace| until "
                                        "02:10| rerun a| wait 1m| rows a killed, running|"},
    {"a rerun takes each blocked slot of a step that has several for one of its parent's",
     "job a " NIGHTLY
     "command=0:10| job h after=a; schedule=0 2-4 * * *| until 12:00| rerun a| wait 1m| "
     "slots h 1 02:00 blocked, 1 02:00 ok, 1 03:00 ok, 1 04:00 ok|"},
    {"and finds the one that failed from the parent's slot",
     "job a " NIGHTLY
     "command=0| job h after=a; schedule=0 2-4 * * *; command=0:0100| until 12:00| "
     "forget| rerun a 2026-06-01T01:00| wait 1m| starts h 12:00| "
     "slots h 1 02:00 ok, 1 03:00 failed, 1 04:00 ok, 1 03:00 ok|"},
    {"a backfill takes all of them",
     "job a " NIGHTLY
     "command=0| job h after=a; schedule=0 2,3 * * *| backfill a 2026-05-01 2026-05-02| "
     "wait 1m| slots h 1 02:00 ok, 1 03:00 ok|"},
    {"one at a time, even if they may overlap, and beside the regular runs",
     "job a " NIGHTLY "command=0| job h after=a; schedule=0 1-3 * * *; overlap=allow; command=20m| "
     "until 00:50| backfill a 2026-05-01 2026-05-02| until 01:55| "
     "starts a 00:50, h 00:50, a 01:00, h 01:00, h 01:10, h 01:30|"},
    {"a backfill gives a later step no slot that its dates rule out",
     "job a " NIGHTLY "command=0| job x after=a; except=2026-05-02| job j after=x; after=a| "
     "job n after=a; not_before=2026-05-02; not_after=2026-05-03| backfill a 2026-05-01 "
     "2026-05-04| wait 1m| "
     "slots x 1 01:00 ok, 3 01:00 ok| slots j 1 01:00 ok, 3 01:00 ok| slots n 2 01:00 ok|"},
    {"nor the step that was named, which only `run` overrides",
     "job a " NIGHTLY "command=0| job x after=a; except=2026-05-02| job g after=x| "
     "backfill g 2026-05-01 2026-05-03| wait 1m| slots g 1 01:00 ok| run_for x 2026-05-02T01:00| "
     "wait 1m| "
     "slots g 1 01:00 ok, 2 01:00 ok|"},
    {"a step that is put in during a backfill does not hold it up",
     "job a " NIGHTLY "command=1m| job c after=a| backfill a 2026-05-01 2026-05-03| wait 30s| "
     "job x after=a| job c after=x| wait 2m| slots c 1 01:00 blocked, 2 01:00 ok| rerun c| wait "
     "1m| "
     "slots x 2 01:00 ok, 1 01:00 ok|"},
    {"and a backfill of failed slots finds the stop below it",
     "job a " NIGHTLY "command=1m| job c after=a| backfill a 2026-05-01 2026-05-03| wait 30s| "
     "job x after=a| job c after=x| wait 90s| wait 1m| forget| "
     "backfill a 2026-05-01 2026-05-03 1 failed| wait 2m| starts x 00:03, c 00:03|"},
    {"a backfill does not repeat the night that it has reached for a later time of day",
     "job a " NIGHTLY "command=1m| backfill a 2026-05-01 2026-05-04| wait 30s| "
     "job a schedule=5 1 * * *; command=1m| wait 10m| slots a 1 01:00 ok, 2 01:05 ok, 3 01:05 ok|"},
    {"nor does it lose one for an earlier time",
     "job a " NIGHTLY "command=1m| backfill a 2026-05-01 2026-05-03T12:00| wait 30s| "
     "job a schedule=5 0 * * *; command=1m| wait 4m| slots a 1 01:00 ok, 2 00:05 ok, 3 00:05 ok|"},
    {"nor when the night that it has reached is dropped",
     "job a " NIGHTLY "command=1m| backfill a 2026-05-03 2026-05-06| wait 30s| "
     "job a schedule=0 1 * * 1-5; command=1m| wait 10m| slots a 3 01:00 ok, 4 01:00 ok, 5 01:00 "
     "ok|"},
    {"a step that is disabled in mid-slot does not start",
     "job a " NIGHTLY "command=1m| job b after=a| job c after=b| run_for a 2026-05-01T01:00| "
     "wait 30s| job b after=a; enabled=false| wait 5m| starts a 00:00| rows b skipped manual|"},
    {"and is not retried",
     "job a " NIGHTLY "command=0| job b after=a; command=1m:10; retry.attempts=2| "
     "backfill a 2026-05-01 2026-05-02| wait 30s| "
     "job b after=a; command=1m:10; retry.attempts=2; enabled=false| wait 30m| "
     "rows b failed backfill|"},
    {"but the job that was named is",
     "job a " NIGHTLY "command=1m:10; retry.attempts=2| run_for a 2026-05-01T01:00| wait 30s| "
     "job a " NIGHTLY "command=1m:10; retry.attempts=2; enabled=false| wait 30m| "
     "rows a failed manual, ok manual|"},
    {"a rerun of one of a step's own slots mends its parent, and runs no other",
     "job a " NIGHTLY "command=0:10| job h after=a; schedule=0 2-4 * * *| "
     "backfill h 2026-05-01T03:00 2026-05-01T03:00| wait 1m| rerun h 2026-05-01T03:00| wait 1m| "
     "slots h 1 03:00 blocked, 1 03:00 ok|"},
    {"a rerun gets all of its retries",
     "job a " NIGHTLY "command=0:1110; retry.attempts=2| until 12:00| rerun a| wait 1h| "
     "rows a failed, failed, failed rerun, ok rerun| health a ok|"},
    {"a pause holds back every step but the one that was named",
     "job a " NIGHTLY "command=0:10| job b after=a| until 12:00| pause a| pause b| rerun a| "
     "wait 1m| rows a failed, ok rerun| rows b blocked after, skipped rerun|"},
    {"a backfill takes each slot through all steps, and through those that they need",
     "job a " NIGHTLY "command=1m| job b schedule=0 2 * * *; command=2m| "
     "job j after=a; after=b; command=5m| run_for b 2026-05-02T02:00| wait 20m| forget| "
     "backfill a " MAY(
         1, 3) "| wait 8m| crash| start| wait 20m| "
               "starts a 00:20, b 00:20, j 00:22, a 00:27, j 00:28, a 00:33, b 00:33, j 00:35|"},
    {"a regular slot waits for one run of a backfill",
     "job a " NIGHTLY "command=25m| backfill a " MAY(
         1, 4) "| until 03:00| "
               "slots a 1 01:00 ok, 2 01:00 ok, 3 01:00 ok, 1 01:00 ok, 4 01:00 ok|"},
    {"and not for those that queue at its lock",
     "job a " NIGHTLY "command=40m; lock=x; overlap=replace| backfill a " MAY(
         1, 4) " 4| "
               "until 01:30| rows a ok backfill, ok backfill, waiting backfill, waiting backfill, "
               "running|"},
    {"nor for a retry",
     "job a " NIGHTLY "command=0:10; retry.attempts=2; retry.delay=2h| backfill a " MAY(
         1, 1) "| "
               "until 03:00| starts a 00:00, a 01:00, a 02:00| health a ok|"},
    {"slots run in parallel",
     "job a " NIGHTLY "command=5m| backfill a " MAY(1, 3) " 2| wait 20m| "
                                                          "starts a 00:00, a 00:00, a 00:05|"},
    {"a backfill makes room for a catch-up",
     "job a every=1h; catchup=all; command=10m| backfill a 2026-05-01 2026-05-01T02:00| wait 1m| "
     "stop| until 02:01| start| wait 50m| "
     "rows a ok backfill, ok catch-up, ok catch-up, ok backfill, ok backfill|"},
    {"a pause holds a backfill back, and loses none of its slots",
     "job a " NIGHTLY "command=5m| job b after=a| backfill a " MAY(
         1, 2) "| wait 1m| pause a| "
               "pause b| wait 19m| resume b| wait 10m| resume a| wait 10m| "
               "starts a 00:00, b 00:20, a 00:30, b 00:35|"},
    {"a backfill ends with its job", "job a " NIGHTLY "command=5m| backfill a " MAY(
                                         1, 3) "| "
                                               "wait 1m| remove a| wait 10m| job a " NIGHTLY
                                               "command=0| wait 20m| starts a 00:00|"},
    {"but goes on if the job is soon back",
     "job a " NIGHTLY "command=1m| backfill a 2026-05-01 2026-05-04| wait 30s| remove a| wait 1m| "
     "crash| start| wait 1m| job a " NIGHTLY "command=1m| wait 20m| "
     "slots a 1 01:00 ok, 2 01:00 ok, 3 01:00 ok|"},
    {"unless it has another schedule",
     "job a " NIGHTLY "command=1m| backfill a 2026-05-01 2026-05-04| wait 30s| remove a| wait 1m| "
     "job a schedule=0 13 * * *; command=1m| wait 20m| starts a 00:00|"},
    {"or was deleted by hand",
     "add a " NIGHTLY "command=1m| backfill a 2026-05-01 2026-05-04| wait 30s| remove a| wait 1m| "
     "add a " NIGHTLY "command=1m| wait 20m| starts a 00:00|"},
    {"also if a file then defines it",
     "add a " NIGHTLY "command=1m| backfill a 2026-05-01 2026-05-04| wait 30s| remove a| wait 1m| "
     "job a " NIGHTLY "command=1m| wait 20m| starts a 00:00|"},
    {"an old success does not hide the latest failure",
     "job a " NIGHTLY "command=0:10| until 12:00| backfill a " MAY(
         1, 2) "| wait 1m| "
               "alerts failure| rerun a| wait 1m| alerts recovery|"},
};

START_TEST(reruns)
{
    script_play(&scenarios[_i]);
}
END_TEST

void reruns_add(Suite *suite)
{
    suite_add_table(suite_case(suite, "reruns"), reruns, scenarios);
}
