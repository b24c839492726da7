/* graphs.h - the state of the simulation of pipelines, which graphs.c explains. */
#pragma once

#include "support/random.h"
#include "unit/engine/world.h"

#define BEGINNING ((struct wall){INT64_C(1800000000000)})
#define JOBS 7

struct planned_step {
    int64_t every_ms, offset_ms; /* 0 if it only follows */
    unsigned parents;            /* a bit for each */
    enum run_if run_if;
    int64_t *started; /* the slots of its first attempts */
    size_t start_count;
    struct ended_slot {
        int64_t slot;
        bool ok;
    } * ended;
    size_t end_count;
    int64_t overtaken_id,
        overtakings; /* a regular run, and the backfill's starts while it waited */
};

struct graph_simulation {
    struct world world;
    struct random random;
    struct planned_step steps[JOBS];
    int64_t changed_ms; /* when the period began */
    int64_t latest_ms;  /* that the clock has shown */
    int64_t checked, backfilled;
    bool is_calm;                 /* runs take no time any more */
    struct saved_replay backfill; /* the latest, as it was asked for */
    struct error broken;
};

int64_t graphs_roll(struct graph_simulation *sim, int64_t low, int64_t high);

/* Note the first promise that is broken. */
void graphs_require(struct graph_simulation *sim, bool holds, const char *promise, int job,
                    int64_t slot);

struct entry *graphs_entry(struct graph_simulation *sim, int job);

/* The job's last slot at or before `ms`. */
int64_t graphs_slot_by(const struct graph_simulation *sim, int job, int64_t ms);
struct slot_result graphs_stored_result(struct graph_simulation *sim, int job, int64_t slot);

/* The job starts for the slot, so its parents must have ended theirs as `run_if` asks. */
void graphs_check_parents(struct graph_simulation *sim, int job, int64_t slot);
