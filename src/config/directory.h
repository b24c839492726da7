/* directory.h - which entries of a directory hold jobs. */
#pragma once

#include "config/jobfile.h"

/* The reason why a file with this name is ignored, or NULL if the file is read. A directory of
 * FORMAT_CRONTAB is a spool, and one of FORMAT_SYSTEM_CRONTAB is like /etc/cron.d. */
const char *directory_why_ignored(enum file_format format, const char *name);

/* A directory's entries, sorted by name, without "." and "..". */
struct directory {
    char **names;
    size_t count;
};

/* After a failure errno says why. */
bool directory_list(const char *path, struct directory *directory, struct error *err);

/* Put a name in its place, unless it is there already. */
void directory_add(struct directory *directory, const char *name);
void directory_destroy(struct directory *directory);
