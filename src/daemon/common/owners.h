/* owners.h - what the daemon knows of the users who own jobs: their names, and how much they hold
 * of the things that are shared out. The names come from exec/lookup.h.
 *
 * Everything is stored under a uid, but a uid can pass to another person. So the first look-up
 * binds an owner to the account's name, and only an account with both that uid and that name is the
 * owner. Another account with the uid is the owner's successor. It gets nothing until the admin has
 * it adopt the jobs, or purges them. */
#pragma once

#include <sys/types.h>

#include "config/access.h"
#include "daemon/common/events.h"
#include "store/batch.h"
#include "store/store.h"

struct holdings {
    int64_t connections, deliveries, notification_bytes, staged_bytes;
    struct mono crontab_changed;
    bool crontab_in_check;
    int64_t rests_until_us; /* after requests that held the loop long */
};

/* What a viewer calls a job: its name, with its owner's in front if that is somebody else. */
struct reference {
    char text[256 + 1 + JOB_NAME_MAX + 1];
};

struct owners;

/* New names are written to `deferred`. */
struct owners *owners_new(struct batch *deferred, struct events *events);
void owners_free(struct owners *owners);
void owners_load(struct owners *owners, struct store *store);

/* Root and the daemon's own user are OWNER_ADMIN. */
uint32_t owners_owner_of(const struct owners *owners, uid_t uid);

/* The owner's name, else the uid in digits. It holds until the loop next sleeps. */
const char *owners_name(struct owners *owners, uint32_t owner);

/* Find the owner who last had this name, even if the account has been removed since. */
bool owners_find(const struct owners *owners, const char *name, uint32_t *owner);

struct holdings *owners_holdings(struct owners *owners, uint32_t owner) NEVER_NULL;

/* The answer of the name service for the uid; a NULL `name` means that it has no account. */
void owners_learn(struct owners *owners, uint32_t owner, const char *name);

/* By the last answer: does the owner's own account exist, and which other one has the uid instead?
 */
bool owners_has_account(struct owners *owners, uint32_t owner);
const char *owners_successor(struct owners *owners, uint32_t owner);

/* The rules in force, which stay at this address. There are none until this is called. */
void owners_set_access(struct owners *owners, const struct access *access);
const struct access *owners_access(const struct owners *owners) NEVER_NULL;

/* The answer of the name service as to which groups of the rules the owner is in. Each name has a
 * newline on both sides. */
void owners_learn_groups(struct owners *owners, uint32_t owner, const char *groups);
bool owners_is_in_group(struct owners *owners, uint32_t owner, const char *group);

/* NULL for the admin, and for an owner who has not been looked up since schema 1. */
const char *owners_bound_name(struct owners *owners, uint32_t owner);

/* Bind the owner to the successor, who must exist. */
void owners_adopt(struct owners *owners, uint32_t owner);

/* The owner has no jobs or history left, so the uid is free for the successor, present or future.
 */
void owners_forget(struct owners *owners, uint32_t owner);

/* Visit all but the admin. */
void owners_each(const struct owners *owners, void (*visit)(void *, uint32_t owner), void *context);

/* A name to show for this owner until the name service says otherwise. */
void owners_suggest(struct owners *owners, uint32_t owner, const char *name);

void owners_reference(struct owners *owners, uint32_t viewer, uint32_t owner, const char *name,
                      struct reference *reference);

/* A viewer sees its own jobs; the admin, with `everybody`, sees all. */
static inline bool owners_may_see(uint32_t viewer, bool everybody, uint32_t owner)
{
    return viewer == owner || (viewer == OWNER_ADMIN && everybody);
}
