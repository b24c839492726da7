/* census.h - count the jobs, runs and problems that one viewer may see. */
#pragma once

#include "engine/engine.h"

struct census_parts {
    struct engine *engine;
    const struct delivery *delivery;
    const struct sources *sources;
    const struct reload *reload;
};

struct census {
    int64_t jobs, running, waiting, paused, failing, stale;
    int64_t undelivered, broken_files;
};

/* For `viewer` and `everybody` see owners_may_see(). */
struct census census_take(const struct census_parts *parts, uint32_t viewer, bool everybody);

/* Has the job raised a failure alert, from which it could still recover? */
bool census_is_failing(struct engine *engine, const struct entry *entry);
