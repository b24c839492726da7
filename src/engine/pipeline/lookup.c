#include "engine/pipeline/lookup.h"

#include <stdio.h>

#include "engine/jobs.h"
#include "engine/pipeline/ends.h"
#include "engine/unsaved.h"

static bool is_within(const struct row *row, struct wall from, struct wall until)
{
    return row->slot.ms < until.ms && row->last_slot.ms >= from.ms;
}

static const struct row *open_elsewhere(const struct step *step, struct wall from,
                                        struct wall until)
{
    for (size_t i = 0; step && i < step->remembered_count; i++) {
        const struct row *row = &step->remembered[i];
        if (result_is_open(row->result) && is_within(row, from, until))
            return row;
    }
    return NULL;
}

struct slot_result lookup_result(struct engine *engine, const struct entry *entry, struct wall from,
                                 struct wall until)
{
    if (entry->activity) {
        LIST_EACH (run, &entry->activity->runs, struct run, job_link) {
            if (is_within(&run->row, from, until))
                return (struct slot_result){.result = RESULT_WAITING,
                                            .trigger = run->row.trigger,
                                            .id = run->row.id,
                                            .slot = run->row.slot,
                                            .attempts = row_attempt_number(&run->row)};
        }
    }
    const struct row *open = open_elsewhere(graph_find(engine, entry), from, until);
    if (open)
        return (struct slot_result){
            .result = RESULT_WAITING, .trigger = open->trigger, .slot = open->slot};
    return lookup_ended(engine, entry, from, until);
}

static struct slot_result best_entry(struct engine *engine, const struct entry *entry,
                                     struct wall from, struct wall until)
{
    const struct step *step = graph_find(engine, entry);
    struct slot_result found = {0};

    if (entry->activity) {
        LIST_EACH (change, &entry->activity->changes, struct change, job_link) {
            if (change->kind != CHANGE_DROP && is_within(&change->row, from, until))
                slot_result_offer(&found, &change->row);
        }
    }
    for (size_t i = 0; step && i < step->remembered_count; i++) {
        if (is_within(&step->remembered[i], from, until))
            slot_result_offer(&found, &step->remembered[i]);
    }
    if (engine->host->find_result)
        engine->host->find_result(engine->context, entry, from, until, &found);
    return found;
}

bool lookup_was_scheduled(struct engine *engine, struct step *step, struct wall slot)
{
    const struct step *source = pairing_layout(engine, step)->source;

    if (!source->entry)
        return false;
    struct slot_result found = best_entry(engine, source->entry, slot, wall_add(slot, 1));
    /* A plan takes its slots from the schedule, but a job on its own may be run for any time. */
    return found.result != RESULT_NONE && !found.is_off_schedule &&
           (found.trigger != TRIGGER_MANUAL || step_is_linked(source));
}

static bool is_nearer_to_end(struct wall instant, struct wall from, struct wall until)
{
    return instant.ms - from.ms > until.ms - instant.ms;
}

/* The entry for a slot of an earlier schedule that has since moved on to `slot`. */
static struct slot_result moved_entry(struct engine *engine, struct step *step, struct wall slot)
{
    struct wall from = pairing_nearest_from(engine, step, slot);

    if (!from.ms)
        return (struct slot_result){0};
    struct slot_result found = best_entry(engine, step->entry, from, slot);
    return found.result != RESULT_NONE && lookup_was_scheduled(engine, step, found.slot)
               ? found
               : (struct slot_result){0};
}

struct slot_result lookup_ended(struct engine *engine, const struct entry *entry, struct wall from,
                                struct wall until)
{
    struct slot_result found = best_entry(engine, entry, from, until);
    struct step *step = graph_find(engine, entry);

    if (!step || !step->entry || until.ms == from.ms + 1)
        return found;
    bool is_next_slots =
        is_nearer_to_end(found.slot, from, until) && lookup_was_scheduled(engine, step, found.slot);
    return found.result == RESULT_NONE || is_next_slots ? moved_entry(engine, step, from) : found;
}

int lookup_last_attempt(struct engine *engine, const struct entry *entry, struct wall slot)
{
    struct wall until = wall_add(slot, 1);
    int last = lookup_ended(engine, entry, slot, until).attempts;

    if (entry->activity) {
        LIST_EACH (run, &entry->activity->runs, struct run, job_link) {
            if (is_within(&run->row, slot, until))
                last = MAX(last, row_attempt_number(&run->row));
        }
    }
    return last;
}

/* Has the job yet to deal with this slot of its own schedule? */
static bool is_open_slot(struct engine *engine, const struct entry *entry, struct wall slot)
{
    struct own_view own;
    struct wall first;

    own_view_init(&own, engine, entry);
    bool is_open = view_first_open(entry, &own.view, &first) && first.ms <= slot.ms;
    own_view_destroy(&own);
    return is_open;
}

/* Another host's result is awaited until the job has gone on to a later slot. */
static bool is_unended(struct engine *engine, const struct entry *entry,
                       const struct slot_result *found, struct pairing paired)
{
    struct own_view own;
    bool is_behind = engine->pipelines.copies != COPIES_CURRENT;

    if (found->result != RESULT_SKIPPED && found->result != RESULT_MISSED &&
        !(is_behind && found->result == RESULT_NONE))
        return found->result == RESULT_WAITING;
    own_view_init(&own, engine, entry);
    bool is_elsewhere = own.view.job.cluster && !found->has_started && !found->fence;
    own_view_destroy(&own);
    return is_elsewhere && (is_behind || entry_record(entry)->last_run.ms < paired.until.ms);
}

