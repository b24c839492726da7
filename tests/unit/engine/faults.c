/* faults.c - a job that stops working is reported, and one that works is not. */
#include "ae/simulated.h"
#include "engine/runs.h"
#include "job/judge.h"
#include "unit/engine/cases.h"
#include "unit/engine/script.h"
#include "unit/engine/world.h"

static const struct scenario scenarios[] = {
    {"ten lost slots make a job stuck, once, until it succeeds",
     "job a every=10s; command=1h| wait 109s| alerts| health a ok| wait 2s| alerts stuck| "
     "health a critical, stuck| why a is stuck: run 1 has been running| restart| wait 30m| alerts| "
     "health a critical, stuck| job a every=10s| kill a| wait 20s| alerts recovery| health a ok|"},
    {"so do one slot and five minutes",
     "job a every=2m; command=1h| until 00:06:59| alerts| wait 2s| alerts stuck|"},
    {"a daily job is stuck at its next slot",
     "job a every=1d; command=99h| wait 47h| alerts| wait 61m| alerts stuck|"},
    {"also behind a manual run that began after the slot was claimed",
     "job a every=1h; command=9h| wait 3599500ms| run a| wait 6m| alerts stuck|"},
    {"a job that always takes long is not stuck",
     "job a every=1m; command=20m| wait 30m| alerts stuck, recovery| restart| wait 9h| alerts|"},
    {"until a run takes twice as long",
     "job a schedule=@manual; command=20m| run a| until 00:30| job a every=1m; command=9h| "
     "until 01:10| alerts| wait 2m| alerts stuck|"},
    {"one long success is forgotten in the end",
     "job a schedule=@manual; command=20h| run a| wait 21h| job a every=1d| wait 70d| "
     "job a every=1h; command=99h| wait 15h| alerts stuck|"},
    {"a wait for a lock counts",
     "job b schedule=@manual; lock=x; command=9h| run b| job a every=1h; lock=x| until 02:01| "
     "alerts stuck| why a has been waiting| health b ok|"},
    {"so does a queued slot",
     "job a every=1h; overlap=queue; command=9h| until 02:01| alerts stuck|"},
    {"and a slot in a backlog",
     "job a every=1h; catchup=all; command=9h| stop| until 03:30| start| until 04:01| "
     "alerts stuck|"},
    {"and a slot that retries take",
     "job a every=1h; command=0:1; retry.attempts=99; retry.delay=7m| until 02:01| alerts stuck|"},
    {"and a lost trigger of after",
     "job a every=1h| job b after=a; command=9h| until 01:59| alerts| wait 2m| alerts stuck|"},
    {"runs that are always replaced are stuck",
     "job a every=10s; overlap=replace; command=1h| wait 3m| alerts stuck| why a is replaced|"},
    {"runs that pile up are stuck",
     "job a every=10s; overlap=allow; command=1h| wait 105s| alerts| wait 15s| alerts stuck| "
     "job a every=10s; overlap=allow| wait 5m| alerts| kill a| wait 20s| alerts recovery|"},
    {"one hung run among healthy ones is no pile",
     "job a every=1h; overlap=allow; command=99h| until 01:30| "
     "job a every=1h; overlap=allow; command=1m| wait 9h| alerts|"},
    {"a suspend does not make a run stuck",
     "job a every=1h; command=2m; notify.when=stuck| until 01:01| sleep 08:30| wait 1h| alerts|"},
    {"nor does a run that ended while the daemon was down",
     "job a every=1m; command=2s; notify.when=stuck| wait 61s| stop| wait 1h| start| wait 1m| "
     "alerts|"},
    {"notify.when can leave stuck out",
     "job a every=1m; command=1h; notify.when=failure,recovery| wait 30m| health a ok| wait 1h| "
     "alerts|"},
    {"a paused job is neither stuck nor critical",
     "job a every=1m; command=9h| wait 90s| pause a| wait 1h| alerts| "
     "job b schedule=@manual; command=0:1| run b| wait 1s| health b critical, failing| pause b| "
     "health b ok, failing| resume b| health b critical, failing|"},
    {"a pause with no end does not hold back stale",
     "job a every=1m; expect_success_within=10m| pause a| wait 11m| alerts stale| "
     "health a warning, stale|"},
    {"a timed pause does, and leaves the job time to succeed",
     "job a every=5m; expect_success_within=10m| pause a 61m| wait 30m| health a ok| restart| "
     "wait 2h| alerts|"},
    {"but only once between successes",
     "job a schedule=@manual; expect_success_within=10m| pause a 20m| wait 25m| pause a 20m| "
     "wait 19m| alerts| wait 2m| alerts stale|"},
    {"an after that names no job is a failure",
     "job b after=a| health b critical, no_parent| wait 11s| alerts failure| restart| wait 1h| "
     "alerts| job a every=1d| health b ok| wait 11s| alerts recovery| remove a| wait 11s| "
     "alerts failure| job b every=1d| alerts recovery|"},
    {"a parent that is briefly absent is not",
     "job b after=a| wait 1s| job a every=1d| wait 1m| remove a| wait 1s| job a every=2d| restart| "
     "wait 1m| alerts|"},
    {"a zone that has gone is a failure",
     "job a schedule=0 1 * * *; timezone=No/Where| alerts failure| health a critical, no_zone| "
     "restart| job a schedule=0 1 * * *| alerts recovery| health a ok|"},
    {"a failed job of at stays for three days",
     "add a at=2026-06-01 01:00; queue=a; command=0:1; notify.after_failures=3| wait 2h| "
     "alerts failure| restart| wait 2d| health a critical, failing| wait 1d| health a absent|"},
    {"a retry that never starts fails its slot",
     "add a at=2026-06-01 01:00; queue=a; command=0:1; retry.attempts=3; retry.delay=1h; "
     "not_after=2026-06-01 01:30| wait 3h| alerts missed, failure| health a critical, failing| "
     "wait 4d| health a absent|"},
    {"a one-shot whose conditions are never met has failed",
     "add a at=2026-06-01 01:00; queue=a; require.command=true; require.wait=1m| conditions unmet| "
     "wait 2h| alerts failure| health a critical, failing| wait 3d| health a absent|"},
    {"so has one that is missed while the daemon is down",
     "add a at=2026-06-01 01:00; queue=a; not_after=2026-06-01 01:30| stop| wait 2h| start| wait "
     "1m| "
     "alerts missed| health a critical, failing| wait 3d| health a absent|"},
    {"a wait for a lock ends at not_after",
     "job b schedule=@manual; lock=x; command=9h| run b| "
     "job a at=2026-06-01 01:00; lock=x; not_after=2026-06-01 01:30| until 01:29| alerts| wait 2m| "
     "alerts missed| health a critical, failing|"},
    {"ten lost triggers of after make a job stuck",
     "job a every=5s| job b after=a; command=1h| wait 52s| alerts| wait 5s| alerts stuck|"},
    {"a job that is stuck on a retry says when that is due",
     "job a every=1s; command=0:1; retry.attempts=9; retry.delay=1h| wait 20s| "
     "why a is a retry that is not due for another|"},
    {"a failed job of at goes once it is run with success",
     "add a at=2026-06-01 01:00; queue=a; command=0:10| wait 2h| run a| wait 1s| "
     "alerts failure, recovery| health a absent|"},
};

