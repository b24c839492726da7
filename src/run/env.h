/* env.h - a run's environment, built in layers of which the later wins.
 * The environment lives until exec, so nothing here is freed. */
#pragma once

#include <stddef.h>

#include "run/run.h"

struct env {
    const char **pairs; /* NAME=VALUE */
    size_t count;
};

/* Borrows `pair`. */
void env_add(struct env *env, const char *pair);

/* The layers below env_file: the user's basics, a session's or a container's variables, and PAM's.
 */
void env_add_inherited(struct env *env, const struct supervised_run *run);

/* The layer of env_file. A message gives the line number, but never the file's content. */
bool env_add_file(struct env *env, const char *path, size_t limit, struct error *err);

/* The size that the run's env_file may have. */
size_t env_file_limit(const struct supervised_run *run);

/* The layers above env_file: the job's `env` and AECRON_*. */
void env_add_own(struct env *env, const struct supervised_run *run);

/* The winning value, or NULL. */
const char *env_get(const struct env *env, const char *name);

/* The winning pairs, in the order of their names, as exec takes them. */
char **env_export(const struct env *env);
