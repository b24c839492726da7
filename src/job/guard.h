/* guard.h - find the tests that decide whether a command does anything at all.
 *
 * In `test -x /usr/sbin/tool && tool`, the guard is `test -x /usr/sbin/tool`. A command has a guard
 * only if a false test ends it: the whole command is one chain of &&, which starts with tests and
 * goes on to something else. */
#pragma once

#include "job/job.h"

struct command_guard {
    size_t len;        /* of the guard, from the start of the command */
    const char *rest;  /* what follows the guard's last && */
    bool false_is_127; /* the code 127 is dash's `command -v` saying no, not a missing program */
};

/* False if the job's command has no guard, or its shell has another syntax. */
bool guard_find(const struct job *job, struct command_guard *guard);
