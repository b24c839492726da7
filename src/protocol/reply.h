/* reply.h - read RESP2 and RESP3 replies. Pure: the caller feeds it bytes, cut anywhere. */
#pragma once

#include "base/buf.h"
#include "base/units.h"

#define REPLY_MAX_DEPTH 16
#define REPLY_MAX_BYTES (256 * MIB)

enum reply_type {
    REPLY_NULL,
    REPLY_TEXT,
    REPLY_ERROR,
    REPLY_NUMBER,
    REPLY_BOOLEAN,
    REPLY_ARRAY, /* also a set or a push */
    REPLY_MAP,   /* its items are keys and values in turn */
};

/* The items of an array or a map follow it in memory. */
struct reply {
    enum reply_type type;
    const char *text; /* with a NUL after it; "" for a type that has none */
    size_t size;      /* of the text */
    int64_t number;
    size_t count; /* of items */
    size_t span;  /* how many structures the reply takes, with its nested items */
};

#define REPLY_EACH(item, parent)                                                                   \
    for (const struct reply *item##_of = (parent), *item = item##_of + 1;                          \
         item < item##_of + item##_of->span; item += item->span)

/* These look-ups give a reply of type REPLY_NULL if the item or member is absent. */
const struct reply *reply_item(const struct reply *array, size_t index);
const struct reply *reply_member(const struct reply *map, const char *key);

/* A copy that outlasts the reader, in one block for free(). */
struct reply *reply_copy(const struct reply *reply);

/* A zeroed reader is at the start of a stream. */
struct reply_reader {
    struct buf input;
    size_t start, used; /* where the unfinished reply starts, and how much of it has been read */
    struct reply *items;
    size_t count, capacity;
    struct {
        size_t index, missing;
    } open[REPLY_MAX_DEPTH];
    size_t depth;
};

void reply_reader_destroy(struct reply_reader *reader);
void reply_reader_feed(struct reply_reader *reader, const void *data, size_t size);

/* Set `*reply` to the next complete reply, or to NULL if more bytes are needed. The reply is
 * valid until the reader is next used. After a failure the stream cannot be resumed. */
bool reply_reader_next(struct reply_reader *reader, const struct reply **reply, struct error *err);
