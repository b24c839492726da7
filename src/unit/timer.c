/* A timer and a job have different random delays, so at a handover either may come to a run first.
 * If the job is first, the run is not skipped until the timer has triggered: should the timer be
 * stopped before that, the job makes the run. If the timer was first, the run is skipped even
 * though the timer has been stopped since. systemd forgets a timer once it is stopped, but for the
 * stamp of a persistent one, so then the journal tells what the timer has done.
 *
 * A takeover (engine/relative/relative.h) has the burden of proof reversed: it starts only if the
 * journal shows that the timer was stopped with a run pending. */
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

/* An entry has the time at which journald got to it, which may be this much too late. */
#define JOURNAL_LAG_MS (2 * SECOND_MS)

struct timer_case {
    const struct unit_request *request;
    struct unit_properties unit, timer;
    struct timer_past past; /* zeroed until read_past() */
};

static int64_t ms_of(uint64_t us)
{
    return (int64_t)(us / 1000);
}

/* Any active timer that triggers the unit counts, unless the job names one that exists. A mistyped
 * name would otherwise let the job run beside the real timer. */
static bool find_timer(struct manager *manager, struct timer_case *known, struct error *err)
{
    const struct unit_request *request = known->request;

    if (!manager_read_unit_patiently(manager, request->timer, &known->timer, err))
        return false;
    bool is_chosen = request->timer_is_named && strcmp(known->timer.load_state, "not-found") != 0;
    if ((!is_chosen || request->repeat_after_ms) &&
        !manager_read_unit_patiently(manager, request->unit, &known->unit, err))
        return false;
    for (size_t i = 0; !is_chosen && i < PROPERTY_TIMERS_MAX && known->unit.timers[i][0]; i++) {
        struct unit_properties other = {0};
        if (!manager_read_unit_patiently(manager, known->unit.timers[i], &other, err))
            return false;
        if (!properties_is_stopped(&other)) {
            known->timer = other;
            break;
        }
    }
    return true;
}

static void read_past(struct timer_case *known)
{
    known->past = journal_read_past(known->request->system, known->request->unit, known->timer.id);
}

/* A time that is still to come is from before the clock was set back. */
static struct wall if_past(uint64_t us)
{
    return (struct wall){ms_of(us) > clock_wall().ms ? 0 : ms_of(us)};
}

static struct wall last_trigger(const struct timer_case *known)
{
    struct wall last = wall_latest(if_past(known->timer.last_trigger_us),
                                   known->past.unit_started_before_stop.wall);

    return wall_latest(last, timer_stamp_read(known->request->system, known->timer.id));
}

/* What a repeat counts from. An active timer counts from any run of the unit, as the job does. */
static struct wall last_run(const struct timer_case *known)
{
    struct wall last = last_trigger(known);

    if (known->request->trigger == TRIGGER_TAKEOVER)
        last = wall_latest(last, known->past.unit_started.wall);
    else if (properties_is_stopped(&known->timer))
        return last;
    return wall_latest(last, if_past(known->unit.ended_us));
}

/* The run that the repeat counts from may have a later time in the journal than the job has. */
static bool has_run_repeat(const struct timer_case *known)
{
    int64_t interval_ms = known->request->repeat_after_ms;

    return last_run(known).ms - MIN(interval_ms / 2, JOURNAL_LAG_MS) >
           known->request->slot.ms - interval_ms;
}

/* For a slot from before the boot, systemd gives the boot as the timer's next elapse. */
static bool is_delaying_slot(const struct timer_case *known)
{
    const struct unit_properties *timer = &known->timer;
    struct wall slot = known->request->slot;

    return strcmp(timer->sub_state, "waiting") == 0 && timer->next_calendar_us &&
           ms_of(timer->next_calendar_us) <= wall_latest(slot, clock_wall()).ms &&
           last_trigger(known).ms < slot.ms;
}

static bool is_delaying_boot(const struct timer_case *known)
{
    const struct unit_properties *timer = &known->timer;

    return known->request->after_boot_ms >= 0 && strcmp(timer->sub_state, "elapsed") != 0 &&
           timer->first_delay.exists &&
           (!timer->last_trigger_mono_us ||
            timer->first_delay.ends_us > timer->last_trigger_mono_us);
}

/* Of an active timer. */
static bool has_yet_to_run(const struct timer_case *known)
{
    switch (known->request->trigger) {
    case TRIGGER_TAKEOVER:
        return is_delaying_boot(known) || is_delaying_slot(known);
    case TRIGGER_BOOT:
        return is_delaying_boot(known);
    case TRIGGER_REPEAT:
        return strcmp(known->timer.sub_state, "waiting") == 0 && known->timer.next_mono_us &&
               !has_run_repeat(known);
    default:
        return trigger_is_scheduled(known->request->trigger) && is_delaying_slot(known);
    }
}

