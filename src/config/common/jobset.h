/* jobset.h - the jobs read so far from one file, indexed by name and checked against the limits. */
#pragma once

#include "base/index.h"
#include "config/common/jobtypes.h"
#include "config/common/report.h"

/* A step of a reader handles about STEP_BYTES. Each line or job costs STEP_PIECE_BYTES on top of
 * its size, so that many small ones also end the step. */
#define STEP_BYTES (32 * KIB)
#define STEP_PIECE_BYTES 256

struct job_set {
    const struct jobfile_options *options;
    struct jobfile *file;
    struct report report;
    struct index by_name;
    size_t bytes;
    bool full; /* a limit was exceeded, so reading must stop */
};

/* The job with this name, or NULL. The pointer is valid until the next job is added. */
struct file_job *job_set_find(const struct job_set *set, const char *name);

/* Add a job whose name is not yet in the set. */
void job_set_add(struct job_set *set, const char *name, const char *def, uint32_t line,
                 bool broken);

void job_set_redefine(struct job_set *set, struct file_job *job, const char *def);

/* Run job_check() and report its findings. `places` says where each field was written, or is
 * NULL; other findings are reported at `whole`. If the job is `incomplete`, only errors in the
 * values that it has are reported. */
bool job_set_check(const struct job_set *set, const char *name, const char *def,
                   const struct file_position *places, struct file_position whole, bool incomplete);
