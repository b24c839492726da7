/* plain.h - running a line of plain words without the shell, which would double the cost of a
 * start. */
#pragma once

#include "run/env.h"

/* The words of `line`, ending in NULL, if /bin/sh would do nothing with it in `env` but set PWD and
 * run them as a program. Otherwise NULL. */
char **plain_words(const char *line, const struct env *env);

/* Run them. Returns at the first surprise, which is then the shell's to handle or to report. */
void plain_exec(char **words, char **envp, const char *search_path);
