/* view.h - a job unpacked, with the settings' defaults and its schedule. */
#pragma once

#include "engine/registry.h"
#include "job/job.h"

struct engine;

/* A view is valid until its job changes or another view is made. */
struct view {
    const char *def;
    struct job job;
    struct schedule schedule;
    int64_t jitter_ms; /* how long after its slots this job starts */
    bool broken;       /* its zone has gone from the host, so it has no slots */
};

/* The definition with the settings' defaults in it. It is valid until the next call. */
const char *engine_def(struct engine *engine, const struct entry *entry);
void engine_view(struct engine *engine, const struct entry *entry, struct view *view);

/* A job's zone by name; the host's for NULL, or if that zone has gone. */
const struct zone *engine_zone(struct engine *engine, const char *name);

/* The job's first slot that is not accounted for, whether it is claimed or not. */
bool view_first_open(const struct entry *entry, const struct view *view, struct wall *slot);

/* Is the job enabled, and within not_before and not_after? */
bool view_applies(const struct view *view, struct wall now);
