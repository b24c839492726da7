/* request.h - read a client's requests: arrays of bulk strings, or inline lines with quoting. */
#pragma once

#include "base/buf.h"
#include "base/error.h"
#include "base/units.h"

#include <stddef.h>

#define REQUEST_MAX_BYTES MIB /* of all the words, without their framing */
#define REQUEST_MAX_INLINE_BYTES (64 * KIB)
#define REQUEST_MAX_WORDS 65536

enum parse_status {
    PARSE_DONE,
    PARSE_MORE, /* call again when more bytes have come */
    PARSE_BAD,  /* the stream cannot be resumed */
};

/* A zeroed request is ready for parsing. It owns copies of the words, each with a NUL after it. */
struct request {
    size_t count; /* 0 for a blank line */
    char **words;
    size_t *sizes;

    /* The rest is the parser's own. */
    int stage;
    struct buf text; /* the words, end to end */
    size_t capacity; /* of `words` and `sizes` */
    size_t expected; /* words that the array announced */
    size_t number;   /* the header's value so far, then the bytes that its word still lacks */
    size_t digits;   /* in the header so far */
};

void request_destroy(struct request *request);

/* Continue parsing with `data`. `*used` bytes were consumed, even with PARSE_MORE, and must not
 * be passed again; the time spent is thus linear however the input is cut. After PARSE_DONE the
 * words are valid until the next call. That call also frees the memory of a large request, even
 * if it has no data. */
enum parse_status request_parse(struct request *request, const char *data, size_t size,
                                size_t *used, struct error *err);
