/* check.h - is a whole definition right? Its values were checked one by one as they were added. */
#pragma once

#include "job/job.h"

struct job_checker {
    struct zones *zones;
    struct wall now; /* for the warnings; 0 asks for errors only */
    bool lenient;    /* as cron is: a reversed range only warns */

    /* Those of the settings, for their calendars. If NULL, any name of a calendar passes. */
    const char *defaults;

    /* `id` is the key at fault, or FIELD_NONE for the job as a whole. */
    void (*report)(void *context, bool is_error, enum field_id id, const char *message);
    void *context;

    /* If set, commands are searched for syntax of bash, and each find for which the job's shell
     * is dash goes to `report_trap`. `default_shell` may be NULL. */
    bool (*is_dash)(const char *shell);
    void (*report_trap)(void *context, enum field_id id, const char *message);
    const char *default_shell;
};

/* Report every error and warning; true if there was no error. */
bool job_check(const struct job_checker *checker, const char *name, const char *def);

/* The same for a caller that wants the first error only. */
bool job_check_quietly(struct zones *zones, const char *defaults, const char *name, const char *def,
                       struct error *err);

/* Put in `out` the definition with its instants in RFC 3339, so that "+90s" or "tomorrow noon" keep
 * the meaning that they have `now`. A past `at` is refused unless `allow_past`. The zone may come
 * from `defaults`. */
bool job_fix_instants(struct draft *out, const char *def, struct zones *zones, const char *defaults,
                      struct wall now, bool allow_past, struct error *err);
