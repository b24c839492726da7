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

/* RESP2 has the integers 1 and 0 for it. */
void resp_bool(struct resp *out, bool value);

/* Headers; the items follow. RESP2 has arrays for all three, with keys and values in turn. */
void resp_array(struct resp *out, size_t count);
void resp_map(struct resp *out, size_t pairs);
void resp_push(struct resp *out, size_t count);

/* Where the count is known only afterwards: note `out->buf.len`, write the items, and then have
 * the header inserted there. */
void resp_array_at(struct resp *out, size_t start, size_t count);
void resp_map_at(struct resp *out, size_t start, size_t pairs);
