/* settings_file.h - keep the settings as their files have them, or as the files last had them when
 * all were good. */
#pragma once

#include "config/settings.h"
#include "daemon/common/options.h"
#include "daemon/persist/database.h"
#include "files/wire.h"

struct settings_file {
    const struct options *options;
    struct zones *zones;
    struct database *database;
    const struct events *events;

    struct settings *in_force;
    struct buf bundle;        /* of those in force */
    struct settings proposed; /* the latest to have been parsed, unless they were adopted */
};

/* The members up to `in_force` are the caller's to set first. */
void settings_file_init(struct settings_file *file);
void settings_file_destroy(struct settings_file *file);

struct file_record settings_file_request(const struct options *options);

/* At start: adopt what `result` holds, which is the answer to ASK_SETTINGS, or NULL if there is no
 * file. If that cannot be used, adopt the stored settings. */
bool settings_file_load(struct settings_file *file, const struct file_record *result,
                        struct error *err);

/* Does `result` hold good settings that differ from those in force? They are then `proposed`. */
bool settings_file_propose(struct settings_file *file, const struct file_record *result,
                           struct problems *problems);

/* Put those that were proposed from `result` in force, and raise EVENT_SETTINGS. */
void settings_file_adopt(struct settings_file *file, const struct file_record *result);

void settings_file_save(const struct settings_file *file);

/* For --inspect, which needs no `struct reload`: put the stored settings in place of `*settings`,
 * which are initialised. No event is raised. */
bool settings_file_load_stored(struct settings *settings, struct store *store, struct zones *zones,
                               struct error *err);
