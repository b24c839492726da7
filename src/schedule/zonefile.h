/* zonefile.h - the files of tzdata, and their names. */
#pragma once

#include "base/index.h"

#define ZONE_NAME_MAX 63

/* Does `name` have the form of an IANA name? Such a name cannot lead out of the zone directory. */
bool zonefile_is_name(const char *name);

/* After a failure errno says why, with ENOENT for anything that is not a zone file. */
bool zonefile_is_readable(const char *path);

/* A number that changes when the file is replaced or edited; 0 if there is none. */
uint64_t zonefile_stamp(const char *path);

/* A cache of guesses at what unknown zone names meant. A zeroed cache is empty. */
struct zone_guesses {
    char **names;
    size_t name_count;
    /* By the typed name's hash: an index in `names`, or past the end for no guess. */
    struct index answers;
};

/* Leaves the cache empty and usable. */
void zone_guesses_destroy(struct zone_guesses *guesses);

/* The name in `directory` that is nearest to `typed`, or NULL. Quick when repeated. */
const char *zone_guess(struct zone_guesses *guesses, const char *directory, const char *typed);
