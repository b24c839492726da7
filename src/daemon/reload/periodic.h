/* periodic.h - the jobs of the anacrontab, and the crontab lines that run the same directories.
 *
 * aecrond shares this work with anacron and cron, which may hand it over at any time of day. What
 * they have done is known from anacron's timestamps, and from the reasons in the history.
 * engine/other_cron.h decides what follows from that. */
#pragma once

#include "daemon/common/file_tasks.h"
#include "daemon/persist/database.h"
#include "engine/other_cron.h"

/* What a reload pass has found. Zeroed, it is empty. */
struct periodic_set {
    struct periodic_job {
        char *named; /* a copy, since a look at another job's would spoil the engine's view */
        uint32_t id, owner;
        enum cron_file file;
        unsigned bits; /* other_cron_periodic() */
    } * jobs;
    size_t job_count;
    unsigned bits; /* of all the jobs */

    struct anacron_stamp {
        char *job, *path;
        int64_t day; /* in the host's zone, from the epoch */
    } * stamps;
    size_t stamp_count;
};

/* Leaves it empty. */
void periodic_destroy(struct periodic_set *set);

/* Any other job is passed over. */
void periodic_add_job(struct periodic_set *set, enum cron_file file, const struct entry *entry);

/* Take a TELL_STAMP. One with no date is passed over. */
void periodic_add_stamp(struct periodic_set *set, const struct file_record *answer);

struct other_cron_day periodic_today(const struct periodic_set *set, struct database *database,
                                     const struct entry *entry);

/* Where anacron has gone: have each job that it has left overdue catch up. */
void periodic_take_over(const struct periodic_set *set, struct database *database);

/* For an EVENT_RUN. If a slot of a job with a timestamp has started, write the slot's date there,
 * so that neither anacron nor a daemon with a new database finds the job overdue. */
void periodic_stamp_run(const struct periodic_set *set, struct engine *engine,
                        struct file_tasks *tasks, const struct event *event);
