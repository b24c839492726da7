#include "daemon/commands/cause.h"

#include <inttypes.h>

#include "daemon/commands/related.h"
#include "daemon/common/catalog.h"
#include "daemon/common/reply_map.h"
#include "engine/pipeline/lookup.h"
#include "engine/pipeline/verdict.h"
#include "store/history.h"

/* Each join on the way takes a look at the history. After this many, the reader is sent on. */
#define JOINS_FOLLOWED 100
#define OPEN_ENTRIES_MAX 200

struct cause {
    const struct call *call;
    struct step *step; /* it may have no job */
    struct wall slot;
    struct step_result found;
    struct reference reference;
};

struct latest_search {
    struct wall slot;
    size_t seen;
};

static bool note_if_final(void *context, const struct row *row, const char *job_name)
{
    struct latest_search *search = context;

    (void)job_name;
    if (!result_is_open(row->result))
        search->slot = row->last_slot;
    return !search->slot.ms && ++search->seen < OPEN_ENTRIES_MAX;
}

static struct wall latest_slot(const struct call *call, const struct entry *entry)
{
    struct history_query query = history_everything(call->engine->marks.era);
    struct latest_search search = {0};

    query.job_id = entry->id;
    history_each(call->database->store, &query, note_if_final, &search);
    return search.slot;
}

static const struct parent_link *blamed_link(const struct step *step, const char *reason)
{
    const struct parent_links *parents = step_parents(step);

    for (size_t i = 0; parents && i < parents->count; i++) {
        if (verdict_blames_parent(reason, parents->links[i].parent))
            return &parents->links[i];
    }
    return NULL;
}

/* A step with one parent has that parent's slot, and passes its reason on. So a chain of such steps
 * is passed without a look at their entries. */
static struct step *top_of_chain(struct step *step, const char *reason)
{
    while (!verdict_blames_first(reason, step) && step->layout.leader &&
           step_parents(step)->count == 1)
        step = step->layout.leader;
    return step;
}

static bool go_up(struct cause *cause)
{
    const struct call *call = cause->call;
    const struct row *row = &cause->found.row;
    const struct parent_link *link =
        row->result == RESULT_BLOCKED ? blamed_link(cause->step, row->reason) : NULL;

    if (!link)
        return false;
    struct step *above = top_of_chain(link->parent, row->reason);
    if (!related_is_visible(call, above) && !call_sees(call, above->owner))
        return false;
    cause->slot =
        link->parent->entry ? related_parent_slot(call, link, cause->slot) : (struct wall){0};
    cause->step = above;
    related_result(call, above, above->entry ? cause->slot : (struct wall){0}, &cause->found);
    return true;
}

static bool is_enabled(const struct cause *cause)
{
    struct job job;

    job_unpack(&job, engine_def(cause->call->engine, cause->step->entry));
    return job.enabled;
}

/* Append nothing if it takes an edit. `slot` is that of `job`. */
static void add_fix(struct buf *fix, const struct cause *cause, const char *job, const char *slot)
{
    const struct step *step = cause->step;
    const char *culprit = cause->reference.text;
    enum result result = cause->found.row.result;
    bool is_own = strcmp(job, culprit) == 0;

    if (!step->entry || (!is_own && !is_enabled(cause)))
        return;
    if (!is_own && entry_is_paused(step->entry))
        buf_printf(fix, "aectl resume %s && ", culprit);
    if (result != RESULT_NONE && result_is_open(result))
        buf_printf(fix, "aectl wait %s && ", culprit);
    /* No slot owns the run of a job without a schedule, so a rerun would not ask for one. */
    if (!step_is_linked(step) ||
        (!step->layout.scheduled && (result == RESULT_NONE || result == RESULT_SKIPPED)))
        buf_printf(fix, "aectl run %s", culprit);
    else
        buf_printf(fix, "aectl rerun %s --slot %s", job, slot);
}

