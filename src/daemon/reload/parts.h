/* parts.h - the parts of the daemon that a reload works with. */
#pragma once

#include "config/settings.h"
#include "daemon/common/file_tasks.h"
#include "daemon/common/options.h"
#include "daemon/common/sources.h"
#include "daemon/exec/lookup.h"
#include "daemon/persist/commit.h"
#include "daemon/reload/cron_probe.h"

struct reload_parts {
    const struct options *options;
    struct settings *settings; /* the caller's, initialised; only a reload changes them */
    struct engine *engine;     /* with the loop and the zones */
    struct database *database;
    const struct commit *commit;
    struct events *events;
    struct notices *notices;
    struct sources *sources;
    struct owners *owners;
    struct lookups *lookups;
    struct file_tasks *file_tasks;
    struct cron_probe *cron_probe;
};
