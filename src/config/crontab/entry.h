/* entry.h - a job in a user's or the system's crontab, with the meaning that cron gives it. */
#pragma once

#include "config/crontab/line.h"

bool crontab_read_line(struct crontab_line *line);
