/* keys.h - what a cluster keeps in etcd, under /aecron/NAME/:
 *
 *   claims/JOB     the claim mark; who claimed last, with which token; a run that is to be replaced
 *   records/JOB    the last result and success, failures in a row, and what has been alerted on
 *   results/JOB/SLOT   one slot of a step of a pipeline; see steps.h
 *   running/JOB    the run that overlap rules see; deleted with its lease
 *   running/JOB/TOKEN  each run of a step; likewise
 *   locks/NAME/N   each holder of a lock; likewise
 */
#pragma once

#include "cluster/etcd.h"
#include "cluster/mark.h"

#define KEYS_CLAIMS "claims"
#define KEYS_RECORDS "records"
#define KEYS_RESULTS "results"
#define KEYS_RUNNING "running"
#define KEYS_LOCKS "locks"

struct etcd_pair keys_result(const char *job, int64_t slot_ms);
struct etcd_pair keys_alive(const char *job, const char *token);

/* A claim cannot write its own revision, so the key of a slot has no "fence" until later. */
int64_t keys_fence(const struct etcd_pair *result);

struct claim_mark keys_read_mark(const json_t *claim);

/* Also dates the claim, for the removal of old keys. */
void keys_write_mark(json_t *claim, const struct claim_mark *mark, struct wall now);

void keys_set_number(json_t *object, const char *key, int64_t number);

/* Change the first pair's value: `change` gets a copy, and gives false to leave it. `change` is
 * called again after a conflict or an unclear answer, so it must recognise a value that it has
 * already changed. False if no answer came by `deadline`. */
bool keys_update(struct etcd *etcd, struct etcd_pair *pairs, size_t count,
                 bool (*change)(void *context, json_t *value), void *context, struct mono deadline);

/* After a failed call: wait a little, or give false if it is time to give up. */
bool keys_try_again(struct mono deadline);
