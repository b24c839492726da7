/* A cgroup that gives controllers to its children can hold no processes itself, unless it is the
 * root. So the first run that has limits moves the processes that it finds there into a leaf.
 *
 * For the same reason systemd 252 cannot start a service again in a cgroup that is divided in this
 * way: it fails, or takes the controllers from the runs that are still there. That is why the
 * shipped units leave aecrond's own cgroup alone, and name that of aecron-runs.service, which is
 * never restarted. */
#include "run/confine/delegation.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <linux/magic.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "base/mem.h"
#include "run/confine/control_file.h"
#include "sys/file.h"

#define CGROUP_ROOT "/sys/fs/cgroup"
#define LEAF "aecron-main"

/* A process that forks during one round of moves leaves a child for the next. */
#define MOVE_ROUNDS 100

/* This process's cgroup, as it was before any move into the leaf. The caller frees the result. */
static char *own_directory(void)
{
    struct buf list = {0};
    const char *text = control_file_read(AT_FDCWD, "/proc/self/cgroup", &list);
    const char *line = strstr(text, "0::/");
    const char *name = line ? line + strlen("0::") : "";
    char *path = mem_printf(CGROUP_ROOT "%.*s", (int)strcspn(name, "\n"), name);
    char *last = strrchr(path, '/');

    if (strcmp(last, "/" LEAF) == 0 || strcmp(last, "/") == 0)
        *last = '\0';
    buf_destroy(&list);
    return path;
}

/* systemd is the only writer of a unit's cgroup, unless it has marked that as delegated. */
static bool is_kept_by_systemd(const char *path)
{
    return (fnmatch("*.service", path, 0) == 0 || fnmatch("*.scope", path, 0) == 0) &&
           getxattr(path, "user.delegate", NULL, 0) < 0 &&
           getxattr(path, "trusted.delegate", NULL, 0) < 0;
}

static bool is_usable(const char *path, bool was_named, struct error *why)
{
    struct statfs root;

    if (statfs(CGROUP_ROOT, &root) < 0 || root.f_type != CGROUP2_SUPER_MAGIC)
        return error_set(why, CGROUP_ROOT " is not cgroup v2");
    if (!was_named && is_kept_by_systemd(path))
        return error_set(why, "systemd has not delegated %s", path);
    return access(path, W_OK) == 0 || error_errno(why, "cannot make cgroups in %s", path);
}

int delegation_open(struct error *why)
{
    const char *named = getenv("AECRON_CGROUP");
    bool was_named = named && *named;
    char *own = own_directory();
    char *path = !was_named      ? mem_strdup(own)
                 : *named == '/' ? mem_strdup(named)
                                 : mem_printf("%s/%s", own, named);
    int parent = -1;

    if (is_usable(path, was_named, why) &&
        (parent = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC)) < 0)
        error_format(why, errno, "cannot open %s", path);
    free(path);
    free(own);
    return parent;
}

static bool is_listed(int parent, const char *file, const char *controller)
{
    struct buf list = {0};
    const char *word = control_file_read(parent, file, &list);
    bool found = false;

    for (size_t len; !found && (len = strcspn(word, " \n")) > 0; word += len + (word[len] != 0))
        found = len == strlen(controller) && strncmp(word, controller, len) == 0;
    buf_destroy(&list);
    return found;
}

/* False if some processes remain. */
static bool move_processes_to_leaf(int parent)
{
    struct buf list = {0};

    /* Only the root has no type. */
    if (faccessat(parent, "cgroup.type", F_OK, 0) < 0)
        return true;
    for (int round = 0; round < MOVE_ROUNDS && *control_file_read(parent, "cgroup.procs", &list);
         round++) {
        mkdirat(parent, LEAF, 0755);
        for (char *rest = list.data, *pid; (pid = strsep(&rest, "\n")) && *pid;)
            control_file_write(parent, LEAF "/cgroup.procs", "%s", pid);
    }
    bool is_empty = list.len == 0;
    buf_destroy(&list);
    return is_empty;
}

bool delegation_enable(int parent, const char *controller, struct error *why)
{
    if (is_listed(parent, "cgroup.subtree_control", controller))
        return true;
    if (!is_listed(parent, "cgroup.controllers", controller))
        return error_set(why, "the %s controller is not delegated to aecrond", controller);
    if (!move_processes_to_leaf(parent))
        return error_set(why, "aecrond's cgroup holds processes that cannot be moved");
    return control_file_write(parent, "cgroup.subtree_control", "+%s", controller) ||
           error_errno(why, "cannot enable the %s controller", controller);
}
