/* naming.h - names for the lines of crontabs. History follows a name, so each depends on its own
 * line alone, and the way that it is made must never change. */
#pragma once

#include "base/buf.h"

#define NAMING_HASH_CHARS 8

/* Append at most `limit` characters of `text`, with "-" for each run of those that a name cannot
 * hold; `otherwise` if that leaves nothing. */
void naming_add_legal(struct buf *name, const char *text, size_t size, size_t limit,
                      const char *otherwise);

/* Append the word that best tells what a line of the shell runs. */
void naming_add_program(struct buf *name, const char *command);

/* Append "-" and a hash of the words of `line`, whatever the blanks between them. */
void naming_add_hash(struct buf *name, const char *line);
