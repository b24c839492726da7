/* report.h - where the readers of one file send their problems. */
#pragma once

#include "config/common/problemlist.h"

#define REPORT_TEMPLATE "\"{{\" looks like a template that was not filled in"

/* Text copied from a web page often has no-break spaces, which YAML does not treat as blanks. */
#define NO_BREAK_SPACE "\xc2\xa0"
#define REPORT_NO_BREAK_SPACE "the line has a no-break space; replace it with a plain space"

struct file_position {
    uint32_t line, column; /* as in struct problem */
};

struct report {
    const char *path;
    struct problems *problems;
    bool warnings; /* false discards warnings */
};

void report_add(const struct report *report, bool is_error, struct file_position place,
                const char *format, ...) PRINTF_LIKE(4, 5);

/* Add a warning that is a trap; see struct problem. */
void report_trap(const struct report *report, struct file_position place, const char *message);

/* Are there so many errors that no more would be kept? */
static inline bool report_is_full(const struct report *report)
{
    return report->problems->errors >= PROBLEMS_MAX;
}

/* report_error() gives false, like error_set(). */
#define report_error(report, ...) (report_add(report, true, __VA_ARGS__), error_false())
#define report_warning(report, ...) report_add(report, false, __VA_ARGS__)