static void say_cause(const struct why *why, const struct cause *cause, const struct zone *zone)
{
    const struct row *row = &cause->found.row;
    const char *job = cause->reference.text;
    struct buf text = {0};

    buf_printf(&text, "The first cause is %s", job);
    if (cause->slot.ms)
        buf_printf(
            &text, ", for %s",
            zone_casual(zone, wall_floor(cause->slot, SECOND_MS), engine_now(why->engine)).text);
    buf_add_str(&text, ": ");
    if (!cause->step->entry && !result_is_open(lookup_spent(why->engine, cause->step).result))
        buf_add_str(&text, "it was a one-shot, and is gone");
    else if (!cause->step->entry)
        buf_add_str(&text, "there is no such job. Add it, or correct `after`");
    else if (row->result == RESULT_NONE)
        buf_add_str(&text, is_enabled(cause) ? "it had no run" : "it has enabled: false");
    else if (row->result == RESULT_OK)
        buf_add_str(&text, "it has succeeded since");
    else
        why_result(&text, row);
    buf_add_char(&text, '.');
    if (result_is_failure(row->result) && row->output_bytes)
        buf_printf(&text, " Its output: aectl logs %s --run %" PRId64, job, row->id);
    else if (cause->step->entry && row->result != RESULT_OK)
        buf_printf(&text, " See: aectl why %s", job);
    why->say(why->context, text.data);
    buf_destroy(&text);
}

static void write_cause(struct resp *out, const struct cause *cause, const struct zone *zone)
{
    const struct row *row = &cause->found.row;
    struct reply_map map = {0};

    reply_map_text(&map, "job", cause->reference.text);
    reply_map_time(&map, "slot", zone, cause->slot);
    reply_map_text(&map, "result", result_name(row->result));
    reply_map_number(&map, "run", row->id, row->id);
    reply_map_number(&map, "exit_code", row->exit_code, row->finished.ms && row->exit_code >= 0);
    reply_map_text(&map, "reason", row->reason);
    reply_map_write(&map, 0, out);
}

/* `cause` begins as the job's own trouble. */
static void tell_trouble(struct cause *cause, const struct why *why, const struct zone *zone,
                         struct buf *fix)
{
    const struct call *call = cause->call;
    const struct step *own = cause->step;
    struct phrase slot = zone_rfc3339(zone, cause->slot);

    for (int joins = 0; joins < JOINS_FOLLOWED && go_up(cause); joins++)
        continue;
    owners_reference(call->owners, call->client->owner, own->owner, cause->step->name,
                     &cause->reference);
    add_fix(fix, cause, why->reference, slot.text);
    if (cause->step != own)
        say_cause(why, cause, zone);
    if (fix->len > 0 && step_is_linked(own)) {
        char *text = mem_printf("To take that slot through the pipeline again: %s", fix->data);
        why->say(why->context, text);
        free(text);
    }
}

void cause_tell(const struct call *call, const struct why *why, const struct entry *entry,
                struct resp *pairs)
{
    const struct zone *zone = catalog_zone(call->engine, call->owner, call->name);
    struct step *own = graph_take(call->engine, call->owner, call->name);
    struct cause cause = {.call = call, .step = own};
    const struct row *row = &cause.found.row;
    struct reply_map map = {0};
    struct buf fix = {0};

    if (entry && own->entry)
        cause.slot = latest_slot(call, entry);
    related_result(call, own, cause.slot, &cause.found);
    reply_map_time(&map, "slot", zone, cause.slot);
    reply_map_text(&map, "result", result_name(row->result));
    reply_map_write_pairs(&map, pairs);
    resp_text(pairs, "cause");
    if ((result_is_trouble(row->result) || row->result == RESULT_KILLED) && !row->retry_id) {
        tell_trouble(&cause, why, zone, &fix);
        write_cause(pairs, &cause, zone);
    } else {
        resp_null(pairs);
    }
    resp_text(pairs, "fix");
    resp_text(pairs, fix.data);
    buf_destroy(&fix);
    graph_release(call->engine, own);
}
