/* aectl backup. */
#include <fcntl.h>
#include <stdio.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/mem.h"
#include "base/text.h"
#include "ctl/commands/cmd.h"
#include "ctl/view/tojson.h"
#include "store/writer.h"
#include "sys/file.h"
#include "sys/identity.h"
#include "sys/places.h"

/* Refuse a device or a FIFO, which the final rename would replace. */
static bool check_target(struct ctl *ctl, const char *path)
{
    struct stat info;

    if (strcmp(path, "-") == 0 || (stat(path, &info) == 0 && !S_ISREG(info.st_mode)))
        return error_set(&ctl->err, "%s is not a regular file; name the file to write", path);
    return true;
}

static bool is_live_file(const char *path, const char *copy)
{
    char *directory = file_parent(path), *state = file_parent(copy);
    const char *name = basename(path);
    bool same = identity_is_at(identity_of_path(state), directory);

    free(directory);
    free(state);
    return same &&
           (strcmp(name, PLACES_DATABASE) == 0 || text_starts_with(name, PLACES_DATABASE "-") ||
            strcmp(name, STAMP_FILE) == 0 || strcmp(name, WRITER_LOCK_FILE) == 0);
}

static bool copy_all(int from, int to)
{
    ssize_t sent;

    while ((sent = sendfile(to, from, NULL, 1024 * MIB)) > 0)
        continue;
    return sent == 0;
}

/* The daemon's file is copied, not renamed: that works across file systems, and the caller owns
 * the result. */
static bool move_copy(const char *copy, const char *path, int to, const char *temporary,
                      struct error *err)
{
    int from = open(copy, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);

    if (from < 0)
        return error_errno(err, "cannot open the daemon's copy, %s", copy);
    bool ok = (copy_all(from, to) && fsync(to) == 0 && rename(temporary, path) == 0) ||
              error_errno(err, "cannot write %s", path);
    file_close(&from);
    return ok && file_sync_parent(path, err);
}

static bool take_backup(struct ctl *ctl, const char *path, int fd, const char *temporary)
{
    ctl->client.timeout_ms = CLIENT_NO_TIMEOUT;
    const struct reply *copy = client_call(&ctl->client, COMMAND_BACKUP, NULL);
    if (!copy)
        return false;
    bool ok = is_live_file(path, copy->text)
                  ? error_set(&ctl->err, "%s is one of the daemon's own files; name another", path)
                  : move_copy(copy->text, path, fd, temporary, &ctl->err);
    unlink(copy->text);
    return ok;
}

static bool run_backup(struct ctl *ctl)
{
    const char *path = ctl->args.words[0];
    struct stat info;

    if (!check_target(ctl, path))
        return false;
    char *temporary = mem_printf("%s.XXXXXX", path);
    int fd = mkostemp(temporary, O_CLOEXEC);
    bool ok = (fd >= 0 || error_errno(&ctl->err, "cannot write %s", path)) &&
              take_backup(ctl, path, fd, temporary) &&
              (fstat(fd, &info) == 0 || error_errno(&ctl->err, "cannot read %s", path));
    if (ok && ctl->json)
        tojson_print(&ctl->console.out, json_pack("{s:o, s:I}", "file", json_of_text(path), "bytes",
                                                  (json_int_t)info.st_size));
    else if (ok)
        console_line(&ctl->console, "Wrote %s (%s).", path, size_rough(info.st_size).text);
    else if (fd >= 0)
        unlink(temporary);
    file_close(&fd);
    free(temporary);
    return ok;
}

const struct cmd cmd_backup = {
    .name = "backup",
    .usage = "FILE",
    .summary = "Write a consistent copy of the database",
    .details =
        "It holds the jobs that were added, each job's state, and the history. To restore it, "
        "stop the daemon and make it aecron.db in an empty state directory.",
    .example = "aectl backup /var/backups/aecron.db",
    .least = 1,
    .most = 1,
    .operand = OPERAND_PATH,
    .run = run_backup,
};
