/* notifiers.h - read one notifier of the settings. Only settingsfile.c uses this. */
#pragma once

#include "config/settings.h"
#include "config/yaml/job.h"

/* Add the targets of the notifier that `key` names, in place of any with that name. `job` checks
 * the targets, and its report takes the problems. */
void notifiers_read(struct settings *settings, const struct node *key, struct yamljob *job);
