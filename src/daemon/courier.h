/* courier.h - deliver the outbox: at least once, in order for each job and notifier, with backoff.
 */
#pragma once

#include "daemon/daemon.h"
#include "store/outbox.h"

void courier_init(struct daemon *daemon);
void courier_destroy(struct daemon *daemon);
void courier_load(struct daemon *daemon);
void courier_save_all(struct daemon *daemon);

/* Copies it, and gives it its id and date. With a `tester` it is tried once, and is not stored. */
void courier_post(struct daemon *daemon, const struct letter *letter, const void *tester);

/* What was posted before may go now: the run that it tells of is on record, or cannot be. */
void courier_commit_ended(struct daemon *daemon);

/* Before each sleep. */
void courier_work(struct daemon *daemon);

/* Is any letter still to have its first try, or in the middle of one? */
bool courier_has_fresh_letters(const struct daemon *daemon);

/* For `viewer` and `everybody` see troubles_sees(). */
int64_t courier_backlog(const struct daemon *daemon, uint32_t viewer, bool everybody);

/* A sentence, with no full stop, for each job and notifier whose last try failed. */
void courier_each_trouble(const struct daemon *daemon,
                          void (*visit)(void *context, const char *job, uint32_t owner,
                                        const char *trouble),
                          void *context);

/* Blocked clients are woken as each test letter has had its try. */
bool courier_test_is_over(const struct daemon *daemon, const void *tester);

/* Gives their number. `failure` is NULL for one that was delivered. */
size_t courier_each_trial(const struct daemon *daemon, const void *tester,
                          void (*visit)(void *context, const char *label, const char *failure),
                          void *context);
void courier_end_test(struct daemon *daemon, const void *tester);
