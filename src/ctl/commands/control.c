/* aectl delete, undelete, kill, notify-test and cluster-reset. */
#include "base/mem.h"
#include "ctl/client/pager.h"
#include "ctl/commands/cmd.h"
#include "ctl/common/selector.h"
#include "ctl/view/tojson.h"

/* A request that is sent once for each of several jobs. */
struct job_action {
    enum command_id command;
    const char *done; /* the verb in the message, such as "Deleted" */
    const char *key;  /* the key that lists the jobs in JSON */
    bool takes_deleted;
};

/* All the requests are sent before any reply is awaited, so that they share a commit. */
static bool act_on(struct ctl *ctl, const struct sorted *jobs, const struct job_action *action)
{
    json_t *done = json_array();
    bool ok = true;

    for (size_t i = 0; i < jobs->count; i++)
        client_send_simple(&ctl->client, action->command, jobs->keys[i]);
    for (size_t i = 0; ok && i < jobs->count; i++) {
        if (!client_receive(&ctl->client)) {
            ok = ctl_carry_on(ctl);
            continue;
        }
        json_array_append_new(done, json_of_text(jobs->keys[i]));
        if (!ctl->json)
            console_line(&ctl->console, "%s %s.", action->done, jobs->keys[i]);
    }
    if (ok && ctl->json && json_array_size(done) > 0)
        tojson_print(&ctl->console.out, json_pack("{s:O}", action->key, done));
    json_decref(done);
    return ok;
}

static bool act(struct ctl *ctl, const struct job_action *action)
{
    struct sorted jobs = {0};
    bool ok = (action->takes_deleted ? selector_resolve_deleted : selector_resolve)(ctl, &jobs) &&
              act_on(ctl, &jobs, action);

    sorted_destroy(&jobs);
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
    .usage = "SELECTOR",
    .summary = "Delete jobs that were added with aectl",
    .details =
        "Their history stays, a run that has started finishes, and undelete brings them back. "
        "A job from a file is deleted by editing the file.",
    .example = "aectl delete poll",
    .most = CMD_ANY,
    .operand = OPERAND_JOB,
    .traits = CMD_SELECTS,
    .run = run_delete,
};

static bool run_undelete(struct ctl *ctl)
{
    return act(ctl, &(struct job_action){.command = COMMAND_JOB_UNDELETE,
                                         .done = "Restored",
                                         .key = "restored",
                                         .takes_deleted = true});
}

const struct cmd cmd_undelete = {
    .name = "undelete",
    .usage = "SELECTOR",
    .summary = "Bring deleted jobs back",
    .example = "aectl undelete poll\naectl undelete --tag billing",
    .most = CMD_ANY,
    .traits = CMD_SELECTS,
    .run = run_undelete,
};

/* For each job with a run that is meant, count those that are being stopped already. Only the
 * wording depends on this, so a refusal does not keep anything from being killed. */
static bool count_stopping(struct ctl *ctl, int64_t id, json_t *stopping)
{
    struct pager pager = {.client = &ctl->client, .query = query_start(COMMAND_RUN_LIST)};

    selector_add(ctl, &pager.query);
    for (const struct reply *run; (run = pager_next(&pager));) {
        const char *job = reply_member(run, "job")->text;
        json_int_t count = json_integer_value(json_object_get(stopping, job));
        count += reply_member(run, "stopping")->type != REPLY_NULL;
        if (!id || id == reply_member(run, "id")->number)
            json_object_set_new_nocheck(stopping, job, json_integer(count));
    }
    return pager_finish(&pager) || ctl->client.failure == CLIENT_REFUSED;
}

/* With the setting `access`, a bare name can stand for a job of root's. */
static int64_t stopping_of(const json_t *stopping, const char *job)
{
    char *roots = mem_printf("root/%s", job);
    const json_t *count = json_object_get(stopping, job);

    count = count ? count : json_object_get(stopping, roots);
    free(roots);
    return json_integer_value(count);
}

static void report_kill(struct ctl *ctl, const char *job, int64_t count, const json_t *stopping,
                        json_t *killed)
{
    int64_t forced = MIN(stopping_of(stopping, job), count), asked = count - forced;

    json_array_append_new(
        killed, json_pack("{s:o, s:I}", "job", json_of_text(job), "killed", (json_int_t)count));
    if (!ctl->json && asked > 0)
        console_line(&ctl->console, "Stopping %lld run%s of %s.", (long long)asked,
                     style_plural(asked), job);
    if (!ctl->json && forced > 0)
        console_line(&ctl->console, "Sent KILL to %lld run%s of %s that had not stopped yet.",
                     (long long)forced, style_plural(forced), job);
}

