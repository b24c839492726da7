#include "store/table.h"

#include <assert.h>

#include "base/buf.h"
#include "base/hash.h"

enum placeholder {
    PLACEHOLDER_COLUMNS,
    PLACEHOLDER_VALUES,
    PLACEHOLDER_UPDATES,
    PLACEHOLDER_COUNT,
};

static const char *const placeholders[PLACEHOLDER_COUNT] = {
    [PLACEHOLDER_COLUMNS] = "{columns}",
    [PLACEHOLDER_VALUES] = "{values}",
    [PLACEHOLDER_UPDATES] = "{updates}",
};

static void add_list(struct buf *out, const struct sql_table *table, enum placeholder placeholder)
{
    for (; table; table = table->joined) {
        assert(table->count <= TABLE_MAX_COLUMNS);
        for (size_t i = 0; i < table->count; i++) {
            const char *name = table->columns[i].name;
            if (placeholder == PLACEHOLDER_COLUMNS)
                buf_printf(out, "%s%s,", table->qualifier ? table->qualifier : "", name);
            else if (placeholder == PLACEHOLDER_VALUES)
                buf_add_str(out, "?,");
            else if (!(table->columns[i].flags & COLUMN_FIXED))
                buf_printf(out, "%s = excluded.%s,", name, name);
        }
    }
    buf_set_len(out, out->len - 1);
}

char *table_expand(const struct sql_table *table, const char *text)
{
    struct buf out = {0};

    for (const char *brace; (brace = strchr(text, '{')); text = strchr(brace, '}') + 1) {
        buf_add(&out, text, (size_t)(brace - text));
        for (enum placeholder each = 0; each < PLACEHOLDER_COUNT; each++) {
            if (strncmp(brace, placeholders[each], strlen(placeholders[each])) == 0)
                add_list(&out, table, each);
        }
    }
    buf_add_str(&out, text);
    return buf_take(&out);
}

uint64_t table_checksum_add(uint64_t checksum, const struct sql_value *value)
{
    return value->size ? hash_bytes(checksum, value->data, value->size)
                       : hash_number(checksum, (uint64_t)value->number);
}

static int64_t checksum_of(const struct sql_table *table, const struct sql_value *values)
{
    uint64_t checksum = 0;

    for (size_t i = 0; i + 1 < table->count; i++) {
        const struct sql_column *column = &table->columns[i];
        bool added = column->flags & COLUMN_ADDED;
        if ((column->flags & COLUMN_UNCHECKED) || (added && !values[i].number && !values[i].size))
            continue;
        checksum =
            table_checksum_add(added ? hash_text(checksum, column->name) : checksum, &values[i]);
    }
    return (int64_t)checksum;
}

void table_pack(const struct sql_table *table, const void *object, struct sql_value *values)
{
    for (size_t i = 0; i < table->count; i++) {
        const void *member = (const char *)object + table->columns[i].offset;
        const struct sql_bytes *bytes = member;
        switch (table->columns[i].type) {
        case COLUMN_INT64:
            values[i] = sql_int(*(const int64_t *)member);
            break;
        case COLUMN_INT:
            values[i] = sql_int(*(const int *)member);
            break;
        case COLUMN_UINT32:
            values[i] = sql_int(*(const uint32_t *)member);
            break;
        case COLUMN_BOOL:
            values[i] = sql_int(*(const bool *)member);
            break;
        case COLUMN_TEXT:
            values[i] = sql_text(*(const char *const *)member);
            break;
        case COLUMN_BYTES:
            values[i] = sql_blob(bytes->data, bytes->size);
            break;
        case COLUMN_CHECKSUM:
            values[i] = sql_int(checksum_of(table, values));
            break;
        }
    }
}

void table_unpack(const struct sql_table *table, const struct sql_value *values, void *object)
{
    for (size_t i = 0; i < table->count; i++) {
        void *member = (char *)object + table->columns[i].offset;
        const struct sql_value *value = &values[i];
        switch (table->columns[i].type) {
        case COLUMN_INT64:
            *(int64_t *)member = value->number;
            break;
        case COLUMN_INT:
            *(int *)member = (int)value->number;
            break;
        case COLUMN_UINT32:
            *(uint32_t *)member = (uint32_t)value->number;
            break;
        case COLUMN_BOOL:
            *(bool *)member = value->number != 0;
            break;
        case COLUMN_TEXT:
            *(const char **)member = value->data;
            break;
        case COLUMN_BYTES:
            *(struct sql_bytes *)member =
                (struct sql_bytes){value->data ? value->data : "", value->size};
            break;
        case COLUMN_CHECKSUM:
            *(bool *)member =
                value->type == SQLITE_NULL || value->number == checksum_of(table, values);
            break;
        }
    }
}

void table_read(const struct sql_table *table, sqlite3_stmt *statement, void *object)
{
    struct sql_value values[TABLE_MAX_COLUMNS];

    for (int first = 0; table; first += (int)table->count, table = table->joined) {
        if (first > 0 && sqlite3_column_type(statement, first) == SQLITE_NULL)
            continue;
        for (size_t i = 0; i < table->count; i++)
            values[i] = sql_value_of(sqlite3_column_value(statement, first + (int)i),
                                     table->columns[i].type == COLUMN_TEXT);
        table_unpack(table, values, object);
    }
}