/* A timer that is handed back after a slot, and does not make up for it, leaves it to the job. Of
 * a slot before the boot, the journal may have lost the run. */
static bool came_after_slot(struct timer_case *known)
{
    const struct unit_request *request = known->request;

    if (!trigger_is_scheduled(request->trigger) ||
        if_past(known->timer.activated_us).ms <= request->slot.ms ||
        if_past(known->timer.last_trigger_us).ms >= request->slot.ms ||
        clock_wall().ms - request->slot.ms > clock_mono().ms)
        return false;
    read_past(known);
    return known->past.unit_started.wall.ms < request->slot.ms;
}

/* Did `start` come after the timer's first delay was over? A masked timer does not tell that. */
static bool follows_first_delay(const struct timer_case *known, struct logged_time start)
{
    const struct first_delay *delay = &known->timer.first_delay;
    int64_t ends_ms = delay->exists ? ms_of(delay->length_us) : known->request->after_boot_ms;

    if (delay->is_from_activation)
        ends_ms += known->past.timer_started.mono.ms - MIN(ends_ms, JOURNAL_LAG_MS);
    return start.mono.ms && start.mono.ms >= ends_ms;
}

static bool was_stopped_delaying_boot(const struct timer_case *known)
{
    return known->request->after_boot_ms >= 0 && known->past.timer_started.mono.ms &&
           !follows_first_delay(known, known->past.unit_started);
}

/* A timer that outlasted its longest delay and made no run did not have this slot. */
static bool was_stopped_delaying_slot(const struct timer_case *known)
{
    const struct timer_past *past = &known->past;
    const struct unit_properties *timer = &known->timer;
    int64_t slot_ms = known->request->slot.ms;
    int64_t longest_ms = MAX(ms_of(timer->random_us), known->request->jitter_ms) +
                         ms_of(timer->accuracy_us) + JOURNAL_LAG_MS;

    return past->timer_started.wall.ms < slot_ms && past->timer_stopped.wall.ms >= slot_ms &&
           past->timer_stopped.wall.ms - slot_ms <= longest_ms && last_run(known).ms < slot_ms;
}

/* Of a stopped timer. A slot that is on time cannot have been overtaken, and is spared the search.
 */
static bool has_left_nothing(struct timer_case *known)
{
    const struct unit_request *request = known->request;

    if (request->trigger == TRIGGER_TAKEOVER)
        journal_settle();
    if (!trigger_is_scheduled(request->trigger) || clock_wall().ms - request->slot.ms > ON_TIME_MS)
        read_past(known);
    switch (request->trigger) {
    case TRIGGER_TAKEOVER:
        return !known->past.timer_stopped.mono.ms ||
               !(was_stopped_delaying_boot(known) || was_stopped_delaying_slot(known));
    case TRIGGER_BOOT:
        return request->after_boot_ms >= 0 &&
               follows_first_delay(known, known->past.unit_started_before_stop);
    case TRIGGER_REPEAT:
        return has_run_repeat(known);
    default:
        return trigger_is_scheduled(request->trigger) && last_trigger(known).ms >= request->slot.ms;
    }
}

static bool judge_timer(struct timer_case *known, struct run_status *report)
{
    const struct unit_request *request = known->request;
    const char *name = known->timer.id;

    if (properties_is_stopped(&known->timer)) {
        if (has_left_nothing(known))
            verdict_say(report, END_UNIT_SKIPPED, "%s was last triggered %s", name,
                        trigger_is_scheduled(request->trigger) ? "at or after this slot"
                                                               : "in place of this run");
    } else if (has_yet_to_run(known)) {
        verdict_say(report, END_UNIT_PENDING, "%s is active, and has yet to run this slot", name);
    } else if (!came_after_slot(known)) {
        verdict_say(report, END_UNIT_SKIPPED,
                    "%s is active, and %s is left to it; to have aecrond run it: systemctl %s"
                    "disable --now %s",
                    name, request->unit, request->system ? "" : "--user ", name);
    }
    report->unit_ran = last_run(known);
    return report->message[0];
}

bool timer_takes_slot(const struct unit_request *request, struct run_status *report)
{
    struct manager manager = {.system = request->system};
    struct timer_case known = {.request = request};
    struct error err;
    bool found;

    while ((found = find_timer(&manager, &known, &err)) && trigger_is_scheduled(request->trigger) &&
           is_delaying_slot(&known) && llabs(clock_wall().ms - request->slot.ms) < LINGER_MS)
        poll(NULL, 0, LOOK_EVERY_MS);
    manager_destroy(&manager);
    /* With no systemd there is nothing to take over, and the job's first slot has the error. */
    if (!found)
        verdict_say(report, request->trigger == TRIGGER_TAKEOVER ? END_UNIT_SKIPPED : END_ERROR,
                    "cannot start %s: %s", request->unit, err.text);
    return !found || judge_timer(&known, report);
}
