/* aectl rerun. */
#include "base/mem.h"
#include "ctl/commands/cmd.h"
#include "ctl/common/jobview.h"
#include "ctl/common/selector.h"
#include "ctl/view/tojson.h"
#include "job/result.h"

/* The runs that have been asked for, and those that were already going in their place. */
struct reruns {
    int64_t *ids;
    size_t count, printed, going;
    int64_t first_new_id; /* or 0 */
    bool has_failure;
};

static void print_entry(struct ctl *ctl, struct reruns *reruns, const struct reply *entry)
{
    struct buf cause = {0};

    if (ctl->json) {
        tojson_item(&ctl->console.out, &reruns->printed);
        tojson_add(&ctl->console.out, tojson_reply(entry));
        return;
    }
    jobview_add_cause(&cause, entry);
    console_line(&ctl->console, "Run %lld of %s for %s: %s%s%s",
                 (long long)reply_member(entry, "id")->number, reply_member(entry, "job")->text,
                 reply_member(entry, "slot")->text, reply_member(entry, "result")->text,
                 cause.len ? ", " : "", buf_str(&cause));
    buf_destroy(&cause);
}

/* Two selected jobs may be steps of one pipeline. With --failed, each job reports only its own
 * runs, so that a large queue needs no search. */
static bool is_listed(struct ctl *ctl, const struct reruns *reruns, int64_t id)
{
    if (reruns->first_new_id && id >= reruns->first_new_id)
        return true;
    for (size_t i = ctl_flag(ctl, "failed") ? 0 : reruns->count; i-- > 0;) {
        if (reruns->ids[i] == id)
            return true;
    }
    return false;
}

static void take_entry(struct ctl *ctl, struct reruns *reruns, const struct reply *entry)
{
    int64_t id = reply_member(entry, "id")->number;
    bool is_new = reply_member(entry, "new")->number;

    if (!is_new && is_listed(ctl, reruns, id))
        return;
    if (is_new && !reruns->first_new_id)
        reruns->first_new_id = id;
    reruns->going += !is_new;
    *ARRAY_PUSH(reruns->ids, reruns->count) = id;
    if (!ctl_flag(ctl, "wait"))
        print_entry(ctl, reruns, entry);
}

static void say_going(struct ctl *ctl, const struct reruns *reruns)
{
    console_aside(&ctl->console, "%zu run%s already going, so %s not started again.%s",
                  reruns->going, reruns->going == 1 ? " was" : "s were",
                  reruns->going == 1 ? "it was" : "they were",
                  ctl_flag(ctl, "wait") ? "" : " To see how that ends, add --wait.");
}

static bool ask_for_reruns(struct ctl *ctl, const struct sorted *jobs, struct wall slot,
                           struct reruns *reruns)
{
    bool ok = true;

    for (size_t i = 0; i < jobs->count; i++) {
        struct ctl_request query = query_start(COMMAND_JOB_RERUN);
        query_add(&query, jobs->keys[i]);
        if (ctl_flag(ctl, "slot"))
            query_add_option(&query, "SLOT", zone_rfc3339(ctl_zone(ctl), slot).text);
        if (ctl_flag(ctl, "failed"))
            query_add(&query, "FAILED");
        client_send(&ctl->client, &query);
    }
    for (size_t i = 0; ok && i < jobs->count; i++) {
        const struct reply *entries = client_receive(&ctl->client);
        ok = entries || ctl_carry_on(ctl);
        if (!entries)
            continue;
        REPLY_EACH (entry, entries)
            take_entry(ctl, reruns, entry);
    }
    if (reruns->going > 0)
        say_going(ctl, reruns);
    return ok;
}

static const struct reply *ask_about_run(struct ctl *ctl, enum command_id command, int64_t id,
                                         int64_t offset)
{
    const struct reply *reply;

    do {
        struct ctl_request query = query_start(command);
        query_add_number(&query, id);
        if (command == COMMAND_RUN_OUTPUT) {
            query_add(&query, "OFFSET");
            query_add_number(&query, offset);
            query_add(&query, "WAIT");
        }
        reply = client_ask(&ctl->client, &query);
    } while (!reply && client_reconnect(&ctl->client));
    return reply;
}

