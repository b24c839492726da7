/* report.h - where the readers of one file send their problems. */
#pragma once

#include "config/problem.h"

struct place {
    uint32_t line, column; /* as in struct problem */
};

struct report {
    const char *path;
    struct problems *problems;
    bool warnings; /* are they wanted? */
};

void report_add(const struct report *report, bool is_error, struct place place, const char *format,
                ...) PRINTF_LIKE(4, 5);

/* It gives false, like error_set(). */
#define report_error(report, ...) (report_add(report, true, __VA_ARGS__), error_false())
#define report_warning(report, ...) report_add(report, false, __VA_ARGS__)
