/* echo.h - a run's output on a container's stdout, as lines that start with "NAME | ".
 *
 * Each write holds whole lines and at most PIPE_BUF bytes, so the lines of different runs never
 * mix. Lines that stdout does not take within a moment are dropped, and counted. */
#pragma once

#include <stdbool.h>

#include "base/buf.h"

/* Set `name`, and zero the rest. */
struct echo {
    const char *name;
    struct buf line, escaped, batch;
    int64_t batch_lines;
    int64_t dropped_lines; /* and not yet reported */
    int64_t patience_ms;
    bool stalled; /* the reader is not waited for again until it has taken something */
};

void echo_add(struct echo *echo, const char *data, size_t size);

/* Write an unfinished last line, and free the buffers. */
void echo_finish(struct echo *echo);
