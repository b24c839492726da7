/* jobset.h - the jobs of a file so far: found by name, and held to the limits. */
#pragma once

#include "base/index.h"
#include "config/common/jobtypes.h"
#include "config/common/report.h"

/* One step of a reader handles about this many bytes, and counts this many more for each piece. */
#define STEP_BYTES (32 * KIB)
#define STEP_PIECE_BYTES 256

struct roster {
    const struct jobfile_options *options;
    struct jobfile *file;
    struct report report;
    struct index by_name;
    size_t bytes;
    bool full; /* a limit was passed: stop reading */
};

/* The job of this name, or NULL. Valid until the next is added. */
struct file_job *roster_find(const struct roster *roster, const char *name);

/* The name must be new. */
void roster_add(struct roster *roster, const char *name, const char *def, uint32_t line,
                bool broken);

void roster_redefine(struct roster *roster, struct file_job *job, const char *def);

/* Run job_check(). `places` says where each field was written, or is NULL; `whole` stands in for
 * the rest. Of a job that is `incomplete`, only errors in the values that it has are reported. */
bool roster_check(const struct roster *roster, const char *name, const char *def,
                  const struct place *places, struct place whole, bool incomplete);
