/* lookup.h - ask the name service about users and their groups. That can block, so a supervisor
 * does it, and the answer goes to common/owners.h. */
#pragma once

#include "daemon/common/owners.h"
#include "daemon/exec/launcher.h"

enum lookup {
    LOOKUP_DONE,
    LOOKUP_UNKNOWN,
    LOOKUP_PENDING, /* ask again after EVENT_PROGRESS */
};

struct lookups;

struct lookups *lookups_new(aeEventLoop *loop, struct launcher *launcher, struct owners *owners,
                            const struct events *events);
void lookups_free(struct lookups *lookups);

/* Make sure that what is known of this owner is recent. Never gives LOOKUP_UNKNOWN. */
enum lookup lookups_refresh(struct lookups *lookups, uint32_t owner);

/* The owner that a name or a uid stands for. A daemon that is not root's has no other users. With a
 * NULL `lookups` only the stored names are tried. */
enum lookup lookups_find_owner(struct lookups *lookups, struct owners *owners, const char *user,
                               uint32_t *owner);

/* A number that changes whenever /etc/passwd does. */
uint64_t lookups_passwd_version(void);
