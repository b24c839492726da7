/* dotenv.h - the text of an env_file: lines of NAME=VALUE, as people and shells write them.
 * Nothing expands. */
#pragma once

#include "base/buf.h"
#include "base/units.h"

#define DOTENV_MAX_SIZE MIB

struct dotenv_variable {
    char *pair; /* NAME=VALUE; the receiver frees it */
    uint32_t line;
    const char *dollar; /* in `pair`, the first $ that a shell would have expanded; or NULL */
};

/* Give each variable to `take`, in order. The line ends of `file` are rewritten. The result is NULL
 * or what is wrong at `*line`, which is 0 for the whole file. It never quotes the file. */
const char *dotenv_parse(struct buf *file, void (*take)(void *context, struct dotenv_variable),
                         void *context, uint32_t *line);

/* The same, with a message that gives `path` and the line. */
bool dotenv_load(struct buf *file, const char *path,
                 void (*take)(void *context, struct dotenv_variable), void *context,
                 struct error *err);
