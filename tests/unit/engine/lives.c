/* lives.c - jobs that change, and daemons that come and go. */
#include "unit/engine/cases.h"
#include "unit/engine/script.h"

static const struct scenario scenarios[] = {
    {"a reload loses and repeats nothing",
     "job a every=1h; command=10m| job b every=1s| until 00:59:59| forget| wait 950ms| "
     "job a every=1h; command=9m| job b every=1s; command=1| wait 1s| "
     "job a every=1h; command=8m| wait 50ms| starts a 01:00, b 01:00, b 01:00:01| "
     "rows a running|"},
    {"an edited job has no missed past",
     "job a schedule=0 13 * * *; catchup=once| until 12:00| "
     "job a schedule=0 11 * * *; catchup=once| until 10:59| starts| wait 1m| starts a 11:00|"},
    {"the slots of a unit are left to its active timer, but a manual run is not",
     "job a every=1h; unit=a.service| timer active| until 01:01| rows a skipped| "
     "why a timer is active| run a| wait 1m| timer stopped| until 02:01| starts a 01:01, a 02:00|"},
    {"a new job catches up the latest slot after last_run, and only once",
     "until 12:00| job a schedule=0 9 * * *; catchup=once; last_run=2026-05-20 09:00| wait 1h| "
     "restart| job a schedule=0 8 * * *; catchup=once; last_run=2026-05-20 09:00| wait 1h| "
     "starts a 12:00|"},
    {"but not the slot of last_run, and not without catchup",
     "until 12:00| job a schedule=0 9 * * *; catchup=once; last_run=2026-06-01 09:00| "
     "job b schedule=0 9 * * *; last_run=2026-05-20 09:00| wait 1h| starts| rows b|"},
    {"an edit accounts for the old slots",
     "job a every=1h| job b at=2026-06-01 01:00| stall 150m| job a every=1d| "
     "job b at=2026-06-01 09:00| rows a missed*2| rows b missed| until 10:00| starts b 09:00|"},
    {"an edit keeps a pause", "job a every=1h| pause a| job a every=2h| wait 3h| starts|"},
    {"a one-shot that is first seen late is missed",
     "job a at=2026-05-31 23:59| wait 1h| rows a missed| why a had already passed|"},
    {"but a user may add one for now", "wait 30s| add a at=2026-06-01 00:00| wait 1s| rows a ok|"},
    {"a one-shot runs again at a new time only",
     "job a at=2026-06-01 01:00| wait 2h| job a at=2026-06-01 01:00; command=1| "
     "job a at=2026-06-01 03:00| wait 2h| job a at=2026-06-01 01:00| wait 1h| rows a ok, ok|"},
    {"nor at a slot whose run is still waiting",
     "job a every=1h; overlap=queue; lock=x| job b schedule=@manual; lock=x; command=61m| "
     "run b| until 01:00| add a at=2026-06-01 01:00; overlap=queue; lock=x| wait 9m| rows a ok|"},
    {"a manual run uses up no one-shot",
     "job a at=2026-06-01 01:00| run a| wait 2h| rows a ok manual, ok|"},
    {"a job of at goes after its run",
     "add a at=2026-06-01 01:00; queue=a; command=1m| wait 2h| restart| wait 1h| rows a ok|"},
    {"a file that is briefly absent loses nothing",
     "job a every=1h| until 00:59| remove a| wait 2m| job a every=1h| wait 1s| starts a 01:01|"},
    {"slots that pass while a file is absent say so",
     "job a every=1m| remove a| wait 150s| job a every=1m| wait 1s| rows a missed, ok| "
     "why a not in any file|"},
    {"so does a one-shot that comes back too late",
     "job a at=2026-06-01 00:30| remove a| wait 1h| job a at=2026-06-01 00:30| wait 1s| "
     "rows a missed| why a came back to a file|"},
    {"a job that returns keeps its pause and has no missed past",
     "job a every=1h; catchup=all| pause a| remove a| wait 150m| restart| "
     "job a every=1h; catchup=all| state a paused| resume a| until 03:00| starts a 03:00|"},
    {"removal lets a run finish and skips those that wait",
     "job a every=1h; command=90m; overlap=queue| until 02:10| remove a| restart| wait 3h| "
     "rows a ok, skipped|"},
    {"a new reboot job waits for a boot",
     "job a schedule=@reboot| restart| wait 1h| starts| cut| start| wait 1h| crash| start| "
     "wait 1h| rows a ok boot|"},
    {"bounds include their ends",
     "job a every=1h; not_before=2026-06-01 02:30; not_after=2026-06-01 03:30| wait 9h| "
     "starts a 02:30, a 03:30|"},
    {"a disabled job has no slots",
     "job a every=1h; enabled=false; catchup=all| wait 150m| why a it has enabled: false| "
     "job a every=1h; catchup=all| wait 1h| rows a ok|"},
    {"a timed pause ends by itself", "job a every=1h| pause a 150m| "
                                     "why a paused by root since 00:00, until 02:30 (repairs). To "
                                     "resume it: aectl resume a| restart| "
                                     "until 03:01| rows a skipped*2, ok|"},
    {"a pause revokes a claim, and a manual run ignores it",
     "job a every=1h| wait 59m59s500ms| pause a| wait 1m| run a| wait 1s| "
     "rows a skipped, ok manual|"},
    {"another scheduler's slots are skipped",
     "job a every=1h| veto| wait 2h| rows a skipped*2| why a cron is running|"},
    {"defaults move slots without making a past",
     "job a schedule=0 9 * * *; catchup=once| until 08:00| defaults timezone=Europe/Paris| "
     "wait 24h| starts a 07:00|"},
    {"a run is adopted",
     "job a every=10s; command=45s:3| until 00:00:20| crash| wait 5s| start| until 00:00:59| "
     "starts a 00:00:10| "
     "why a failed with exit code 3 after 45s. Its output: aectl logs a --run 1|"},
    {"a run that ended meanwhile is recorded",
     "job a every=1h; command=1m| until 01:00| crash| wait 2m| start| wait 1s| rows a ok|"},
    {"a claim that never started is a late slot",
     "job a every=1h| wait 59m59s500ms| crash| wait 1m| start| wait 1s| rows a ok|"},
    {"a power cut loses a run and repeats nothing",
     "job a every=1h; command=1m; retry.attempts=2| until 01:00| cut| start| wait 9m| "
     "rows a lost| starts a 01:00| why a the host went down|"},
    {"even if the next daemon dies at once",
     "job a every=1h; command=1m| until 01:00:01| cut| start| crash| start| wait 9m| "
     "rows a lost| starts a 01:00|"},
    {"a drain interrupts and starts nothing",
     "job a every=1h; command=9h| job b every=2h| until 01:30| drain| wait 1h| "
     "rows a interrupted| starts a 01:00|"},
    {"on a full disk only recurring jobs go on",
     "job a every=1h| job b at=2026-06-01 00:30| disk full| until 02:30| "
     "starts a 01:00, a 02:00| why b until its start can be written| disk free| wait 1s| "
     "rows a ok, ok| starts b 02:30|"},
    {"a restart on a full disk repeats nothing",
     "job a every=1h; catchup=all| disk full| until 02:01| crash| start| wait 1m| disk free| "
     "starts a 01:00, a 02:00| rows a lost*2|"},
    {"nor after a pause ran out unrecorded",
     "job a every=1h| pause a 30m| disk full| until 01:01| crash| disk free| start| wait 1m| "
     "starts a 01:00| rows a lost|"},
    {"nor after a step back to before a retry",
     "job a every=1d; command=0:1; retry.attempts=2; retry.delay=9m| wait 24h1m| disk full| "
     "step -1h| wait 20m| crash| disk free| start| wait 2h| starts a 00:00, a 23:30|"},
    {"a damaged store repeats nothing",
     "job a every=1h; catchup=all| job b schedule=@manual; command=9h| run b| stall 2h| "
     "distrust| wait 1m| rows a lost*2| rows b running manual|"},
    {"a false start is tried again",
     "job a every=1h| misfires 2| until 01:01| starts a 01:00:00.300| misfires 8| until 02:09| "
     "rows a ok, error| why a could not start: no process could be made|"},
};

START_TEST(plays_as_written)
{
    script_play(&scenarios[_i]);
}
END_TEST

void lives_add(Suite *suite)
{
    suite_add_table(suite_case(suite, "lives"), plays_as_written, scenarios);
}
