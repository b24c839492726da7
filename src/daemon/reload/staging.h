/* staging.h - the files that a reload pass has found changed or broken, and their jobs. */
#pragma once

#include "daemon/common/sources.h"

/* The `fate` of its source is FATE_REPLACE if its jobs are to be taken, and else FATE_KEEP. */
struct staged_file {
    struct source *source;
    enum file_format format;
    uint32_t owner;
    uint64_t hash;
    struct jobfile parsed;
    int64_t taken_jobs;
};

/* Zeroed, it is empty. */
struct staging {
    struct staged_file *files;
    size_t count;
};

void staging_destroy(struct staging *staging);

/* Add an error about the whole file, or with `job` about that job. */
void staged_file_complain(struct staged_file *file, const struct file_job *job, const char *format,
                          ...) PRINTF_LIKE(3, 4);

/* Add an error that says where the name of `job` is already defined. */
void staged_file_report_clash(struct staged_file *file, const struct file_job *job,
                              const struct sources *sources, uint32_t source, uint32_t line);
