/* JOB.WHY: the engine's account of a job, and what only the daemon knows of files, alerts and the
 * database. */
#include "engine/why.h"
#include "daemon/cluster/cluster.h"
#include "daemon/commands/cause.h"
#include "daemon/commands/commands.h"
#include "daemon/common/catalog.h"
#include "daemon/notify/alert.h"
#include "daemon/notify/delivery.h"
#include "daemon/reload/cron_probe.h"
#include "engine/pipeline/plan.h"
#include "store/history.h"

#define ROWS_SHOWN 5
#define ROWS_LOOKED_AT 200
#define FILES_SHOWN 3

struct account_of_job {
    struct call *call;
    struct why why;
    const struct zone *zone;
    size_t sentences, rows, looked_at;
    bool gone;
    bool trouble;            /* among the history entries that have been told */
    struct wall old_trouble; /* the slot of the latest trouble before those, or 0 */
};

static void say(void *context, const char *sentence)
{
    struct account_of_job *account = context;

    resp_text(account->call->out, sentence);
    account->sentences++;
}

static const char *user_name(void *context, uint32_t owner)
{
    const struct account_of_job *account = context;

    return owners_name(account->call->owners, owner);
}

PRINTF_LIKE(2, 3) static void sayf(struct account_of_job *account, const char *format, ...)
{
    struct buf text = {0};
    va_list args;

    va_start(args, format);
    buf_vprintf(&text, format, args);
    va_end(args);
    say(account, text.data);
    buf_destroy(&text);
}

/* The errors may be those of other jobs in the file. */
static void say_errors(struct account_of_job *account, const struct source *source)
{
    if (!call_sees(account->call, source->owner)) {
        say(account, "Root can see the errors with aectl status.");
        return;
    }
    for (const char *line = source->errors; *line;) {
        size_t len = strcspn(line, "\n");
        sayf(account, "%.*s", (int)len, line);
        line += len + (line[len] != '\0');
    }
}

static bool names_job(const struct source *source, const char *name)
{
    char *word = mem_printf(" %s ", name);
    bool named = source->names && strstr(source->names, word);

    free(word);
    return named;
}

/* For a job that is not loaded: the files that name it, else those that might. */
static size_t tell_broken_files(struct account_of_job *account, bool certain)
{
    const struct call *call = account->call;
    const char *loading = !call->parts->live                   ? "start aecrond"
                          : call->parts->settings->auto_reload ? "it is loaded at once"
                                                               : "run aectl reload";
    const struct source *source;
    size_t shown = 0;

    for (uint32_t id = 0;
         shown < FILES_SHOWN && (source = sources_next(call->parts->sources, &id));) {
        if (!source->errors || source->owner != call->owner ||
            (certain && !names_job(source, call->name)))
            continue;
        sayf(account,
             certain ? "%s is not loaded, because its file %s has errors:"
                     : "No job %s is loaded. It may be in %s, which has errors:",
             call_reference(call).text, source->path);
        say_errors(account, source);
        sayf(account, "Correct the file, and %s. To test it: aectl check %s", loading,
             source->path);
        shown++;
    }
    return shown;
}

static void tell_source(struct account_of_job *account, const struct entry *entry)
{
    struct call *call = account->call;
    const struct source *source = sources_get(call->parts->sources, entry->source);

    if (source && source->errors) {
        sayf(account,
             source->format == FORMAT_YAML || source->kept
                 ? "Its file %s has errors, so the job runs as it was in the last good version:"
                 : "Its file %s has lines that do not run:",
             source->path);
        say_errors(account, source);
    }
}

static void tell_gone(struct account_of_job *account, const struct entry *entry)
{
    struct wall now = aeWallNow(account->call->engine->loop),
                gone_at = entry_record(entry)->gone_at;
    struct phrase when = zone_casual(account->zone, wall_floor(gone_at, SECOND_MS), now);
    const char *job = account->why.reference;

    if (entry->source != SOURCE_API)
        sayf(account, "%s is no longer in any file, since %s.", job, when.text);
    else if (entry->done && def_get(entry_def(entry), FIELD_QUEUE))
        sayf(account, "%s was a one-shot, and has had its slot.", job);
    else
        sayf(account, "%s was deleted at %s. To bring it back: aectl undelete %s", job, when.text,
             job);
}

static bool tell_row(void *context, const struct row *row, const char *job_name)
{
    struct account_of_job *account = context;

    (void)job_name;
    account->trouble |= result_is_trouble(row->result);
    if (!result_is_open(row->result))
        why_row(&account->why, account->zone, row, account->rows++ == 0 && !account->gone);
    return account->rows < ROWS_SHOWN && ++account->looked_at < ROWS_LOOKED_AT;
}

static bool tell_trouble(void *context, const struct row *row, const char *job_name)
{
    struct account_of_job *account = context;

    (void)job_name;
    if (!result_is_trouble(row->result))
        return true;
    say(account, "Before those, it last went wrong here:");
    why_row(&account->why, account->zone, row, false);
    account->old_trouble = row->last_slot;
    return false;
}

