#include "job/job.h"

#include "base/hash.h"
#include "base/text.h"
#include "job/except.h"
#include "schedule/timespec.h"
#include "schedule/words.h"

static void *member(struct job *job, enum field_id id)
{
    return (char *)job + fields[id].offset;
}

static bool has_sandbox_switch(const char *def)
{
    const char *value = def_get(def, FIELD_SANDBOX);

    return value && *value;
}

void job_unpack(struct job *job, const char *def)
{
    *job = job_defaults;
    DEF_EACH (item, def) {
        enum field_id id = item_field(item);
        const char *value = item_value(item);
        if (field_implies_sandbox(id) && *value && !has_sandbox_switch(def))
            job->sandbox.enabled = true;
        if (fields[id].flags & FIELD_LIST) {
            struct values *values = member(job, id);
            values->first = values->first ? values->first : item;
            values->count += *value || id == FIELD_ARGV;
        } else if (fields[id].type == TYPE_TEXT || fields[id].type == TYPE_INSTANT) {
            *(const char **)member(job, id) = *value ? value : NULL;
        } else {
            *(int64_t *)member(job, id) = field_number(id, value);
        }
    }
    /* Hosts in different zones would disagree on the slots, and run them all. */
    if (job->cluster && !job->timezone)
        job->timezone = "UTC";
}

static bool add_expressions(const struct job *job, struct zones *zones, uint64_t seed,
                            struct schedule *schedule, enum field_id *culprit, struct error *err)
{
    *culprit = FIELD_SCHEDULE;
    VALUES_EACH (expression, job->schedule) {
        if (!schedule_add(schedule, expression, seed, err))
            return false;
    }
    *culprit = FIELD_ON_CALENDAR;
    VALUES_EACH (event, job->on_calendar) {
        if (!schedule_add_event(schedule, event, zones, err))
            return false;
    }
    if (job->on_calendar.count && !job->timezone)
        schedule_adopt_zone(schedule);
    return true;
}

static bool add_instants(const struct job *job, struct schedule *schedule, enum field_id *culprit,
                         struct error *err)
{
    const struct {
        enum field_id id;
        const char *text;
        struct wall *instant;
    } instants[] = {
        {FIELD_AT, job->at, &schedule->at},
        {FIELD_LAST_RUN, job->last_run, &(struct wall){0}},
        {FIELD_NOT_BEFORE, job->not_before, &schedule->not_before},
        {FIELD_NOT_AFTER, job->not_after, &schedule->not_after},
    };

    for (size_t i = 0; i < sizeof(instants) / sizeof(instants[0]); i++) {
        *culprit = instants[i].id;
        if (instants[i].text &&
            !timespec_parse_absolute(instants[i].text, schedule->zone, instants[i].instant, err))
            return false;
    }
    /* The epoch itself must not pass for "no end". No slot lies at it, or before. */
    if (job->not_after && !schedule->not_after.ms)
        schedule->not_after.ms = -1;
    return true;
}

static bool thin_out(const struct job *job, struct schedule *schedule, enum field_id *culprit,
                     struct error *err)
{
    schedule->move =
        (job->except_move == EXCEPT_MOVE_LATER) - (job->except_move == EXCEPT_MOVE_EARLIER);
    if (!except_gather(job, &schedule->excepted, culprit, err))
        return false;
    if (job->every_nth <= 1)
        return true;
    *culprit = FIELD_EVERY_NTH;
    if (schedule->kind >= SCHEDULE_CRON && !job->not_before)
        return error_set(err, "it counts from not_before; set that to the date of a first slot");
    return schedule_keep_nth(schedule, (int)job->every_nth, err);
}

bool job_schedule(const struct job *job, struct zones *zones, uint64_t seed,
                  struct schedule *schedule, enum field_id *culprit, struct error *err)
{
    const struct zone *zone = zones_get(zones, job->timezone, err);

    *culprit = FIELD_TIMEZONE;
    if (!zone)
        return false;
    schedule_init(schedule, zone);
    if (!add_expressions(job, zones, seed, schedule, culprit, err) ||
        !add_instants(job, schedule, culprit, err))
        return false;
    if (job->at)
        schedule->kind = SCHEDULE_ONCE;
    if (job->every_ms) {
        schedule->kind = SCHEDULE_EVERY;
        schedule->every_ms = job->every_ms;
    }
    return thin_out(job, schedule, culprit, err);
}

