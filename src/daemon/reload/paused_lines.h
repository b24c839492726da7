/* paused_lines.h - carry a job's own pause and windows over an edit of its crontab line.
 *
 * The name of a crontab job holds a hash of its line, so a reload sees an edit as one job that goes
 * and another that comes. The new job takes the pause if it is in the same file and has the same
 * command, or two of the same schedule, program and line number. In doubt it is paused: `list`
 * shows a job that is wrongly paused, but a run that should not have been cannot be taken back. */
#pragma once

#include "engine/jobs.h"

/* The paused jobs that one reload has removed. Zeroed, it is empty. */
struct paused_lines {
    struct paused_line *items;
    size_t count;
    struct windowed_line *windowed; /* one for each window on the exact name of such a job */
    size_t windowed_count;
};

/* The job is about to be removed. */
void paused_lines_note(struct paused_lines *lines, const struct entry *entry);

/* The pause of the line that this new job was edited from, or NULL. */
const struct pause *paused_lines_find(const struct paused_lines *lines, const struct entry *entry);

/* Give this new job the windows on the name of the line that it was edited from. */
void paused_lines_move_windows(const struct paused_lines *lines, const struct entry *entry);

void paused_lines_destroy(struct paused_lines *lines);
