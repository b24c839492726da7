/* viewer.h - which jobs a caller may have for one purpose.
 *
 * A user has their own jobs, and the admin everybody's. The setting `access` adds some or all of
 * the admin's jobs to a user's, and never those of another user. */
#pragma once

#include "config/access.h"
#include "daemon/common/owners.h"
#include "daemon/persist/database.h"

/* It holds until the loop next sleeps, since the settings may then change. */
struct viewer {
    uint32_t owner;
    bool everybody; /* the admin sees the other users' jobs too */
    const struct access *access;
    uint64_t rules; /* those that name a group of the viewer's, and allow enough */
};

/* The caller, for a command that needs `level`. */
struct viewer viewer_of(struct owners *owners, uint32_t caller, enum access_level level);

/* Does the viewer have all of this owner's jobs? If so, also the problems of the owner's files, and
 * for the admin those of the daemon. */
bool viewer_sees_owner(const struct viewer *viewer, uint32_t owner);

/* Does it have every job of this owner that bears the tag, now and later? */
bool viewer_sees_tag(const struct viewer *viewer, uint32_t owner, const char *tag);

bool viewer_sees_job(const struct viewer *viewer, const struct entry *entry);

/* The same for a job that may be gone, which is judged by its last definition. */
bool viewer_sees_past_job(const struct viewer *viewer, struct database *database, uint32_t owner,
                          const char *name);

/* Is this somebody else's job, which the viewer could have only by a rule? */
static inline bool viewer_is_guest_of(const struct viewer *viewer, uint32_t owner)
{
    return viewer->owner != OWNER_ADMIN && viewer->owner != owner;
}
