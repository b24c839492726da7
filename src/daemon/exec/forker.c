#include "daemon/exec/forker.h"

#include "daemon/common/helper.h"
#include "run/template.h"
#include "sys/file.h"

#define PROGRAM "aecron-run"

static void disconnect(struct forker *forker)
{
    if (forker->socket >= 0)
        aeDeleteFileEvent(forker->daemon->loop, forker->socket, AE_READABLE | AE_WRITABLE);
    file_close(&forker->socket);
    forker->full = false;
}

static void on_writable(aeEventLoop *loop, int fd, void *data, int mask)
{
    struct forker *forker = data;

    (void)mask;
    aeDeleteFileEvent(loop, fd, AE_WRITABLE);
    forker->full = false;
}

static bool connect_template(struct forker *forker, struct error *err)
{
    bool container = forker->daemon->options.container;

    disconnect(forker);
    forker->socket =
        helper_start(forker->daemon, PROGRAM, container ? "--container" : NULL, container, err);
    return forker->socket >= 0;
}

bool forker_start(struct forker *forker, struct daemon *daemon, struct error *err)
{
    *forker = (struct forker){daemon, -1, false};
    return connect_template(forker, err);
}

void forker_stop(struct forker *forker)
{
    if (!forker->daemon)
        return;
    disconnect(forker);
}

bool forker_send(struct forker *forker, int run_fd, int control_fd, struct error *err)
{
    if (template_send(forker->socket, run_fd, control_fd))
        return true;
    if (errno == EPIPE || errno == ECONNRESET || errno == EBADF) {
        if (!connect_template(forker, err))
            return false;
        if (template_send(forker->socket, run_fd, control_fd))
            return true;
    }
    if (errno == EAGAIN)
        forker->full = aeCreateFileEvent(forker->daemon->loop, forker->socket, AE_WRITABLE,
                                         on_writable, forker) == AE_OK;
    return error_errno(err, "cannot reach " PROGRAM);
}
