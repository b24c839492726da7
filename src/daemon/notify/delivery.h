/* delivery.h - deliver the outbox: at least once, in order for each job and notifier, with backoff.
 */
#pragma once

#include "daemon/daemon.h"
#include "store/outbox.h"

void delivery_init(struct daemon *daemon);
void delivery_destroy(struct daemon *daemon);
void delivery_load(struct daemon *daemon);
void delivery_save_all(struct daemon *daemon);

/* Copies it, and gives it its id and date. With a `tester` it is tried once, and is not stored. */
void delivery_post(struct daemon *daemon, const struct notification *letter, const void *tester);

/* What was posted before may go now: the run that it tells of is on record, or cannot be. */
void delivery_commit_ended(struct daemon *daemon);

/* Before each sleep. */
void delivery_work(struct daemon *daemon);

/* Is any letter still to have its first try, or in the middle of one? */
bool delivery_has_fresh_letters(const struct daemon *daemon);

/* For `viewer` and `everybody` see health_sees(). */
int64_t delivery_backlog(const struct daemon *daemon, uint32_t viewer, bool everybody);

/* A sentence, with no full stop, for each job and notifier whose last try failed. */
void delivery_each_trouble(const struct daemon *daemon,
                           void (*visit)(void *context, const char *job, uint32_t owner,
                                         const char *trouble),
                           void *context);

/* Blocked clients are woken as each test letter has had its try. */
bool delivery_test_is_over(const struct daemon *daemon, const void *tester);

/* Gives their number. `failure` is NULL for one that was delivered. */
size_t delivery_each_trial(const struct daemon *daemon, const void *tester,
                           void (*visit)(void *context, const char *label, const char *failure),
                           void *context);
void delivery_end_test(struct daemon *daemon, const void *tester);
