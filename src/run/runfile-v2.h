/* runfile-v2.h - what a supervisor writes to its run file, which is always of this version. */
#pragma once

#include "run/layout.h"

/* Write all of `data` at an offset; false with errno set. */
bool runfile_write_at(int fd, const void *data, size_t size, int64_t at);

/* The means to mark a start without waiting for the disk. */
struct start_mark {
    int fd;
    char *header; /* a shared mapping; NULL where the file system has none */
};

/* Do the part of marking the start that can block. False with errno set. */
bool runfile_prepare_start(int fd, struct start_mark *mark);

/* Enter PHASE_STARTED, which uses up the mark. False with errno set. */
bool runfile_mark_started(struct start_mark *mark, struct wall started);

void runfile_mark_output(int fd, const struct capture *capture);

/* Write the values that the run gave after its output, which must be complete, and set
 * `status->variables_at`. False with errno set. */
bool runfile_append_variables(int fd, const char *text, struct run_status *status);

/* Enter PHASE_ENDED with all of `status` but its phase and output. Safe in a signal handler. */
void runfile_mark_ended(int fd, const struct run_status *status);

/* aecron-unit reports to its supervisor with the record of a run's end, in a file of its own. So
 * the two programs may be of different releases. Reading gives false if there is no report. */
bool runfile_write_report(int fd, const struct run_status *report);
bool runfile_read_report(int fd, struct run_status *report);
