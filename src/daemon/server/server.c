#include "daemon/server/server.h"

#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include "daemon/common/owners.h"
#include "daemon/persist/housekeeping.h"
#include "daemon/server/dispatch.h"
#include "daemon/server/listener.h"
#include "sys/file.h"
#include "sys/unix.h"

#define READ_BYTES (32 * KIB)
#define ACCEPTS_PER_TURN 64
#define ACCEPT_PAUSE_MS 100
#define SUBSCRIBER_BACKLOG_MAX MIB

/* A client gets this many requests in a row before the next has its turn. */
#define REQUESTS_PER_TURN 32

/* Of the connections, users together get all but this part. */
#define ADMIN_RESERVE_DIVISOR 4

struct server {
    int listener;
    struct list clients; /* least recently active first */
    struct list runnable, blocked, with_output, subscribers;
    int64_t user_clients;
    aeTimeEventId wake_timer;
};

void server_init(struct daemon *daemon)
{
    daemon->server = mem_zalloc(sizeof(*daemon->server));
    daemon->server->listener = -1;
}

static void close_client(struct client *client)
{
    struct daemon *daemon = client->daemon;
    struct server *server = daemon->server;

    aeDeleteFileEvent(daemon->loop, client->fd, AE_READABLE | AE_WRITABLE);
    list_node_move(&client->node, NULL);
    list_node_move(&client->output_node, NULL);
    if (client->subscribed)
        list_remove(&server->subscribers, &client->subscriber_link);
    list_remove(&server->clients, &client->link);
    server->user_clients -= client->owner != OWNER_ADMIN;
    owners_usage(daemon, client->owner)->connections--;
    dispatch_request_over(client);
    client_free(client);
    if (daemon->options.inspect)
        aeStop(daemon->loop);
}

void server_destroy(struct daemon *daemon)
{
    struct server *server = daemon->server;

    LIST_EACH (client, &server->clients, struct client, link)
        close_client(client);
    if (server->listener >= 0)
        unlink(daemon->options.socket);
    file_close(&server->listener);
    free(server);
}

static void touch(struct client *client)
{
    struct list *clients = &client->daemon->server->clients;

    client->active_at = aeMonoNow(client->daemon->loop);
    list_remove(clients, &client->link);
    list_append(clients, &client->link);
    /* The last look for idle clients may have passed over this one, as it waited for a reply. */
    housekeeping_within(client->daemon, client->daemon->settings.idle_timeout_ms);
}

static void note_output(struct client *client)
{
    if (!client->output_node.list)
        list_node_move(&client->output_node, &client->daemon->server->with_output);
}

static void on_readable(aeEventLoop *loop, int fd, void *data, int mask)
{
    struct client *client = data;

    (void)mask;
    /* It has enough on hand. Reading resumes when that has been answered. */
    if (client->in.len - client->in_used >= READ_BYTES) {
        aeDeleteFileEvent(loop, fd, AE_READABLE);
        return;
    }
    char bytes[READ_BYTES];
    ssize_t got = read(fd, bytes, sizeof(bytes));
    if (got < 0 && (errno == EAGAIN || errno == EINTR))
        return;
    if (got <= 0) {
        client->at_end = true;
        aeDeleteFileEvent(loop, fd, AE_READABLE);
    } else {
        buf_consume(&client->in, client->in_used);
        client->in_used = 0;
        buf_add(&client->in, bytes, (size_t)got);
        touch(client);
    }
    if (!client->node.list || got <= 0)
        list_node_move(&client->node, &client->daemon->server->runnable);
}

static void on_writable(aeEventLoop *loop, int fd, void *data, int mask)
{
    (void)mask;
    aeDeleteFileEvent(loop, fd, AE_WRITABLE);
    note_output(data);
}

static void add_client(struct daemon *daemon, int fd, uint32_t owner)
{
    struct client *client = mem_zalloc(sizeof(*client));

    *client = (struct client){
        .daemon = daemon, .fd = fd, .owner = owner, .active_at = aeMonoNow(daemon->loop)};
    list_append(&daemon->server->clients, &client->link);
    daemon->server->user_clients += owner != OWNER_ADMIN;
    owners_usage(daemon, owner)->connections++;
    if (aeCreateFileEvent(daemon->loop, fd, AE_READABLE, on_readable, client) == AE_ERR) {
        close_client(client);
        return;
    }
    housekeeping_within(daemon, daemon->settings.idle_timeout_ms);
    /* The first request is usually there already. */
    on_readable(daemon->loop, fd, client, AE_READABLE);
}

