#include "unit/engine/requests.h"

#include "engine/pipeline/backfill.h"
#include "engine/pipeline/rerun.h"

#define LATEST_MS (BEGINNING.ms - HOUR_MS)

static struct replay *latest_backfill(struct graph_simulation *sim)
{
    return replays_find(&sim->world.engine, sim->backfill.id);
}

static bool has_planned_run(struct graph_simulation *sim, int64_t before_id)
{
    for (int job = 0; job < JOBS; job++) {
        LIST_EACH (run, &entry_activity(graphs_entry(sim, job))->runs, struct run, job_link) {
            if (row_is_planned(&run->row) && run->row.id < before_id)
                return true;
        }
    }
    return false;
}

/* A slot that was not passed over has an entry of the backfill. */
static void audit_backfill(struct graph_simulation *sim)
{
    const struct saved_replay *asked = &sim->backfill;
    const struct replay *replay = latest_backfill(sim);
    int job = asked->id ? asked->name[0] - 'a' : 0;

    if (!asked->id || (replay && replay->saved.state == BACKFILL_CANCELLED))
        return;
    graphs_require(sim, replay && !backfill_is_busy(replay), "unaccounted", job, asked->from.ms);
    for (int64_t slot = graphs_slot_by(sim, job, asked->until.ms); slot >= asked->from.ms;
         slot = graphs_slot_by(sim, job, slot - 1)) {
        for (int step = job; step < JOBS; step++) {
            const struct planned_step *child = &sim->steps[step];
            struct slot_result found = graphs_stored_result(sim, step, slot);
            bool is_new = found.id > asked->id && found.trigger == TRIGGER_BACKFILL;
            if (step == job)
                graphs_require(sim, is_new || (asked->only_failed && found.result == RESULT_OK),
                               "unaccounted", step, slot);
            else if (child->parents == 1U << job && !child->every_ms && !asked->only_failed)
                graphs_require(sim, is_new, "unaccounted", step, slot);
        }
        sim->backfilled++;
    }
    sim->backfill.id = 0;
}

static void begin_backfill(struct graph_simulation *sim, int job)
{
    static const char *const names[JOBS] = {"a", "b", "c", "d", "e", "f", "g"};
    struct engine *engine = &sim->world.engine;
    struct saved_replay wanted = {.from = {LATEST_MS - graphs_roll(sim, 0, 24) * MINUTE_MS},
                                  .until = {LATEST_MS},
                                  .only_failed = graphs_roll(sim, 0, 2) == 0,
                                  .parallel = graphs_roll(sim, 0, 2) ? 1 : 3};
    struct error err;

    if (!backfill_measure(engine, graphs_entry(sim, job), "job", &wanted, &err))
        abort();
    sim->backfill = backfill_begin(engine, graphs_entry(sim, job), &wanted)->saved;
    sim->backfill.name = names[job];
}

void requests_make(struct graph_simulation *sim, int job)
{
    struct engine *engine = &sim->world.engine;
    struct replay *replay = latest_backfill(sim);

    if (replay && backfill_is_busy(replay)) {
        if (graphs_roll(sim, 0, 7) == 0)
            backfill_cancel(engine, replay, "cancelled by a user");
    } else if (!has_planned_run(sim, INT64_MAX)) {
        commits_flush(&sim->world);
        audit_backfill(sim);
        sim->backfill = (struct saved_replay){.parallel = 1};
        int64_t slot = graphs_slot_by(sim, job, LATEST_MS - graphs_roll(sim, 0, 12) * MINUTE_MS);
        if (graphs_roll(sim, 0, 1))
            begin_backfill(sim, job);
        else
            rerun_troubled(engine, graphs_entry(sim, job), RERUN_SLOT, (struct wall){slot},
                           (struct plan_request){0});
    }
    commits_flush(&sim->world);
}

/* Only attempts that were about to start as a regular run arrived may overtake it. */
static void check_precedence(struct graph_simulation *sim, int job, const struct run *run)
{
    struct planned_step *step = &sim->steps[job];

    LIST_EACH (other, &run->entry->activity->runs, struct run, job_link) {
        if (row_is_planned(&other->row) || other->stage != STAGE_TURN)
            continue;
        step->overtakings = step->overtaken_id == other->row.id ? step->overtakings + 1 : 1;
        step->overtaken_id = other->row.id;
        graphs_require(sim, step->overtakings <= sim->backfill.parallel, "overtaken", job,
                       other->row.slot.ms);
        return;
    }
}

void requests_on_start(struct graph_simulation *sim, int job, const struct run *run)
{
    int64_t slot = run->row.slot.ms;

    /* With overlap: allow it waits for no run, though one from before an edit may still do so. */
    if (run->replay && run->job.overlap != OVERLAP_ALLOW)
        check_precedence(sim, job, run);
    if (run->row.attempt > 1 || sim->backfill.parallel > 1)
        return;
    /* A rerun of a step that had started does not ask about its parents again. */
    if (sim->steps[job].parents && (run->replay || !run->row.earlier_attempts))
        graphs_check_parents(sim, job, slot);
    if (!run->replay || run->row.asked != ASKED_NAMED || slot != run->replay->saved.reached.ms)
        return;
    graphs_require(sim, slot > sim->backfill.reached.ms, "twice", job, slot);
    graphs_require(sim, !has_planned_run(sim, run->row.id), "out_of_order", job, slot);
    sim->backfill.reached.ms = slot;
}

/* "run 12 was still running, and this job has overlap: skip" */
void requests_on_row(struct graph_simulation *sim, int job, const struct row *row)
{
    const char *other = row->reason ? strstr(row->reason, "run ") : NULL;
    int64_t id = other ? strtoll(other + strlen("run "), NULL, 10) : 0;

    LIST_EACH (run, &entry_activity(graphs_entry(sim, job))->runs, struct run, job_link)
        graphs_require(sim, run->row.id != id || run->row.trigger != TRIGGER_BACKFILL, "overtaken",
                       job, row->slot.ms);
}

void requests_audit(struct graph_simulation *sim)
{
    audit_backfill(sim);
    graphs_require(sim, !has_planned_run(sim, INT64_MAX), "unaccounted", 0, LATEST_MS);
}
