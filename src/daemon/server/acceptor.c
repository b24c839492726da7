#include "daemon/server/acceptor.h"

#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "sys/file.h"
#include "sys/unix.h"

#define ACCEPTS_PER_TURN 64
#define ACCEPT_PAUSE_MS 100

static aeFileProc on_connection;

static bool watch(struct acceptor *acceptor)
{
    return aeCreateFileEvent(acceptor->loop, acceptor->listener, AE_READABLE, on_connection,
                             acceptor) == AE_OK;
}

static int64_t end_pause(aeEventLoop *loop, aeTimeEventId id, void *data)
{
    (void)loop, (void)id;
    return watch(data) ? AE_NOMORE : ACCEPT_PAUSE_MS;
}

static void offer(const struct acceptor *acceptor, int fd)
{
    uid_t uid = unix_peer(fd).uid;
    const char *refusal = uid != UNIX_NO_UID ? acceptor->offer(acceptor->context, fd, uid)
                                             : "-NOPERM the caller is unknown\r\n";

    if (refusal) {
        send(fd, refusal, strlen(refusal), MSG_NOSIGNAL);
        close(fd);
    }
}

static void on_connection(aeEventLoop *loop, int listener, void *data, int mask)
{
    struct acceptor *acceptor = data;

    (void)mask;
    for (int i = 0; i < ACCEPTS_PER_TURN; i++) {
        int fd = accept4(listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
        /* Out of descriptors, the listener stays readable, and the loop would spin. */
        if (fd < 0 && errno != EAGAIN && errno != EINTR && errno != ECONNABORTED) {
            aeDeleteFileEvent(loop, listener, AE_READABLE);
            acceptor->pause = aeCreateTimeEvent(loop, ACCEPT_PAUSE_MS, end_pause, acceptor, NULL);
        }
        if (fd < 0)
            return;
        offer(acceptor, fd);
    }
}

void acceptor_stop(struct acceptor *acceptor)
{
    aeDeleteTimeEvent(acceptor->loop, acceptor->pause);
    if (acceptor->listener >= 0)
        aeDeleteFileEvent(acceptor->loop, acceptor->listener, AE_READABLE);
    file_close(&acceptor->listener);
}

bool acceptor_start(struct acceptor *acceptor, int listener, struct error *err)
{
    acceptor_stop(acceptor);
    acceptor->listener = listener;
    return watch(acceptor) || error_errno(err, "cannot watch the socket");
}
