#include "daemon/exec/forker.h"

#include <linux/sockios.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include "base/log.h"
#include "base/units.h"
#include "run/template.h"
#include "sys/file.h"

#define PROGRAM "aecron-run"
#define PATIENCE_MS (3 * SECOND_MS)

void forker_stop(struct forker *forker)
{
    if (forker->socket >= 0)
        aeDeleteFileEvent(forker->patience.loop, forker->socket, AE_WRITABLE);
    file_close(&forker->socket);
    forker->is_full = false;
    alarm_cancel(&forker->patience);
    spares_dismiss(&forker->spares, SIZE_MAX);
}

/* It may only be the supervisors that are slow, on a busy disk, but those that have been forked do
 * not suffer from the loss of the template. */
static void check_template(void *context)
{
    struct forker *forker = context;
    int unread = 0;

    ioctl(forker->socket, SIOCOUTQ, &unread);
    if (unread == 0 && forker->unanswered->count == 0)
        return;
    log_warning(PROGRAM " has given no supervisor for %s, and is replaced",
                duration_text(PATIENCE_MS).text);
    helpers_kill(forker->helpers, forker->pid);
    forker_stop(forker);
}

void forker_init(struct forker *forker, aeEventLoop *loop, struct helpers *helpers, bool container,
                 const struct list *unanswered)
{
    *forker = (struct forker){
        .helpers = helpers,
        .container = container,
        .socket = -1,
        .unanswered = unanswered,
        .patience = {.loop = loop, .ring = check_template, .context = forker},
    };
    spares_init(&forker->spares, loop);
}

bool forker_start(struct forker *forker, struct error *err)
{
    struct helper_command command = {
        .name = PROGRAM,
        .arguments = (char *[]){forker->container ? "--container" : NULL, NULL},
        .socket_type = SOCK_SEQPACKET,
        .with_stdout = forker->container,
    };

    forker_stop(forker);
    forker->socket = helpers_start(forker->helpers, &command, &forker->pid, err);
    return forker->socket >= 0;
}

static void on_writable(aeEventLoop *loop, int fd, void *data, int mask)
{
    struct forker *forker = data;

    (void)mask;
    aeDeleteFileEvent(loop, fd, AE_WRITABLE);
    forker->is_full = false;
}

bool forker_send(struct forker *forker, bool is_plain, int request_fd, int control_fd,
                 struct error *err)
{
    /* The limit on runs then bounds the supervisors and their descriptors, spares included. */
    if (!is_plain)
        spares_dismiss(&forker->spares, 1);
    bool sent = (is_plain && spares_send(&forker->spares, request_fd, control_fd)) ||
                template_send(forker->socket, request_fd, control_fd);

    if (!sent && (errno == EPIPE || errno == ECONNRESET || errno == EBADF)) {
        if (!forker_start(forker, err))
            return false;
        sent = template_send(forker->socket, request_fd, control_fd);
    }
    if (!sent) {
        bool is_full = errno == EAGAIN;
        error_format(err, errno, "cannot reach " PROGRAM);
        forker->is_full = is_full && aeCreateFileEvent(forker->patience.loop, forker->socket,
                                                       AE_WRITABLE, on_writable, forker) == AE_OK;
    }
    if (sent || forker->is_full)
        alarm_within(&forker->patience, PATIENCE_MS);
    return sent;
}

void forker_note_answer(struct forker *forker)
{
    alarm_cancel(&forker->patience);
    if (forker->unanswered->count > 0)
        alarm_within(&forker->patience, PATIENCE_MS);
}
