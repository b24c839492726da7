/* aectl wait. */
#include "base/mem.h"
#include "ctl/commands/cmd.h"
#include "ctl/common/selector.h"
#include "ctl/common/waiter.h"
#include "ctl/view/tojson.h"
#include "job/result.h"

#define FAILURES_SHOWN 10

struct awaited_job {
    bool is_over;
    enum result result;
    int64_t newest_run; /* when it was first seen with a run */
};

/* A job whose runs follow each other without a break is never idle. Its wait ends once the runs
 * that it had at first have made way for later ones. */
static bool is_over(void *context, size_t index, const struct reply *progress)
{
    struct awaited_job *job = (struct awaited_job *)context + index;

    if (!job->newest_run)
        job->newest_run = reply_member(progress, "newest_run")->number;
    job->result = result_find(reply_member(progress, "last_result")->text);
    job->is_over = strcmp(reply_member(progress, "state")->text, "idle") == 0 ||
                   (reply_member(progress, "oldest_run")->number > job->newest_run &&
                    reply_member(progress, "attempt")->number == 1);
    return job->is_over;
}

static bool has_failed(const struct awaited_job *job)
{
    return job->is_over && job->result != RESULT_NONE && job->result != RESULT_OK &&
           job->result != RESULT_SKIPPED;
}

static void print_results(struct ctl *ctl, const struct sorted *names,
                          const struct awaited_job *jobs)
{
    size_t printed = 0;

    for (size_t i = 0; i < names->count; i++) {
        tojson_item(&ctl->console.out, &printed);
        tojson_add(&ctl->console.out,
                   json_pack("{s:o, s:b, s:s?}", "job", json_of_text(names->keys[i]), "over",
                             jobs[i].is_over, "result",
                             jobs[i].is_over ? result_name(jobs[i].result) : NULL));
    }
    tojson_end(&ctl->console.out, printed);
}

static bool report(struct ctl *ctl, const struct sorted *names, const struct awaited_job *jobs)
{
    int64_t failed = 0, left = 0;

    if (ctl->json)
        print_results(ctl, names, jobs);
    if (names->count == 0)
        console_aside(&ctl->console, "No job matches, so there is nothing to wait for.");
    for (size_t i = 0; i < names->count; i++) {
        left += !jobs[i].is_over;
        if (has_failed(&jobs[i]) && failed++ < FAILURES_SHOWN)
            console_note(&ctl->console, "%s: %s", names->keys[i], result_name(jobs[i].result));
    }
    if (failed > FAILURES_SHOWN)
        console_note(&ctl->console, "and %lld more; see: aectl history --failed",
                     (long long)failed - FAILURES_SHOWN);
    if (left == 0)
        return failed == 0 || ctl_fail_quietly(ctl, EXIT_FAILED);
    ctl->status = EXIT_TIMEOUT;
    return error_set(&ctl->err, "timed out, with %lld job%s to go", (long long)left,
                     style_plural(left));
}

static bool run_wait(struct ctl *ctl)
{
    struct waiter waiter = {.ctl = ctl, .timeout_ms = CLIENT_NO_TIMEOUT, .is_over = is_over};
    const char *timeout = ctl_flag(ctl, "timeout");
    struct sorted names = {0};

    if (timeout && !duration_parse(timeout, &waiter.timeout_ms, &ctl->err))
        return ctl_misuse(ctl, "--timeout: %s", ctl->err.text);
    bool ok = selector_find(ctl, &names);
    waiter.jobs = names.keys;
    waiter.count = names.count;
    waiter.context = mem_zalloc((names.count + 1) * sizeof(struct awaited_job));
    ok = ok && waiter_run(&waiter) && report(ctl, &names, waiter.context);
    free(waiter.context);
    sorted_destroy(&names);
    return ok;
}

const struct cmd cmd_wait = {
    .name = "wait",
    .usage = "SELECTOR [--timeout DURATION]",
    .summary = "Wait until jobs have no more runs going or waiting",
    .details = "It also waits for a one-shot whose time has not come. The exit status is 1 if a "
               "job's latest run did not succeed, and 124 after the timeout.",
    .example = "aectl wait --lock encode\naectl wait at-41 at-42 --timeout 1h",
    .flags = CMD_FLAGS({.name = "timeout", .value = "DURATION", .help = "Give up after this long"}),
    .most = CMD_ANY,
    .operand = OPERAND_JOB,
    .traits = CMD_SELECTS,
    .run = run_wait,
};
