/* owners.h - what the daemon knows of the users who own jobs: their names, and how much they hold
 * of the things that are shared out. The names come from exec/lookup.h. */
#pragma once

#include <sys/types.h>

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

/* The last known name, else the uid in digits. It holds until the loop next sleeps. */
const char *owners_name(struct owners *owners, uint32_t owner);

/* Find the owner who last had this name, even if the account has been removed since. */
bool owners_find(const struct owners *owners, const char *name, uint32_t *owner);

struct holdings *owners_holdings(struct owners *owners, uint32_t owner) NEVER_NULL;

/* The answer of the name service; a NULL `name` means that the uid has no account. */
void owners_learn(struct owners *owners, uint32_t owner, const char *name);
bool owners_has_account(struct owners *owners, uint32_t owner);

/* A name to show for this owner until the name service says otherwise. */
void owners_suggest(struct owners *owners, uint32_t owner, const char *name);

void owners_reference(struct owners *owners, uint32_t viewer, uint32_t owner, const char *name,
                      struct reference *reference);

/* A viewer sees its own jobs; the admin, with `everybody`, sees all. */
static inline bool owners_may_see(uint32_t viewer, bool everybody, uint32_t owner)
{
    return viewer == owner || (viewer == OWNER_ADMIN && everybody);
}
