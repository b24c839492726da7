/* compat.h - crontab, at, atq, atrm and batch, compatible with the scripts that call them. Each
 * function takes a command line whose first word is the command's name. */
#pragma once

#include "ctl/common/ctl.h"

bool compat_crontab(struct ctl *ctl, int argc, char **argv);
bool compat_at(struct ctl *ctl, int argc, char **argv);
