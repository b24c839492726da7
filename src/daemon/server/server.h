/* server.h - the control socket. Connections take turns, and a reply to a change goes out only
 * after the commit that holds the change. */
#pragma once

#include "config/settings.h"
#include "daemon/server/dispatch.h"

struct server;

/* `dispatcher` and `settings` are kept. */
struct server *server_new(const struct dispatcher *dispatcher, const struct settings *settings,
                          int64_t max_clients, struct events *events);
void server_free(struct server *server);

/* Accept connections on this socket from now on, in place of any other. Takes the descriptor. */
bool server_listen(struct server *server, int listener, struct error *err);

/* Serve a connection of the admin's that is open already. Takes the descriptor. */
void server_adopt(struct server *server, int fd);

bool server_has_clients(const struct server *server);

/* Before each sleep: answer requests until the slice is over, and later send what may be sent. */
void server_work(struct server *server);
void server_send_replies(struct server *server);

/* Something has been added to the client's output, outside any request. */
void server_note_output(struct client *client);
