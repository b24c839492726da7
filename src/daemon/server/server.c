#include "daemon/server/server.h"

#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include "daemon/common/alarm.h"
#include "daemon/server/acceptor.h"
#include "daemon/server/audit.h"

#define READ_BYTES (32 * KIB)

/* A client gets this many requests in a row before the next has its turn. */
#define REQUESTS_PER_TURN 32

/* Of the connections, users together get all but this part. */
#define ADMIN_RESERVE_DIVISOR 4

struct server {
    aeEventLoop *loop;
    const struct dispatcher *dispatcher;
    const struct settings *settings;
    int64_t max_clients, user_clients;
    struct acceptor acceptor;
    struct list clients; /* least recently active first */
    struct list runnable, blocked;
    struct list with_output;
    struct list with_promises; /* they have sent all that they may until a commit is over */
    struct alarm retry, idle_check;
};

static void close_client(struct client *client)
{
    struct server *server = client->server;

    aeDeleteFileEvent(server->loop, client->fd, AE_READABLE | AE_WRITABLE);
    list_node_move(&client->node, NULL);
    list_node_move(&client->output_node, NULL);
    list_remove(&server->clients, &client->link);
    server->user_clients -= client->owner != OWNER_ADMIN;
    client->holdings->connections--;
    client_free(client);
}

static void close_idle_clients(void *context)
{
    struct server *server = context;
    int64_t now_ms = aeMonoNow(server->loop).ms;

    LIST_EACH (client, &server->clients, struct client, link) {
        int64_t left_ms = client->active_at.ms + server->settings->idle_timeout_ms - now_ms;
        if (client->subscription.data || client->node.list || client->promise_count > 0)
            continue;
        if (left_ms > 0) {
            alarm_within(&server->idle_check, left_ms);
            return;
        }
        close_client(client);
    }
}

static void note_activity(struct client *client)
{
    struct server *server = client->server;

    client->active_at = aeMonoNow(server->loop);
    list_remove(&server->clients, &client->link);
    list_append(&server->clients, &client->link);
    /* The last look for idle clients may have passed over this one, as it waited for a reply. */
    alarm_within(&server->idle_check, server->settings->idle_timeout_ms);
}

void server_note_output(struct client *client)
{
    if (client->output_node.list != &client->server->with_output)
        list_node_move(&client->output_node, &client->server->with_output);
}

static void on_readable(aeEventLoop *loop, int fd, void *data, int mask)
{
    struct client *client = data;

    (void)mask;
    /* The client has enough on hand. Reading resumes when that has been answered. */
    if (client->in.len - client->in_used >= READ_BYTES) {
        aeDeleteFileEvent(loop, fd, AE_READABLE);
        return;
    }
    char bytes[READ_BYTES];
    ssize_t got = read(fd, bytes, sizeof(bytes));
    if (got < 0 && (errno == EAGAIN || errno == EINTR))
        return;
    if (got <= 0) {
        client->in_has_ended = true;
        aeDeleteFileEvent(loop, fd, AE_READABLE);
    } else {
        buf_consume(&client->in, client->in_used);
        client->in_used = 0;
        buf_add(&client->in, bytes, (size_t)got);
        note_activity(client);
    }
    if (!client->node.list || got <= 0)
        list_node_move(&client->node, &client->server->runnable);
}

static void on_writable(aeEventLoop *loop, int fd, void *data, int mask)
{
    (void)mask;
    aeDeleteFileEvent(loop, fd, AE_WRITABLE);
    server_note_output(data);
}

static bool watch_input(struct client *client)
{
    return aeCreateFileEvent(client->server->loop, client->fd, AE_READABLE, on_readable, client) ==
           AE_OK;
}

