#include "daemon/observe/pam_rules.h"

#include <unistd.h>

bool pam_rules_apply(void)
{
#ifdef HAVE_PAM
    return geteuid() == 0;
#else
    return false;
#endif
}

bool pam_rules_are_missed(struct engine *engine)
{
    const struct entry *entry;

    if (access("/etc/pam.d/aecron", F_OK) == 0 || access("/usr/lib/pam.d/aecron", F_OK) == 0)
        return false;
    for (uint32_t position = 0; (entry = registry_next(&engine->jobs, &position));) {
        const char *user = def_get(engine_def(engine, entry), FIELD_USER);
        if (entry->owner != OWNER_ADMIN || (user && *user && strcmp(user, "root") != 0))
            return true;
    }
    return false;
}
