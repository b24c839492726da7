/* pass.h - a reload pass: one reading of the settings and of all the files, in many small steps. */
#pragma once

#include "daemon/reload/report.h"
#include "daemon/reload/scan.h"
#include "daemon/reload/settings_file.h"
#include "daemon/reload/watcher.h"

struct pass_plan {
    const struct reload_parts *parts;
    struct settings_file *settings_file;
    struct watcher *watcher;
    char **errors; /* the lines about the settings and the directories, which the pass replaces */
    enum scan_scope scope;
    bool dry; /* report what would change, and change nothing */
};

struct reload_pass;

struct reload_pass *reload_pass_new(const struct pass_plan *plan);

/* Accepts NULL. */
void reload_pass_free(struct reload_pass *pass);

/* The task that must be over before the next step, or NULL. */
struct file_task *reload_pass_awaited(const struct reload_pass *pass);

/* Must a user be looked up before the next step? */
bool reload_pass_awaits_lookup(const struct reload_pass *pass);

/* False when the pass is over. */
bool reload_pass_step(struct reload_pass *pass);

/* Hand over the report of a pass that is over. */
struct reload_report reload_pass_take_report(struct reload_pass *pass);
