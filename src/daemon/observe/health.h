/* health.h - list what is wrong just now, as far as one viewer may know. It keeps no state. */
#pragma once

#include "config/settings.h"
#include "daemon/common/notices.h"
#include "daemon/common/owners.h"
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
};

enum severity {
    SEVERITY_OK,
    SEVERITY_WARNING,
    SEVERITY_CRITICAL,
};

/* Write an array of problems, with failing and stale jobs among them if `with_jobs`. Gives the
 * highest severity. */
enum severity health_write(const struct health_parts *parts, uint32_t viewer, bool with_jobs,
                           struct resp *out);

/* Write one element of such an array. */
void health_write_one(struct resp *out, const char *kind, bool is_error, const char *message);
