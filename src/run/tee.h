/* tee.h - copying one stream of a run's output, line by line, to a container's stdout or to
 * systemd's journal.
 *
 * Each write holds whole lines and at most PIPE_BUF bytes, so the lines of different runs never
 * mix. Lines that the reader does not take within a moment are dropped, and counted. */
#pragma once

#include "base/log_entry.h"
#include "run/runfile.h"

struct output_tee {
    enum copy_format format;
    struct log_entry fields; /* of every line */
    int journal;
    size_t room; /* for the text of a line, in one write */
    struct buf line, escaped, piece, framed, batch;
    int64_t batch_lines;
    int64_t dropped_lines; /* and not yet reported */
    int64_t patience_ms;
    bool stalled; /* the reader is not waited for again until it has read something */
};

void tee_init(struct output_tee *tee, const struct run_request *request, const char *stream);

void tee_add(struct output_tee *tee, const char *data, size_t size);

/* Write an unfinished last line, and free the buffers. */
void tee_finish(struct output_tee *tee);

/* Where the lines go, and why they may not arrive. */
const char *tee_destination(const struct output_tee *tee);
