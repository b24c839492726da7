/* board.h - what a cluster keeps in etcd, under /aecron/NAME/:
 *
 *   claims/JOB     the mark; who claimed last, with which token; a run that is asked to make way
 *   records/JOB    the last result and success, failures in a row, and what has been alerted on
 *   running/JOB    the run that overlap rules see; it goes with its lease
 *   locks/NAME/N   each holder of a lock; likewise
 */
#pragma once

#include "cluster/etcd.h"
#include "cluster/mark.h"

#define BOARD_CLAIMS "claims"
#define BOARD_RECORDS "records"
#define BOARD_RUNNING "running"
#define BOARD_LOCKS "locks"

struct mark board_read_mark(const json_t *claim);

/* Also dates the claim, for the removal of old keys. */
void board_write_mark(json_t *claim, const struct mark *mark, struct wall now);

void board_set_number(json_t *object, const char *key, int64_t number);

/* Change the first pair's value: `change` gets a copy, and gives false to leave it. It is called
 * again after a conflict or an unclear answer, so it must know its own work. False if no answer
 * came by `deadline`, though every endpoint was tried. */
bool board_update(struct etcd *etcd, struct pair *pairs, size_t count,
                  bool (*change)(void *context, json_t *value), void *context,
                  struct mono deadline);

/* After a failure: false if it is time to give up. Waits a little once every endpoint has failed.
 */
bool board_try_again(const struct etcd *etcd, size_t *failures, struct mono deadline);
