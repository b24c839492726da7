/* clocks.c - changes of offset, steps, and slots that come late. */
#include "unit/engine/cases.h"
#include "unit/engine/script.h"

static const struct scenario scenarios[] = {
    {"a skipped time runs as the gap ends",
     "set 2026-03-28 12:00| wait 0| job a schedule=30 2 * * *; timezone=Europe/Berlin| "
     "wait 24h| starts a 01:00|"},
    {"a repeated time runs once, and an interval has no gap",
     "set 2026-10-24 23:50| job a schedule=30 2 * * *; timezone=Europe/Berlin| "
     "job b schedule=*/30 * * * *; timezone=Europe/Berlin| wait 3h| rows a ok| why a 00:30: ok| "
     "rows b ok, ok, ok, ok, ok, ok|"},
    {"the host's change of offset leaves a job in UTC alone",
     "zone Europe/London| set 2022-10-29 12:00| wait 0| "
     "job a schedule=30 1 * * *; timezone=UTC| wait 24h| starts a 01:30|"},
    {"Dublin is hourly throughout",
     "set 2025-03-29 23:30| wait 0| job a schedule=0 * * * *; timezone=Europe/Dublin| wait 3h| "
     "starts a 00:00, a 01:00, a 02:00|"},
    {"a visit to 2098 silences nothing",
     "job a schedule=0 9 * * *| set 2098-01-01 08:00| wait 2h| starts a 09:00| "
     "set 2026-06-01 01:00| wait 24h| starts a 09:00|"},
    {"nor does a boot in 2098",
     "job a schedule=0 9 * * *| cut| set 2098-01-01 08:00| start| wait 2h| starts a 09:00| cut| "
     "set 2026-06-01 01:00| start| wait 24h| starts a 09:00|"},
    {"a boot in 1970 repeats nothing",
     "job a schedule=0 1 * * *; catchup=once| job b schedule=0 1 * * *; catchup=all| "
     "until 01:01| forget| cut| set 1970-01-01 00:01| start| wait 1m| set 2026-06-01 01:02| "
     "wait 1h| starts| until 01:00| starts a 01:00, b 01:00|"},
    {"a small step back repeats nothing",
     "job a every=1m| until 00:01:01| step -2s| until 00:02| starts a 00:01, a 00:02|"},
    {"nor does one of two hours",
     "job a every=1h| until 03:30| forget| step -2h| until 04:00| starts a 04:00|"},
    {"a large step back runs only what never started",
     "job a every=1h| until 01:30| pause a 1h| until 05:30| forget| step -5h| until 06:00| "
     "starts a 02:00, a 06:00|"},
    {"a slot that waits unrecorded is not taken again after a step back",
     "job a every=6h; overlap=allow; lock=x| job b schedule=@manual; lock=x; command=5h| "
     "until 05:59| run b| disk full| until 06:01| step -4h| until 08:00| "
     "starts b 05:59, a 06:59|"},
    {"the host moves to London",
     "zone Europe/Paris| job a schedule=0 9 * * *| until 06:00| zone Europe/London| "
     "until 12:00| starts a 08:00|"},
    {"a move east makes no slot in the past",
     "job a schedule=0 9 * * *; catchup=once| until 08:00| zone Europe/Paris| until 12:00| "
     "rows a| until 08:00| starts a 07:00|"},
    {"nor does one while the daemon is down",
     "job a schedule=0 9 * * *; catchup=once| until 08:00| stop| zone Europe/Paris| start| "
     "until 12:00| rows a|"},
    {"a move drops no slot of a paused job",
     "job a every=100ms| pause a| wait 1550ms| zone Europe/Paris| resume a| rows a skipped*15|"},
    {"nor of a backlog",
     "job a every=1h; catchup=all; command=20m| sleep 03:30| wait 1m| stop| zone Europe/Paris| "
     "start| wait 1h| rows a ok catch-up, skipped*2, ok|"},
    {"nor one that is claimed",
     "job a every=50ms| wait 10ms| stall 45ms| zone Europe/Paris| wait 10ms| rows a ok|"},
    {"a short step forward runs a fixed time once",
     "job a schedule=30 0 * * *| job b schedule=30 * * * *| step 2h| wait 1m| starts a 02:00| "
     "why b the clock was stepped forward from 2026-06-01 00:00 to 2026-06-01 02:00|"},
    {"a long one does not", "job a schedule=30 0 * * *| step 4h| wait 1m| rows a missed|"},
    {"an interval keeps its slots across restarts",
     "job a every=6h| until 05:00| restart| until 07:00| crash| start| until 12:00| "
     "starts a 06:00, a 12:00|"},
    {"a one-shot outlasts a restart",
     "until 21:32| add a at=2026-06-02 00:07| until 23:00| restart| wait 2h| restart| wait 2d| "
     "starts a 00:07| state a done| why a It has no slots left.|"},
    {"the latest slot runs if it is under five minutes late",
     "job a every=1h| stop| until 02:04:59| start| wait 1s| rows a missed, ok|"},
    {"and not after that",
     "job a every=1h| stop| until 01:05| start| wait 1s| rows a missed| alerts missed| "
     "why a aecrond was not running from 2026-06-01 00:00 to 2026-06-01 01:05, and this job has "
     "catchup: none. To run it now: aectl run a|"},
    {"a stall overtakes a claim",
     "job a every=1m| until 00:00:59| stall 2m2s| wait 1s| rows a missed*2, ok| alerts| "
     "why a aecrond was held up|"},
    {"a claim that is a little late runs",
     "job a every=1m| until 00:00:59| stall 20s| wait 1s| starts a 00:01:19|"},
    {"three days down are one row",
     "job a schedule=* * * * *| crash| wait 3d| start| wait 1m| rows a missed*4319, ok, ok| "
     "why a (it was killed or crashed)|"},
    {"three days paused are one row",
     "job a schedule=* * * * *| pause a| wait 3d| state a paused| resume a| wait 1m| "
     "rows a skipped*4320, ok| alerts|"},
    {"jitter delays a catch-up run, across a restart",
     "job a every=1d; jitter=1h; catchup=once| until 12:00| forget| stop| until 2026-06-02 12:00| "
     "start| wait 1s| restart| wait 1h| starts a 12:55:25.423|"},
    {"jitter delays only the first run of a backlog",
     "job a every=1d; jitter=1h; catchup=all; catchup_within=9d; command=1m| until 12:00| forget| "
     "stop| until 2026-06-03 12:00| start| wait 2h| starts a 12:55:25.423, a 12:56:25.423|"},
    {"jitter does not make a catch-up run displace the next slot",
     "job a every=1d; jitter=1h; catchup=once| until 12:00| forget| stop| until 2026-06-03 00:00| "
     "start| wait 2h| rows a ok, ok catch-up, ok|"},
    {"jitter delays a reboot job, across a restart",
     "job a schedule=@reboot; jitter=1h| until 12:00| cut| start| wait 1s| crash| start| wait 1h| "
     "starts a 12:55:25.423|"},
    {"catch-up lets the host settle after each boot",
     "job a every=1d; catchup=once| cut| until 2026-06-02 12:00| start| wait 10s| "
     "why a is waiting until| cut| wait 1m| start| wait 1m| starts a 12:01:25|"},
    {"but not after a restart of the daemon",
     "job a every=1d; catchup=once| stop| until 2026-06-02 12:00| start| wait 1m| starts a 12:00|"},
    {"catchup once runs on waking",
     "until 23:00| job a schedule=30 8 * * *; catchup=once| sleep 12:30| wait 1h| "
     "starts a 12:30:15| why a 08:30 (catch-up): ok|"},
    {"unless that is too late",
     "job a every=1d; catchup=once; catchup_within=1h| sleep 2026-06-02 02:00| wait 1m| "
     "rows a missed| why a catchup: once with catchup_within|"},
    {"sleep is named",
     "job a schedule=0 2 * * *| until 01:00| sleep 08:00| wait 1s| step 1s| wait 1h| starts| "
     "why a missed: the host was suspended from 2026-06-01 01:00 to 2026-06-01 08:00|"},
    {"catchup all runs in order within its limit",
     "job a every=1h; catchup=all; catchup_within=3h; command=1m| sleep 05:30| until 06:02| "
     "rows a missed*2, ok catch-up, ok catch-up, ok catch-up, ok| "
     "why a too old for catchup_within|"},
    {"a backlog outlasts a restart",
     "job a every=1h; catchup=all; command=1m| sleep 03:30| wait 30s| crash| start| wait 10m| "
     "starts a 03:30:15, a 03:31:15, a 03:32:15|"},
    {"overdue jobs start a few at a time",
     "defaults catchup=once| job a every=1h; command=9s| job b every=1h; command=1h| "
     "job c every=1h; command=1h| job d every=1h; command=1h| job e every=1h; command=1h| "
     "job f every=1h; command=1h| sleep 01:30| wait 16s| "
     "why f late runs, which start a few at a time| wait 1m| "
     "starts a 01:30:15, b 01:30:15, c 01:30:15, d 01:30:15, e 01:30:24, f 01:30:45|"},
    {"a one-shot runs however late",
     "job a at=2026-06-01 01:00| job b at=2026-06-01 01:00; not_after=2026-06-02| cut| wait 9d| "
     "start| wait 1m| starts a 00:00:15| why b (the host restarted), and not_after has passed|"},
};

START_TEST(plays_as_written)
{
    script_play(&scenarios[_i]);
}
END_TEST

void clocks_add(Suite *suite)
{
    suite_add_table(suite_case(suite, "clocks"), plays_as_written, scenarios);
}
