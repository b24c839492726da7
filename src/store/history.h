/* history.h - the ledger on disk: rows, their output, and the daemon's own events. */
#pragma once

#include "engine/ledger.h"
#include "store/store.h"

#define HISTORY_PIECE_BYTES (64 * KIB)

/* What a row and its index entries take up, about. */
#define HISTORY_ROW_BYTES 120

/* A row's id is below this, or else damaged. */
#define HISTORY_ID_MAX (INT64_C(1) << 48)

/* The id of an output's first piece; the others follow it. */
#define HISTORY_PIECE_ID(run_id) ((run_id)*4096)

/* A row's job, owner, era and slot never change, and only an open row is dropped or replaced. */
void history_apply(struct batch *batch, const struct change *change);

/* Changes that the database may not have yet: lists of `struct change`, each in order. */
struct history_pending {
    const struct list *saving; /* in the commit that is in flight */
    const struct list *unsaved;
    int64_t saving_commit; /* what store_commits() gives once that commit stands */
};

/* Have history_each() and history_find() see these changes as if they were committed. `pending` is
 * kept, and may be NULL. Call store_release() between a change to the lists and the next read. */
void history_set_pending(struct store *store, const struct history_pending *pending);

/* In place of that store_release(), for a reader that must not end a transaction. */
void history_forget_pending(struct store *store);

/* What a final row counts for against the quota, with its output. */
static inline int64_t history_row_bytes(const struct row *row)
{
    return HISTORY_ROW_BYTES + row->output_bytes - row->dropped_bytes + row->variables_bytes +
           (row->reason ? (int64_t)strlen(row->reason) : 0);
}

/* Is the row still open, or did its run or its slots last until `instant`? */
static inline bool history_row_reaches(const struct row *row, struct wall instant)
{
    return result_is_open(row->result) ||
           wall_latest(row->finished, row->last_slot).ms >= instant.ms;
}

/* The row and the name hold during the call. Return false to stop. */
typedef bool history_visitor(void *context, const struct row *row, const char *job_name);

/* Rows by era, slot and id, descending: newest first, even after the clock was wrong. */
struct history_query {
    uint32_t job_id;   /* 0 for all */
    uint32_t user;     /* if not OWNER_ADMIN, only this owner's */
    bool trouble;      /* a hint: rows other than missed and failed ones may be left out */
    struct wall since; /* a hint: rows that do not reach it may be left out */
    struct wall until;

    /* Only rows before this place are visited. The place moves to each row that is. */
    int64_t era, slot_ms, id;
};

/* A query for everything. */
struct history_query history_everything(int64_t era);

/* False if the visitor stopped the query. Only the stored rows that are visited are read. */
bool history_each(struct store *store, struct history_query *query, history_visitor *visit,
                  void *context);

/* False if there is no such row. */
bool history_find(struct store *store, int64_t id, history_visitor *visit, void *context);

/* The committed rows that are claimed, waiting or running, by id. */
void history_each_open(struct store *store, history_visitor *visit, void *context);

/* Does a committed row say that the slot has started, or waits to? */
bool history_was_started(struct store *store, uint32_t job_id, int64_t last_era, struct wall slot);

/* As `find_result` of struct engine_host, for the committed rows. */
void history_find_result(struct store *store, uint32_t job_id, int64_t last_era, struct wall from,
                         struct wall until, struct slot_result *found);

/* As `read_variables` of struct engine_host. */
char *history_read_variables(struct store *store, int64_t id);

/* Store a piece of a run's output, after the run's final row. Pieces are numbered from 0, and
 * `position` is where one starts in the whole output. A piece may be put again. It is ignored if
 * the row has been pruned, or says that all its output was dropped. */
void history_put_output(struct batch *batch, int64_t run_id, int piece, int64_t position,
                        const char *data, size_t size);

/* The output of a final row cannot be stored after all: delete its pieces, and count it dropped. */
void history_drop_output(struct batch *batch, int64_t run_id);

/* As runfile_read_output(), for up to one piece. */
void history_read_output(struct store *store, int64_t run_id, int64_t *offset, struct buf *out);

void history_put_event(struct batch *batch, struct wall time, const char *kind, const char *text);

/* An event of the kind "audit", which tells what this owner did. */
void history_put_audit(struct batch *batch, struct wall time, uint32_t owner, const char *text);

typedef bool history_event_visitor(void *context, int64_t id, struct wall time, const char *kind,
                                   const char *text);

/* Newest first, from below `before_id`. False if the visitor stopped it. */
bool history_each_event(struct store *store, int64_t before_id, history_event_visitor *visit,
                        void *context);
