/* resp.h - write RESP2 and RESP3. */
#pragma once

#include <stdbool.h>

#include "base/buf.h"

struct resp {
    struct buf buf;
    int version; /* 3, or anything else for 2 */
};

void resp_simple(struct resp *out, const char *text);

/* Line breaks in the message become spaces. */
void resp_error(struct resp *out, const char *code, const char *message);

void resp_int(struct resp *out, int64_t number);
void resp_bulk(struct resp *out, const void *data, size_t size);

/* A bulk string, or null for NULL. */
void resp_text(struct resp *out, const char *text);
void resp_null(struct resp *out);

/* RESP2 has no booleans, and gets the integer 1 or 0. */
void resp_bool(struct resp *out, bool value);

/* Write the header of an aggregate; its items follow. RESP2 gets an array for all three types,
 * with a map's keys and values in turn. */
void resp_array(struct resp *out, size_t count);
void resp_map(struct resp *out, size_t pairs);
void resp_push(struct resp *out, size_t count);

/* For a count that is known only afterwards: save `out->buf.len` as `start`, write the items,
 * and then call one of these to insert the header. */
void resp_array_at(struct resp *out, size_t start, size_t count);
void resp_map_at(struct resp *out, size_t start, size_t pairs);
