#include "protocol/resp.h"

#include <assert.h>
#include <string.h>

static void end_line(struct buf *buf)
{
    buf_add(buf, "\r\n", 2);
}

static void add_header(struct buf *buf, char type, int64_t number)
{
    buf_add_char(buf, type);
    buf_add_int(buf, number);
    end_line(buf);
}

/* Replace line breaks: one would end the reply early, and the rest would be read as another
 * reply. */
static void add_one_line(struct buf *buf, const char *text)
{
    size_t start = buf->len;

    buf_add_str(buf, text);
    for (char *at = buf->data + start; (at = strpbrk(at, "\r\n"));)
        *at = ' ';
}

void resp_simple(struct resp *out, const char *text)
{
    buf_add_char(&out->buf, '+');
    add_one_line(&out->buf, text);
    end_line(&out->buf);
}

void resp_error(struct resp *out, const char *code, const char *message)
{
    buf_add_char(&out->buf, '-');
    add_one_line(&out->buf, code);
    buf_add_char(&out->buf, ' ');
    add_one_line(&out->buf, message);
    end_line(&out->buf);
}

void resp_int(struct resp *out, int64_t number)
{
    add_header(&out->buf, ':', number);
}

void resp_bulk(struct resp *out, const void *data, size_t size)
{
    add_header(&out->buf, '$', (int64_t)size);
    buf_add(&out->buf, data, size);
    end_line(&out->buf);
}

void resp_text(struct resp *out, const char *text)
{
    if (text)
        resp_bulk(out, text, strlen(text));
    else
        resp_null(out);
}

void resp_null(struct resp *out)
{
    buf_add_str(&out->buf, out->version == 3 ? "_\r\n" : "$-1\r\n");
}

void resp_bool(struct resp *out, bool value)
{
    if (out->version == 3)
        buf_add_str(&out->buf, value ? "#t\r\n" : "#f\r\n");
    else
        resp_int(out, value);
}

void resp_array(struct resp *out, size_t count)
{
    add_header(&out->buf, '*', (int64_t)count);
}

void resp_map(struct resp *out, size_t pairs)
{
    if (out->version == 3)
        add_header(&out->buf, '%', (int64_t)pairs);
    else
        resp_array(out, pairs * 2);
}

void resp_push(struct resp *out, size_t count)
{
    add_header(&out->buf, out->version == 3 ? '>' : '*', (int64_t)count);
}

/* Move the header that was just written, from `end` on, back to `start`. */
static void move_header(struct buf *buf, size_t start, size_t end)
{
    char header[32];
    size_t size = buf->len - end;

    assert(start <= end && size <= sizeof(header));
    memcpy(header, buf->data + end, size);
    memmove(buf->data + start + size, buf->data + start, end - start);
    memcpy(buf->data + start, header, size);
}

void resp_array_at(struct resp *out, size_t start, size_t count)
{
    size_t end = out->buf.len;

    resp_array(out, count);
    move_header(&out->buf, start, end);
}

void resp_map_at(struct resp *out, size_t start, size_t pairs)
{
    size_t end = out->buf.len;

    resp_map(out, pairs);
    move_header(&out->buf, start, end);
}
