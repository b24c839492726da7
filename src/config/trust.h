/* trust.h - open a file only if nobody else could have written it. */
#pragma once

#include <sys/stat.h>

#include "base/error.h"

enum trust {
    TRUST_ANY,   /* any regular file: for a daemon that is not root's */
    TRUST_ROOT,  /* only root can write or replace it, its links or the directories above them */
    TRUST_SPOOL, /* a crontab in a spool of root's: no link, and only its owner can write it */
};

/* Give a descriptor for reading, or -1 with the cause and the fix; errno is ENOENT if the file
 * is absent. A FIFO does not block the call. The checks apply to the open descriptor, so the
 * file cannot be swapped after them. */
int trust_open(const char *path, enum trust trust, struct stat *info, struct error *err);

/* Can only root add, remove or replace entries of this directory, or the directory itself? */
bool trust_root_directory(const char *path, struct error *err);
