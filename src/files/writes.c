#include "files/writes.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/mem.h"
#include "config/spool.h"
#include "files/walk.h"
#include "sys/file.h"

void writes_set_backups(struct file_worker *worker, const struct file_record *request)
{
    worker->backups = mem_strdup(request->name);
}

static bool use_spool(struct file_worker *worker, const struct file_record *request,
                      struct buf *content, struct error *err)
{
    /* Red Hat's spool is on the way to Debian's. */
    if (!walk_reach(worker, SPOOL_DEBIAN, (struct walk_interest){0}, err))
        return false;
    if (request->kind == ASK_CRONTAB_READ)
        return spool_read(request->name, content, err);
    watchdog_renew(worker->watchdog, WATCHDOG_SYNC_MS);
    if (request->kind == ASK_CRONTAB_REMOVE)
        return spool_remove(request->name, worker->backups, err);
    return spool_install(request->name, request->uid, request->data, request->size, worker->backups,
                         err);
}

void writes_serve_crontab(struct file_worker *worker, const struct file_record *request)
{
    struct buf content = {0};
    struct error err;
    int error = use_spool(worker, request, &content, &err) ? 0 : errno == ENOENT ? ENOENT : EIO;

    worker_give_result(worker, error, &content, &err);
    buf_destroy(&content);
}

void writes_drop_text(struct file_worker *worker)
{
    if (worker->text.fd < 0)
        return;
    watchdog_touch(worker->watchdog, worker->text.resolved, WATCHDOG_READ_MS);
    unlink(worker->text.temporary);
    file_close(&worker->text.fd);
}

static void fail_text(struct file_worker *worker)
{
    worker->text.error = errno;
    error_format(&worker->text.why, 0, "%s", strerror(errno));
    writes_drop_text(worker);
}

void writes_open_text(struct file_worker *worker, const struct file_record *request)
{
    worker->text.path = mem_strdup(request->name);
    worker->text.temporary = mem_printf("%s.XXXXXX", request->name);
    worker->text.resolved =
        walk_path(worker, request->name, (struct walk_interest){0}, &worker->text.why);
    if (!worker->text.resolved) {
        worker->text.error = FILES_ERROR_SILENT;
        return;
    }
    worker->text.fd = mkostemp(worker->text.temporary, O_CLOEXEC);
    if (worker->text.fd < 0 || fchmod(worker->text.fd, 0644) < 0)
        fail_text(worker);
}

void writes_add_page(struct file_worker *worker, const struct file_record *request)
{
    watchdog_touch(worker->watchdog, worker->text.resolved, WATCHDOG_READ_MS);
    if (!worker->text.error && !file_write_fd(worker->text.fd, request->data, request->size))
        fail_text(worker);
}

/* On NFS and on ext4 it is the rename or the close that waits for the data to be written. */
void writes_close_text(struct file_worker *worker, const struct file_record *request)
{
    (void)request;
    watchdog_touch(worker->watchdog, worker->text.resolved, WATCHDOG_SYNC_MS);
    if (!worker->text.error && rename(worker->text.temporary, worker->text.path) < 0)
        fail_text(worker);
    file_close(&worker->text.fd);
    worker_give_result(worker, worker->text.error, NULL, &worker->text.why);
}
