/* entry.h - read one job of a user's or a system crontab, with the meaning that cron gives it. */
#pragma once

#include "config/crontab/line.h"

bool crontab_read_line(struct crontab_line *line);
