#include "config/common/report.h"

#include <stdio.h>

void report_add(const struct report *report, bool is_error, struct file_position place,
                const char *format, ...)
{
    struct error message;
    va_list args;

    if (!is_error && !report->warnings)
        return;
    va_start(args, format);
    vsnprintf(message.text, sizeof(message.text), format, args);
    va_end(args);
    problems_add(report->problems, is_error, report->path, place.line, place.column, "%s",
                 message.text);
}

void report_trap(const struct report *report, struct file_position place, const char *message)
{
    if (report->warnings)
        problems_add_trap(report->problems, report->path, place.line, place.column, message);
}