/* The error line for a caller who is turned away, or NULL. */
static const char *objection(struct daemon *daemon, uint32_t owner)
{
    const struct server *server = daemon->server;
    int64_t most = daemon->max_clients;

    if (owner != OWNER_ADMIN && !daemon->is_root)
        return "-NOPERM this daemon belongs to another user\r\n";
    if ((int64_t)server->clients.count >= most ||
        (owner != OWNER_ADMIN && server->user_clients >= most - most / ADMIN_RESERVE_DIVISOR))
        return "-LIMIT the daemon has too many connections; try again later\r\n";
    if (owner != OWNER_ADMIN &&
        owners_usage(daemon, owner)->connections >= daemon->settings.users.max_connections)
        return "-LIMIT you have as many connections as users.max_connections allows; close "
               "some\r\n";
    return NULL;
}

static void on_connection(aeEventLoop *loop, int listener, void *data, int mask);

static int64_t resume_accepting(aeEventLoop *loop, aeTimeEventId id, void *data)
{
    struct daemon *daemon = data;

    (void)id;
    return aeCreateFileEvent(loop, daemon->server->listener, AE_READABLE, on_connection, daemon) ==
                   AE_OK
               ? AE_NOMORE
               : ACCEPT_PAUSE_MS;
}

static void on_connection(aeEventLoop *loop, int listener, void *data, int mask)
{
    struct daemon *daemon = data;

    (void)mask;
    for (int i = 0; i < ACCEPTS_PER_TURN; i++) {
        struct ucred peer;
        socklen_t size = sizeof(peer);
        int fd = accept4(listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
        /* Out of descriptors, the listener stays readable, and the loop would spin. */
        if (fd < 0 && errno != EAGAIN && errno != EINTR && errno != ECONNABORTED) {
            aeDeleteFileEvent(loop, listener, AE_READABLE);
            aeCreateTimeEvent(loop, ACCEPT_PAUSE_MS, resume_accepting, daemon, NULL);
        }
        if (fd < 0)
            return;
        bool known = getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0;
        const char *refusal = known ? objection(daemon, owners_owner_of(daemon, peer.uid))
                                    : "-NOPERM the caller is unknown\r\n";
        if (refusal) {
            send(fd, refusal, strlen(refusal), MSG_NOSIGNAL);
            close(fd);
        } else {
            add_client(daemon, fd, owners_owner_of(daemon, peer.uid));
        }
    }
}

bool server_listen(struct daemon *daemon, struct error *err)
{
    int fd = daemon->server->listener = listener_open(daemon->options.socket, daemon->is_root, err);

    return fd >= 0 &&
           (aeCreateFileEvent(daemon->loop, fd, AE_READABLE, on_connection, daemon) == AE_OK ||
            error_errno(err, "cannot watch the socket"));
}

bool server_serve_stdin(struct daemon *daemon, struct error *err)
{
    if (unix_socket_type(STDIN_FILENO) < 0)
        return error_set(err,
                         "--inspect needs a socket as its stdin; use aectl history, logs or why");
    fcntl(STDIN_FILENO, F_SETFL, O_NONBLOCK);
    add_client(daemon, STDIN_FILENO, OWNER_ADMIN);
    return daemon->server->clients.count > 0 || error_errno(err, "cannot watch stdin");
}

/* False if there is no whole request on hand. */
static bool take_request(struct client *client)
{
    struct error err;
    size_t used;
    enum parse_status status =
        request_parse(&client->request, buf_str(&client->in) + client->in_used,
                      client->in.len - client->in_used, &used, &err);

    client->in_used += used;
    client->ticket = 0;
    client->has_request = status == PARSE_DONE;
    if (status == PARSE_BAD)
        resp_error(&client->out, "ERR", err.text);
    if (status == PARSE_MORE) {
        buf_destroy(&client->in);
        client->in_used = 0;
    }
    client->closing =
        status == PARSE_BAD ||
        (status == PARSE_MORE &&
         (client->at_end || aeCreateFileEvent(client->daemon->loop, client->fd, AE_READABLE,
                                              on_readable, client) == AE_ERR));
    return client->has_request;
}

/* A client that has only stopped sending still wants its reply. */
static bool has_hung_up(const struct client *client)
{
    struct pollfd state = {.fd = client->fd};

    return client->at_end && poll(&state, 1, 0) == 1;
}

/* Answer some requests, and say which queue the client belongs in now. */
static struct list *serve(struct client *client)
{
    struct server *server = client->daemon->server;

    for (int i = 0; i < REQUESTS_PER_TURN; i++) {
        if (client->closing || client->out.buf.len >= CLIENT_OUTPUT_PAUSE ||
            !(client->has_request || take_request(client)))
            return NULL;
        if (client->request.count > 0 && dispatch_request(client) == ANSWER_LATER) {
            client->closing = has_hung_up(client);
            return client->closing ? NULL : &server->blocked;
        }
        client->has_request = false;
        dispatch_request_over(client);
        if (client->in_used < client->in.len && aeSliceIsOver(client->daemon->loop))
            break;
    }
    return &server->runnable;
}

void server_work(struct daemon *daemon)
{
    struct list *runnable = &daemon->server->runnable;

    while (runnable->first) {
        struct client *client = LIST_FIRST_ITEM(runnable, struct client, node.link);
        list_node_move(&client->node, NULL);
        note_output(client);
        list_node_move(&client->node, serve(client));
        if (aeSliceIsOver(daemon->loop))
            break;
    }
}

/* False if the client is finished with. */
static bool send_output(struct client *client)
{
    struct buf *out = &client->out.buf;
    bool was_paused = out->len >= CLIENT_OUTPUT_PAUSE;
    ssize_t sent = out->len ? send(client->fd, out->data, out->len, MSG_NOSIGNAL) : 0;

    if (sent < 0 && errno != EAGAIN && errno != EINTR)
        return false;
    if (sent > 0) {
        buf_consume(out, (size_t)sent);
        touch(client);
    }
    if (was_paused && out->len < CLIENT_OUTPUT_PAUSE && !client->node.list)
        list_node_move(&client->node, &client->daemon->server->runnable);
    if (out->len > 0)
        return !(client->closing && client->subscribed) &&
               aeCreateFileEvent(client->daemon->loop, client->fd, AE_WRITABLE, on_writable,
                                 client) == AE_OK;
    buf_destroy(out);
    return !client->closing;
}

void server_send_replies(struct daemon *daemon)
{
    struct server *server = daemon->server;

    LIST_EACH (client, &server->with_output, struct client, output_node.link) {
        if (client->promise_count > 0)
            continue;
        list_node_move(&client->output_node, NULL);
        if (!send_output(client))
            close_client(client);
    }
    if (server->runnable.first)
        aeSkipNextWait(daemon->loop);
}

void server_commit_ended(struct daemon *daemon, const char *failure)
{
    LIST_EACH (client, &daemon->server->with_output, struct client, output_node.link)
        client_settle_promises(client, failure);
}

void server_wake(struct daemon *daemon)
{
    LIST_EACH (client, &daemon->server->blocked, struct client, node.link) {
        list_node_move(&client->node, &daemon->server->runnable);
        aeSkipNextWait(daemon->loop);
    }
}

static int64_t on_wake(aeEventLoop *loop, aeTimeEventId id, void *data)
{
    struct daemon *daemon = data;

    (void)loop, (void)id;
    daemon->server->wake_timer = 0;
    server_wake(daemon);
    return AE_NOMORE;
}

void server_wake_within(struct daemon *daemon, int64_t ms)
{
    if (!daemon->server->wake_timer)
        daemon->server->wake_timer = aeCreateTimeEvent(daemon->loop, ms, on_wake, daemon, NULL);
}

int64_t server_close_idle(struct daemon *daemon)
{
    int64_t now_ms = aeMonoNow(daemon->loop).ms;

    LIST_EACH (client, &daemon->server->clients, struct client, link) {
        int64_t left_ms = client->active_at.ms + daemon->settings.idle_timeout_ms - now_ms;
        if (client->subscribed || client->node.list)
            continue;
        if (left_ms > 0)
            return left_ms;
        close_client(client);
    }
    return INT64_MAX;
}

void server_subscribe(struct client *client)
{
    if (!client->subscribed)
        list_append(&client->daemon->server->subscribers, &client->subscriber_link);
    client->subscribed = true;
}

const struct list *server_subscribers(const struct daemon *daemon)
{
    return &daemon->server->subscribers;
}

void server_push(struct client *client, const char *message)
{
    resp_push(&client->out, 3);
    resp_text(&client->out, "message");
    resp_text(&client->out, "events");
    resp_text(&client->out, message);
    client->closing |= client->out.buf.len > SUBSCRIBER_BACKLOG_MAX;
    note_output(client);
}