START_TEST(plays_as_written)
{
    script_play(&scenarios[_i]);
}
END_TEST

static const struct {
    enum result reported;
    int exit_code;
    enum probe_verdict verdict;
} probes[] = {
    {RESULT_OK, 0, PROBE_MET},          {RESULT_OK, 1, PROBE_UNMET},
    {RESULT_OK, 126, PROBE_BROKEN},     {RESULT_OK, 127, PROBE_BROKEN},
    {RESULT_TIMEOUT, -1, PROBE_BROKEN}, {RESULT_ERROR, -1, PROBE_BROKEN},
    {RESULT_KILLED, -1, PROBE_UNMET},   {RESULT_LOST, -1, PROBE_UNMET},
    {RESULT_SKIPPED, -1, PROBE_TAKEN},  {RESULT_WAITING, -1, PROBE_LEFT},
};

START_TEST(a_probe_that_cannot_run_is_no_false_condition)
{
    ck_assert_int_eq(judge_probe(probes[_i].reported, probes[_i].exit_code), probes[_i].verdict);
}
END_TEST

static const struct {
    const char *keys;
    bool killed;
    const char *reason;
} survivals[] = {
    {"schedule=@manual; command=1h; timeout=1m", false,
     "it ran for longer than its timeout; some survive"},
    {"schedule=@manual; command=1h", true, "a user killed it; some survive"},
};

START_TEST(processes_that_survive_a_kill_are_in_the_reason)
{
    struct world world;

    world_init(&world, zones_new(), (struct wall){DAY_MS});
    world_start(&world);
    struct entry *entry = world_put(&world, OWNER_ADMIN, "a", survivals[_i].keys, 1);
    int64_t id = world_trigger(&world.engine, entry, TRIGGER_MANUAL);
    aeSimulateRun(world.loop, SECOND_MS);
    LIST_FIRST_ITEM(&world.processes, struct process, link)->result.message = "some survive";
    if (survivals[_i].killed)
        runs_kill(&world.engine, entry, 0, "a user killed it");
    aeSimulateRun(world.loop, HOUR_MS);
    ck_assert_str_eq(disk_row(&world.disk, id)->reason, survivals[_i].reason);
    world_destroy(&world);
    zones_free(world.zones);
}
END_TEST

void faults_add(Suite *suite)
{
    TCase *tcase = suite_case(suite, "faults");

    suite_add_table(tcase, plays_as_written, scenarios);
    suite_add_table(tcase, a_probe_that_cannot_run_is_no_false_condition, probes);
    suite_add_table(tcase, processes_that_survive_a_kill_are_in_the_reason, survivals);
}
