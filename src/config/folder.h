/* folder.h - which entries of a folder hold jobs. */
#pragma once

#include "config/jobfile.h"

/* Why a file of this name, in a folder of this format, is not read; NULL if it is.
 * A folder of FORMAT_CRONTAB is a spool, and one of FORMAT_SYSTEM_CRONTAB is like /etc/cron.d. */
const char *folder_why_ignored(enum file_format format, const char *name);

/* Sorted by name, without "." and "..". */
struct folder {
    char **names;
    size_t count;
};

/* After a failure errno says why. */
bool folder_list(const char *path, struct folder *folder, struct error *err);
void folder_destroy(struct folder *folder);
