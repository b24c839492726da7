/* oncalendar.h - the calendar events of systemd.time(7), such as "Mon..Fri *-*-* 09:00". */
#pragma once

#include "schedule/cron.h"
#include "schedule/zone.h"

/* With no `zones`, the name of a zone is not looked up, and `cron->zone` stays NULL. */
bool oncalendar_parse(struct cron *cron, const char *expression, struct zones *zones,
                      struct error *err);

/* Is the text more likely a calendar event than a cron expression or the name of a job? */
bool oncalendar_is_likely(const char *text);
