#include "daemon/reload/report.h"

#include "base/log.h"
#include "base/mem.h"

#define CHANGES_SHOWN 1000

const char *const change_names[CHANGE_KINDS] = {"added", "changed", "removed"};

void reload_report_destroy(struct reload_report *report)
{
    for (size_t i = 0; i < report->change_count; i++) {
        free(report->changes[i].name);
        free(report->changes[i].path);
    }
    free(report->changes);
    problems_destroy(&report->problems);
    *report = (struct reload_report){0};
}

void reload_report_add(struct reload_report *report, enum change_kind kind, uint32_t owner,
                       const char *name, const char *path, struct field_set keys)
{
    report->counts[kind]++;
    if (report->change_count < CHANGES_SHOWN)
        *ARRAY_PUSH(report->changes, report->change_count) =
            (struct job_change){kind, owner, mem_strdup(name), mem_strdup(path), keys};
}

void reload_log_problems(const struct problems *problems)
{
    struct buf line = {0};

    for (size_t i = 0; i < MIN(problems->count, PROBLEMS_SHOWN); i++) {
        buf_clear(&line);
        problem_text(&line, &problems->items[i]);
        log_write(problems->items[i].is_error ? LOG_LEVEL_ERROR : LOG_LEVEL_WARNING, NULL, "%s",
                  line.data);
    }
    buf_destroy(&line);
}

void reload_report_set_errors(struct reload_report *report, const struct problems *problems,
                              bool always_log, char **errors)
{
    char *lines = problems_error_lines(problems);
    bool changed = strcmp(lines ? lines : "", *errors ? *errors : "") != 0;

    if (!lines || changed || always_log)
        reload_log_problems(problems);
    report->errors_changed |= changed;
    free(*errors);
    *errors = lines;
}