static void add_client(struct server *server, int fd, uint32_t owner)
{
    struct client *client = mem_zalloc(sizeof(*client));

    *client = (struct client){.server = server,
                              .fd = fd,
                              .owner = owner,
                              .holdings = owners_holdings(server->dispatcher->owners, owner)};
    list_append(&server->clients, &client->link);
    server->user_clients += owner != OWNER_ADMIN;
    client->holdings->connections++;
    if (!watch_input(client)) {
        close_client(client);
        return;
    }
    note_activity(client);
    /* The first request is usually there already. */
    on_readable(server->loop, fd, client, AE_READABLE);
}

static const char *admit(void *context, int fd, uid_t peer)
{
    struct server *server = context;
    struct owners *owners = server->dispatcher->owners;
    uint32_t owner = owners_owner_of(owners, peer);
    int64_t most = server->max_clients;

    if (owner != OWNER_ADMIN && geteuid() != 0)
        return "-NOPERM this daemon belongs to another user\r\n";
    if ((int64_t)server->clients.count >= most ||
        (owner != OWNER_ADMIN && server->user_clients >= most - most / ADMIN_RESERVE_DIVISOR))
        return "-LIMIT the daemon has too many connections; try again later\r\n";
    if (owner != OWNER_ADMIN &&
        owners_holdings(owners, owner)->connections >= server->settings->users.max_connections)
        return "-LIMIT you have as many connections as users.max_connections allows; close "
               "some\r\n";
    add_client(server, fd, owner);
    return NULL;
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
    if (status == PARSE_DONE) {
        client->state = CLIENT_ANSWERING;
    } else if (status == PARSE_BAD) {
        resp_error(&client->out, "ERR", err.text);
        client->state = CLIENT_CLOSING;
    } else {
        buf_destroy(&client->in);
        client->in_used = 0;
        if (client->in_has_ended || !watch_input(client))
            client->state = CLIENT_CLOSING;
    }
    return client->state == CLIENT_ANSWERING;
}

/* Gives the queue in which a client waits for a later answer. */
static struct list *block(struct client *client)
{
    struct server *server = client->server;

    /* A client that has only stopped sending still wants its reply. */
    if (client->in_has_ended && poll(&(struct pollfd){.fd = client->fd}, 1, 0) == 1) {
        client->state = CLIENT_CLOSING;
        return NULL;
    }
    if (client->continuation.retry_ms)
        alarm_within(&server->retry, client->continuation.retry_ms);
    return &server->blocked;
}

/* Answer some requests, and say which queue the client belongs in now. */
static struct list *serve(struct client *client)
{
    struct server *server = client->server;

    for (int i = 0; i < REQUESTS_PER_TURN; i++) {
        if (client->state == CLIENT_CLOSING || client->out.buf.len >= CLIENT_OUTPUT_PAUSE ||
            (client->state == CLIENT_READING && !take_request(client)))
            return NULL;
        client->continuation.retry_ms = client->continuation.awaited_run = 0;
        if (client->request.count > 0 &&
            dispatch_request(server->dispatcher, client) == ANSWER_LATER)
            return block(client);
        client_end_request(client);
        if (client->in_used < client->in.len && aeSliceIsOver(server->loop))
            break;
    }
    return &server->runnable;
}

void server_work(struct server *server)
{
    while (server->runnable.first) {
        struct client *client = LIST_FIRST_ITEM(&server->runnable, struct client, node.link);
        list_node_move(&client->node, NULL);
        server_note_output(client);
        list_node_move(&client->node, serve(client));
        if (aeSliceIsOver(server->loop))
            break;
    }
}

