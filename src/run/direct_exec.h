/* direct_exec.h - running a line of plain words without the shell, which would nearly double the
 * cost of a start. */
#pragma once

#include "run/env.h"

/* The words of `line`, ending in NULL, if /bin/sh would do nothing with it in `env` but set PWD and
 * run them as a program. Otherwise NULL. */
char **direct_exec_words(const char *line, const struct env *env);

/* Fill PATH_MAX bytes with the shell's PWD: the inherited one, which may be NULL, if it is a name
 * of the working directory. */
bool direct_exec_find_pwd(const char *inherited, char *pwd);

/* Run the words. Returns after any failure, and the caller then leaves the line to the shell. */
void direct_exec(char **words, char **envp, const char *search_path);
