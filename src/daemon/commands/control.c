/* Commands that start, stop and pause a job's runs. */
#include "daemon/commands/commands.h"
#include "daemon/common/owners.h"
#include "daemon/notify/alert.h"
#include "daemon/notify/delivery.h"
#include "daemon/persist/commit.h"
#include "engine/runs.h"

enum answer cmd_job_run(struct call *call)
{
    resp_int(call->out, changes_run(call->daemon, call->entry));
    return ANSWER_GIVEN;
}

enum answer cmd_job_pause(struct call *call)
{
    struct call_options options;
    struct wall until = {0};

    if (!call_read_options(call, OPTION(FOR) | OPTION(REASON), &options))
        return ANSWER_GIVEN;
    const char *reason = options.text[OPTION_REASON];
    if (options.text[OPTION_FOR])
        until = wall_add(aeWallNow(call->daemon->loop), options.number[OPTION_FOR]);
    changes_pause(call->daemon, call->entry, until, reason && *reason ? reason : NULL);
    return call_ok(call);
}

enum answer cmd_job_resume(struct call *call)
{
    changes_resume(call->daemon, call->entry);
    return call_ok(call);
}

/* It works on a full disk too, where it may be most needed, so its reply promises no record. */
enum answer cmd_job_kill(struct call *call)
{
    struct daemon *daemon = call->daemon;
    struct call_options options;
    struct error reason;

    if (!call_read_options(call, OPTION(RUN), &options))
        return ANSWER_GIVEN;
    error_format(&reason, 0, "it was killed on request, by %s",
                 owners_name(daemon, call->client->owner));
    resp_int(call->out,
             runs_kill(&daemon->engine, call->entry, options.number[OPTION_RUN], reason.text));
    commit_hurry(daemon);
    return ANSWER_GIVEN;
}

static void write_trial(void *context, const char *label, const char *failure)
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

enum answer cmd_job_notify(struct call *call)
{
    struct client *client = call->client;

    const char *unknown = alert_unknown_notifier(call->daemon, call->owner,
                                                 engine_def(&call->daemon->engine, call->entry));

    if (unknown)
        return call_fail(call, "INVALID",
                         "notify.to: the settings have no notifier \"%s\" for this job", unknown);
    if (!client->ticket)
        client->ticket = (int64_t)alert_test(call->daemon, call->entry, client);
    if (!client->ticket)
        return call_fail(call, "INVALID",
                         "job \"%s\" has nobody to notify; see notify in aecron.yaml(5)",
                         call->name);
    if (!delivery_test_is_over(call->daemon, client))
        return ANSWER_LATER;
    size_t start = call->out->buf.len;
    resp_array_at(call->out, start,
                  delivery_each_trial(call->daemon, client, write_trial, call->out));

    return ANSWER_GIVEN;
}
