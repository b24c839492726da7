/* triggers.c - on_calendar, repeat_after, after_boot, takeovers and excepted dates. */
#include "unit/engine/cases.h"
#include "unit/engine/script.h"

#define TAKEN "unit=a.service; timer=a.timer; "

static const struct scenario scenarios[] = {
    {"a calendar event catches up like any schedule",
     "job a on_calendar=Mon..Fri 09:00; catchup=once| until 09:01| starts a 09:00| stop| wait 7d| "
     "set 2026-06-08 12:00| start| wait 1m| rows a ok, missed*4, ok catch-up|"},
    {"a repeat counts from when the job was first seen, and then from each end",
     "job a repeat_after=1h; command=10m| why a Next: 01:00| until 03:30| "
     "starts a 01:00, a 02:10, a 03:20|"},
    {"restarts do not move a repeat",
     "job a repeat_after=1h; command=10m| wait 40m| restart| until 01:05| crash| until 01:30| "
     "start| wait 10m| cut| start| until 02:15| starts a 01:00, a 02:10|"},
    {"a repeat that came due in downtime runs once",
     "job a repeat_after=1h| stop| until 05:30| start| until 06:40| starts a 05:30, a 06:30| "
     "rows a ok repeat, ok repeat|"},
    {"after a boot it lets the host settle",
     "job a repeat_after=1h| cut| until 05:30| start| wait 5m| starts a 05:30:15|"},
    {"a manual run puts off the repeat",
     "job a repeat_after=1h; command=5m| wait 30m| run a| until 01:40| starts a 00:30, a 01:35|"},
    {"a repeat counts from the last attempt",
     "job a repeat_after=1h; command=1m:11; retry.attempts=2; retry.delay=9m| until 02:15| "
     "starts a 01:00, a 01:10, a 02:11|"},
    {"a repeat waits for the end of a pause",
     "job a repeat_after=1h| pause a 150m| until 02:40| starts a 02:30| window a| wait 2h| starts| "
     "unwindow a| wait 1m| starts a 04:40|"},
    {"a repeat that is vetoed is skipped and comes again",
     "job a repeat_after=1h| veto| until 02:30| rows a skipped repeat, skipped repeat|"},
    {"a new interval counts from the same end",
     "job a repeat_after=1h| until 01:10| job a repeat_after=20m| until 01:30| "
     "starts a 01:00, a 01:20|"},
    {"the first repeat counts from last_run",
     "job a repeat_after=1h; last_run=2026-05-31 23:20| until 01:30| starts a 00:20, a 01:20|"},
    {"a step back does not silence a repeat",
     "job a repeat_after=1h| step -48h| wait 61m| starts a 01:00|"},
    {"a repeat with no record does not run twice",
     "job a repeat_after=1h| disk full| until 01:10| starts a 01:00| crash| disk free| start| "
     "wait 20m| starts| rows a lost repeat| wait 1h| rows a lost repeat, ok repeat|"},
    {"nor does one that followed a run whose end has no record",
     "job a repeat_after=1h; command=10m| until 01:05| disk full| until 02:30| "
     "starts a 01:00, a 02:10| crash| disk free| start| wait 20m| starts|"},
    {"a hung repeat is stuck",
     "job a repeat_after=10m; command=9h| until 00:19| alerts| until 00:21| alerts stuck|"},
    {"a repeat keeps within its bounds",
     "job a repeat_after=1h; not_before=2026-06-01 03:00; not_after=2026-06-01 04:30| wait 9h| "
     "starts a 03:00, a 04:00|"},
    {"a calendar event puts off the repeat beside it",
     "job a on_calendar=01:30; repeat_after=1h| until 02:40| starts a 01:00, a 01:30, a 02:30|"},
    {"after_boot runs once for each boot",
     "job a after_boot=15m| wait 1h| starts| cut| start| why a Next: 01:15| wait 5m| restart| "
     "wait 5m| crash| start| wait 1h| restart| wait 1h| starts a 01:15| rows a ok boot| cut| "
     "start| wait 1h| starts a 03:25|"},
    {"the boot's run comes late if the daemon was down",
     "job a after_boot=15m| cut| start| stop| wait 1h| start| wait 1h| starts a 01:00|"},
    {"a step of the clock does not move the boot's run",
     "job a after_boot=15m| cut| start| wait 5m| step 5h| wait 5m| step -1h| wait 1h| "
     "starts a 04:15|"},
    {"a delay of 0 runs at the boot", "job a after_boot=0| cut| start| wait 1m| starts a 00:00|"},
    {"the wait for the boot's run costs the schedule no slot",
     "job a every=10m; after_boot=25m| cut| start| until 00:31| "
     "starts a 00:10, a 00:20, a 00:25, a 00:30|"},
    {"an overdue repeat waits for the boot's run",
     "job a repeat_after=1h; after_boot=15m| cut| until 05:00| start| until 06:20| "
     "starts a 05:15, a 06:15|"},
    {"a job that is added within the delay has its run",
     "cut| start| wait 5m| job a after_boot=15m| job b after_boot=1m| wait 1h| starts a 00:15|"},
    {"the boot's run waits for as long as its timer delays it, whatever require.wait says",
     "job a after_boot=5m; every=10m; unit=a.service; require.wait=0; require.ac_power=true| "
     "timer pending| cut| start| wait 30h| alerts| starts| timer stopped| wait 1m| starts a "
     "06:00:05|"},
    {"a takeover makes the run that the timer owes, once",
     "timer pending| job a " TAKEN "after_boot=0| wait 1h| restart| wait 1h| starts| timer owing| "
     "wait 1h| restart| wait 1h| rows a ok takeover|"},
    {"a takeover stands for the last slot, or else for that of the boot at 23:00",
     "until 02:30| timer owing| job a " TAKEN "after_boot=5m| job b " TAKEN "every=1h| "
     "wait 1m| slots a 1 23:05 ok| slots b 1 02:00 ok|"},
    {"a takeover with nothing to run leaves no entry",
     "timer pending| job a " TAKEN "after_boot=0| wait 1m| timer active| wait 1m| timer owing| "
     "wait 1h| rows a|"},
    {"a takeover outlasts a pause and a crash",
     "timer owing| window a| job a " TAKEN "after_boot=0| wait 1h| crash| start| wait 1h| starts| "
     "unwindow a| wait 1m| starts a 02:00|"},
    {"a job that comes back takes over again",
     "job a " TAKEN "every=1d| wait 1h| remove a| wait 1h| timer owing| job a " TAKEN "every=1d| "
     "wait 1m| rows a ok takeover|"},
    {"a slot is not lost to a takeover that waits",
     "timer pending| job a " TAKEN "every=1h| until 01:10| timer stopped| wait 1m| rows a ok|"},
    {"a takeover that waits is not in the way of a manual run",
     "timer pending| job a " TAKEN "every=1d| wait 1m| run a| wait 1m| starts a 00:01| "
     "timer owing| wait 1m| rows a ok takeover, ok manual|"},
    {"nor is a slot that waits for its timer",
     "timer pending| job a every=1h; unit=a.service| until 01:10| run a| wait 1m| starts a 01:10| "
     "timer stopped| wait 1m| rows a ok, ok manual|"},
    {"a takeover that waits ends with the boot, which has a run of its own",
     "timer pending| job a " TAKEN "after_boot=0| wait 1m| cut| start| wait 1m| timer owing| "
     "wait 1m| rows a ok boot|"},
    {"a takeover comes after the catch-up, and costs it nothing",
     "wait 10m| job a " TAKEN "every=1h; catchup=once; last_run=2026-05-31 20:00| wait 5m| "
     "rows a ok catch-up|"},
    {"a takeover that does not run leaves the repeat alone",
     "job a " TAKEN "repeat_after=1h; last_run=2026-05-31 23:20| until 00:30| starts a 00:20|"},
    {"the first repeat counts from the timer's run before the job was added",
     "triggered| wait 40m| job a " TAKEN "repeat_after=1h| until 01:30| starts a 01:00|"},
    {"and from its run since",
     "timer active| job a " TAKEN "repeat_after=1h| until 00:10| triggered| until 01:05| "
     "timer stopped| until 01:30| starts a 01:10| rows a skipped repeat, ok repeat|"},
    {"a repeat that is left to a timer with no new run does not come again at once",
     "timer active| triggered| job a " TAKEN "repeat_after=1h| until 02:30| "
     "rows a skipped repeat, skipped repeat|"},
    {"a slot waits for its timer until the next slot",
     "timer pending| job a every=1h; unit=a.service; require.wait=0; require.ac_power=true| "
     "until 02:30| timer stopped| wait 1m| rows a skipped, ok|"},
    {"excepted slots are not missed",
     "job a schedule=0 9 * * *; except=2026-06-02..2026-06-04| stop| wait 6d| start| wait 1m| "
     "rows a missed*3|"},
    {"a slot that a new holiday moves into the past is missed",
     "job a schedule=0 9 3 * *; except=2026-01-01; except_move=earlier| until 2026-06-02 18:00| "
     "job a schedule=0 9 3 * *; except=2026-06-03; except_move=earlier| wait 2d| "
     "slots a 2 09:00 missed| alerts missed|"},
    {"also by a calendar of the settings",
     "defaults calendars=off=2026-01-01| job a schedule=0 9 3 * *; except=off; "
     "except_move=earlier| "
     "until 2026-06-02 18:00| defaults calendars=off=2026-06-03| wait 2d| slots a 2 09:00 missed|"},
    {"but not one that ran before its time of day was changed",
     "job a schedule=0 9 3 * *; except=2026-06-03; except_move=earlier| until 2026-06-02 18:00| "
     "job a schedule=0 10 3 * *; except=2026-06-03; except_move=earlier| wait 2d| "
     "slots a 2 09:00 ok|"},
    {"a repeat waits out an excepted date",
     "job a repeat_after=20h; except=2026-06-02| wait 36h| why a Today is one of its excepted| "
     "wait 13h| starts a 20:00, a 00:00|"},
    {"an excepted date drops @reboot, but not a one-shot",
     "defaults except=2026-06-01| job a schedule=@reboot| job b at=2026-06-01 01:00| cut| start| "
     "wait 2h| starts b 01:00|"},
    {"a missing calendar stops its job until the settings have it",
     "job a every=1h; except=off| job b repeat_after=1h; except=off| wait 150m| starts| "
     "alerts failure, failure| health a critical, no_calendar| remove b| "
     "defaults calendars=off=2031-01-01| until 03:01| alerts recovery| rows a ok|"},
    {"a user's job gets the calendars of the settings",
     "defaults calendars=off=2026-06-01..2026-06-02| add a@1000 schedule=0 9 * * *; except=off| "
     "wait 3d| rows a@1000 ok| health a@1000 ok|"},
    {"holidays that run out are a warning until there are more",
     "defaults calendars=off=2026-06-02| job a schedule=0 9 1 1 *; except=off| wait 47h| "
     "health a ok| wait 2h| health a warning, holidays_over| alerts| "
     "why a the calendar off has run out: its last date was 2026-06-02| "
     "defaults calendars=off=2027-01-01| wait 1s| health a ok|"},
};

START_TEST(plays_as_written)
{
    script_play(&scenarios[_i]);
}
END_TEST

void triggers_add(Suite *suite)
{
    suite_add_table(suite_case(suite, "triggers"), plays_as_written, scenarios);
}
