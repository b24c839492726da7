#include "config/spool.h"

#include <stdio.h>
#include <unistd.h>

#include "base/mem.h"
#include "config/folder.h"
#include "config/trust.h"
#include "sys/file.h"

#define BACKUPS_KEPT 5

static bool exists(const char *path)
{
    struct stat info;

    return lstat(path, &info) == 0;
}

static bool read_trusted(const char *path, enum trust trust, struct buf *content, struct error *err)
{
    struct stat info;
    int fd = trust_open(path, trust, &info, err);
    bool ok = fd >= 0 && file_read_fd(fd, path, JOBFILE_MAX_BYTES, content, err);

    file_close(&fd);
    return ok;
}

/* Where the user's table is or would go, which the caller frees; NULL if the name is unfit. */
static char *table_path(const char *user, struct error *err)
{
    if (!user[0] || strchr(user, '/') || folder_why_ignored(FORMAT_CRONTAB, user)) {
        error_format(err, 0, "a user called \"%.60s\" cannot have a crontab", user);
        errno = EINVAL;
        return NULL;
    }
    char *debian = mem_printf(SPOOL_DEBIAN "/%s", user);
    char *red_hat = mem_printf(SPOOL_RED_HAT "/%s", user);
    /* On Debian, at alone is enough to make the folder that is Red Hat's spool. */
    bool red_hat_host =
        exists(SPOOL_RED_HAT) && !exists(SPOOL_DEBIAN) && !exists(SPOOL_RED_HAT "/atjobs");
    bool use_red_hat = red_hat_host || (exists(red_hat) && !exists(debian));

    free(use_red_hat ? debian : red_hat);
    return use_red_hat ? red_hat : debian;
}

static bool read_table(const char *path, const char *user, struct buf *content, struct error *err)
{
    if (read_trusted(path, TRUST_SPOOL, content, err))
        return true;
    if (errno == ENOENT)
        error_format(err, 0, "no crontab for %s", user);
    return false;
}

bool spool_read(const char *user, struct buf *content, struct error *err)
{
    char *path = table_path(user, err);
    bool ok = path && read_table(path, user, content, err);

    free(path);
    return ok;
}

/* USER.1 is the newest. */
static bool back_up(const char *backups, const char *user, const struct buf *table,
                    struct error *err)
{
    char *older = mem_printf("%s/%s.%d", backups, user, BACKUPS_KEPT);
    bool ok = file_make_folder(backups, 0700, err);

    for (int age = BACKUPS_KEPT - 1; ok && age > 0; age--) {
        char *newer = mem_printf("%s/%s.%d", backups, user, age);
        ok = rename(newer, older) == 0 || errno == ENOENT ||
             error_errno(err, "cannot rename %s", newer);
        free(older);
        older = newer;
    }
    ok = ok && file_replace(older, buf_str(table), table->len,
                            (struct file_owner){0600, (uid_t)-1, (gid_t)-1}, err);
    free(older);
    return ok;
}

static bool write_table(const char *path, uid_t uid, const char *content, size_t size,
                        struct error *err)
{
    char *folder = file_parent(path);
    struct stat info = {0};
    bool ok = file_make_folder(folder, 0700, err) &&
              (stat(folder, &info) == 0 || error_errno(err, "cannot reach %s", folder));

    free(folder);
    /* Debian's crontab gives its tables the group of the spool. */
    return ok &&
           file_replace(path, content, size, (struct file_owner){0600, uid, info.st_gid}, err);
}

bool spool_install(const char *user, uid_t uid, const char *content, size_t size,
                   const char *backups, struct error *err)
{
    if (size > (size_t)SPOOL_MAX_BYTES)
        return error_set(err, "the table is larger than the limit of %s",
                         size_rough(SPOOL_MAX_BYTES).text);

    char *path = table_path(user, err);
    struct buf old = {0};
    bool had_one = path && read_table(path, user, &old, err);
    bool ok = had_one || (path && errno == ENOENT);
    /* A tool that installs the same table every hour must not push the real backups out. */
    if (had_one && (old.len != size || memcmp(buf_str(&old), content, size) != 0))
        ok = back_up(backups, user, &old, err);
    ok = ok && write_table(path, uid, content, size, err);
    buf_destroy(&old);
    free(path);
    return ok;
}

bool spool_remove(const char *user, const char *backups, struct error *err)
{
    char *path = table_path(user, err);
    struct buf old = {0};
    bool ok = path && read_table(path, user, &old, err) && back_up(backups, user, &old, err) &&
              (unlink(path) == 0 || error_errno(err, "cannot remove %s", path)) &&
              file_sync_parent(path, err);

    buf_destroy(&old);
    free(path);
    return ok;
}

static bool has_line(const struct buf *list, const char *user)
{
    const char *at = buf_str(list), *end = at + list->len;

    if (strncmp(at, "\xef\xbb\xbf", 3) == 0)
        at += 3;
    while (at < end) {
        at += strspn(at, " \t");
        size_t len = strcspn(at, " \t\r\n");
        if (len == strlen(user) && memcmp(at, user, len) == 0)
            return true;
        at += strcspn(at, "\n") + 1;
    }
    return false;
}

/* Does the list let the user through? It must name the user if and only if it `allows`. */
static bool passes(const char *path, bool allows, const char *user, struct error *err)
{
    struct buf list = {0};
    bool ok = read_trusted(path, TRUST_ANY, &list, err) ||
              error_set(err, "%s is not allowed, since a list cannot be read: %s", user, err->text);

    if (ok && has_line(&list, user) != allows)
        ok = error_set(err, "%s is not allowed: the name is %s %s", user, allows ? "not in" : "in",
                       path);
    buf_destroy(&list);
    return ok;
}

bool spool_user_allowed(const char *folder, const char *kind, const char *user, struct error *err)
{
    char *allow = mem_printf("%s/%s.allow", folder, kind);
    char *deny = mem_printf("%s/%s.deny", folder, kind);
    bool ok = true;

    if (exists(allow) || errno != ENOENT)
        ok = passes(allow, true, user, err);
    else if (exists(deny) || errno != ENOENT)
        ok = passes(deny, false, user, err);
    free(allow);
    free(deny);
    return ok;
}
