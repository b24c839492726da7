/* tee.h - copying a run's output to a container's stdout, as lines that start with "NAME | ".
 *
 * Each write holds whole lines and at most PIPE_BUF bytes, so the lines of different runs never
 * mix. Lines that stdout does not take within a moment are dropped, and counted. */
#pragma once

#include <stdbool.h>

#include "base/buf.h"

/* Set `name`, and zero the rest. */
struct stdout_tee {
    const char *name;
    struct buf line, escaped, batch;
    int64_t batch_lines;
    int64_t dropped_lines; /* and not yet reported */
    int64_t patience_ms;
    bool stalled; /* the reader is not waited for again until it has read something */
};

void tee_add(struct stdout_tee *tee, const char *data, size_t size);

/* Write an unfinished last line, and free the buffers. */
void tee_finish(struct stdout_tee *tee);
