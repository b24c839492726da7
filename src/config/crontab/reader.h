/* reader.h - the reader of crontabs and anacrontabs, which go line by line. */
#pragma once

#include "config/common/jobset.h"

#define CRONTAB_MAX_LINE_BYTES DEF_MAX_SIZE

struct crontab_reader;

struct crontab_reader *crontab_reader_new(struct job_set *set, const char *content, size_t size);
void crontab_reader_free(struct crontab_reader *reader);

/* Read one line and give its cost in bytes, or 0 if there is none left. */
size_t crontab_reader_work(struct crontab_reader *reader);
