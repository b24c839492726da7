/* control_file.h - the small files through which the kernel is asked and told, as in a cgroup. */
#pragma once

#include <stdint.h>

#include "base/buf.h"

/* Replace `out` with the file's text, which is empty if the file cannot be read. */
const char *control_file_read(int directory, const char *name, struct buf *out);

/* The number on the line that starts with the word `key`, or with NULL the first; 0 if absent. */
int64_t control_file_number(int directory, const char *name, const char *key);

/* False with errno set. */
bool control_file_write(int directory, const char *name, const char *format, ...) PRINTF_LIKE(3, 4);
