#include "ctl/client/client.h"

#include <poll.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/mem.h"
#include "sys/clock.h"
#include "sys/file.h"

#define RECONNECT_WAIT_MS 120000
#define RECONNECT_INTERVAL_MS 100

struct ctl_request query_start(enum command_id command)
{
    struct ctl_request query = {0};

    query_add(&query, commands[command].name);
    return query;
}

void query_add_bytes(struct ctl_request *query, const char *data, size_t size)
{
    resp_bulk(&query->words, data, size);
    query->count++;
}

void query_add(struct ctl_request *query, const char *word)
{
    query_add_bytes(query, word, strlen(word));
}

void query_add_number(struct ctl_request *query, int64_t number)
{
    char text[24];

    snprintf(text, sizeof(text), "%lld", (long long)number);
    query_add(query, text);
}

void query_add_option(struct ctl_request *query, const char *option, const char *value)
{
    if (value) {
        query_add(query, option);
        query_add(query, value);
    }
}

void query_add_definition(struct ctl_request *query, const char *def)
{
    DEF_EACH (item, def)
        query_add_option(query, fields[item_field(item)].key, item_value(item));
}

const char *client_definition(const struct reply *reply, struct draft *draft)
{
    const char *key = NULL;
    struct error ignored;

    draft_clear(draft);
    REPLY_EACH (item, reply) {
        enum field_id id = key ? field_find(key, &ignored) : FIELD_NONE;
        if (id != FIELD_NONE)
            draft_put(draft, id, item->text);
        key = key ? NULL : item->text;
    }
    return draft_def(draft);
}

void client_init(struct ctl_client *client, struct console *console, struct error *err)
{
    *client = (struct ctl_client){
        .console = console, .err = err, .fd = -1, .timeout_ms = CLIENT_TIMEOUT_MS};
}

void client_close(struct ctl_client *client)
{
    file_close(&client->fd);
    if (client->inspector > 0)
        waitpid(client->inspector, NULL, 0);
    client->inspector = 0;
    client->greeted = false;
    client->sent = 0;
    client->ready = NULL;
    buf_destroy(&client->out.buf);
    reply_reader_destroy(&client->reader);
}

void client_destroy(struct ctl_client *client)
{
    client_close(client);
    free(client->path);
}

void client_send(struct ctl_client *client, struct ctl_request *query)
{
    if (client->fd < 0 && client->out.buf.len == 0)
        buf_add_str(&client->out.buf, "*2\r\n$5\r\nHELLO\r\n$1\r\n3\r\n");
    resp_array(&client->out, query->count);
    buf_add(&client->out.buf, query->words.buf.data, query->words.buf.len);
    buf_destroy(&query->words.buf);
    client->failure = CLIENT_FINE;
}

void client_send_simple(struct ctl_client *client, enum command_id command, const char *argument)
{
    struct ctl_request query = query_start(command);

    if (argument)
        query_add(&query, argument);
    client_send(client, &query);
}

static void fail(struct ctl_client *client, enum client_failure failure)
{
    client_close(client);
    client->failure = failure;
}

static void open_connection(struct ctl_client *client)
{
    struct endpoint same = {.socket = client->path};
    char *path = NULL, *state = NULL;
    bool down;

    client->fd =
        endpoint_connect(client->path ? &same : &client->endpoint, &path, &down, client->err);
    if (down && client->may_inspect && !client->path &&
        (state = endpoint_state(&client->endpoint))) {
        console_note(client->console, "the daemon is down; reading its state in %s", state);
        client->fd = endpoint_inspect(state, &client->inspector, client->err);
        free(state);
    }
    if (path) {
        free(client->path);
        client->path = path;
    }
    if (client->fd < 0)
        fail(client, down ? CLIENT_DOWN : CLIENT_BROKEN);
}

/* Write errors are ignored here. A daemon that hung up may have sent its reason first, so the
 * failure is reported when reading reaches the end. */
void client_push(struct ctl_client *client)
{
    struct buf *out = &client->out.buf;

    if (out->len == 0)
        return;
    ssize_t wrote = send(client->fd, out->data + client->sent, out->len - client->sent,
                         MSG_NOSIGNAL | MSG_DONTWAIT);
    client->sent += (size_t)MAX(wrote, 0);
    if (client->sent == out->len || (wrote < 0 && errno != EAGAIN && errno != EINTR)) {
        buf_clear(out);
        client->sent = 0;
    }
}

