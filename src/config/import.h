/* import.h - a crontab or an anacrontab as tidy YAML, and the proof that it means the same. */
#pragma once

#include "config/jobfile.h"

/* Append the YAML, and add the crontab's errors and warnings to `problems`. False if there was an
 * error: the YAML then has the good lines only, or nothing if the crontab is past a limit. */
bool import_crontab(const struct jobfile_options *options, const char *content, size_t size,
                    struct buf *yaml, struct problems *problems);

/* Read `yaml` as the daemon would, and compare each job with its line of the crontab: slots, user,
 * shell, command, environment, stdin and every other key but the description. `*jobs` is how many
 * were found the same. */
bool import_verify(const struct jobfile_options *options, const char *content, size_t size,
                   const struct buf *yaml, size_t *jobs, struct error *err);
