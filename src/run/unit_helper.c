#include "run/unit_helper.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/mem.h"
#include "job/unit.h"
#include "run/runfile-v2.h"
#include "sys/places.h"

/* aecron-unit has the unit killed when kill_grace is over, and needs to outlast it. */
#define OUTLAST_MS (15 * SECOND_MS)

bool unit_helper_is_needed(const struct supervised_run *run)
{
    const struct run_request *request = &run->request;

    if (request->task == TASK_PROBE)
        return unit_yields_to_timer(&run->job, request->trigger, request->attempt);
    return run->job.unit != NULL;
}

static void put_number(struct draft *words, int64_t number)
{
    struct phrase text;

    snprintf(text.text, sizeof(text.text), "%lld", (long long)number);
    draft_put(words, FIELD_ARGV, text.text);
}

/* For a probe, `command` is require.command. */
static struct values build_arguments(struct supervised_run *run, const char *program)
{
    const struct job *job = &run->job;
    struct draft *words = &run->unit_arguments;
    bool is_probe = run->request.task == TASK_PROBE;
    struct job unpacked;

    draft_put(words, FIELD_ARGV, program);
    draft_put(words, FIELD_ARGV, is_probe ? "probe" : "run");
    draft_put(words, FIELD_ARGV, job->unit);
    draft_put(words, FIELD_ARGV, job->timer ? job->timer : "");
    put_number(words, run->request.trigger);
    put_number(words, run->request.slot_ms);
    if (is_probe) {
        put_number(words, job->after_boot_ms);
        put_number(words, job->repeat_after_ms);
        put_number(words, job->jitter_ms);
    } else {
        put_number(words, job->overlap);
        put_number(words, job->kill_grace_ms);
    }
    if (is_probe && job->command) {
        draft_put(words, FIELD_ARGV, job->shell ? job->shell : JOB_DEFAULT_SHELL);
        draft_put(words, FIELD_ARGV, "-c");
        draft_put(words, FIELD_ARGV, job->command);
    }
    job_unpack(&unpacked, draft_def(words));
    return unpacked.argv;
}

/* The settings' defaults may give any job a workdir, limits or a sandbox, which are not meant for
 * aecron-unit and could keep it from systemd. */
static void drop_process_keys(struct job *job)
{
    struct job plain = job_defaults;

    plain.unit = job->unit;
    plain.user = job->user;
    plain.timeout_ms = job->timeout_ms;
    plain.kill_grace_ms = job->kill_grace_ms + OUTLAST_MS;
    plain.retry = job->retry;
    *job = plain;
}

bool unit_helper_prepare(struct supervised_run *run, struct error *err)
{
    if (!unit_helper_is_needed(run))
        return true;
    char *program = places_program("aecron-unit");
    bool is_installed = access(program, X_OK) == 0;
    struct values arguments = build_arguments(run, program);

    free(program);
    if (!is_installed)
        return error_set(err, "this aecron was built without libsystemd, and cannot start units");
    if (!run->job.command)
        drop_process_keys(&run->job);
    run->job.command = NULL;
    run->job.argv = arguments;
    run->unit_report = memfd_create("unit report", MFD_CLOEXEC);
    return (run->unit_report >= 0 && dup3(run->unit_report, run->input, O_CLOEXEC) >= 0) ||
           error_errno(err, "cannot make a file for the unit's result");
}

void unit_helper_explain(const struct supervised_run *run, struct run_status *result)
{
    struct run_status report;

    if (!unit_helper_is_needed(run))
        return;
    if (!runfile_read_report(run->unit_report, &report)) {
        /* A probe that finds no timer in the way makes no report. */
        if (run->request.task == TASK_PROBE)
            return;
        report.end_cause = END_UNIT_INTERRUPTED;
        snprintf(report.message, sizeof(report.message),
                 "aecron-unit ended without a result, so %s may still be running", run->job.unit);
    }
    result->exit_code = report.exit_code;
    result->signal = report.signal;
    result->cpu_ms = report.cpu_ms;
    result->max_rss_kb = report.max_rss_kb;
    result->unit_ran = report.unit_ran;
    if (result->end_cause == END_EXITED)
        result->end_cause = report.end_cause;
    if (report.message[0])
        memcpy(result->message, report.message, sizeof(result->message));
}
