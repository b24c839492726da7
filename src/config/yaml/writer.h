/* writer.h - jobs as tidy YAML, which reads back as the same definitions. */
#pragma once

#include "job/def.h"

struct writer;

/* Appends one document to `out`, which is complete after writer_finish(). `defaults` may be "". */
struct writer *writer_new(struct buf *out, const char *defaults);
void writer_add(struct writer *writer, const char *name, const char *def);

/* End the document, and free the writer. */
void writer_finish(struct writer *writer);

/* Append a whole document that holds only this job. */
void writer_one_job(struct buf *out, const char *name, const char *def);
