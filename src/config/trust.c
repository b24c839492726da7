#include "config/trust.h"

#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <unistd.h>

#include "base/buf.h"
#include "base/mem.h"
#include "base/text.h"
#include "sys/file.h"

#define MAX_LINKS 40

#define refuse(err, ...) (error_format(err, 0, __VA_ARGS__), errno = EPERM, false)

/* A path is followed from the root, one name at a time. Each directory is checked before
 * anything in it. Only root can then change the part that has been checked, so it is safe to use
 * that part by name, without holding descriptors. */
struct path_walk {
    const char *path;
    struct buf done; /* the checked part, with links resolved; empty at the root */
    char *rest;
    int links;
    struct stat info; /* of `done` */
};

static bool others_can_write(const struct stat *info)
{
    return info->st_mode & (S_IWGRP | S_IWOTH);
}

static bool check_mode(const char *path, const char *part, const struct stat *info,
                       struct error *err)
{
    return !others_can_write(info) ||
           refuse(err, "%s is not trusted: group or others can write to %s; run chmod go-w on it",
                  path, strcmp(path, part) == 0 ? "it" : part);
}

static bool check_owner(const char *path, const char *part, const struct stat *info,
                        struct error *err)
{
    return info->st_uid == 0 ||
           refuse(err, "%s is not trusted: %s belongs to uid %u; run chown root on it", path,
                  strcmp(path, part) == 0 ? "it" : part, (unsigned)info->st_uid);
}

static bool check_one_name(const char *path, const struct stat *info, struct error *err)
{
    return info->st_nlink <= 1 ||
           refuse(err, "%s is not trusted: it has another hard link; replace it with a copy", path);
}

static const char *walk_here(const struct path_walk *walk)
{
    return walk->done.len ? walk->done.data : "/";
}

static bool walk_look(struct path_walk *walk, struct error *err)
{
    return lstat(walk_here(walk), &walk->info) == 0 ||
           error_errno(err, "cannot open %s", walk->path);
}

static bool walk_judge(struct path_walk *walk, struct error *err)
{
    const struct stat *info = &walk->info;
    /* In a sticky directory others can add entries, but cannot touch root's. */
    bool sticky = S_ISDIR(info->st_mode) && (info->st_mode & S_ISVTX);

    return check_owner(walk->path, walk_here(walk), info, err) &&
           (sticky || check_mode(walk->path, walk_here(walk), info, err));
}

static void walk_replace_rest(struct path_walk *walk, char *rest)
{
    free(walk->rest);
    walk->rest = rest;
}

static bool walk_follow(struct path_walk *walk, size_t directory_len, struct error *err)
{
    char target[PATH_MAX];
    ssize_t len = readlink(walk->done.data, target, sizeof(target));

    if (++walk->links > MAX_LINKS)
        errno = ELOOP;
    if (len <= 0 || walk->links > MAX_LINKS)
        return error_errno(err, "cannot open %s", walk->path);
    walk_replace_rest(walk, mem_printf("%.*s%s", (int)len, target, walk->rest));
    buf_set_len(&walk->done, target[0] == '/' ? 0 : directory_len);
    return walk_look(walk, err);
}

static bool walk_step(struct path_walk *walk, struct error *err)
{
    const char *name = walk->rest + strspn(walk->rest, "/");
    size_t len = strcspn(name, "/"), directory_len = walk->done.len;
    bool in_open_directory = others_can_write(&walk->info);

    buf_printf(&walk->done, "/%.*s", (int)len, name);
    walk_replace_rest(walk, mem_strdup(name + len));
    if (!walk_look(walk, err))
        return false;
    if (in_open_directory && !S_ISDIR(walk->info.st_mode) &&
        !(check_owner(walk->path, walk->done.data, &walk->info, err) &&
          check_one_name(walk->path, &walk->info, err)))
        return false;
    return S_ISLNK(walk->info.st_mode) ? walk_follow(walk, directory_len, err)
                                       : walk_judge(walk, err);
}

/* Check and resolve `part`, which is `path` or its directory. The caller frees the result, which
 * is NULL after a failure. */
static char *resolve(const char *path, const char *part, struct stat *info, struct error *err)
{
    struct path_walk walk = {.path = path, .rest = file_absolute(part)};
    bool ok = walk_look(&walk, err) && walk_judge(&walk, err);

    while (ok && walk.rest[strspn(walk.rest, "/")])
        ok = walk_step(&walk, err);
    int cause = errno;
    char *resolved = ok ? mem_strdup(walk_here(&walk)) : NULL;
    *info = walk.info;
    buf_destroy(&walk.done);
    free(walk.rest);
    errno = cause;
    return resolved;
}

static bool judge_file(int fd, const char *path, enum trust trust, struct stat *info,
                       struct error *err)
{
    if (fd < 0 && errno == ELOOP && trust == TRUST_SPOOL)
        return refuse(err, "%s is not trusted: it is a symbolic link; replace it with a copy",
                      path);
    if (fd < 0 || fstat(fd, info) < 0)
        return error_errno(err, "cannot open %s", path);
    if (!S_ISREG(info->st_mode))
        return refuse(err, "%s is not a regular file", path);
    if (trust == TRUST_ANY)
        return true;
    /* Only root's ownership is checked here. The owner of any other crontab is compared with its
     * name at each run, because looking up a user may block. */
    if (trust == TRUST_SPOOL && text_ends_with(path, "/root") &&
        !check_owner(path, path, info, err))
        return false;
    return check_mode(path, path, info, err) &&
           (trust == TRUST_ROOT ? check_owner(path, path, info, err)
                                : check_one_name(path, info, err));
}

/* Check the spool directory: a user who could rename files in it could rename any of root's
 * files to "root", and have it run as root's crontab. */
static bool judge_spool(const char *path, struct error *err)
{
    char *parent = file_parent(path);
    struct stat info;
    char *resolved = resolve(path, parent, &info, err);
    bool ok = resolved != NULL;

    free(resolved);
    free(parent);
    return ok;
}

int trust_open(const char *path, enum trust trust, struct stat *info, struct error *err)
{
    if (trust == TRUST_SPOOL && !judge_spool(path, err))
        return -1;
    char *resolved = trust == TRUST_ROOT ? resolve(path, path, info, err) : mem_strdup(path);

    if (!resolved)
        return -1;
    int fd = open(resolved, O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK |
                                (trust == TRUST_ANY ? 0 : O_NOFOLLOW));
    if (!judge_file(fd, path, trust, info, err))
        file_close(&fd);
    free(resolved);
    return fd;
}

bool trust_root_directory(const char *path, struct error *err)
{
    struct stat info;
    char *resolved = resolve(path, path, &info, err);

    if (!resolved)
        return false;
    free(resolved);
    if (!S_ISDIR(info.st_mode))
        return refuse(err, "%s is not a directory", path);
    return check_mode(path, path, &info, err);
}
