/* aectl delete, undelete, kill, notify-test and cluster-reset. */
#include "ctl/commands/cmd.h"
#include "ctl/view/tojson.h"

/* A request that is sent once for each of several jobs. */
struct job_action {
    enum command_id command;
    const char *done; /* the verb in the message, such as "Deleted" */
    const char *key;  /* the key that lists the jobs in JSON */
};

static bool act(struct ctl *ctl, const struct job_action *action)
{
    json_t *done = json_array();
    bool ok = true;

    for (size_t i = 0; i < ctl->args.count; i++) {
        struct ctl_request query = query_start(action->command);
        query_add(&query, ctl->args.words[i]);
        client_send(&ctl->client, &query);
    }
    for (size_t i = 0; ok && i < ctl->args.count; i++) {
        if (!client_receive(&ctl->client)) {
            ok = ctl_carry_on(ctl);
            continue;
        }
        json_array_append_new(done, json_of_text(ctl->args.words[i]));
        if (!ctl->json)
            console_line(&ctl->console, "%s %s.", action->done, ctl->args.words[i]);
    }
    if (ok && ctl->json && json_array_size(done) > 0)
        tojson_print(&ctl->console.out, json_pack("{s:O}", action->key, done));
    json_decref(done);
    return ok;
}

static bool run_delete(struct ctl *ctl)
{
    return act(
        ctl, &(struct job_action){.command = COMMAND_JOB_DEL, .done = "Deleted", .key = "deleted"});
}

const struct cmd cmd_delete = {
    .name = "delete",
    .alias = "rm",
    .usage = "JOB...",
    .summary = "Delete jobs that were added with aectl",
    .details =
        "Their history stays, a run that has started finishes, and undelete brings them back. "
        "A job from a file is deleted by editing the file.",
    .example = "aectl delete poll",
    .least = 1,
    .most = CMD_ANY,
    .operand = OPERAND_JOB,
    .run = run_delete,
};

static bool run_undelete(struct ctl *ctl)
{
    return act(ctl, &(struct job_action){
                        .command = COMMAND_JOB_UNDELETE, .done = "Restored", .key = "restored"});
}

const struct cmd cmd_undelete = {
    .name = "undelete",
    .usage = "JOB...",
    .summary = "Bring deleted jobs back",
    .example = "aectl undelete poll",
    .least = 1,
    .most = CMD_ANY,
    .run = run_undelete,
};

static bool run_kill(struct ctl *ctl)
{
    const char *name = ctl->args.words[0];
    int64_t id;

    if (!ctl_number_flag(ctl, "run", INT64_MAX, &id))
        return false;
    struct ctl_request query = query_start(COMMAND_JOB_KILL);
    query_add(&query, name);
    query_add_option(&query, "RUN", ctl_flag(ctl, "run"));
    const struct reply *reply = client_ask(&ctl->client, &query);
    if (!reply)
        return false;
    if (reply->number == 0)
        return error_set(&ctl->err, "%s has no run to stop", name);
    if (ctl->json)
        tojson_print(&ctl->console.out, json_pack("{s:o, s:o}", "job", json_of_text(name), "killed",
                                                  tojson_reply(reply)));
    else
        console_line(&ctl->console, "Stopping %lld run%s of %s.", (long long)reply->number,
                     style_plural(reply->number), name);
    return true;
}

const struct cmd cmd_kill = {
    .name = "kill",
    .usage = "JOB [--run ID]",
    .summary = "Stop a job's running and waiting runs",
    .details = "Each process of a run gets TERM, and KILL after the job's kill_grace.",
    .example = "aectl kill backup",
    .flags = CMD_FLAGS({.name = "run", .value = "ID", .help = "Only this run"}),
    .least = 1,
    .most = 1,
    .operand = OPERAND_JOB,
    .run = run_kill,
};

static bool run_notify_test(struct ctl *ctl)
{
    bool all_sent = true;

    ctl->client.timeout_ms = CLIENT_NO_TIMEOUT;
    console_progress(&ctl->console, "Sending a test alert");
    const struct reply *results = client_call(&ctl->client, COMMAND_JOB_NOTIFY, ctl->args.words[0]);
    if (!results)
        return false;
    REPLY_EACH (result, results) {
        bool sent = reply_member(result, "ok")->number;
        all_sent &= sent;
        if (!ctl->json)
            console_sentence(
                &ctl->console, "%s: %s%s", reply_member(result, "notifier")->text,
                sent ? "sent" : "failed: ", sent ? "" : reply_member(result, "message")->text);
    }
    if (ctl->json)
        ctl_print_json(ctl, results);
    return all_sent || error_set(&ctl->err, "an alert was not delivered");
}

const struct cmd cmd_notify_test = {
    .name = "notify-test",
    .usage = "JOB",
    .summary = "Send a test alert to each of a job's notifiers",
    .example = "aectl notify-test backup",
    .least = 1,
    .most = 1,
    .operand = OPERAND_JOB,
    .run = run_notify_test,
};

static bool run_cluster_reset(struct ctl *ctl)
{
    return act(ctl, &(struct job_action){
                        .command = COMMAND_CLUSTER_RESET, .done = "Reset", .key = "reset"});
}

const struct cmd cmd_cluster_reset = {
    .name = "cluster-reset",
    .usage = "JOB...",
    .summary = "Let the cluster run a job's future slots again",
    .details = "If a host whose clock was ahead has run future slots, the cluster counts them as "
               "done. After a reset, they also run at their true time.",
    .example = "aectl cluster-reset backup",
    .least = 1,
    .most = CMD_ANY,
    .operand = OPERAND_JOB,
    .run = run_cluster_reset,
};
