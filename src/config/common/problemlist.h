/* problemlist.h - collect errors and warnings about places in files. */
#pragma once

#include "base/buf.h"

/* Further problems are counted but not kept. In a full list, an error replaces a warning. */
#define PROBLEMS_MAX 1000

struct problem {
    char *file;
    uint32_t line, column; /* from 1; 0 for the whole file or line */
    bool is_error;
    char *message;
};

/* A zeroed list is empty. The problems of one file are sorted by position, without duplicates. */
struct problems {
    struct problem *items;
    size_t count;
    size_t errors, warnings;
};

void problems_destroy(struct problems *problems);
void problems_add(struct problems *problems, bool is_error, const char *file, uint32_t line,
                  uint32_t column, const char *format, ...) PRINTF_LIKE(6, 7);

/* Copy the problems, and add the counts of those that `from` did not keep. */
void problems_add_all(struct problems *to, const struct problems *from);
