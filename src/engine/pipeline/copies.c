#include "engine/pipeline/copies.h"

#include "engine/alerts.h"
#include "engine/pipeline/ends.h"
#include "engine/pipeline/lookup.h"
#include "engine/pipeline/waits.h"
#include "engine/unsaved.h"

/* Hosts' clocks may differ by this much. */
#define NEWS_MS MINUTE_MS

void copies_set_state(struct engine *engine, enum copies_state state)
{
    bool was_arriving = engine->pipelines.copies == COPIES_ARRIVING;

    engine->pipelines.copies = state;
    /* The key of an open slot may have gone unnoticed. Those that are left are about to come. */
    for (struct step *step = engine->pipelines.steps; state == COPIES_ARRIVING && step;
         step = step->hh.next)
        step->remembered_count = 0;
    if (!was_arriving)
        return;
    LIST_EACH (run, &engine->pipelines.awaiting, struct run, node.link)
        waits_await_parents(engine, run);
    graph_wake(engine);
}

/* The report of its end accounts for such a run. */
static bool is_open_here(const struct entry *entry, const struct shared *shared)
{
    LIST_EACH (run, &entry->activity->runs, struct run, job_link) {
        if (run->row.slot.ms == shared->slot.ms && run->stage != STAGE_PARENTS &&
            (shared->from_here ||
             (shared->from_a_namesake && run->row.id < engine_of(entry)->first_row_id)))
            return true;
    }
    return false;
}

/* A run that was lost here has no fence. One that was taken for lost may yet have a result. */
static bool is_known(struct engine *engine, const struct entry *entry, const struct shared *shared)
{
    struct slot_result had = lookup_ended(engine, entry, shared->slot, wall_add(shared->slot, 1));
    bool is_same = had.fence ? had.fence == shared->fence
                             : had.has_started && (shared->from_a_namesake || !shared->fence);

    return had.fence > shared->fence ||
           (is_same && (had.result != RESULT_LOST || shared->result == RESULT_LOST));
}

/* The past starts no children: not on a host that is new to the job, and not after the copy has
 * left the history. */
static bool is_news(struct engine *engine, const struct entry *entry, const struct shared *shared)
{
    struct wall since = entry_record(entry)->last_success;

    return shared->finished.ms > (since.ms ? since : engine_now(engine)).ms - NEWS_MS;
}

static char *reason_of(const struct shared *shared)
{
    if (!shared->started.ms)
        return mem_printf("host %s took this slot, but %s", shared->host,
                          shared->result == RESULT_SKIPPED ? "the previous run was still going"
                                                           : "never started it");
    if (shared->result == RESULT_LOST)
        return mem_printf("it started on host %s, which gave no result", shared->host);
    return mem_printf("it ran on host %s", shared->host);
}

static struct row row_of(struct engine *engine, const struct entry *entry,
                         const struct shared *shared)
{
    struct row row = unsaved_new_row(engine, entry, shared->trigger, shared->slot);

    row.result = shared->result;
    row.earlier_attempts = MAX(shared->attempt - 1, 0);
    row.asked = shared->how_asked;
    row.fence = shared->fence;
    row.started = shared->started;
    if (row.started.ms && row.result != RESULT_LOST) {
        row.finished = shared->finished;
        row.duration_ms = MAX(row.finished.ms - row.started.ms, 0);
    }
    /* An entry that has a size and no values stops the steps that would inherit them. */
    row.variables_bytes = shared->lacks_variables;
    return row;
}

/* A join of latest runs has the latest start of its parents as its slot. If none has started since,
 * another host has used up the runs that this one may still be holding. */
static void use_up_parents(struct engine *engine, const struct step *step, struct wall slot)
{
    const struct parent_links *parents = step_parents(step);

    for (size_t i = 0; parents && i < parents->count; i++) {
        const struct entry *parent = parents->links[i].parent->entry;
        if (!parent || entry_record(parent)->last_run.ms > slot.ms)
            return;
    }
    if (parents)
        step->entry->activity->record.triggered_tick = engine->marks.next_row_id++;
}

static void copy(struct engine *engine, struct step *step, const struct shared *shared)
{
    struct entry *entry = step->entry;
    struct row row = row_of(engine, entry, shared);
    char *reason = reason_of(shared);
    struct step_run state = {.asked = shared->asked,
                             .order = shared->in_order ? ORDER_TO_HOLD : ORDER_NONE};
    struct own_view own;

    row.reason = reason;
    own_view_init(&own, engine, entry);
    unsaved_copy(engine, entry, &row, shared->lacks_variables ? NULL : shared->variables);
    if (row.result != RESULT_OK || !lookup_would_hide_trouble(engine, entry, &row))
        cluster_note_latest(entry, shared);
    if (row.trigger == TRIGGER_AFTER)
        use_up_parents(engine, step, row.slot);
    if (is_news(engine, entry, shared)) {
        ends_note(engine, step, &own.view.job, &row, &state);
        if (row.started.ms)
            step->copied_tick = entry_record(entry)->ended_tick;
        if (shared->found_here && result_is_failure(row.result))
            alerts_slot_failed(engine, entry, &own.view.job, &row);
        else if (shared->found_here)
            alerts_missed(engine, entry, &own.view.job, &row);
    }
    own_view_destroy(&own);
    free(reason);
}

void copies_take(struct engine *engine, struct entry *entry, const struct shared *shared)
{
    struct step *step = graph_find(engine, entry);

    if (!step)
        return;
    entry_activity(entry);
    if (shared->trigger == TRIGGER_AFTER && shared->started.ms)
        step->shared_slot = wall_latest(step->shared_slot, shared->slot);
    bool was_open = graph_forget(step, shared->slot);
    if (shared->result != RESULT_NONE && !is_open_here(entry, shared)) {
        if (result_is_open(shared->result))
            graph_remember(step, &(struct row){.result = RESULT_WAITING,
                                               .trigger = shared->trigger,
                                               .slot = shared->slot,
                                               .last_slot = shared->slot});
        else if (!is_known(engine, entry, shared))
            copy(engine, step, shared);
    }
    if (was_open && !result_is_open(shared->result))
        ends_add(engine, &(struct slot_end){
                             .owner = step->owner, .name = step->name, .result = RESULT_WAITING});
}

int64_t copies_again_before(struct engine *engine, const struct run *run)
{
    const struct step_run *state = run->step_run;
    const struct parent_links *parents = state && state->asked ? step_parents(state->step) : NULL;
    int64_t fence = 0;

    for (size_t i = 0; parents && i < parents->count; i++) {
        const struct entry *parent = parents->links[i].parent->entry;
        struct pairing paired = pairing_of(engine, &parents->links[i], run->row.slot);
        if (parent && paired.kind == PAIRING_SLOT) {
            struct slot_result found = lookup_ended(engine, parent, paired.slot, paired.until);
            fence = MAX(fence, found.fence);
        }
    }
    return fence;
}
