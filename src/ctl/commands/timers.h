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

/* Each of the command's words is a timer's file or name, or a root directory, which stands for its
 * enabled timers. No word stands for this host's. A timer with an error is left out. False if
 * nothing may be printed. */
bool timers_import(struct ctl *ctl, struct timer_import *result);

/* How many timers are enabled; -1 if systemd does not run this host. */
int64_t timers_count_enabled(const struct ctl *ctl);
