#include "daemon/server/permission.h"

#include <inttypes.h>

#include "config/spool.h"

bool permission_check(struct owners *owners, uint32_t caller, const char *def,
                      struct refusal *refusal)
{
    if (caller == OWNER_ADMIN)
        return true;
    refusal->code = "NOPERM";
    if (!owners_has_account(owners, caller))
        return error_set(&refusal->why, "uid %" PRIu32 " has no account on this host", caller);
    return spool_user_allowed("/etc", def && def_get(def, FIELD_AT) ? "at" : "cron",
                              owners_name(owners, caller), &refusal->why);
}
