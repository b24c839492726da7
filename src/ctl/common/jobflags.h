/* jobflags.h - the job that a command line describes, for aectl add and at. */
#pragma once

#include "ctl/common/ctl.h"
#include "job/check.h"

/* Build the job that the flags and the words after "--" describe. */
bool jobflags_read(struct ctl *ctl, struct draft *draft);

/* A program such as ./poll means the one that the user's shell would run. */
bool jobflags_start_beside_program(struct draft *draft, struct error *err);

/* Copy the definition to `out` with relative times made absolute, and print its errors and
 * warnings. */
bool jobflags_prepare(struct ctl *ctl, const char *name, const char *def, struct draft *out);
