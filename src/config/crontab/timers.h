/* timers.h - find the cron files that leave their work to a systemd timer which is not enabled.
 *
 * Many packages ship a cron file and a timer, and the cron file does nothing if /run/systemd/system
 * exists. With the timer disabled, the cron job succeeds and the work is never done. Everything is
 * decided from files, so systemd itself is never asked. */
#pragma once

#include "config/common/jobtypes.h"

struct timer_check {
    struct problems *problems;

    /* Called before a directory is read; false leaves it out. May be NULL. */
    bool (*may_read)(void *context, const char *directory);
    void *context;
};

/* Add a trap for each such line of a crontab, and for each such script in the directories like
 * /etc/cron.daily that it runs. `content` ends with a NUL. This reads files, and so may block. */
void timers_check(const struct timer_check *check, const char *path, enum file_format format,
                  const char *content);
