/* capture.h - keeping the head and the tail of a run's output in its run file. The reading side is
 * runfile_read_output(). */
#pragma once

#include "run/layout.h"

/* `start` is where the request ends in the file. */
struct capture capture_plan(size_t start, int64_t max_output);

/* Bytes that cannot be written are counted as dropped. */
void capture_add(int fd, struct capture *capture, const char *data, size_t size);
