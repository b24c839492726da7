/* Commands that stop a job's runs, and test its alerts. */
#include "daemon/commands/commands.h"
#include "daemon/notify/alert.h"
#include "daemon/notify/notifier_test.h"
#include "engine/pipeline/backfill.h"
#include "engine/runs.h"

/* A kill works on a full disk too, where it may be most needed. */
enum answer cmd_job_kill(struct call *call)
{
    struct call_options options;
    struct error reason;

    if (!call_read_options(call, OPTION(RUN), &options))
        return ANSWER_GIVEN;
    error_format(&reason, 0, "it was killed on request, by %s",
                 owners_name(call->owners, call->client->owner));
    struct replay *backfill = replays_backfill_of(call->engine, call->entry);
    int64_t killed = runs_kill(call->engine, call->entry, options.number[OPTION_RUN], reason.text);
    if (backfill && !options.text[OPTION_RUN])
        killed += backfill_cancel(call->engine, backfill, reason.text);
    resp_int(call->out, killed);
    return ANSWER_GIVEN;
}

static void write_test_result(void *context, const char *label, const char *failure)
{
    struct resp *out = context;

    resp_map(out, 3);
    resp_text(out, "notifier");
    resp_text(out, label);
    resp_text(out, "ok");
    resp_bool(out, !failure);
    resp_text(out, "message");
    resp_text(out, failure ? failure : "delivered");
}

static void release_test(void *test)
{
    notifier_test_free(test);
}

enum answer cmd_job_notify(struct call *call)
{
    struct attachment *test = &call->client->continuation.work;
    const char *unknown = alert_unknown_notifier(call->parts->settings, call->owner,
                                                 engine_def(call->engine, call->entry));

    if (unknown)
        return call_fail(call, "INVALID",
                         "notify.to: the settings have no notifier \"%s\" for this job", unknown);
    if (!test->data)
        *test =
            (struct attachment){alert_test(call->parts->live->alerter, call->entry), release_test};
    if (!test->data)
        return call_fail(call, "INVALID",
                         "job \"%s\" has nobody to notify; see notify in aecron.yaml(5)",
                         call_reference(call).text);
    if (!notifier_test_is_over(test->data))
        return ANSWER_LATER;
    size_t start = call->out->buf.len;
    resp_array_at(call->out, start, notifier_test_each(test->data, write_test_result, call->out));
    return ANSWER_GIVEN;
}
