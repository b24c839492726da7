/* buf.h - a growing run of bytes, always followed by a NUL. A zeroed buffer is empty. */
#pragma once

#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include "base/error.h"

struct buf {
    char *data;
    size_t len;
    size_t capacity;
};

/* Leaves the buffer empty and usable. */
void buf_destroy(struct buf *buf);

/* Make room for `size` more bytes and return where they go; then call buf_set_len(). */
char *buf_reserve(struct buf *buf, size_t size);
void buf_set_len(struct buf *buf, size_t len);
void buf_clear(struct buf *buf);

void buf_add(struct buf *buf, const void *data, size_t size);
void buf_add_str(struct buf *buf, const char *text);
void buf_add_char(struct buf *buf, char byte);
void buf_add_int(struct buf *buf, int64_t number);
void buf_printf(struct buf *buf, const char *format, ...) PRINTF_LIKE(2, 3);
void buf_vprintf(struct buf *buf, const char *format, va_list args) PRINTF_LIKE(2, 0);

/* Remove the first `size` bytes. */
void buf_consume(struct buf *buf, size_t size);

/* The content, never NULL. */
const char *buf_str(const struct buf *buf);

/* Hand the content to the caller to free, and leave the buffer empty. */
char *buf_take(struct buf *buf);
