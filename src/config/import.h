/* import.h - convert a crontab or an anacrontab to YAML, and verify that it means the same. */
#pragma once

#include "config/jobfile.h"

/* Append the YAML, and add the crontab's errors and warnings to `problems`. False if there was
 * an error: the YAML then has only the good lines, or nothing if the crontab exceeds a limit. */
bool import_crontab(const struct jobfile_options *options, const char *content, size_t size,
                    struct buf *yaml, struct problems *problems);

/* Read `yaml` as the daemon would, and compare each job with its line of the crontab: slots,
 * user, shell, command, environment, stdin and every other key but the description. `*jobs` is
 * the number of jobs that matched. */
bool import_verify(const struct jobfile_options *options, const char *content, size_t size,
                   const struct buf *yaml, size_t *jobs, struct error *err);