uint64_t job_seed(uint64_t host_seed, uint32_t owner, const char *name)
{
    return hash_text(hash_number(host_seed, owner), name);
}

static void add_joined(struct buf *out, struct values values, const char *between)
{
    const char *separator = "";

    VALUES_EACH (value, values) {
        buf_add_str(out, separator);
        buf_add_str(out, value);
        separator = between;
    }
}

/* Append after_boot and repeat_after. `start` is where the text of the triggers began. */
static void add_relative(struct buf *out, size_t start, const struct job *job, const char *joint,
                         const char *previous)
{
    if (job->after_boot_ms >= 0)
        buf_printf(out, "%s%s after boot", out->len > start ? joint : "",
                   duration_text(job->after_boot_ms).text);
    if (job->repeat_after_ms)
        buf_printf(out, "%s%s after %s", out->len > start ? joint : "",
                   duration_text(job->repeat_after_ms).text, previous);
}

bool job_only_follows(const struct job *job)
{
    return job->after.count && !job->schedule.count && !job->on_calendar.count && !job->every_ms &&
           !job->at;
}

void job_trigger_text(struct buf *out, const struct job *job)
{
    size_t start = out->len;

    if (job->every_ms) {
        buf_add_str(out, "every ");
        buf_add_str(out, duration_text(job->every_ms).text);
    } else if (job->at) {
        buf_add_str(out, "at ");
        buf_add_str(out, job->at);
    } else {
        add_joined(out, job->schedule.count ? job->schedule : job->on_calendar, "; ");
    }
    if (job->every_nth > 1)
        buf_printf(out, " (1 in %d)", (int)job->every_nth);
    if (job->after.count) {
        buf_add_str(out, out->len > start ? ", after " : "after ");
        add_joined(out, job->after, ", ");
    }
    add_relative(out, start, job, "; ", "each run");
}

static void add_parents(struct buf *out, const struct job *job)
{
    const char *verb = job->after.count > 1 ? "have" : "has";

    add_joined(out, job->after, job->run_if == RUN_IF_FAILURE ? " or " : " and ");
    if (job->run_if == RUN_IF_FAILURE)
        buf_add_str(out, " has not succeeded");
    else
        buf_printf(out, " %s %s", verb, job->run_if == RUN_IF_ALWAYS ? "ended" : "succeeded");
}

void job_trigger_words(struct buf *out, const struct job *job, const struct schedule *schedule)
{
    size_t start = out->len;

    if (schedule->kind != SCHEDULE_MANUAL || !(job->after.count || job_has_relative_trigger(job)))
        words_describe(out, schedule);
    if (job->after.count) {
        buf_add_str(out, out->len > start ? ", after " : "after ");
        add_parents(out, job);
    }
    add_relative(out, start, job, ", and ", "its previous run has ended");
    except_describe(out, job, schedule);
}

void job_command_text(struct buf *out, const struct job *job)
{
    const char *separator = "";

    if (job->command)
        buf_add_str(out, job->command);
    if (job->unit) {
        buf_add_str(out, "systemctl start ");
        text_shell_quote(out, job->unit);
    }
    VALUES_EACH (word, job->argv) {
        buf_add_str(out, separator);
        text_shell_quote(out, word);
        separator = " ";
    }
}

const char *job_getenv(const struct job *job, const char *name)
{
    return values_find_pair(job->env, name);
}

static bool has_number(struct values values, enum field_id id, int64_t number)
{
    VALUES_EACH (value, values) {
        if (field_number(id, value) == number)
            return true;
    }
    return false;
}

bool job_accepts_exit(const struct job *job, int code, int signal)
{
    if (signal)
        return false;
    if (!job->success_codes.count)
        return code == 0;
    return has_number(job->success_codes, FIELD_SUCCESS_CODES, code);
}

bool job_notifies_on(const struct job *job, enum alert_kind event)
{
    if (!job->notify.when.first)
        return event == ALERT_FAILURE || event == ALERT_RECOVERY || event == ALERT_STALE ||
               event == ALERT_MISSED || event == ALERT_STUCK;
    return has_number(job->notify.when, FIELD_NOTIFY_WHEN, event);
}

const char *job_alert_name(enum alert_kind event)
{
    return fields[FIELD_NOTIFY_WHEN].choices[event];
}