/* The jobs are taken last to first, so that the end of a run does not start one that is queued
 * behind it and is about to be killed too. */
static bool kill_jobs(struct ctl *ctl, const struct sorted *jobs, const json_t *stopping,
                      json_t *killed)
{
    bool ok = true;

    for (size_t i = jobs->count; i-- > 0;) {
        struct ctl_request query = query_start(COMMAND_JOB_KILL);
        query_add(&query, jobs->keys[i]);
        query_add_option(&query, "RUN", ctl_flag(ctl, "run"));
        client_send(&ctl->client, &query);
    }
    for (size_t i = jobs->count; ok && i-- > 0;) {
        const struct reply *reply = client_receive(&ctl->client);
        if (reply && reply->number > 0)
            report_kill(ctl, jobs->keys[i], reply->number, stopping, killed);
        ok = reply || ctl_carry_on(ctl);
    }
    return ok;
}

static bool run_kill(struct ctl *ctl)
{
    struct sorted jobs = {0};
    json_t *killed = json_array(), *stopping = json_object();
    int64_t id = 0;
    bool ok = ctl_number_flag(ctl, "run", INT64_MAX, &id) && selector_resolve(ctl, &jobs) &&
              count_stopping(ctl, id, stopping) && kill_jobs(ctl, &jobs, stopping, killed);

    if (ok && json_array_size(killed) == 0 && !ctl->status)
        ok = jobs.count == 1 ? error_set(&ctl->err, "%s has no run to stop", jobs.keys[0])
                             : error_set(&ctl->err, "none of these jobs has a run to stop");
    if (ok && ctl->json && json_array_size(killed) > 0)
        tojson_print(&ctl->console.out,
                     json_incref(selector_is_one_name(ctl) ? json_array_get(killed, 0) : killed));
    json_decref(stopping);
    json_decref(killed);
    sorted_destroy(&jobs);
    return ok;
}

const struct cmd cmd_kill = {
    .name = "kill",
    .usage = "SELECTOR [--run ID]",
    .summary = "Stop a job's running and waiting runs",
    .details =
        "Each process of a run gets TERM, and KILL after the job's kill_grace or at a second kill.",
    .example = "aectl kill backup",
    .flags = CMD_FLAGS({.name = "run", .value = "ID", .help = "Only this run"}),
    .most = CMD_ANY,
    .operand = OPERAND_JOB,
    .traits = CMD_SELECTS,
    .run = run_kill,
};

static bool test_notifiers(struct ctl *ctl, const char *job)
{
    bool all_sent = true;

    ctl->client.timeout_ms = CLIENT_NO_TIMEOUT;
    console_progress(&ctl->console, "Sending a test alert");
    const struct reply *results = client_call(&ctl->client, COMMAND_JOB_NOTIFY, job);
    if (!results)
        return false;
    if (!ctl->json && !selector_is_one_name(ctl))
        console_line(&ctl->console, "%s:", job);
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

static bool run_notify_test(struct ctl *ctl)
{
    return selector_each(ctl, "\n", test_notifiers);
}

const struct cmd cmd_notify_test = {
    .name = "notify-test",
    .usage = "SELECTOR",
    .summary = "Send a test alert to each of a job's notifiers",
    .example = "aectl notify-test backup",
    .most = CMD_ANY,
    .operand = OPERAND_JOB,
    .traits = CMD_SELECTS,
    .run = run_notify_test,
};

static bool run_cluster_reset(struct ctl *ctl)
{
    return act(ctl, &(struct job_action){
                        .command = COMMAND_CLUSTER_RESET, .done = "Reset", .key = "reset"});
}

const struct cmd cmd_cluster_reset = {
    .name = "cluster-reset",
    .usage = "SELECTOR",
    .summary = "Let the cluster run a job's future slots again",
    .details = "If a host whose clock was ahead has run future slots, the cluster counts them as "
               "done. After a reset, they also run at their true time.",
    .example = "aectl cluster-reset backup",
    .most = CMD_ANY,
    .operand = OPERAND_JOB,
    .traits = CMD_SELECTS,
    .run = run_cluster_reset,
};
