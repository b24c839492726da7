/* renamed_lines.h - keep a crontab job's history when only its name changes, as it does when its
 * line gets an "#Ansible:" label.
 *
 * A reload sees one job go and another come. They are the same job if they are in the same file and
 * have the same schedule, user and command. */
#pragma once

#include "daemon/persist/database.h"

/* The crontab jobs that one reload has removed. Zeroed, it is empty. */
struct renamed_lines {
    struct removed_line *items;
    size_t count;
    struct index by_key;
};

/* The job is about to be removed. */
void renamed_lines_note(struct renamed_lines *lines, const struct entry *entry);

/* A job is about to be added under a name that none has had. If its line had another name, rename
 * that job, so that jobs_put() brings it back. */
void renamed_lines_follow(struct renamed_lines *lines, struct database *database, uint32_t owner,
                          uint32_t source, const char *named);

void renamed_lines_destroy(struct renamed_lines *lines);
