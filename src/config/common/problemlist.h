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

    /* A warning that a job cannot be doing what its line says. The daemon lists these among its
     * standing problems, while it only logs the other warnings. */
    bool is_trap;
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

void problems_add_trap(struct problems *problems, const char *file, uint32_t line, uint32_t column,
                       const char *message);

/* Remove the problems that `known` has too, but for those of the file `except`. */
void problems_subtract(struct problems *problems, const struct problems *known, const char *except);

/* Copy the problems, and add the counts of those that `from` did not keep. */
void problems_add_all(struct problems *to, const struct problems *from);
