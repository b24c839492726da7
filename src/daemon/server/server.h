/* server.h - the control socket: connections take turns, and replies go out after the commit. */
#pragma once

#include "daemon/server/client.h"

void server_init(struct daemon *daemon);
void server_destroy(struct daemon *daemon);
bool server_listen(struct daemon *daemon, struct error *err);

/* The loop stops when this one client leaves. */
bool server_serve_stdin(struct daemon *daemon, struct error *err);

/* Before each sleep: answer requests until the slice is over; then, after the commit, send. */
void server_work(struct daemon *daemon);
void server_send_replies(struct daemon *daemon);

/* `failure` is NULL if it succeeded. */
void server_commit_ended(struct daemon *daemon, const char *failure);

/* Try again every request that is waiting for something: now, or shortly. */
void server_wake(struct daemon *daemon);
void server_wake_within(struct daemon *daemon, int64_t ms);

/* Gives the time until another may be idle for too long, or INT64_MAX. */
int64_t server_close_idle(struct daemon *daemon);

void server_subscribe(struct client *client);

/* Subscribers, by `subscriber_link`. */
const struct list *server_subscribers(const struct daemon *daemon);

/* A subscriber that has fallen far behind is dropped. */
void server_push(struct client *client, const char *message);
