#include "engine/pipeline/unclaimed.h"

#include "engine/pipeline/lookup.h"
#include "engine/pipeline/steps.h"
#include "engine/unsaved.h"

/* After this many unclaimed slots in a row, the earlier ones are taken to be so too. */
#define LOOKED_AT_MAX 100

static bool is_in_cluster(struct engine *engine, const struct step *step)
{
    struct own_view own;

    own_view_init(&own, engine, step->entry);
    bool is_shared = own.view.job.cluster;
    own_view_destroy(&own);
    return is_shared;
}

/* The leader's result for the slot if that is unclaimed and the step has no entry; or RESULT_NONE.
 */
static enum result unclaimed_result(struct engine *engine, const struct step *step,
                                    struct wall slot)
{
    struct wall until = wall_add(slot, 1);
    struct slot_result had = lookup_result(engine, step->layout.leader->entry, slot, until);
    bool is_unclaimed = (had.result == RESULT_SKIPPED || had.result == RESULT_MISSED) &&
                        !had.has_started && !had.fence && !strstr(had.reason, TOOK_THIS_SLOT);

    return is_unclaimed && lookup_result(engine, step->entry, slot, until).result == RESULT_NONE
               ? had.result
               : RESULT_NONE;
}

static void close_span(struct engine *engine, struct step *step, const struct job *job,
                       struct wall first, struct wall last, enum result result)
{
    struct row row = unsaved_new_row(engine, step->entry, TRIGGER_AFTER, first);
    char *reason =
        mem_printf("no host is known to have run its parent %s", step->layout.leader->name);
    struct own_view source;

    own_view_init(&source, engine, step->layout.source->entry);
    row.count += schedule_count(&source.view.schedule, first, last);
    own_view_destroy(&source);
    row.last_slot = last;
    row.result = result;
    row.reason = reason;
    steps_close(engine, step->entry, job, &row);
    free(reason);
}

void unclaimed_account(struct engine *engine, struct step *step, const struct job *job,
                       struct wall slot)
{
    const struct step *leader = step->layout.leader;
    struct wall oldest, first = slot, last = {0};
    enum result result = RESULT_NONE;

    if (!job->cluster || !leader->entry ||
        !pairing_next_slot(engine, step, step->entry->cursor, &oldest) || oldest.ms >= slot.ms ||
        !is_in_cluster(engine, leader))
        return;
    for (int looked_at = 1; first.ms > oldest.ms; looked_at++) {
        struct wall before = pairing_own(engine, step, wall_add(first, -1)).slot;
        enum result had = unclaimed_result(engine, step, before);
        if (had == RESULT_NONE)
            break;
        first = looked_at < LOOKED_AT_MAX ? before : oldest;
        last = wall_latest(last, before);
        result = result == RESULT_MISSED ? result : had;
    }
    if (result != RESULT_NONE)
        close_span(engine, step, job, first, last, result);
}
