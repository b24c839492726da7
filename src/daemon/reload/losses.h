/* losses.h - tell jobs that go by accident from jobs that somebody has removed.
 *
 * To delete a file, or a job in it, is to mean it. It is taken for an accident if a directory that
 * had jobs has gone, if another with no files of jobs is in its place, as a bare mount point is, or
 * if a YAML file is cut to no bytes, as by a write to a full disk. The jobs are removed even then,
 * but their notifiers are told, and the source has an error with SOURCE_LOSS.
 *
 * A directory's source is stored, so this works across a restart. Its hash stands for the device
 * and inode, or after a loss for the time of the last change, so that touch(1) ends the error. */
#pragma once

#include "daemon/reload/staging.h"
#include "files/wire.h"

struct directory_verdict {
    uint64_t hash;     /* 0 if the directory needs no source */
    const char *error; /* or NULL */
};

/* For a TELL_DIRECTORY or TELL_ABSENT. Sets `loses_jobs` of the directory's files. */
struct directory_verdict losses_judge_directory(const struct sources *sources,
                                                const struct source *directory,
                                                const struct file_record *answer);

/* For a TELL_CHANGED. True if the file is such a loss, and then it needs no parsing. */
bool losses_take_emptied(struct staged_file *file, const struct file_record *answer);