/* False if the client is finished with. */
static bool send_output(struct client *client)
{
    struct server *server = client->server;
    struct buf *out = &client->out.buf;
    bool was_paused = out->len >= CLIENT_OUTPUT_PAUSE;
    size_t size = client_sendable(client);
    ssize_t sent = size ? send(client->fd, out->data, size, MSG_NOSIGNAL) : 0;

    if (sent < 0 && errno != EAGAIN && errno != EINTR)
        return false;
    if (sent > 0) {
        client_note_sent(client, (size_t)sent);
        note_activity(client);
    }
    if (was_paused && out->len < CLIENT_OUTPUT_PAUSE && !client->node.list)
        list_node_move(&client->node, &server->runnable);
    if (client->promise_count > 0)
        list_node_move(&client->output_node, &server->with_promises);
    if (client_sendable(client) > 0)
        return aeCreateFileEvent(server->loop, client->fd, AE_WRITABLE, on_writable, client) ==
               AE_OK;
    if (out->len > 0)
        return true;
    buf_destroy(out);
    return client->state != CLIENT_CLOSING;
}

void server_send_replies(struct server *server)
{
    LIST_EACH (client, &server->with_output, struct client, output_node.link) {
        list_node_move(&client->output_node, NULL);
        if (send_output(client))
            continue;
        if (client->continuation.audited)
            audit_record_departure(server->dispatcher->audit, client);
        close_client(client);
    }
    if (server->runnable.first)
        aeSkipNextWait(server->loop);
}

/* Try again the requests that wait for this run, or with 0 those that wait for anything else. */
static void wake(struct server *server, int64_t run_id)
{
    LIST_EACH (client, &server->blocked, struct client, node.link) {
        if (client->continuation.awaited_run == run_id) {
            list_node_move(&client->node, &server->runnable);
            aeSkipNextWait(server->loop);
        }
    }
}

static void retry_blocked(void *context)
{
    struct server *server = context;

    LIST_EACH (client, &server->blocked, struct client, node.link) {
        if (client->continuation.retry_ms)
            list_node_move(&client->node, &server->runnable);
    }
}

static void settle_promises(struct server *server, const struct event *commit)
{
    LIST_EACH (client, &server->with_promises, struct client, output_node.link)
        list_node_move(&client->output_node, &server->with_output);
    LIST_EACH (client, &server->with_output, struct client, output_node.link)
        client_settle_promises(client, commit->number, commit->text);
}

static void on_event(void *context, const struct event *event)
{
    struct server *server = context;

    if (event->kind == EVENT_COMMIT) {
        settle_promises(server, event);
        wake(server, 0);
    } else if (event->kind == EVENT_SETTINGS) {
        if (server->clients.count > 0)
            alarm_within(&server->idle_check, 0);
    } else {
        wake(server, event->kind == EVENT_RUN ? event->row->id : event->number);
    }
}

struct server *server_new(const struct dispatcher *dispatcher, const struct settings *settings,
                          int64_t max_clients, struct events *events)
{
    struct server *server = mem_zalloc(sizeof(*server));
    aeEventLoop *loop = dispatcher->database->engine->loop;

    *server = (struct server){
        .loop = loop,
        .dispatcher = dispatcher,
        .settings = settings,
        .max_clients = max_clients,
        .acceptor = {.loop = loop, .offer = admit, .context = server, .listener = -1},
        .retry = {.loop = loop, .ring = retry_blocked, .context = server},
        .idle_check = {.loop = loop, .ring = close_idle_clients, .context = server},
    };
    events_subscribe(events,
                     EVENT_BIT(EVENT_COMMIT) | EVENT_BIT(EVENT_PROGRESS) | EVENT_BIT(EVENT_RUN) |
                         EVENT_BIT(EVENT_SETTINGS),
                     on_event, server);
    return server;
}

void server_free(struct server *server)
{
    LIST_EACH (client, &server->clients, struct client, link)
        close_client(client);
    acceptor_stop(&server->acceptor);
    free(server);
}

bool server_listen(struct server *server, int listener, struct error *err)
{
    return acceptor_start(&server->acceptor, listener, err);
}

void server_adopt(struct server *server, int fd)
{
    add_client(server, fd, OWNER_ADMIN);
}

bool server_has_clients(const struct server *server)
{
    return server->clients.count > 0;
}
