/* A write is a byte for its kind, a byte for its number of values, and the values. A value is a
 * byte for its type, and then nothing for NULL, 8 bytes for an integer, or else 8 bytes of size,
 * the data and a NUL. Numbers are in the host's byte order, since a batch is never stored. */
#include "store/batch.h"

#include "store/writes.h"

void batch_append(struct batch *to, const struct batch *from)
{
    buf_add(&to->bytes, from->bytes.data, from->bytes.len);
}

void batch_clear(struct batch *batch)
{
    buf_clear(&batch->bytes);
}

void batch_destroy(struct batch *batch)
{
    buf_destroy(&batch->bytes);
}

static bool has_data(int type)
{
    return type == SQLITE_TEXT || type == SQLITE_BLOB;
}

static void add_write(struct batch *batch, enum write_kind kind, const struct sql_value *values,
                      size_t count)
{
    size_t most = 2;

    for (size_t i = 0; i < count; i++)
        most += 2 + sizeof(int64_t) + values[i].size;
    char *end = buf_reserve(&batch->bytes, most);
    *end++ = (char)kind;
    *end++ = (char)count;
    for (const struct sql_value *value = values; value < values + count; value++) {
        int64_t number = has_data(value->type) ? (int64_t)value->size : value->number;
        *end++ = (char)value->type;
        if (value->type != SQLITE_NULL)
            end = mempcpy(end, &number, sizeof(number));
        if (has_data(value->type)) {
            end = mempcpy(end, value->data, value->size);
            *end++ = '\0';
        }
    }
    buf_set_len(&batch->bytes, (size_t)(end - batch->bytes.data));
}

void batch_add_row(struct batch *batch, enum write_kind kind, const struct sql_table *table,
                   const void *object)
{
    struct sql_value values[TABLE_MAX_COLUMNS];

    table_pack(table, object, values);
    add_write(batch, kind, values, table->count);
}

void batch_add_number(struct batch *batch, enum write_kind kind, int64_t number)
{
    add_write(batch, kind, VALUES(sql_int(number)));
}

static bool read_value(const struct buf *bytes, size_t *offset, struct sql_value *value)
{
    int64_t number;

    if (*offset == bytes->len)
        return false;
    *value = (struct sql_value){.type = (unsigned char)bytes->data[(*offset)++]};
    if (value->type == SQLITE_NULL)
        return true;
    if (bytes->len - *offset < sizeof(number))
        return false;
    memcpy(&number, bytes->data + *offset, sizeof(number));
    *offset += sizeof(number);
    if (!has_data(value->type)) {
        value->number = number;
        return value->type == SQLITE_INTEGER;
    }
    if ((uint64_t)number >= bytes->len - *offset)
        return false;
    value->data = bytes->data + *offset;
    value->size = (size_t)number;
    *offset += value->size;
    return bytes->data[(*offset)++] == '\0';
}

bool batch_next(const struct batch *batch, size_t *offset, struct batch_write *write)
{
    const struct buf *bytes = &batch->bytes;
    size_t at = *offset;

    if (bytes->len - at < 2)
        return false;
    write->kind = (unsigned char)bytes->data[at++];
    write->count = (unsigned char)bytes->data[at++];
    if (write->kind >= WRITE_KINDS || write->count > TABLE_MAX_COLUMNS)
        return false;
    for (size_t i = 0; i < write->count; i++) {
        if (!read_value(bytes, &at, &write->values[i]))
            return false;
    }
    *offset = at;
    return true;
}

bool batch_next_is(const struct batch *batch, size_t offset, enum write_kind kind)
{
    return offset < batch->bytes.len && (unsigned char)batch->bytes.data[offset] == kind;
}

void batch_cut(struct batch *batch, size_t start, size_t end)
{
    struct buf *bytes = &batch->bytes;

    memmove(bytes->data + start, bytes->data + end, bytes->len - end);
    buf_set_len(bytes, bytes->len - (end - start));
}
