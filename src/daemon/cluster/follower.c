#include "daemon/cluster/follower.h"

#include <sys/socket.h>

#include "base/mem.h"
#include "base/units.h"
#include "daemon/common/alarm.h"
#include "run/lease_message.h"
#include "sys/file.h"

#define RESTART_MS (2 * SECOND_MS)
#define RESYNC_MS 50

enum follower_state {
    FOLLOWER_NEW, /* no start has been tried yet */
    FOLLOWER_RUNNING,
    FOLLOWER_AWAITING_RESTART,
};

struct follower_link {
    aeEventLoop *loop;
    struct helpers *helpers;
    json_t *settings;
    const struct follower_handlers *handlers;
    void *context;

    enum follower_state state;
    int socket;         /* with FOLLOWER_RUNNING, else -1 */
    struct alarm start; /* with the other states */
    struct alarm resync;
};

static bool transmit(const struct follower_link *follower, json_t *message)
{
    char *text = json_dumps(message, JSON_COMPACT);
    bool sent = text && follower->state == FOLLOWER_RUNNING &&
                send(follower->socket, text, strlen(text), MSG_NOSIGNAL | MSG_DONTWAIT) > 0;

    free(text);
    json_decref(message);
    return sent;
}

static void disconnect(struct follower_link *follower)
{
    if (follower->state == FOLLOWER_RUNNING)
        aeDeleteFileEvent(follower->loop, follower->socket, AE_READABLE);
    file_close(&follower->socket);
}

static void lose(struct follower_link *follower, const char *reason)
{
    disconnect(follower);
    follower->state = FOLLOWER_AWAITING_RESTART;
    alarm_within(&follower->start, RESTART_MS);
    follower->handlers->lost(follower->context, reason);
}

static void on_readable(aeEventLoop *loop, int fd, void *data, int mask)
{
    struct follower_link *follower = data;
    char text[CLUSTER_PACKET_MAX];
    ssize_t size = recv(fd, text, sizeof(text), MSG_DONTWAIT);

    (void)loop, (void)mask;
    if (size > 0) {
        json_t *message = json_loadb(text, (size_t)size, 0, NULL);
        follower->handlers->received(follower->context, message);
        json_decref(message);
    } else if (size == 0 || errno != EAGAIN) {
        lose(follower, "aecron-cluster ended");
    }
}

static void start(void *context)
{
    struct follower_link *follower = context;
    char mode[] = "follow";
    char *const arguments[] = {mode, NULL};
    struct helper_command command = {
        .name = "aecron-cluster", .arguments = arguments, .socket_type = SOCK_SEQPACKET};
    struct error err;

    alarm_cancel(&follower->start);
    follower->socket = helpers_start(follower->helpers, &command, NULL, &err);
    if (follower->socket < 0) {
        lose(follower, err.text);
    } else if (aeCreateFileEvent(follower->loop, follower->socket, AE_READABLE, on_readable,
                                 follower) != AE_OK) {
        lose(follower, "aecron-cluster cannot be watched");
    } else {
        follower->state = FOLLOWER_RUNNING;
        transmit(follower, json_pack("{sO}", "cluster", follower->settings));
    }
}

static void on_resync_due(void *context)
{
    struct follower_link *follower = context;

    if (follower->state == FOLLOWER_RUNNING &&
        !transmit(follower, json_pack("{ss}", "op", "resync")))
        alarm_within(&follower->resync, RESYNC_MS);
}

struct follower_link *follower_new(aeEventLoop *loop, struct helpers *helpers, json_t *settings,
                                   const struct follower_handlers *handlers, void *context)
{
    struct follower_link *follower = mem_zalloc(sizeof(*follower));

    *follower = (struct follower_link){
        .loop = loop,
        .helpers = helpers,
        .settings = settings,
        .handlers = handlers,
        .context = context,
        .state = FOLLOWER_NEW,
        .socket = -1,
        .start = {.loop = loop, .ring = start, .context = follower},
        .resync = {.loop = loop, .ring = on_resync_due, .context = follower}};
    alarm_within(&follower->start, 0);
    return follower;
}

void follower_free(struct follower_link *follower)
{
    if (!follower)
        return;
    disconnect(follower);
    alarm_cancel(&follower->start);
    alarm_cancel(&follower->resync);
    free(follower);
}

bool follower_send(struct follower_link *follower, json_t *message)
{
    /* Alerts can come as the engine starts, before the loop has turned. */
    if (follower->state == FOLLOWER_NEW)
        start(follower);
    return transmit(follower, message);
}

/* A process that has yet to start sends every record in any case. */
void follower_resync(struct follower_link *follower)
{
    if (follower->state == FOLLOWER_RUNNING)
        alarm_within(&follower->resync, RESYNC_MS);
}
