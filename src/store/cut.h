/* cut.h - for retention.c: choose and remove the rows and the output that one job is to lose. */
#pragma once

#include "store/store.h"

enum history_part {
    PART_OUTPUT,
    PART_ENTRIES,
    PART_GONE_JOBS, /* their definitions */
    PART_COUNT,
};

/* Where the search of one job's entries goes on. */
struct entry_place {
    int64_t era, slot_ms;
};

struct swept_job {
    int64_t id, bytes, output_bytes, def_bytes;
    uint32_t owner;
    struct wall gone_at, last_success;
    int64_t latest_id, last_failure_id;
};

/* What one job is to lose. */
struct retention_cut {
    struct wall horizon;
    int64_t bytes[PART_COUNT]; /* at least this much of each part */
    int64_t largest_output;    /* that may stay */
    bool forget;               /* everything */
};

/* Take a short step, which frees `*freed` bytes. False if the job had nothing more to lose. */
bool cut_step(struct store *store, struct swept_job *job, const struct retention_cut *cut,
              struct entry_place *place, int64_t *freed);
