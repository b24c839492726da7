/* timers.h - what aectl does with systemd's timers. */
#pragma once

#include "config/common/problemlist.h"
#include "ctl/common/ctl.h"

/* What `aectl import` has to print. Zeroed, it is empty. */
struct timer_import {
    struct buf yaml;
    struct problems problems;
    size_t jobs;
    size_t slots; /* that --verify has compared */
};

/* `operand` is a timer's file or name, a root directory, or NULL for this host. The last two stand
 * for their enabled timers. A timer with an error is left out. False if nothing may be printed. */
bool timers_import(struct ctl *ctl, const char *operand, struct timer_import *result);

/* How many timers are enabled; -1 if systemd does not run this host. */
int64_t timers_count_enabled(const struct ctl *ctl);
