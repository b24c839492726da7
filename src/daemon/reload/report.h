/* report.h - what a reload pass has changed, or for a diff what it would change. */
#pragma once

#include "config/problem.h"
#include "job/field.h"

enum change_kind {
    CHANGE_ADDED,
    CHANGE_CHANGED,
    CHANGE_REMOVED,
    CHANGE_KINDS,
};

extern const char *const change_names[CHANGE_KINDS];

struct job_change {
    enum change_kind kind;
    uint32_t owner;
    char *name, *path;
    struct field_set keys; /* those that differ */
};

/* Zeroed, it is empty. */
struct reload_report {
    bool is_incomplete; /* a file has been left for the next pass */
    int64_t counts[CHANGE_KINDS];
    bool settings_changed;
    bool errors_changed;
    struct job_change *changes; /* the first thousand */
    size_t change_count;
    struct problems problems;
};

/* Leaves it empty. */
void reload_report_destroy(struct reload_report *report);

void reload_report_add(struct reload_report *report, enum change_kind kind, uint32_t owner,
                       const char *name, const char *path, struct field_set keys);

/* Put the error lines of `problems` in place of `*errors`. A file that stays broken is read in
 * every pass, so its problems are logged only if they are news, or with `always_log`. */
void reload_report_set_errors(struct reload_report *report, const struct problems *problems,
                              bool always_log, char **errors);

void reload_log_problems(const struct problems *problems);