/* The job has had later slots, so a plain run would not be for this one. */
static void tell_mending(struct account_of_job *account, struct wall slot)
{
    struct call *call = account->call;
    struct step *step = graph_take(call->engine, call->owner, call->name);
    struct slot_result had = plan_result(call->engine, (struct plan_key){step, slot});

    if (had.result == RESULT_OK)
        say(account, "That slot has succeeded since.");
    else if (plan_needs_rerun(&had))
        sayf(account, "To run that slot again: aectl rerun %s --slot %s", account->why.reference,
             zone_rfc3339(account->zone, slot).text);
    graph_release(call->engine, step);
}

static void tell_rows(struct account_of_job *account, const struct entry *entry)
{
    struct call *call = account->call;
    struct history_query query = history_everything(call->engine->marks.era);

    query.job_id = entry->id;
    bool all = history_each(call->database->store, &query, tell_row, account);
    query.trouble = true;
    if (!all && !account->trouble)
        history_each(call->database->store, &query, tell_trouble, account);
    if (account->old_trouble.ms && !account->gone)
        tell_mending(account, account->old_trouble);
    if (account->rows == 0 && !(entry->activity && entry->activity->runs.count))
        say(account, entry_record(entry)->recent ? "Its entries are no longer in the history."
                                                 : "It has not had a slot or a run yet.");
}

static void tell_delivery(void *context, const char *job, uint32_t owner, const char *problem)
{
    struct account_of_job *account = context;

    if (owner == account->call->owner && strcmp(job, account->call->name) == 0)
        sayf(account, "%s. To try it now: aectl notify-test %s", problem, account->why.reference);
}

/* What keeps a running daemon from the job, apart from the job's own state. */
static void tell_obstacles(struct account_of_job *account, const struct live_parts *live,
                           const struct entry *entry)
{
    const char *veto = entry->gone ? NULL : cron_probe_veto(live->cron_probe, entry);

    if (veto)
        sayf(account, "aecrond does not run it just now: %s.", veto);
    if (commit_failure(live->commit))
        sayf(account,
             "The database cannot be written (%s), so the latest history entries are held in "
             "memory, and one-shots wait.",
             commit_failure(live->commit));
    cluster_why(live->cluster, &account->why, entry, account->zone);
}

/* Gives the name of the job's state. */
static const char *tell_job(struct account_of_job *account, const struct entry *entry)
{
    const struct call *call = account->call;
    const struct live_parts *live = call->parts->live;
    struct view view;
    struct wall next;

    account->zone = catalog_zone(call->engine, entry->owner, entry_name(entry));
    account->gone = entry->gone;
    if (!live)
        say(account, "aecrond is not running, so no job starts. Slots since it stopped get their "
                     "history entries when it is started again.");
    if (entry->gone && !tell_broken_files(account, true))
        tell_gone(account, entry);
    why_present(&account->why, entry);
    if (!entry->gone)
        tell_source(account, entry);
    if (live)
        tell_obstacles(account, live, entry);
    tell_rows(account, entry);
    if (live)
        delivery_each_problem(live->delivery, tell_delivery, account);
    engine_view(call->engine, entry, &view);
    const char *unknown = alert_unknown_notifier(call->parts->settings, entry->owner, view.def);
    if (unknown)
        sayf(account, "Its alerts cannot reach \"%s\": the settings have no such notifier for it.",
             unknown);
    return entry->gone ? "deleted" : jobs_state_name(jobs_state(call->engine, entry, &view, &next));
}

enum answer cmd_job_why(struct call *call)
{
    const struct entry *entry = database_recall_job(call->database, call->owner, call->name);
    struct reference reference;
    struct account_of_job account = {
        .call = call,
        .why = {.engine = call->engine,
                .reference = reference.text,
                .offline = !call->parts->live,
                .say = say,
                .user_name = user_name,
                .context = &account},
    };
    size_t start = call->out->buf.len;
    const char *state = "broken";

    owners_reference(call->owners, call->client->owner, call->owner, call->name, &reference);
    resp_text(call->out, "sentences");
    size_t first = call->out->buf.len;
    if (entry) {
        state = tell_job(&account, entry);
    } else if (!tell_broken_files(&account, true) && !tell_broken_files(&account, false)) {
        buf_set_len(&call->out->buf, start);
        return call_no_such_job(call);
    }
    struct resp pairs = {.version = call->out->version};
    cause_tell(call, &account.why, entry, &pairs);
    resp_array_at(call->out, first, account.sentences);
    buf_add(&call->out->buf, pairs.buf.data, pairs.buf.len);
    buf_destroy(&pairs.buf);
    resp_text(call->out, "job");
    resp_text(call->out, reference.text);
    resp_text(call->out, "state");
    resp_text(call->out, state);
    resp_map_at(call->out, start, 3 + CAUSE_PAIRS);
    return ANSWER_GIVEN;
}
