/* jobset.h - the jobs of a file so far: found by name, and held to the limits. */
#pragma once

#include "base/index.h"
#include "config/common/jobtypes.h"
#include "config/common/report.h"

/* One step of a reader handles about this many bytes, and counts this many more for each piece. */
#define STEP_BYTES (32 * KIB)
#define STEP_PIECE_BYTES 256

struct job_set {
    const struct jobfile_options *options;
    struct jobfile *file;
    struct report report;
    struct index by_name;
    size_t bytes;
    bool full; /* a limit was passed: stop reading */
};

/* The job of this name, or NULL. Valid until the next is added. */
struct file_job *job_set_find(const struct job_set *set, const char *name);

/* The name must be new. */
void job_set_add(struct job_set *set, const char *name, const char *def, uint32_t line,
                 bool broken);

void job_set_redefine(struct job_set *set, struct file_job *job, const char *def);

/* Run job_check(). `places` says where each field was written, or is NULL; `whole` stands in for
 * the rest. Of a job that is `incomplete`, only errors in the values that it has are reported. */
bool job_set_check(const struct job_set *set, const char *name, const char *def,
                   const struct file_position *places, struct file_position whole, bool incomplete);