/* Gives the history entry of the run's last attempt. */
static const struct reply *await_run(struct ctl *ctl, int64_t id)
{
    for (int64_t offset = 0;;) {
        const struct reply *reply = ask_about_run(ctl, COMMAND_RUN_OUTPUT, id, offset);
        if (!reply)
            return NULL;
        offset = reply_member(reply, "offset")->number + (int64_t)reply_member(reply, "data")->size;
        if (!reply_member(reply, "done")->number)
            continue;
        reply = ask_about_run(ctl, COMMAND_RUN_INFO, id, 0);
        if (!reply || !(id = reply_member(reply, "retry_id")->number))
            return reply;
        offset = 0;
    }
}

static bool await_reruns(struct ctl *ctl, struct reruns *reruns)
{
    ctl->client.timeout_ms = CLIENT_NO_TIMEOUT;
    for (size_t i = 0; i < reruns->count; i++) {
        console_flush(&ctl->console);
        console_progress(&ctl->console, "Waiting for run %zu of %zu; Ctrl-C leaves them going",
                         i + 1, reruns->count);
        const struct reply *entry = await_run(ctl, reruns->ids[i]);
        if (!entry)
            return false;
        enum result result = result_find(reply_member(entry, "result")->text);
        reruns->has_failure |= result_needs_mending(result, reply_member(entry, "reason")->text) ||
                               result == RESULT_KILLED;
        print_entry(ctl, reruns, entry);
    }
    return true;
}

static bool run_rerun(struct ctl *ctl)
{
    bool is_bulk = ctl_flag(ctl, "failed");
    struct reruns reruns = {0};
    struct sorted jobs = {0};
    struct wall slot = {0};

    if (is_bulk && ctl_flag(ctl, "slot"))
        return ctl_misuse(ctl, "--failed takes each job's latest slot, so it goes without --slot");
    if (!is_bulk && !selector_is_names(ctl))
        return ctl_misuse(ctl, "name a job, or give --failed with the selector");
    bool ok = ctl_time_flag(ctl, "slot", ctl_zone(ctl), &slot) && selector_require(ctl) &&
              selector_find(ctl, &jobs) && ask_for_reruns(ctl, &jobs, slot, &reruns) &&
              (!ctl_flag(ctl, "wait") || await_reruns(ctl, &reruns));
    if (ctl->json && (ok || reruns.printed))
        tojson_end(&ctl->console.out, reruns.printed);
    if (ok && reruns.count == 0 && !ctl->status)
        console_aside(&ctl->console,
                      "Nothing is left that failed, was missed or was blocked, so nothing runs "
                      "again. To run a job anyway: aectl run JOB --slot TIME");
    free(reruns.ids);
    sorted_destroy(&jobs);
    return ok && (!reruns.has_failure || ctl_fail_quietly(ctl, EXIT_FAILED));
}

const struct cmd cmd_rerun = {
    .name = "rerun",
    .usage = "JOB [--slot TIME] [--wait]\n--failed SELECTOR [--wait]",
    .summary = "Run again what failed, and the steps that follow it",
    .details = "It takes the latest slot in which a step of the job's pipeline failed, was missed "
               "or was blocked. Steps that succeeded run again only if they follow such a step.",
    .example = "aectl rerun load --wait\naectl rerun --failed --lock encode",
    .flags = CMD_FLAGS(
        {.name = "slot", .value = "TIME", .help = "This slot of the job, instead of the latest"},
        {.name = "failed", .help = "Each selected job whose own latest slot failed"},
        {.name = "wait", .letter = 'w', .help = "Wait for the runs, and exit with 1 if one fails"}),
    .most = CMD_ANY,
    .operand = OPERAND_JOB,
    .traits = CMD_SELECTS,
    .run = run_rerun,
};
