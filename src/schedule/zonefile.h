/* zonefile.h - the files of tzdata, and their names. */
#pragma once

#include "base/index.h"

#define ZONE_NAME_MAX 63

/* Could it be an IANA name? Such a name cannot lead out of the directory. */
bool zonefile_is_name(const char *name);

/* After false errno says why, with ENOENT for anything that is not a zone file. */
bool zonefile_is_readable(const char *path);

/* A number that changes when the file is replaced or edited; 0 if there is none. */
uint64_t zonefile_stamp(const char *path);

/* Guesses at what unknown names meant. Zeroed, it is empty. */
struct zone_guesses {
    char **names;
    size_t name_count;
    struct index answers; /* by the typed name's hash: a place in `names`, or beyond it */
};

/* Leaves it empty and usable. */
void zone_guesses_destroy(struct zone_guesses *guesses);

/* The name in `directory` that is nearest to `typed`, or NULL. Quick when repeated. */
const char *zone_guess(struct zone_guesses *guesses, const char *directory, const char *typed);
