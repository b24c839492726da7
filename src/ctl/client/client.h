/* client.h - a connection to the daemon. It is made when the first reply is awaited. */
#pragma once

#include "ctl/client/endpoint.h"
#include "ctl/view/console.h"
#include "job/def.h"
#include "protocol/command.h"
#include "protocol/reply.h"
#include "protocol/resp.h"

#define CLIENT_TIMEOUT_MS 60000
#define CLIENT_NO_TIMEOUT (-1)

enum client_failure {
    CLIENT_FINE,
    CLIENT_REFUSED, /* the daemon answered with an error */
    CLIENT_DOWN,    /* there is no daemon, or it went away or does not answer */
    CLIENT_BROKEN,
};

struct ctl_client {
    struct endpoint endpoint;
    bool may_inspect; /* with no daemon, answer from its state */
    int timeout_ms;   /* how long to wait for each reply */

    enum client_failure failure; /* of the last call */
    char code[16];               /* of a refusal */
    char *path;                  /* of the socket, once it has been found */
    /* The `aecrond --inspect` that answers for a stopped daemon, or 0. */
    pid_t inspector;

    struct console *console;
    struct error *err; /* filled by each call that fails */
    int fd;
    bool greeted;
    struct resp out;
    size_t sent;
    struct reply_reader reader;
    const struct reply *ready;
};

/* The words of a request. */
struct ctl_request {
    struct resp words;
    size_t count;
};

struct ctl_request query_start(enum command_id command);
void query_add(struct ctl_request *query, const char *word);
void query_add_bytes(struct ctl_request *query, const char *data, size_t size);
void query_add_number(struct ctl_request *query, int64_t number);
void query_add_definition(struct ctl_request *query, const char *def);

/* Add an option and its value, unless `value` is NULL. */
void query_add_option(struct ctl_request *query, const char *option, const char *value);

void client_init(struct ctl_client *client, struct console *console, struct error *err);
void client_destroy(struct ctl_client *client);

/* Drop the connection and any requests in progress. The next request goes to the same socket. */
void client_close(struct ctl_client *client);

/* Queue a request, and release the query. Any number of requests may be in progress. */
void client_send(struct ctl_client *client, struct ctl_request *query);

/* Queue a command with one argument, or with none if `argument` is NULL. */
void client_send_simple(struct ctl_client *client, enum command_id command, const char *argument);

/* If the connection is open, send as much of the queue as can go without blocking. */
void client_push(struct ctl_client *client);

/* Wait up to `timeout_ms` for more of a reply. True if client_receive() would now return without
 * waiting. */
bool client_wait(struct ctl_client *client, int timeout_ms);

/* The next reply, which is valid until the next is awaited; NULL for a refusal or any failure. */
const struct reply *client_receive(struct ctl_client *client);

/* Send a request, and wait for the next reply. */
const struct reply *client_ask(struct ctl_client *client, struct ctl_request *query);
const struct reply *client_call(struct ctl_client *client, enum command_id command,
                                const char *argument);

/* After a failure: if the connection was lost, try for up to two minutes to reach a daemon on the
 * same socket. True if the request can be made again. */
bool client_reconnect(struct ctl_client *client);

/* The same for no longer than `timeout_ms`, unless that is CLIENT_NO_TIMEOUT. */
bool client_reconnect_within(struct ctl_client *client, int timeout_ms);

bool client_refused_as(const struct ctl_client *client, const char *code);

/* Copy the definition in a reply to `draft`, and return the draft's definition. */
const char *client_definition(const struct reply *reply, struct draft *draft);
