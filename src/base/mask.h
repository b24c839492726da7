/* mask.h - replace secrets in a stream of output with ${NAME}, wherever the stream is cut.
 *
 * Time is linear in the secrets and the output, and memory in the secrets. Where secrets overlap,
 * one name stands for them all: that of the first to begin, and of those the longest. */
#pragma once

#include "base/buf.h"

/* A shorter value would match ordinary words and numbers. */
#define MASK_MIN_BYTES 8

struct mask;

/* `pairs` is `size` bytes of NAME=VALUE strings, each with its NUL, and is copied. */
struct mask *mask_new(const char *pairs, size_t size);
void mask_free(struct mask *mask);

/* Append to `out` what can be passed on. An end that may begin a secret is held back. */
void mask_add(struct mask *mask, const char *data, size_t size, struct buf *out);

/* The stream has ended: append what was held back. */
void mask_finish(struct mask *mask, struct buf *out);
