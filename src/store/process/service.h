/* service.h - what aecron-store does for each request, and between requests. See writer.h. */
#pragma once

#include "store/message.h"

struct store_service;

/* Takes the lock of lock.h; NULL if that fails. Answers go to `fd`. */
struct store_service *service_new(int fd, const char *state_dir, pid_t daemon, struct error *err);

/* Pruning or a backup that is under way is abandoned. */
void service_free(struct store_service *service);

/* `body` has the header's `size` bytes, and a NUL after them. */
void service_handle(struct store_service *service, const struct message_header *header, char *body);

/* Spend a few milliseconds on pruning or a backup; false if neither is under way. */
bool service_work(struct store_service *service);

/* Before waiting for a request: give back the memory that a large piece of work has left. */
void service_rest(struct store_service *service);

/* `failure` is NULL after a success. */
void service_send_answer(int fd, struct message_header request, const struct error *failure);

/* Wipe deleted secrets from the journal, if that is due. Gives the milliseconds until the next call
 * is needed, or -1 if none is before the next request. */
int service_wipe(struct store_service *service);
