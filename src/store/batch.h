/* batch.h - writes to the database, held as bytes so that another process can carry them out.
 *
 * The functions that add writes are in state.h, history.h and outbox.h. Each copies its values.
 * store_apply() carries the writes out in the order in which they were added. */
#pragma once

#include "base/buf.h"

/* Zeroed, it is empty. */
struct batch {
    struct buf bytes;
};

static inline size_t batch_size(const struct batch *batch)
{
    return batch->bytes.len;
}

/* Add a copy of the writes of `from` after those of `to`. */
void batch_append(struct batch *to, const struct batch *from);

/* Both leave the batch empty and usable. Only batch_destroy() frees its memory. */
void batch_clear(struct batch *batch);
void batch_destroy(struct batch *batch);
