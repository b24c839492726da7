/* A timer and a job may have different random delays, so at a handover either may come to a slot
 * first. If the timer was first, its last trigger is not before the slot, and the slot is skipped
 * even though the timer has been stopped since. Only a persistent timer keeps its last trigger once
 * it is stopped, so for the others the journal tells. If the job is first, the slot is not skipped
 * until the timer has triggered: should the timer be stopped before that, the job runs the slot. */
#include "unit/timer.h"

#include <poll.h>
#include <stdio.h>

#include "base/mem.h"
#include "sys/clock.h"
#include "sys/timer_stamp.h"
#include "unit/journal.h"
#include "unit/manager.h"
#include "unit/verdict.h"

/* A timer with no delay triggers at the same moment as the job, and is given this long. */
#define LINGER_MS (2 * SECOND_MS)
#define LOOK_EVERY_MS 100
#define ON_TIME_MS 100

/* With no `timer` in the job, any active timer that triggers the unit counts. */
static bool find_timer(struct manager *manager, const struct unit_request *request,
                       struct unit_properties *timer, struct error *err)
{
    struct unit_properties unit = {0};

    if (!request->timer_is_named &&
        !manager_read_unit_patiently(manager, request->unit, &unit, err))
        return false;
    for (size_t i = 0; i < PROPERTY_TIMERS_MAX && unit.timers[i][0]; i++) {
        if (!manager_read_unit_patiently(manager, unit.timers[i], timer, err))
            return false;
        if (!properties_is_stopped(timer))
            return true;
    }
    return manager_read_unit_patiently(manager, request->timer, timer, err);
}

static bool has_run_slot(const struct unit_request *request, const struct unit_properties *timer)
{
    struct wall last = {(int64_t)(timer->last_trigger_us / 1000)};

    if (last.ms > clock_wall().ms)
        last.ms = 0;
    last = wall_latest(last, timer_stamp_read(request->system, timer->id));
    return request->slot.ms && last.ms >= request->slot.ms;
}

/* For a slot from before the boot, systemd gives the boot as the timer's next elapse. */
static bool is_about_to_run_slot(const struct unit_request *request,
                                 const struct unit_properties *timer)
{
    return request->slot.ms && strcmp(timer->sub_state, "waiting") == 0 &&
           timer->next_calendar_us &&
           timer->next_calendar_us / 1000 <=
               (uint64_t)wall_latest(request->slot, clock_wall()).ms &&
           !has_run_slot(request, timer);
}

/* A job that is on time cannot have been overtaken, and is spared the search. */
static bool ran_slot_and_stopped(const struct unit_request *request,
                                 const struct unit_properties *timer)
{
    return request->slot.ms && clock_wall().ms - request->slot.ms > ON_TIME_MS &&
           journal_shows_start_then_stop(request->system, request->slot, request->unit, timer->id);
}

static bool judge_timer(const struct unit_request *request, const struct unit_properties *timer,
                        struct run_status *report)
{
    if (is_about_to_run_slot(request, timer)) {
        report->exit_code = 1;
        verdict_say(report, END_EXITED, "%s is active, and has yet to run this slot", timer->id);
    } else if (!properties_is_stopped(timer)) {
        verdict_say(report, END_UNIT_SKIPPED,
                    "%s is active, and %s is left to it; to have aecrond run it: systemctl %s"
                    "disable --now %s",
                    timer->id, request->unit, request->system ? "" : "--user ", timer->id);
    } else if (has_run_slot(request, timer) || ran_slot_and_stopped(request, timer)) {
        verdict_say(report, END_UNIT_SKIPPED, "%s was last triggered at or after this slot",
                    timer->id);
    }
    return report->message[0];
}

bool timer_takes_slot(const struct unit_request *request, struct run_status *report)
{
    struct manager manager = {.system = request->system};
    struct unit_properties timer;
    struct error err;
    bool found;

    while ((found = find_timer(&manager, request, &timer, &err)) &&
           is_about_to_run_slot(request, &timer) &&
           llabs(clock_wall().ms - request->slot.ms) < LINGER_MS)
        poll(NULL, 0, LOOK_EVERY_MS);
    manager_destroy(&manager);
    if (!found)
        verdict_say(report, END_ERROR, "cannot start %s: %s", request->unit, err.text);
    return !found || judge_timer(request, &timer, report);
}
