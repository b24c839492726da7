/* unitfile.h - the syntax of systemd's unit files, as systemd.syntax(7) has it. */
#pragma once

#include "base/units.h"
#include "config/common/problemlist.h"

#define UNITFILE_MAX_BYTES MIB
#define UNITFILE_MAX_SETTINGS 2000

enum unit_section {
    SECTION_UNIT,
    SECTION_TIMER,
    SECTION_INSTALL,
    SECTION_OTHER,
};

struct unit_setting {
    enum unit_section section;
    char *key, *value, *path;
    uint32_t line;
};

/* The settings of a unit file and then of its drop-ins, in order. Zeroed, it is empty. */
struct unitfile {
    struct unit_setting *settings;
    size_t count;
};

void unitfile_destroy(struct unitfile *unit);

/* Append the settings of one file. What systemd would ignore is a warning. False after an error. */
bool unitfile_parse(struct unitfile *unit, const char *path, const char *content, size_t size,
                    struct problems *problems);
