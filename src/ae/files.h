/* files.h - a loop's file events, and the queue of those that are ready. */
#pragma once

#include <stddef.h>

#include "ae/backend.h"

struct files {
    struct file_event *events; /* by descriptor */
    size_t count;
    struct ready_fd queue[READY_MAX];
    int queued, served;
};

void files_init(struct files *files, int setsize);
void files_destroy(struct files *files);

/* The backend has put `count` descriptors in the queue. */
void files_accept(struct files *files, int count);

static inline bool files_pending(const struct files *files)
{
    return files->served < files->queued;
}

/* Serve the queue for one slice; returns how many descriptors had a proc called. */
int files_serve(aeEventLoop *loop);
