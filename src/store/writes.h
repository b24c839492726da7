/* writes.h - the entries of a batch, for the files of the store. apply.c says what each does. */
#pragma once

#include "store/batch.h"
#include "store/store.h"
#include "store/table.h"

enum write_kind {
    WRITE_DAEMON,
    WRITE_JOB,
    WRITE_AT_JOB,
    WRITE_STATE,
    WRITE_WINDOW,
    WRITE_DROP_WINDOWS,
    WRITE_SLOT_END,
    WRITE_DROP_SLOT_ENDS,
    WRITE_LOCK,
    WRITE_DROP_LOCKS,
    WRITE_REPLAY,
    WRITE_DROP_REPLAY,
    WRITE_SOURCE,
    WRITE_DROP_SOURCE,
    WRITE_OWNER,
    WRITE_PURGE,
    WRITE_SETTINGS,
    WRITE_RUN,
    WRITE_TALLY,
    WRITE_DROP_RUN,
    WRITE_VARIABLES,
    WRITE_OUTPUT,
    WRITE_DROP_OUTPUT,
    WRITE_EVENT,
    WRITE_NOTIFICATION,
    WRITE_DROP_NOTIFICATION,
    WRITE_KINDS,
};

/* Its values point into the batch. */
struct batch_write {
    enum write_kind kind;
    size_t count;
    struct sql_value values[TABLE_MAX_COLUMNS];
};

/* Add a write whose values are the columns of `object`, or one number. */
void batch_add_row(struct batch *batch, enum write_kind kind, const struct sql_table *table,
                   const void *object);
void batch_add_number(struct batch *batch, enum write_kind kind, int64_t number);

/* Read the write at `*offset`, and move past it. False at the end, or if the write is malformed. */
bool batch_next(const struct batch *batch, size_t *offset, struct batch_write *write);

/* Is there a write of this kind at `offset`? */
bool batch_next_is(const struct batch *batch, size_t offset, enum write_kind kind);

/* Apply the WRITE_EVENT at `*offset` and those of its actor that follow, and move past them. */
void events_apply(struct store *store, const struct batch *batch, size_t *offset);

/* Take out the writes between two offsets that batch_next() gave. */
void batch_cut(struct batch *batch, size_t start, size_t end);
