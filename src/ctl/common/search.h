/* search.h - aectl logs with --grep, --since or --until: lines from the output of many runs. */
#pragma once

#include "ctl/common/ctl.h"

/* Does the command line ask for a search? */
bool search_is_asked(const struct ctl *ctl);

bool search_run(struct ctl *ctl);
