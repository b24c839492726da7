/* reader.h - the reader of crontabs and anacrontabs, which go line by line. */
#pragma once

#include "config/common/jobset.h"

#define TABLE_MAX_LINE_BYTES DEF_MAX_SIZE

struct table;

struct table *table_new(struct roster *roster, const char *content, size_t size);
void table_free(struct table *table);

/* Read one line and give its cost in bytes, or 0 if there is none left. */
size_t table_work(struct table *table);
