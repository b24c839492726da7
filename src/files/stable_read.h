/* stable_read.h - read a file that is trusted and has finished changing. */
#pragma once

#include "config/trust.h"
#include "files/worker.h"

struct stable_read {
    const char *path;
    enum trust trust; /* asked for only by root */
    size_t limit;

    struct stat info;
    struct buf content; /* the caller destroys it */
    struct error err;
};

/* Gives 0, or an errno with `err`. ENOENT means that the file is absent. */
int stable_read(struct file_worker *worker, struct stable_read *file);
