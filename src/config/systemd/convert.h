/* convert.h - a systemd timer as a job that starts the timer's unit. */
#pragma once

#include "base/instant.h"
#include "config/systemd/unitfile.h"
#include "job/def.h"
#include "schedule/zone.h"

struct timer_source {
    const char *name; /* such as "logrotate.timer" */
    const char *path;
    const struct unitfile *unit;
    struct wall last_trigger; /* or 0 */
    struct zones *zones;
};

/* Fill `job`, and add a warning for each setting that the job does not follow exactly. False after
 * an error. */
bool timer_convert(const struct timer_source *timer, struct draft *job, struct problems *problems);
