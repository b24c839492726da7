/* dotenv.h - env_file: lines of NAME=VALUE, with comments, `export` and quotes. Nothing expands. */
#pragma once

#include "run/env.h"

/* Add the file's variables. A message gives the line number, but never the file's content. */
bool dotenv_load(const char *path, struct env *env, struct error *err);
