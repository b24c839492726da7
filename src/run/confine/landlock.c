#include "run/confine/landlock.h"

#include <linux/landlock.h>
#include <stddef.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

/* The first version of Landlock forbids every move of a file to another directory. The second has a
 * right that allows such moves. */
#define VERSION_MIN 2
#define DIRECTORY_RIGHTS (LANDLOCK_ACCESS_FS_WRITE_FILE | LANDLOCK_ACCESS_FS_REFER)

bool landlock_open(int *rules, struct error *err)
{
    struct landlock_ruleset_attr handled = {.handled_access_fs = DIRECTORY_RIGHTS};

    *rules = -1;
    if (syscall(SYS_landlock_create_ruleset, NULL, 0L, LANDLOCK_CREATE_RULESET_VERSION) <
        VERSION_MIN)
        return true;
    *rules = (int)syscall(SYS_landlock_create_ruleset, &handled, sizeof(handled), 0);
    return *rules >= 0 || error_errno(err, "cannot make Landlock rules");
}

bool landlock_allow(int rules, int place, struct error *err)
{
    struct stat status;

    if (rules < 0)
        return true;
    bool is_directory = fstat(place, &status) == 0 && S_ISDIR(status.st_mode);
    struct landlock_path_beneath_attr rule = {
        .allowed_access = is_directory ? DIRECTORY_RIGHTS : LANDLOCK_ACCESS_FS_WRITE_FILE,
        .parent_fd = place,
    };
    return syscall(SYS_landlock_add_rule, rules, LANDLOCK_RULE_PATH_BENEATH, &rule, 0) == 0 ||
           error_errno(err, "cannot add a Landlock rule");
}

bool landlock_enforce(int rules, struct error *err)
{
    return rules < 0 || syscall(SYS_landlock_restrict_self, rules, 0) == 0 ||
           error_errno(err, "cannot enforce Landlock rules");
}
