/* variables.h - the NAME = VALUE lines of a crontab, and what they mean for the jobs below. */
#pragma once

#include "base/index.h"
#include "config/common/jobtypes.h"
#include "config/common/report.h"

#define CRON_DEFAULT_PATH "/usr/bin:/bin:/usr/sbin:/sbin"

struct cron_variables {
    enum file_format format;
    const struct report *report;
    char **pairs; /* NAME=VALUE, each name once */
    size_t count, bytes;
    struct index by_name;

    /* The job keys that variables such as MAILTO and SHELL have set; NULL if unset. */
    char *keys[FIELD_COUNT];

    bool has_path;
    char *unchecked_zone; /* the value of TZ, until it has been compared with a job's zone */
};

void cron_variables_init(struct cron_variables *variables, enum file_format format,
                         const struct report *report);
void cron_variables_destroy(struct cron_variables *variables);

/* If the line has the form NAME = VALUE, apply it or report its error, and give true. */
bool cron_variables_read(struct cron_variables *variables, const char *line,
                         struct file_position place);

/* Add the environment and the keys to a job. Mail goes to MAILTO, or else to `user`, which may
 * be NULL. `when` is the event that sends it. */
void cron_variables_apply(const struct cron_variables *variables, struct draft *draft,
                          const char *user, const char *when);
