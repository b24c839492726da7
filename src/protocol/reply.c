#include "protocol/reply.h"

#include <string.h>

#include "base/mem.h"

/* This limit bounds the search for a line's end, which is repeated while the line arrives in
 * pieces. */
#define LINE_MAX_BYTES ((size_t)(64 * KIB))

enum item_status {
    ITEM_DONE,
    ITEM_SHORT,
    ITEM_BAD,
};

static const struct reply absent = {.text = "", .span = 1};

const struct reply *reply_item(const struct reply *array, size_t index)
{
    REPLY_EACH (item, array) {
        if (index-- == 0)
            return item;
    }
    return &absent;
}

const struct reply *reply_member(const struct reply *map, const char *key)
{
    const struct reply *name = map + 1;

    for (size_t i = 1; i < map->count; i += 2) {
        const struct reply *value = name + name->span;
        if (name->text[0] == key[0] && strcmp(name->text, key) == 0)
            return value;
        name = value + value->span;
    }
    return &absent;
}

struct reply *reply_copy(const struct reply *reply)
{
    size_t size = reply->span * sizeof(*reply);

    for (size_t i = 0; i < reply->span; i++)
        size += reply[i].size + 1;
    struct reply *copy = mem_zalloc(size);
    char *text = (char *)(copy + reply->span);
    for (size_t i = 0; i < reply->span; i++) {
        copy[i] = reply[i];
        copy[i].text = memcpy(text, reply[i].text, reply[i].size);
        text += reply[i].size + 1;
    }
    return copy;
}

void reply_reader_destroy(struct reply_reader *reader)
{
    buf_destroy(&reader->input);
    free(reader->items);
    *reader = (struct reply_reader){0};
}

void reply_reader_feed(struct reply_reader *reader, const void *data, size_t size)
{
    if (reader->start > 0)
        buf_consume(&reader->input, reader->start);
    reader->start = 0;
    buf_add(&reader->input, data, size);
}

static bool read_number(const char *text, const char *end, int64_t *number)
{
    int sign = *text == '-' ? -1 : 1;

    text += sign < 0;
    *number = 0;
    for (const char *digit = text; digit < end; digit++) {
        if (*digit < '0' || *digit > '9' || __builtin_mul_overflow(*number, 10, number) ||
            __builtin_add_overflow(*number, sign * (*digit - '0'), number))
            return false;
    }
    return text < end;
}

/* Read the header from `line` to `end`. For a bulk string, the item's `size` is that of the data
 * after the header. */
static bool read_header(const char *line, const char *end, struct reply *item)
{
    int64_t size;

    switch (*line) {
    case '+':
    case '-':
        item->type = *line == '+' ? REPLY_TEXT : REPLY_ERROR;
        item->size = (size_t)(end - line) - 1;
        return true;
    case ':':
        item->type = REPLY_NUMBER;
        return read_number(line + 1, end, &item->number);
    case '#':
        item->type = REPLY_BOOLEAN;
        item->number = line[1] == 't';
        return end == line + 2 && (line[1] == 't' || line[1] == 'f');
    case '_':
        return end == line + 1;
    case '$':
    case '*':
    case '~':
    case '>':
    case '%':
        break;
    default:
        return false;
    }
    if (!read_number(line + 1, end, &size) || size < -1 || size > REPLY_MAX_BYTES)
        return false;
    if (size < 0)
        return true;
    item->type = *line == '$' ? REPLY_TEXT : *line == '%' ? REPLY_MAP : REPLY_ARRAY;
    *(*line == '$' ? &item->size : &item->count) = (size_t)size * (*line == '%' ? 2 : 1);
    return true;
}

static bool has_text(const struct reply *item)
{
    return item->type == REPLY_TEXT || item->type == REPLY_ERROR;
}

/* The input buffer may move before the reply is complete, so until then `number` holds the
 * offset of the item's text. */
static enum item_status read_item(struct reply_reader *reader, struct reply *item)
{
    size_t left = reader->input.len - reader->start - reader->used;

    if (left == 0)
        return ITEM_SHORT;
    char *base = reader->input.data + reader->start, *line = base + reader->used;
    char *end = memchr(line, '\n', MIN(left, LINE_MAX_BYTES)), *text = line + 1;
    if (!end)
        return left < LINE_MAX_BYTES ? ITEM_SHORT : ITEM_BAD;
    if (end == line || *--end != '\r' || !read_header(line, end, item))
        return ITEM_BAD;
    if (*line == '$' && has_text(item)) {
        text = end + 2;
        if ((size_t)(text - line) + item->size + 2 > left)
            return ITEM_SHORT;
        end = text + item->size;
        if (memcmp(end, "\r\n", 2) != 0)
            return ITEM_BAD;
    }
    if (has_text(item))
        item->number = text - base;
    *end = '\0';
    reader->used = (size_t)(end - base) + 2;
    return reader->used > REPLY_MAX_BYTES ? ITEM_BAD : ITEM_DONE;
}

/* Put an item in its parent, and close each parent that it completes. */
static bool place(struct reply_reader *reader, const struct reply *item)
{
    if (reader->count == reader->capacity) {
        reader->capacity = MAX(64, 2 * reader->capacity);
        reader->items = mem_resize(reader->items, reader->capacity, sizeof(*reader->items));
    }
    reader->items[reader->count++] = *item;
    if (item->count > 0) {
        if (reader->depth == REPLY_MAX_DEPTH)
            return false;
        reader->open[reader->depth].index = reader->count - 1;
        reader->open[reader->depth++].missing = item->count;
        return true;
    }
    while (reader->depth > 0 && --reader->open[reader->depth - 1].missing == 0) {
        size_t index = reader->open[--reader->depth].index;
        reader->items[index].span = reader->count - index;
    }
    return true;
}

static const struct reply *finish(struct reply_reader *reader)
{
    for (struct reply *item = reader->items; item < reader->items + reader->count; item++) {
        if (has_text(item)) {
            item->text = reader->input.data + reader->start + item->number;
            item->number = 0;
        }
    }
    reader->start += reader->used;
    reader->used = reader->count = 0;
    return reader->items;
}

bool reply_reader_next(struct reply_reader *reader, const struct reply **reply, struct error *err)
{
    *reply = NULL;
    do {
        struct reply item = absent;
        enum item_status status = read_item(reader, &item);
        if (status == ITEM_SHORT)
            return true;
        if (status == ITEM_BAD || !place(reader, &item))
            return error_set(err, "the reply is not RESP, or exceeds the maximum size or depth");
    } while (reader->depth > 0);
    *reply = finish(reader);
    return true;
}
