#include "job/check.h"

#include <stdarg.h>
#include <stdio.h>

#include "job/bashism.h"
#include "job/except.h"
#include "job/unit.h"
#include "job/value.h"
#include "schedule/lint.h"
#include "schedule/timespec.h"

#define NO_TRIGGER                                                                                 \
    "the job has none of schedule, every, at and after, nor another trigger; to run it by hand "   \
    "only, give it the schedule \"@manual\""

/* Each takes a descriptor while the sandbox is set up. */
#define SANDBOX_PATHS_MAX 256

#define USEFUL_MEMORY_MIN (1 << 20)

struct check {
    const struct job_checker *checker;
    struct job job;
    bool ok, said_never;
};

PRINTF_LIKE(4, 5)
static void report(struct check *check, bool is_error, enum field_id id, const char *format, ...)
{
    struct error message;
    va_list args;

    if (!is_error && !check->checker->now.ms)
        return;
    va_start(args, format);
    vsnprintf(message.text, sizeof(message.text), format, args);
    va_end(args);
    check->ok &= !is_error;
    check->checker->report(check->checker->context, is_error, id, message.text);
}

static void check_exactly_one(struct check *check, const char *def, unsigned flag, const char *none)
{
    enum field_id found[FIELD_COUNT];
    size_t count = 0;

    DEF_EACH (item, def) {
        enum field_id id = item_field(item);
        size_t other = count;
        if (!(fields[id].flags & flag) || (count > 0 && id == found[count - 1]))
            continue;
        while (other > 0 && !fields_clash(found[other - 1], id))
            other--;
        if (other > 0)
            report(check, true, id, "the job has both %s and %s; keep one",
                   fields[found[other - 1]].key, fields[id].key);
        found[count++] = id;
    }
    if (count == 0 && none)
        report(check, true, FIELD_NONE, "%s", none);
}

static void check_list_lengths(struct check *check, const char *def)
{
    enum field_id previous = FIELD_NONE;
    size_t count = 0;

    DEF_EACH (item, def) {
        enum field_id id = item_field(item);
        count = id == previous ? count + 1 : 1;
        previous = id;
        if (count == field_most_values(id) + 1)
            report(check, true, id, "%s: the list exceeds the maximum of %zu values",
                   field_written_key(id), field_most_values(id));
    }
}

static void check_command(struct check *check)
{
    const struct job *job = &check->job;
    size_t size = 0;

    VALUES_EACH (word, job->argv)
        size += strlen(word) + 1;
    if (size > FIELD_COMMAND_MAX + 1)
        report(check, true, FIELD_ARGV, "command: %zu bytes exceeds the maximum of %d", size - 1,
               (int)FIELD_COMMAND_MAX);
    if (job->argv.count && !*item_value(job->argv.first))
        report(check, true, FIELD_ARGV, "command: the program's name is empty");
}

static void check_unit(struct check *check, const char *def)
{
    enum field_id previous = FIELD_NONE;

    if (check->job.timer && !check->job.unit)
        report(check, false, FIELD_TIMER, "timer does nothing without unit");
    DEF_EACH (item, check->job.unit ? def : "") {
        enum field_id id = item_field(item);
        enum unit_key_effect effect = unit_key_effect(&check->job, id);
        if (effect != UNIT_KEY_APPLIES && id != previous && *item_value(item))
            report(check, effect == UNIT_KEY_REFUSED, id,
                   "%s does nothing for a unit; set it there with: systemctl edit %s",
                   fields[id].key, check->job.unit);
        previous = id;
    }
}

static bool is_same_path(const char *a, const char *b)
{
    while (*a && *a == *b)
        a++, b++;
    return !a[strspn(a, "/")] && !b[strspn(b, "/")];
}

static void check_hidden_writable(struct check *check)
{
    VALUES_EACH (writable, check->job.sandbox.writable) {
        VALUES_EACH (hidden, check->job.sandbox.hidden) {
            if (!is_same_path(writable, hidden))
                continue;
            report(check, false, FIELD_SANDBOX_WRITABLE,
                   "sandbox.writable does nothing for %.60s, which is also hidden", writable);
            return;
        }
    }
}

static void check_limits(struct check *check)
{
    int64_t memory = check->job.limits.memory;

    if (memory > 0 && memory < USEFUL_MEMORY_MIN)
        report(check, false, FIELD_LIMITS_MEMORY,
               "limits.memory: %d bytes is too little for most programs; add a unit, as in 512M",
               (int)memory);
}

