/* apply.h - give the engine the changes that have been admitted, or for a diff only report them. */
#pragma once

#include "daemon/persist/database.h"
#include "daemon/reload/paused_lines.h"
#include "daemon/reload/periodic.h"
#include "daemon/reload/renamed_lines.h"
#include "daemon/reload/report.h"
#include "daemon/reload/staging.h"
#include "engine/admission/admission.h"

struct applier {
    struct engine *engine;
    struct database *database;
    const struct events *events;
    struct sources *sources;
    struct staging *staging;
    struct reload_report *report;
    bool dry;

    struct periodic_set *periodic; /* it gets the jobs that there will be */
    struct paused_lines paused_lines;
    struct renamed_lines renamed_lines;

    /* Where the present stage has got to. */
    uint32_t position;
    size_t at_file, at_job;
};

/* The three stages, in order. Each takes a small step, and gives false when it is over. */
bool apply_removals(struct applier *applier, const struct admission *admission);
bool apply_jobs(struct applier *applier);
bool apply_sources(struct applier *applier);