static void read_some(struct ctl_client *client)
{
    char data[128 * KIB];
    ssize_t got = recv(client->fd, data, sizeof(data), MSG_DONTWAIT);

    if (got > 0) {
        reply_reader_feed(&client->reader, data, (size_t)got);
    } else if (got == 0 || (errno != EAGAIN && errno != EINTR)) {
        if (client->path)
            error_format(client->err, 0, "the daemon at %s closed the connection", client->path);
        else
            error_format(client->err, 0, "the daemon is down, and its state could not be read");
        fail(client, CLIENT_DOWN);
    }
}

static void note_refusal(struct ctl_client *client, const char *text)
{
    int size = (int)strcspn(text, " ");

    snprintf(client->code, sizeof(client->code), "%.*s", size, text);
    error_format(client->err, 0, "%s", text[size] ? text + size + 1 : text);
}

/* Take the next complete reply from the input, skipping the reply to HELLO. */
static void take_reply(struct ctl_client *client)
{
    if (!reply_reader_next(&client->reader, &client->ready, client->err)) {
        error_format(client->err, 0, "what answers at %s is not aecrond: %s",
                     client->path ? client->path : "the state", client->err->text);
        fail(client, CLIENT_BROKEN);
    } else if (client->ready && !client->greeted && client->ready->type == REPLY_ERROR) {
        note_refusal(client, client->ready->text);
        fail(client, CLIENT_BROKEN);
    } else if (client->ready && !client->greeted) {
        client->greeted = true;
        take_reply(client);
    }
}

bool client_wait(struct ctl_client *client, int timeout_ms)
{
    if (client->fd < 0 && client->out.buf.len > 0)
        open_connection(client);
    while (client->fd >= 0 && !client->ready) {
        take_reply(client);
        if (client->fd < 0 || client->ready)
            break;
        /* The daemon stops reading while its replies wait, so neither direction may block. */
        client_push(client);
        struct pollfd watch = {client->fd, POLLIN | (client->out.buf.len ? POLLOUT : 0), 0};
        if (poll(&watch, 1, timeout_ms) == 0)
            return false;
        read_some(client);
    }
    return true;
}

const struct reply *client_receive(struct ctl_client *client)
{
    if (!client_wait(client, client->timeout_ms)) {
        error_format(client->err, 0, "the daemon at %s has not answered in %s",
                     client->path ? client->path : "the state",
                     duration_text(client->timeout_ms).text);
        fail(client, CLIENT_DOWN);
    }
    const struct reply *reply = client->ready;
    client->ready = NULL;
    if (!reply)
        return NULL;
    client->failure = reply->type == REPLY_ERROR ? CLIENT_REFUSED : CLIENT_FINE;
    if (reply->type != REPLY_ERROR)
        return reply;
    note_refusal(client, reply->text);
    return NULL;
}

const struct reply *client_ask(struct ctl_client *client, struct ctl_request *query)
{
    client_send(client, query);
    return client_receive(client);
}

const struct reply *client_call(struct ctl_client *client, enum command_id command,
                                const char *argument)
{
    client_send_simple(client, command, argument);
    return client_receive(client);
}

/* Connect and send a PING. False if nothing listens on the socket. */
static bool probe(struct ctl_client *client)
{
    client_send_simple(client, COMMAND_PING, NULL);
    open_connection(client);
    if (client->fd < 0)
        return client->failure != CLIENT_DOWN;
    client_receive(client);
    return true;
}

/* A closed connection or a late reply does not show that the daemon has gone; only a socket with no
 * listener does. Nothing announces a new listener, so the socket is tried at intervals. */
bool client_reconnect(struct ctl_client *client)
{
    return client_reconnect_within(client, CLIENT_NO_TIMEOUT);
}

bool client_reconnect_within(struct ctl_client *client, int timeout_ms)
{
    int64_t deadline_ms =
        clock_mono().ms +
        (timeout_ms == CLIENT_NO_TIMEOUT ? RECONNECT_WAIT_MS : MIN(timeout_ms, RECONNECT_WAIT_MS));
    bool gone = false;

    if (client->failure != CLIENT_DOWN || !client->path)
        return false;
    while (client->failure == CLIENT_DOWN && clock_mono().ms < deadline_ms) {
        poll(NULL, 0, RECONNECT_INTERVAL_MS);
        if (!probe(client) && !gone) {
            console_note(client->console, "the daemon has gone; waiting for it to come back");
            gone = true;
        }
    }
    if (client->failure == CLIENT_FINE)
        console_note(client->console, "reconnected to the daemon");
    return client->failure == CLIENT_FINE;
}

bool client_refused_as(const struct ctl_client *client, const char *code)
{
    return client->failure == CLIENT_REFUSED && strcmp(client->code, code) == 0;
}
