#include "ctl/common/crontab_owner.h"

#include <pwd.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "config/spool.h"
#include "sys/file.h"

bool crontab_is_in_spool(const char *path)
{
    char *parent = file_parent(path), *directory = realpath(parent, NULL);
    bool found = directory && strcmp(path, "-") != 0 &&
                 (strcmp(directory, SPOOL_DEBIAN) == 0 || strcmp(directory, SPOOL_RED_HAT) == 0);

    free(directory);
    free(parent);
    return found;
}

bool crontab_find_owner(const char *path, const char **owner, struct error *err)
{
    const char *name = basename(path);
    struct stat info;

    *owner = NULL;
    if (strcmp(path, "-") == 0 || stat(path, &info) < 0)
        return true;
    const struct passwd *user = getpwnam(name);
    bool is_named_after_owner = user && user->pw_uid == info.st_uid;
    if (!is_named_after_owner && !crontab_is_in_spool(path))
        return true;
    if (user && !is_named_after_owner && info.st_uid != 0)
        return error_set(err, "the crontab of %s belongs to another user, with the uid %u", name,
                         (unsigned)info.st_uid);
    if (!user || (user->pw_uid != 0 && user->pw_uid != geteuid()))
        *owner = name;
    return true;
}
