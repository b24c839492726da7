/* health.h - list what is wrong just now, as far as one viewer may know.
 * `status`, `health` and the metrics all come from this one list. It keeps no state. */
#pragma once

#include "config/settings.h"
#include "daemon/common/notices.h"
#include "daemon/common/owners.h"
#include "daemon/server/selector.h"
#include "daemon/server/viewer.h"
#include "engine/faults.h"
#include "protocol/resp.h"

struct health_parts {
    struct engine *engine;
    const struct settings *settings;
    const struct notices *notices;
    struct owners *owners;
    const struct commit *commit;
    const struct delivery *delivery;
    const struct sources *sources;
    const struct reload *reload;
    struct cron_probe *cron_probe;
    bool needs_pam_rules; /* as pam_rules_apply() says */
};

struct health_summary {
    enum severity severity; /* the highest among the viewer's own problems */
    int64_t jobs, problems, broken_files;
    int64_t jobs_with[FAULT_COUNT];
};

/* Go through the problems, and write them as an array unless `out` is NULL. */
struct health_summary health_survey(const struct health_parts *parts, const struct viewer *viewer,
                                    struct resp *out);

/* The same for the selected jobs that the viewer may see, and for the problems of the
 * daemon that concern every job. */
struct health_summary health_survey_selected(const struct health_parts *parts,
                                             const struct viewer *viewer,
                                             const struct selector *selector, struct resp *out);

/* Write one element of such an array. */
void health_write_one(struct resp *out, const char *kind, bool is_error, const char *message);
