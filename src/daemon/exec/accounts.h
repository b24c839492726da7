/* accounts.h - find the owners whose uid has passed to another account, and tell the admin.
 *
 * Safety does not depend on this part: a supervisor and the dispatcher each check the account when
 * it matters. This part looks owners up unasked, one at a time, so that `aectl health` knows of a
 * reused uid before a job is due. An owner who has left nothing behind is simply forgotten. */
#pragma once

#include "daemon/common/sources.h"
#include "daemon/exec/lookup.h"
#include "daemon/persist/database.h"

struct accounts_parts {
    struct database *database; /* with the engine, the events and the notices */
    struct owners *owners;
    struct sources *sources;
    struct lookups *lookups;
};

struct accounts;

struct accounts *accounts_new(const struct accounts_parts *parts, struct events *events);
void accounts_free(struct accounts *accounts);

/* Begin to look up every owner, unless /etc/passwd is as it was the last time. */
void accounts_review(struct accounts *accounts);

/* A file that belongs to this owner and is loaded, or NULL. */
const struct source *accounts_find_source(const struct sources *sources, uint32_t owner);
