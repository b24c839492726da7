#include "daemon/commands/related.h"

#include <stdio.h>

#include "engine/pipeline/lookup.h"
#include "engine/pipeline/rerun.h"
#include "store/history.h"

/* How far back the search goes for the run of a join that used a parent's run. */
#define JOIN_ENTRIES_MAX 200

static bool copy_row(void *context, const struct row *row, const char *job_name)
{
    struct step_result *found = context;

    (void)job_name;
    found->row = *row;
    snprintf(found->reason, sizeof(found->reason), "%s", row->reason ? row->reason : "");
    found->row.reason = row->reason ? found->reason : NULL;
    return false;
}

static struct history_query entries_until(const struct call *call, const struct step *step,
                                          struct wall until)
{
    struct history_query query = history_everything(call->engine->marks.era);

    query.job_id = step->entry->id;
    query.until = until;
    return query;
}

void related_result(const struct call *call, struct step *step, struct wall slot,
                    struct step_result *found)
{
    found->row = (struct row){0};
    if (!slot.ms)
        return;
    struct slot_result had = plan_result(call->engine, (struct plan_key){step, slot});
    if (had.result != RESULT_NONE)
        history_find(call->database->store, had.id, copy_row, found);
    /* The result of another host of a cluster has no entry here. */
    if (found->row.job_id != step->entry->id)
        found->row = (struct row){.result = had.result, .slot = slot};
}

struct wall related_previous_slot(const struct call *call, struct step *step, struct wall until)
{
    struct history_query query = entries_until(call, step, until);
    struct step_result found;
    const struct row *row = &found.row;

    if (history_each(call->database->store, &query, copy_row, &found))
        return (struct wall){0};
    /* The schedule may have changed since. */
    if (row->count == 1 &&
        (trigger_is_scheduled(row->trigger) || lookup_was_scheduled(call->engine, step, row->slot)))
        return row->slot;
    struct pairing own = pairing_own(call->engine, step, wall_earliest_set(row->last_slot, until));
    return own.kind == PAIRING_SLOT ? own.slot : row->slot;
}

/* When the parents' latest runs were taken for this entry. */
static struct wall judged_at(const struct call *call, struct step *step, const struct row *row)
{
    struct wall now = engine_now(call->engine);
    struct pairing own = pairing_own(call->engine, step, row->slot);

    if (row->started.ms)
        return row->started;
    if (own.kind == PAIRING_SLOT)
        return wall_earliest_set(wall_add(own.until, -1), now);
    return result_is_open(row->result) ? now : wall_latest(row->slot, row->due);
}

struct wall related_parent_slot(const struct call *call, const struct parent_link *link,
                                struct wall slot)
{
    struct step_result child;

    if (!slot.ms)
        return slot;
    struct pairing paired = pairing_of(call->engine, link, slot);
    if (paired.kind != PAIRING_LATEST)
        return paired.kind == PAIRING_SLOT ? paired.slot : (struct wall){0};
    related_result(call, link->child, slot, &child);
    return related_previous_slot(call, link->parent, judged_at(call, link->child, &child.row));
}

struct join_search {
    const struct call *call;
    struct step *join;
    struct wall parent_slot, found;
    size_t seen;
};

static bool note_if_later(void *context, const struct row *row, const char *job_name)
{
    struct join_search *search = context;

    (void)job_name;
    if (judged_at(search->call, search->join, row).ms < search->parent_slot.ms)
        return false;
    search->found = row->slot;
    return ++search->seen < JOIN_ENTRIES_MAX;
}

/* The join's first slot since the parent's run, unless the parent had run again by then. */
static struct wall join_slot(const struct call *call, const struct parent_link *link,
                             struct wall slot)
{
    struct history_query query = entries_until(call, link->child, engine_now(call->engine));
    struct join_search search = {.call = call, .join = link->child, .parent_slot = slot};

    history_each(call->database->store, &query, note_if_later, &search);
    return related_parent_slot(call, link, search.found).ms == slot.ms ? search.found
                                                                       : (struct wall){0};
}

struct wall related_child_slot(const struct call *call, const struct parent_link *link,
                               struct wall slot)
{
    const struct step_layout *child = pairing_layout(call->engine, link->child);
    struct wall found;

    if (!slot.ms || (child->leader && child->has_one_source))
        return slot;
    if (!link->parent->layout.scheduled)
        return join_slot(call, link, slot);
    found = rerun_find_own_trouble(call->engine, link, slot);
    if (found.ms)
        return found;
    return pairing_child_slot(call->engine, link, slot, (struct wall){INT64_MAX}, &found)
               ? found
               : (struct wall){0};
}
