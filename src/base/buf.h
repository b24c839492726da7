/* buf.h - a growing run of bytes, always followed by a NUL. A zeroed buffer is empty. */
#pragma once

#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include "base/error.h"

struct buf {
    char *data;
    size_t len;
    size_t capacity;
};

/* Leaves the buffer empty and usable. */
void buf_destroy(struct buf *buf);

/* The slow path of buf_reserve(). */
void buf_grow(struct buf *buf, size_t size);

/* Make room for `size` more bytes and return where they go; then call buf_set_len(). */
static inline char *buf_reserve(struct buf *buf, size_t size)
{
    if (!buf->data || buf->len + size >= buf->capacity)
        buf_grow(buf, size);
    return buf->data + buf->len;
}

void buf_set_len(struct buf *buf, size_t len);
void buf_clear(struct buf *buf);

/* Inline, since most pieces are a few bytes long and the call would cost more than the copy. */
static inline void buf_add(struct buf *buf, const void *data, size_t size)
{
    char *end = buf_reserve(buf, size);

    if (size > 0)
        memcpy(end, data, size);
    end[size] = '\0';
    buf->len += size;
}

static inline void buf_add_str(struct buf *buf, const char *text)
{
    buf_add(buf, text, strlen(text));
}

static inline void buf_add_char(struct buf *buf, char byte)
{
    buf_add(buf, &byte, 1);
}

void buf_add_int(struct buf *buf, int64_t number);
void buf_printf(struct buf *buf, const char *format, ...) PRINTF_LIKE(2, 3);
void buf_vprintf(struct buf *buf, const char *format, va_list args) PRINTF_LIKE(2, 0);

/* Remove the first `size` bytes. */
void buf_consume(struct buf *buf, size_t size);

/* The content, never NULL. */
const char *buf_str(const struct buf *buf);

/* Hand the content to the caller to free, and leave the buffer empty. */
char *buf_take(struct buf *buf);
