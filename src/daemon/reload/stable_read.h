/* stable_read.h - read a file that is trusted and has finished changing, a piece at a time. */
#pragma once

#include "config/trust.h"
#include "daemon/daemon.h"

/* Where the kernel will not say whether a file is open for writing, as for another user's, it must
 * have been still this long. */
#define INTAKE_STILL_MS SECOND_MS

struct stable_read {
    int fd; /* -1 once it is over */
    const char *path;
    size_t limit;
    struct stat info;
    struct buf content;
    uint64_t hash;
    bool failed, absent;
    bool too_new; /* it failed only for want of INTAKE_STILL_MS */
    struct error err;
};

/* Only a root daemon asks for `trust`. */
void stable_read_open(struct stable_read *intake, struct daemon *daemon, const char *path,
                      enum trust trust, size_t limit);

/* False when there is no more to do; then see `failed`. */
bool stable_read_step(struct stable_read *intake, struct daemon *daemon);
void stable_read_destroy(struct stable_read *intake);
