/* jobfile.h - turn the bytes of a YAML file, a crontab or an anacrontab into checked jobs. */
#pragma once

#include "config/common/jobtypes.h"
#include "config/problem.h"

/* The names of the formats, indexed by enum file_format and ended by NULL. */
extern const char *const file_format_names[];

bool file_format_find(const char *name, enum file_format *format, struct error *err);

void jobfile_destroy(struct jobfile *file);

/* A reader works in steps, so that a large file does not hold up the daemon. `content` must
 * outlive the reader. */
struct jobfile_reader;

struct jobfile_reader *jobfile_reader_new(const struct jobfile_options *options,
                                          const char *content, size_t size, struct jobfile *out);

/* Do a small bounded amount of work, whatever the content; false when there is none left. */
bool jobfile_reader_step(struct jobfile_reader *reader);
void jobfile_reader_free(struct jobfile_reader *reader);

/* Read the whole file in one call. */
void jobfile_read(const struct jobfile_options *options, const char *content, size_t size,
                  struct jobfile *out);
