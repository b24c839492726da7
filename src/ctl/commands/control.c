/* aectl delete, undelete, pause, resume, kill, notify-test and cluster-reset. */
#include "base/mem.h"
#include "ctl/client/pager.h"
#include "ctl/commands/cmd.h"
#include "ctl/view/sorted.h"
#include "ctl/view/tojson.h"

/* A request that is sent once for each of several jobs. */
struct job_action {
    enum command_id command;
    const char *done; /* the verb in the message, such as "Paused" */
    const char *key;  /* the key that lists the jobs in JSON */
    const char *options[2][2];
};

static bool choose_jobs(struct ctl *ctl, const struct job_action *action, struct sorted *names)
{
    bool all = ctl_flag(ctl, "all");

    if (all == (ctl->args.count > 0))
        return ctl_misuse(ctl, all ? "give names or --all, not both" : "name a job, or give --all");
    for (size_t i = 0; i < ctl->args.count; i++)
        sorted_add(names, ctl->args.words[i], "", 0);
    if (!all)
        return true;

    struct pager pager = {.client = &ctl->client, .query = query_start(COMMAND_JOB_LIST)};
    for (const struct reply *job; (job = pager_next(&pager));) {
        /* Skip jobs that are already paused, so that they keep their reason and end time. */
        bool paused = strcmp(reply_member(job, "state")->text, "paused") == 0;
        if (!paused || action->command != COMMAND_JOB_PAUSE)
            sorted_add(names, reply_member(job, "job")->text, "", 0);
    }
    sorted_sort(names);
    return pager_finish(&pager);
}

static void send_all(struct ctl *ctl, const struct job_action *action, const struct sorted *names)
{
    for (size_t i = 0; i < names->count; i++) {
        struct ctl_request query = query_start(action->command);
        query_add(&query, names->keys[i]);
        for (size_t j = 0; j < ARRAY_SIZE(action->options); j++)
            query_add_option(&query, action->options[j][0], action->options[j][1]);
        client_send(&ctl->client, &query);
    }
}

static bool act(struct ctl *ctl, const struct job_action *action)
{
    struct sorted names = {0};
    json_t *done = json_array();
    bool ok = choose_jobs(ctl, action, &names), all = ctl_flag(ctl, "all");

    if (ok)
        send_all(ctl, action, &names);
    for (size_t i = 0; ok && i < names.count; i++) {
        if (!client_receive(&ctl->client)) {
            ok = (all && client_refused_as(&ctl->client, "NOTFOUND")) || ctl_carry_on(ctl);
            continue;
        }
        json_array_append_new(done, json_of_text(names.keys[i]));
        if (!ctl->json && !all)
            console_line(&ctl->console, "%s %s.", action->done, names.keys[i]);
    }
    size_t count = json_array_size(done);
    if (ok && ctl->json && (count > 0 || all))
        tojson_print(&ctl->console.out, json_pack("{s:O}", action->key, done));
    else if (ok && all)
        console_line(&ctl->console, "%s %zu job%s.", action->done, count,
                     style_plural((int64_t)count));
    json_decref(done);
    sorted_destroy(&names);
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

static bool run_pause(struct ctl *ctl)
{
    const char *length = ctl_flag(ctl, "for");
    int64_t ms;

    if (length && !duration_parse(length, &ms, &ctl->err))
        return ctl_misuse(ctl, "--for: %s", ctl->err.text);
    return act(ctl, &(struct job_action){
                        .command = COMMAND_JOB_PAUSE,
                        .done = "Paused",
                        .key = "paused",
                        .options = {{"FOR", length}, {"REASON", ctl_flag(ctl, "reason")}}});
}

const struct cmd cmd_pause = {
    .name = "pause",
    .usage = "JOB... [--for DURATION] [--reason TEXT]\n--all [--for DURATION] [--reason TEXT]",
    .summary = "Skip jobs' slots until they are resumed",
    .details = "A run that has started continues. The pause outlasts reloads and restarts.",
    .example = "aectl pause backup --for 2h --reason 'disk swap'",
    .flags = CMD_FLAGS(
        {.name = "for", .value = "DURATION", .help = "Resume automatically after this long"},
        {.name = "reason",
         .value = "TEXT",
         .help = "The reason, which show, why and history print"},
        {.name = "all", .letter = 'a', .help = "Every job that is not paused already"}),
    .most = CMD_ANY,
    .operand = OPERAND_JOB,
    .run = run_pause,
};

static bool run_resume(struct ctl *ctl)
{
    return act(ctl, &(struct job_action){
                        .command = COMMAND_JOB_RESUME, .done = "Resumed", .key = "resumed"});
}

const struct cmd cmd_resume = {
    .name = "resume",
    .usage = "JOB...\n--all",
    .summary = "End a pause",
    .details = "The slots skipped during the pause are not caught up.",
    .example = "aectl resume backup",
    .flags = CMD_FLAGS({.name = "all", .letter = 'a', .help = "Every job"}),
    .most = CMD_ANY,
    .operand = OPERAND_JOB,
    .run = run_resume,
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
