#include "sys/file.h"

#include <fcntl.h>
#include <libgen.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/mem.h"
#include "base/units.h"

bool file_read_fd(int fd, const char *name, size_t limit, struct buf *out, struct error *err)
{
    struct stat info;
    size_t start = out->len, chunk = 16 * KIB;
    bool too_large = fstat(fd, &info) == 0 && S_ISREG(info.st_mode) && (size_t)info.st_size > limit;

    while (!too_large) {
        ssize_t got = read(fd, buf_reserve(out, chunk), chunk);
        if (got < 0 && errno != EINTR)
            return error_errno(err, "cannot read %s", name);
        if (got == 0)
            return true;
        buf_set_len(out, out->len + (size_t)MAX(got, 0));
        too_large = out->len - start > limit;
    }
    errno = EFBIG;
    return error_set(err, "%s exceeds the maximum of %s", name, size_rough((int64_t)limit).text);
}

bool file_read(const char *path, size_t limit, struct buf *out, struct error *err)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);

    if (fd < 0)
        return error_errno(err, "cannot open %s", path);
    bool ok = file_read_fd(fd, path, limit, out, err);
    file_close(&fd);
    return ok;
}

bool file_read_line(const char *path, char *line, size_t size)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);
    ssize_t got = fd < 0 ? -1 : read(fd, line, size - 1);

    file_close(&fd);
    line[MAX(got, 0)] = '\0';
    line[strcspn(line, "\n")] = '\0';
    return got >= 0;
}

bool file_write_fd(int fd, const void *data, size_t size)
{
    for (size_t done = 0; done < size;) {
        ssize_t wrote = write(fd, (const char *)data + done, size - done);
        if (wrote < 0 && errno != EINTR)
            return false;
        done += (size_t)MAX(wrote, 0);
    }
    return true;
}

bool file_replace(const char *path, const void *data, size_t size, struct file_owner owner,
                  struct error *err)
{
    char *directory = file_parent(path);
    /* The dot hides the unfinished file from whatever scans the directory. */
    char *temporary = mem_printf("%s/.aecron-XXXXXX", directory);
    int fd = mkostemp(temporary, O_CLOEXEC);
    bool ok = fd >= 0 && file_write_fd(fd, data, size) && fchown(fd, owner.uid, owner.gid) == 0 &&
              fchmod(fd, owner.mode) == 0 && fsync(fd) == 0;
    bool created = fd >= 0;

    file_close(&fd);
    if (!ok || rename(temporary, path) < 0) {
        ok = error_errno(err, "cannot write %s", path);
        if (created)
            unlink(temporary);
    }
    free(temporary);
    free(directory);
    return ok && file_sync_parent(path, err);
}

bool file_make_directory(const char *path, mode_t mode, struct error *err)
{
    if (access(path, F_OK) == 0)
        return true;
    if (errno != ENOENT)
        return error_errno(err, "cannot reach %s", path);

    char *parent = file_parent(path);
    bool ok = strcmp(parent, path) == 0 || file_make_directory(parent, 0755, err);
    free(parent);
    if (!ok)
        return false;
    if (mkdir(path, mode) < 0)
        return errno == EEXIST || error_errno(err, "cannot make the directory %s", path);
    if (chmod(path, mode) < 0)
        return error_errno(err, "cannot set the mode of %s", path);
    return file_sync_parent(path, err);
}

bool file_sync_parent(const char *path, struct error *err)
{
    char *directory = file_parent(path);
    int fd = open(directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    bool ok = (fd >= 0 && fsync(fd) == 0) || error_errno(err, "cannot sync %s", directory);

    file_close(&fd);
    free(directory);
    return ok;
}

char *file_parent(const char *path)
{
    char *copy = mem_strdup(path);
    char *parent = mem_strdup(dirname(copy));

    free(copy);
    return parent;
}

char *file_absolute(const char *path)
{
    char *here = path[0] == '/' ? NULL : getcwd(NULL, 0);
    char *whole = here ? mem_printf("%s/%s", here, path) : mem_strdup(path);
    bool rooted = whole[0] == '/';
    struct buf out = {0};

    /* ".." is kept, since its meaning depends on symbolic links. */
    for (char *rest = whole, *part; (part = strsep(&rest, "/"));) {
        if (*part && strcmp(part, ".") != 0)
            buf_printf(&out, "%s%s", rooted || out.len ? "/" : "", part);
    }
    if (out.len == 0)
        buf_add_str(&out, rooted ? "/" : ".");
    free(whole);
    free(here);
    return buf_take(&out);
}

void file_close(int *fd)
{
    int saved = errno;

    if (*fd >= 0)
        close(*fd);
    *fd = -1;
    errno = saved;
}
