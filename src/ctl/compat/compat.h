/* compat.h - crontab, at, atq, atrm and batch, as scripts know them.
 * Each takes a command line whose first word is the name that it was called by. */
#pragma once

#include "ctl/common/ctl.h"

bool compat_crontab(struct ctl *ctl, int argc, char **argv);
bool compat_at(struct ctl *ctl, int argc, char **argv);
