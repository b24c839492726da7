#include "daemon/server/permission.h"

#include <inttypes.h>

#include "config/spool.h"

#define NO_ACCOUNT "uid %" PRIu32 " has no account on this host, or the look-up failed"

bool permission_check(struct owners *owners, uint32_t caller, const char *def,
                      struct refusal *refusal)
{
    if (caller == OWNER_ADMIN)
        return true;
    refusal->code = "NOPERM";
    if (!owners_has_account(owners, caller))
        return error_set(&refusal->why, NO_ACCOUNT, caller);
    return spool_user_allowed("/etc", def && def_get(def, FIELD_AT) ? "at" : "cron",
                              owners_name(owners, caller), &refusal->why);
}

/* A look-up that finds no account may only have failed, and then proves nothing about the caller.
 */
bool permission_check_identity(struct owners *owners, uint32_t caller, struct refusal *refusal)
{
    if (!owners_bound_name(owners, caller) || owners_has_account(owners, caller))
        return true;
    if (!owners_successor(owners, caller))
        return refuse(refusal, "NOPERM", NO_ACCOUNT, caller);
    return refuse(refusal, "NOPERM",
                  "uid %" PRIu32
                  " had jobs under another name; ask root to run aectl adopt if your "
                  "account was renamed, or else aectl purge",
                  caller);
}
