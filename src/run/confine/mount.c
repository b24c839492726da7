#include "run/confine/mount.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "sys/file.h"

/* musl's headers lack this. */
#ifndef AT_RECURSIVE
#define AT_RECURSIVE 0x8000
#endif

static bool change(int at, const char *path, unsigned flags, struct mount_attr attributes)
{
    return syscall(SYS_mount_setattr, at, path, flags, &attributes, sizeof(attributes)) == 0;
}

static bool set_option(int context, const char *option, const char *value)
{
    return syscall(SYS_fsconfig, context, FSCONFIG_SET_STRING, option, value, 0) == 0;
}

int mount_new(const char *type, const char *option, const char *value, int64_t size,
              unsigned attributes)
{
    int context = (int)syscall(SYS_fsopen, type, FSOPEN_CLOEXEC), mount = -1;
    char bytes[24];

    snprintf(bytes, sizeof(bytes), "%" PRId64, size);
    if (context >= 0 && (!option || set_option(context, option, value)) &&
        (!size || set_option(context, "size", bytes)) &&
        syscall(SYS_fsconfig, context, FSCONFIG_CMD_CREATE, NULL, NULL, 0) == 0)
        mount = (int)syscall(SYS_fsmount, context, FSMOUNT_CLOEXEC, attributes);
    file_close(&context);
    return mount;
}

int mount_copy(const char *path, unsigned attributes)
{
    int mount = (int)syscall(SYS_open_tree, AT_FDCWD, path,
                             OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC | AT_RECURSIVE);
    struct mount_attr added = {.attr_set = attributes, .propagation = MS_PRIVATE};

    if (mount >= 0 && !change(mount, "", AT_EMPTY_PATH | AT_RECURSIVE, added))
        file_close(&mount);
    return mount;
}

bool mount_attach(int mount, const char *path)
{
    return mount >= 0 &&
           syscall(SYS_move_mount, mount, "", AT_FDCWD, path, MOVE_MOUNT_F_EMPTY_PATH) == 0;
}

bool mount_restrict(int mount, unsigned attributes)
{
    return change(mount, "", AT_EMPTY_PATH, (struct mount_attr){.attr_set = attributes});
}

bool mount_restrict_all(unsigned attributes)
{
    return change(AT_FDCWD, "/", AT_RECURSIVE,
                  (struct mount_attr){.attr_set = attributes, .propagation = MS_PRIVATE});
}
