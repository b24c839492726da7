/* envfiles.h - check the files that jobs name in `env_file`. */
#pragma once

#include "config/common/problemlist.h"
#include "job/job.h"

/* Set `problems` and zero the rest. */
struct envfile_checker {
    struct problems *problems;
    struct checked_envfile *checked;
};

void envfile_checker_destroy(struct envfile_checker *checker);

/* Report the file's errors, and each $NAME that will stay as it is, once for each file. A file that
 * the caller cannot read is passed over: it may be the job's user's alone, or on another host. */
void envfile_check(struct envfile_checker *checker, const struct job *job);