static void check_sandbox(struct check *check)
{
#ifndef HAVE_SANDBOX
    if (check->job.sandbox.enabled)
        report(check, true, FIELD_SANDBOX, JOB_NO_SANDBOX);
#endif
    if (check->job.sandbox.writable.count + check->job.sandbox.hidden.count > SANDBOX_PATHS_MAX)
        report(check, true, FIELD_SANDBOX_WRITABLE, "sandbox: its paths exceed the maximum of %d",
               SANDBOX_PATHS_MAX);
    else if (check->checker->now.ms)
        check_hidden_writable(check);
}

static void check_syntax(const struct check *check, enum field_id id, const char *command)
{
    const struct job_checker *checker = check->checker;
    const struct bashism *found =
        command && checker->is_dash ? bashism_find(&check->job, command) : NULL;
    const char *shell = check->job.shell ? check->job.shell : checker->default_shell;
    struct error message;

    if (!found || !checker->is_dash(shell && *shell ? shell : JOB_DEFAULT_SHELL))
        return;
    error_format(&message, 0, "%s: %s needs bash, but the shell is dash: %s; or set %s",
                 fields[id].key, found->syntax, found->advice,
                 checker->lenient ? "SHELL=/bin/bash above the line" : "shell to /bin/bash");
    checker->report_trap(checker->context, id, message.text);
}

static void on_lint(void *context, enum lint_kind kind, const char *message)
{
    struct check *check = context;

    if (kind == LINT_NEVER && !check->ok)
        return;
    check->said_never |= kind == LINT_NEVER || kind == LINT_REVERSED;
    report(check, kind == LINT_REVERSED && !check->checker->lenient, FIELD_SCHEDULE, "schedule: %s",
           message);
}

static void check_except(struct check *check, const struct schedule *schedule)
{
    const struct job *job = &check->job;
    struct holidays_end end = except_holidays_end(job, schedule);
    struct buf text = {0};

    if (job->except.count && job->at && !except_applies(job, schedule))
        report(check, false, FIELD_EXCEPT, "except does nothing for a job with at");
    if (job_only_follows(job) && schedule->move)
        report(check, false, FIELD_EXCEPT_MOVE,
               "except_move does not move the slots that a job has from after");
    else if (job_has_relative_trigger(job) && schedule->kind < SCHEDULE_CRON && schedule->move)
        report(check, false, FIELD_EXCEPT_MOVE,
               "except_move does not move a run of repeat_after or after_boot, which waits for "
               "the excepted dates to end");
    if (!end.at.ms || end.at.ms > check->checker->now.ms)
        return;
    except_describe_end(&text, end, schedule->zone);
    report(check, false, FIELD_EXCEPT, "except: %s", text.data);
    buf_destroy(&text);
}

static void check_slots(struct check *check)
{
    const struct job *job = &check->job;
    struct wall now = check->checker->now, next;
    struct schedule schedule;
    enum field_id culprit;
    struct error err;

    if (!job_schedule(job, check->checker->zones, 0, &schedule, &culprit, &err)) {
        if (culprit != FIELD_CALENDARS)
            report(check, true, culprit, "%s: %s", fields[culprit].key, err.text);
        else if (check->checker->defaults)
            report(check, true, FIELD_EXCEPT, "%s", err.text);
        return;
    }
    check_except(check, &schedule);
    if (job->after.count && job->schedule.count && schedule.kind < SCHEDULE_CRON)
        report(check, true, FIELD_AFTER,
               "after cannot stand beside @manual or @reboot, which have no slots; keep one");
    VALUES_EACH (expression, job->schedule)
        lint_expression(expression, on_lint, check);
    if (job->not_before && job->not_after && schedule.not_after.ms < schedule.not_before.ms)
        report(check, true, FIELD_NOT_AFTER, "not_after is before not_before");
    else if (!now.ms || schedule.kind < SCHEDULE_CRON || check->said_never ||
             job_has_relative_trigger(job) || schedule_next(&schedule, now, &next))
        return;
    else if (job->at && schedule.at.ms <= now.ms)
        report(check, false, FIELD_AT, "at: %s has passed", job->at);
    else
        report(check, false, FIELD_NONE, "the job has no slot left, so it will never run");
}

