/* problemlist.h - collect errors and warnings about places in files. */
#pragma once

#include "base/buf.h"

/* Past this many, problems are counted but not kept. Warnings give way to errors. */
#define PROBLEMS_MAX 1000

struct problem {
    char *file;
    uint32_t line, column; /* from 1; 0 for the whole file or line */
    bool is_error;
    char *message;
};

/* Zeroed, it is empty. The problems of one file are in the order of their places, each once. */
struct problems {
    struct problem *items;
    size_t count;
    size_t errors, warnings;
};

void problems_destroy(struct problems *problems);
void problems_add(struct problems *problems, bool is_error, const char *file, uint32_t line,
                  uint32_t column, const char *format, ...) PRINTF_LIKE(6, 7);

/* Those that `from` only counted are counted too. */
void problems_add_all(struct problems *to, const struct problems *from);
