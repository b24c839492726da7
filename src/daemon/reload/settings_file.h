/* settings_file.h - keep the settings as their file has them, or as it last had them when it was
 * good. */
#pragma once

#include "config/settings.h"
#include "store/store.h"

/* For --inspect, which needs no `struct reload`: put the stored settings in place of `*settings`,
 * which are initialised. No event is raised. */
bool settings_file_load_stored(struct settings *settings, struct store *store, struct zones *zones,
                               struct error *err);