/* The step has no entry for the slot. Is the slot on its way down the chain of leaders? Slots can
 * end out of order, so the cursor does not tell. */
static bool is_to_come(struct engine *engine, const struct step *step, struct pairing paired)
{
    bool is_on_schedule = paired.until.ms > paired.slot.ms + 1;

    for (; !step->layout.idle; step = step->layout.leader) {
        const struct step *leader = step->layout.leader;
        if (!leader)
            return is_on_schedule && is_open_slot(engine, step->entry, paired.slot);
        if (is_on_schedule && paired.slot.ms > engine_now(engine).ms)
            return true;
        /* A long chain that the slot has not reached is passed without a look at its history. */
        if (is_on_schedule && leader->layout.follows && leader->entry->cursor.ms < paired.slot.ms &&
            leader->remembered_count == 0)
            continue;
        struct slot_result above =
            lookup_result(engine, leader->entry, paired.slot, wall_add(paired.slot, 1));
        if (above.result != RESULT_NONE)
            return is_unended(engine, leader->entry, &above, paired);
    }
    return false;
}

/* The record has only the result. The reason for it is in the entry of the latest slot. */
static struct slot_result recorded_result(struct engine *engine, const struct entry *entry)
{
    enum result result = record_result(entry_record(entry), 0);

    if (result == RESULT_BLOCKED || result == RESULT_SKIPPED) {
        struct slot_result found =
            lookup_ended(engine, entry, entry->cursor, wall_add(entry->cursor, 1));
        if (found.result == result)
            return found;
    }
    return (struct slot_result){.result = result};
}

/* Has the join had the parent's latest run? The copy of a run may arrive after that of the join
 * which used it, so for a copy the join's slot decides: it is the latest start of the parents. */
static bool is_used_up(const struct parent_link *link)
{
    const struct record *record = entry_record(link->parent->entry);

    return record->ended_tick <= entry_record(link->child->entry)->triggered_tick ||
           (record->ended_tick == link->parent->copied_tick && !link->child->layout.scheduled &&
            record->last_run.ms <= link->child->shared_slot.ms);
}

/* A step that has not had its source's latest slot has a run on its way. */
static struct slot_result latest_result(struct engine *engine, const struct parent_link *link)
{
    const struct step *parent = link->parent;
    bool is_behind = parent->layout.leader && !parent->layout.idle &&
                     parent->entry->cursor.ms < parent->layout.source->last_slot.ms;

    if (is_used_up(link) || is_behind || parent->entry->activity->runs.count > 0 ||
        open_elsewhere(parent, (struct wall){0}, (struct wall){INT64_MAX}))
        return (struct slot_result){.result = RESULT_WAITING};
    return recorded_result(engine, parent->entry);
}

struct slot_result lookup_spent(struct engine *engine, const struct step *step)
{
    const struct entry *entry = registry_find(&engine->jobs, step->owner, step->name);

    if (!entry)
        return engine->host->spent_result
                   ? engine->host->spent_result(engine->context, step->owner, step->name)
                   : (struct slot_result){0};
    if (entry->activity && entry->activity->runs.count > 0)
        return (struct slot_result){.result = RESULT_WAITING};
    struct slot_result spent =
        jobs_spent_result(entry_def(entry), entry->done, entry_record(entry));
    if (spent.result == RESULT_SKIPPED)
        snprintf(spent.reason, sizeof(spent.reason), "%s",
                 best_entry(engine, entry, (struct wall){0}, (struct wall){INT64_MAX}).reason);
    return spent;
}

struct slot_result lookup_parent(struct engine *engine, const struct parent_link *link,
                                 struct pairing paired)
{
    const struct entry *entry = link->parent->entry;

    if (!entry && link->child->layout.once)
        return lookup_spent(engine, link->parent);
    if (!entry || paired.kind == PAIRING_NONE)
        return (struct slot_result){0};
    if (paired.kind == PAIRING_LATEST)
        return latest_result(engine, link);
    struct slot_result found = lookup_result(engine, entry, paired.slot, paired.until);
    bool lacks_own_entry = found.result == RESULT_NONE || found.slot.ms != paired.slot.ms;
    if (is_unended(engine, entry, &found, paired) ||
        (lacks_own_entry && is_to_come(engine, link->parent, paired)))
        found.result = RESULT_WAITING;
    return found;
}

struct slot_result lookup_planned_parent(struct engine *engine, const struct parent_link *link,
                                         struct pairing paired)
{
    const struct entry *entry = link->parent->entry;

    if (!entry || paired.kind != PAIRING_LATEST)
        return lookup_parent(engine, link, paired);
    bool is_going = entry->activity && entry->activity->runs.count > 0;
    return is_going ? (struct slot_result){.result = RESULT_WAITING}
                    : recorded_result(engine, entry);
}

bool lookup_would_hide_trouble(struct engine *engine, const struct entry *entry,
                               const struct row *row)
{
    struct step *step = row_is_planned(row) ? graph_find(engine, entry) : NULL;

    if (!step || !step->entry)
        return false;
    struct pairing latest = pairing_own(engine, step, engine_now(engine));
    if (latest.kind != PAIRING_SLOT || latest.slot.ms <= row->slot.ms)
        return false;
    enum result result = lookup_result(engine, entry, latest.slot, latest.until).result;
    return result != RESULT_OK && result != RESULT_NONE;
}
