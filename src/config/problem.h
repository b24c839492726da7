/* problem.h - errors and warnings about files, as text. */
#pragma once

#include "config/common/problemlist.h"

/* Append "FILE:LINE:COLUMN: error: cause", with no newline and nothing escaped. */
void problem_text(struct buf *out, const struct problem *problem);

/* How many of one file's problems the log and the status show. */
#define PROBLEMS_SHOWN 20

/* The first errors, escaped, one a line, for the caller to free; NULL if there are none. */
char *problems_error_lines(const struct problems *problems);

/* The same for the first traps. */
char *problems_trap_lines(const struct problems *problems);
