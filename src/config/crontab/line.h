/* line.h - a job's line in a crontab or an anacrontab, and the definition that is built from it. */
#pragma once

#include "config/crontab/variables.h"

struct crontab_line {
    const struct jobfile_options *options;
    const struct report *report;
    struct cron_variables *variables;
    const char *text; /* from its first word */
    struct file_position place;

    struct buf label; /* of the line before, as part of a name; or empty */

    /* The results, which start empty. A bad line gets a name too. */
    struct buf name;
    struct draft draft;
};

/* Move `*at` past a word and the blanks after it. The caller frees the word, which may be "". */
char *line_take_word(const char **at);

/* The position in the file of the character at `at`. */
struct file_position line_place(const struct crontab_line *line, const char *at);

/* Check a value that was written at `at`, and add it to the draft. */
bool line_add(struct crontab_line *line, enum field_id id, const char *value, const char *at);

/* Add the command, without the blanks that end it. */
bool line_add_command(struct crontab_line *line, const char *command, const char *at);

/* Add what the job takes from its crontab: the owner if that is in a spool, the variables, and
 * mail on the event `when`. */
void line_add_context(struct crontab_line *line, const char *user, const char *when);