static void check_idle_keys(struct check *check, const char *def)
{
    const struct job *job = &check->job;
    const char *delay = def_get(def, FIELD_RETRY_DELAY);
    const char *defaults = check->checker->defaults ? check->checker->defaults : "";

    if (job->catchup_within_ms && job->catchup == CATCHUP_NONE)
        report(check, false, FIELD_CATCHUP_WITHIN, "catchup_within does nothing without catchup");
    if (job->except_move != EXCEPT_MOVE_NONE && !def_get_either(def, defaults, FIELD_EXCEPT))
        report(check, false, FIELD_EXCEPT_MOVE,
               "except_move does nothing without except; a weekend alone moves no slot");
    if (job->last_run && job->catchup == CATCHUP_NONE && !job->repeat_after_ms)
        report(check, false, FIELD_LAST_RUN, "last_run does nothing without catchup");
    if (delay && *delay && !def_get(def, FIELD_RETRY_ATTEMPTS))
        report(check, false, FIELD_RETRY_DELAY, "retry.delay does nothing without retry.attempts");
    if (job->repeat_after_ms && job->cluster)
        report(check, true, FIELD_REPEAT_AFTER,
               "the hosts of a cluster cannot agree on the slots of repeat_after; use every");
    if (job->run_if != RUN_IF_SUCCESS && !job->after.count)
        report(check, false, FIELD_RUN_IF, "run_if does nothing without after");
    if (job->queue && !job->at)
        report(check, true, FIELD_QUEUE, "queue is only for a job with at");
}

bool job_check(const struct job_checker *checker, const char *name, const char *def)
{
    struct check check = {.checker = checker, .ok = true};
    struct buf merged = {0};
    struct error err;

    if (checker->defaults && def_get(def, FIELD_EXCEPT))
        def_merge_calendars(&merged, def, checker->defaults);
    job_unpack(&check.job, merged.len ? merged.data : def);
    if (!value_check_name(name, &err))
        report(&check, true, FIELD_NONE, "%s", err.text);
    check_exactly_one(&check, def, FIELD_PROGRAM, "the job has no command");
    check_list_lengths(&check, def);
    check_exactly_one(&check, def, FIELD_TRIGGER, check.job.after_boot_ms >= 0 ? NULL : NO_TRIGGER);
    check_command(&check);
    check_limits(&check);
    check_sandbox(&check);
    check_unit(&check, def);
    check_syntax(&check, FIELD_COMMAND, check.job.command);
    check_syntax(&check, FIELD_REQUIRE_COMMAND, check.job.require.command);
    check_slots(&check);
    check_idle_keys(&check, def);
    VALUES_EACH (parent, check.job.after) {
        if (strcmp(parent, name) == 0)
            report(&check, true, FIELD_AFTER, "after: a cycle: %s cannot wait for itself", name);
    }
    buf_destroy(&merged);
    return check.ok;
}

static void keep_first(void *context, bool is_error, enum field_id id, const char *message)
{
    struct error *err = context;

    (void)id;
    if (is_error && !err->text[0])
        error_format(err, 0, "%s", message);
}

bool job_check_quietly(struct zones *zones, const char *defaults, const char *name, const char *def,
                       struct error *err)
{
    err->text[0] = '\0';
    return job_check(
        &(struct job_checker){
            .zones = zones, .defaults = defaults, .report = keep_first, .context = err},
        name, def);
}

bool job_fix_instants(struct draft *out, const char *def, struct zones *zones, const char *defaults,
                      struct wall now, bool allow_past, struct error *err)
{
    const char *name = def_get_either(def, defaults, FIELD_TIMEZONE);
    const struct zone *zone = zones_get(zones, name && *name ? name : NULL, err);

    if (!zone)
        return error_set(err, "timezone: %s", err->text);
    draft_clear(out);
    DEF_EACH (item, def) {
        enum field_id id = item_field(item);
        const char *value = item_value(item);
        struct wall instant;
        if (fields[id].type != TYPE_INSTANT || !*value) {
            draft_put(out, id, value);
            continue;
        }
        bool may_be_past = allow_past || id != FIELD_AT;
        if (!(may_be_past && timespec_parse_absolute(value, zone, &instant, err)) &&
            !timespec_parse_future(value, zone, now, &instant, err))
            return error_set(err, "%s: %s", fields[id].key, err->text);
        draft_put(out, id, zone_rfc3339(zone, instant).text);
    }
    return true;
}
