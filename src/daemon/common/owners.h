/* owners.h - owners' names. The daemon never asks the name service while it runs, since that can
 * block: a supervisor does, and clients wait for it. */
#pragma once

#include <sys/types.h>

#include "daemon/daemon.h"

enum lookup {
    LOOKUP_DONE,
    LOOKUP_UNKNOWN,
    LOOKUP_PENDING, /* blocked clients are woken when it is over */
};

/* What an owner has of the things that the daemon shares out. */
struct usage {
    int64_t connections, deliveries, letter_bytes, staged_bytes;
    struct mono table_changed;
    bool table_in_check;
    int64_t rests_until_us; /* for requests that held the loop long */
};

void owners_init(struct daemon *daemon);
void owners_destroy(struct daemon *daemon);
void owners_load(struct daemon *daemon);
void owners_save_all(struct daemon *daemon);

/* Root and the daemon's own user are OWNER_ADMIN. */
uint32_t owners_owner_of(const struct daemon *daemon, uid_t uid);

/* The last known name, else the uid in digits. It holds until the loop next sleeps. */
const char *owners_name(struct daemon *daemon, uint32_t owner);

struct usage *owners_usage(struct daemon *daemon, uint32_t owner) NEVER_NULL;

/* Make sure that what is known of this owner is recent; never LOOKUP_UNKNOWN. */
enum lookup owners_refresh(struct daemon *daemon, uint32_t owner);
bool owners_has_account(struct daemon *daemon, uint32_t owner);

/* By name or uid. */
enum lookup owners_find(struct daemon *daemon, const char *name, uint32_t *owner);

/* A name to show for this owner until a look-up says otherwise. */
void owners_suggest(struct daemon *daemon, uint32_t owner, const char *name);

/* What `viewer` calls a job: its name, with its owner's in front if that is somebody else. */
struct reference {
    char text[256 + 1 + JOB_NAME_MAX + 1];
};

void owners_reference(struct daemon *daemon, uint32_t viewer, uint32_t owner, const char *name,
                      struct reference *reference);
