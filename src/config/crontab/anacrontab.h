/* anacrontab.h - read one job of an anacrontab, as a schedule that catches up. */
#pragma once

#include "config/crontab/line.h"

bool anacrontab_read_line(struct crontab_line *line);

/* Append the name of the job that has this identifier. */
void anacrontab_add_name(struct buf *name, const char *identifier);
