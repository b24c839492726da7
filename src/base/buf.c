#include "base/buf.h"

#include <assert.h>
#include <stdio.h>
#include <string.h>

#include "base/mem.h"

void buf_destroy(struct buf *buf)
{
    free(buf->data);
    *buf = (struct buf){0};
}

void buf_grow(struct buf *buf, size_t size)
{
    buf->capacity = MAX(buf->len + size + 1, MAX(buf->capacity * 2, 64));
    buf->data = mem_resize(buf->data, buf->capacity, 1);
    buf->data[buf->len] = '\0';
}

void buf_set_len(struct buf *buf, size_t len)
{
    assert(len == 0 || len < buf->capacity);
    buf->len = len;
    if (buf->data)
        buf->data[len] = '\0';
}

void buf_clear(struct buf *buf)
{
    buf_set_len(buf, 0);
}

/* Replies are mostly lengths and numbers, and printf would be most of their cost. */
void buf_add_int(struct buf *buf, int64_t number)
{
    char digits[20];
    size_t start = sizeof(digits);
    uint64_t rest = number < 0 ? -(uint64_t)number : (uint64_t)number;

    do {
        digits[--start] = (char)('0' + rest % 10);
        rest /= 10;
    } while (rest > 0);
    if (number < 0)
        digits[--start] = '-';
    buf_add(buf, digits + start, sizeof(digits) - start);
}

void buf_vprintf(struct buf *buf, const char *format, va_list args)
{
    va_list again;
    char *end = buf_reserve(buf, 63);
    size_t room = buf->capacity - buf->len;

    va_copy(again, args);
    int len = vsnprintf(end, room, format, args);
    assert(len >= 0);
    if ((size_t)len >= room)
        vsnprintf(buf_reserve(buf, (size_t)len), (size_t)len + 1, format, again);
    va_end(again);
    buf->len += (size_t)len;
}

void buf_printf(struct buf *buf, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    buf_vprintf(buf, format, args);
    va_end(args);
}

void buf_consume(struct buf *buf, size_t size)
{
    assert(size <= buf->len);
    if (size == 0)
        return;
    memmove(buf->data, buf->data + size, buf->len - size);
    buf_set_len(buf, buf->len - size);
}

const char *buf_str(const struct buf *buf)
{
    return buf->data ? buf->data : "";
}

char *buf_take(struct buf *buf)
{
    buf_reserve(buf, 0);
    char *data = buf->data;
    *buf = (struct buf){0};
    return data;
}
