/* naming.h - names for the jobs of a crontab.
 *
 * History is kept by name. A name therefore depends only on its own line or label, so that editing
 * other lines does not change it, and the way in which names are made must never change. */
#pragma once

#include "base/buf.h"

#define NAMING_HASH_CHARS 8

/* Append at most `limit` characters of `text`. Each run of characters that a name cannot hold
 * becomes "-". If nothing is left, append `otherwise`. */
void naming_add_legal(struct buf *name, const char *text, size_t size, size_t limit,
                      const char *otherwise);

/* Append the word that best identifies the program that a shell command runs. */
void naming_add_program(struct buf *name, const char *command);

/* If `comment` is a label that Ansible wrote, append its words. */
void naming_add_label(struct buf *name, const char *comment);

/* Append "-" and a hash of the words of `line`, whatever the blanks between them. */
void naming_add_hash(struct buf *name, const char *line);
