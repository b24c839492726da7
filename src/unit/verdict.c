#include "unit/verdict.h"

#include <signal.h>
#include <stdarg.h>
#include <stdio.h>

#include "base/mem.h"
#include "sys/file.h"

/* A table of these ends with the row for any other word. */
struct meaning {
    const char *word;
    enum end_cause cause;
    const char *sentence; /* with the unit as its subject */
};

#define STOPPED_OUTSIDE "was stopped by something other than aecron"

static const struct meaning job_results[] = {
    {"done", END_UNIT_SKIPPED, "has a condition that is false"},
    {"skipped", END_UNIT_SKIPPED, "was not started by systemd"},
    {"assert", END_UNIT_FAILED, "has an assertion that is false"},
    {"dependency", END_UNIT_FAILED, "needs another unit, which failed"},
    {"timeout", END_UNIT_FAILED, "waited too long for other units"},
    {"canceled", END_UNIT_INTERRUPTED, STOPPED_OUTSIDE},
    {"", END_UNIT_INTERRUPTED, "may or may not have run: the connection to systemd was broken"},
    {NULL, END_UNIT_FAILED, "could not be started; systemctl status has the cause"},
};

static const struct meaning service_results[] = {
    {"exec-condition", END_UNIT_SKIPPED, "has an ExecCondition= that is false"},
    {"timeout", END_TIMEOUT, "reached a time limit of its own"},
    {"watchdog", END_TIMEOUT, "did not answer its watchdog"},
    {"oom-kill", END_UNIT_FAILED, "ran out of memory"},
    {"start-limit-hit", END_UNIT_FAILED, "was started too often for its StartLimitBurst="},
    {"resources", END_UNIT_FAILED, "could not be set up; systemctl status has the cause"},
    {"protocol", END_UNIT_FAILED, "did not start as its Type= requires"},
    {NULL, END_UNIT_FAILED, NULL},
};

void verdict_say(struct run_status *report, enum end_cause cause, const char *format, ...)
{
    va_list arguments;

    report->end_cause = cause;
    va_start(arguments, format);
    vsnprintf(report->message, sizeof(report->message), format, arguments);
    va_end(arguments);
}

static void explain(struct run_status *report, const struct unit_properties *unit,
                    const struct meaning *meaning, const char *word)
{
    while (meaning->word && strcmp(meaning->word, word) != 0)
        meaning++;
    report->end_cause = meaning->cause;
    if (meaning->sentence)
        verdict_say(report, meaning->cause, "%s %s", unit->id, meaning->sentence);
    else if (report->exit_code <= 0 && !report->signal)
        verdict_say(report, meaning->cause, "%s failed with the result %s", unit->id, word);
}

void verdict_of_job(struct run_status *report, const struct unit_properties *unit,
                    const char *job_result)
{
    explain(report, unit, job_results, job_result);
    if (report->end_cause == END_UNIT_SKIPPED && unit->false_condition[0])
        verdict_say(report, END_UNIT_SKIPPED, "%s has a condition that is false: %s", unit->id,
                    unit->false_condition);
    /* systemd gives the start job no result of its own for this. */
    if (strcmp(job_result, "failed") == 0 && strcmp(unit->result, "start-limit-hit") == 0)
        explain(report, unit, service_results, unit->result);
}

static void take_exit(struct run_status *report, struct process_exit ended)
{
    report->exit_code = ended.code == CLD_EXITED ? ended.status : -1;
    report->signal = ended.code == CLD_KILLED || ended.code == CLD_DUMPED ? ended.status : 0;
}

void verdict_of_invocation(struct run_status *report, const struct unit_properties *unit,
                           bool was_stopped)
{
    bool failed = unit->result[0] && strcmp(unit->result, "success") != 0;

    take_exit(report, unit->main_exit);
    if (failed && report->exit_code <= 0 && !report->signal)
        take_exit(report, unit->failed_command);
    /* systemd takes a death by the signal that it sent itself for a success. */
    if (was_stopped || (!failed && report->signal))
        verdict_say(report, END_UNIT_INTERRUPTED, "%s " STOPPED_OUTSIDE, unit->id);
    else if (failed)
        explain(report, unit, service_results, unit->result);
    else if (report->exit_code < 0)
        report->exit_code = 0;
    if (report->end_cause == END_UNIT_SKIPPED)
        report->exit_code = -1;
}

/* Before version 255 systemd does not keep the peak, which goes with the unit's control group. */
static uint64_t peak_of_group(const char *group)
{
    static const struct {
        const char *mount, *file;
    } places[] = {{"/sys/fs/cgroup", "memory.peak"},
                  {"/sys/fs/cgroup/memory", "memory.max_usage_in_bytes"}};
    char line[32] = "0";
    bool found = !*group;

    for (size_t i = 0; !found && i < ARRAY_SIZE(places); i++) {
        char *path = mem_printf("%s%s/%s", places[i].mount, group, places[i].file);
        found = file_read_line(path, line, sizeof(line));
        free(path);
    }
    return strtoull(line, NULL, 10);
}

void verdict_add_usage(struct run_status *report, const struct unit_properties *unit)
{
    uint64_t peak = unit->memory_peak_bytes;

    if (!peak)
        peak = peak_of_group(unit->control_group);
    report->cpu_ms = MAX(report->cpu_ms, (int64_t)(unit->cpu_ns / 1000000));
    report->max_rss_kb = MAX(report->max_rss_kb, (int64_t)(MAX(peak, unit->memory_bytes) / KIB));
}
