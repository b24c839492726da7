/* writer.h - jobs as tidy YAML, which reads back as the same definitions. */
#pragma once

#include "job/def.h"

struct job_writer;

/* Appends one document to `out`, which job_writer_finish() completes. `owner` may be NULL, and
 * `defaults` may be "". */
struct job_writer *job_writer_new(struct buf *out, const char *owner, const char *defaults);
void job_writer_add(struct job_writer *writer, const char *name, const char *def);

/* End the document, and free the writer. */
void job_writer_finish(struct job_writer *writer);

/* Append a whole document that holds only this job. */
void writer_one_job(struct buf *out, const char *name, const char *def);
