/* search.h - find timers and their drop-ins where systemd looks for them, from files alone. */
#pragma once

#include "config/systemd/unitfile.h"

/* Strings that the list owns. Zeroed, it is empty. */
struct unit_names {
    char **items;
    size_t count;
};

void unit_names_destroy(struct unit_names *names);

struct unit_search {
    struct unit_names directories; /* the one with the highest precedence first */
    bool system;                   /* they are for root's systemd, and not for a user's */
    bool is_this_host;
    char *root; /* of an image, in which absolute links lead; or NULL */
};

/* Under `root`, which is "" for this host. */
void unit_search_init(struct unit_search *search, const char *root, bool system);

/* For the unit file at `path`. If that lies in one of systemd's directories, perhaps of an image or
 * an unpacked package, the search covers all of them there. Otherwise it covers its own directory.
 */
void unit_search_init_around(struct unit_search *search, const char *path);

void unit_search_destroy(struct unit_search *search);

/* The timers that match a shell pattern, that another unit pulls in, and that are not masked. They
 * are sorted. */
struct unit_names unit_search_enabled(const struct unit_search *search, const char *pattern);

/* Follow a link as far as it leads within the image, if the search has one. Takes `path`, and the
 * caller frees the result. */
char *unit_search_follow(const struct unit_search *search, char *path);

/* The file of a unit or of its template, for the caller to free; or NULL. */
char *unit_search_find(const struct unit_search *search, const char *name);

/* The name that systemd goes by for the unit `name` in the file at `path`: an alias is a link to
 * another unit of the search. The caller frees the result. */
char *unit_search_resolve(const struct unit_search *search, const char *name, const char *path);

/* Whether the file of a unit is empty or a link to /dev/null. */
bool unit_is_masked(const char *path);

/* Read the unit `name` from the file at `path`, and then its drop-ins. False after an error. */
bool unit_search_load(const struct unit_search *search, const char *name, const char *path,
                      struct unitfile *unit, struct problems *problems);
