/* table.h - how the columns of a table or a query map to the members of a structure.
 *
 * Each table's columns are listed once, in tables.c. The column lists of SELECT and INSERT, the
 * values in a batch and the checksum all follow from that list, so nothing depends on the order of
 * the columns in the database.
 *
 * SQLite has no checksums, and a damaged value reads like any other. The rows that decide what
 * runs, when and as whom therefore end in a checksum of their other columns. A checksum of NULL,
 * for edits by hand, fits any row. */
#pragma once

#include "base/instant.h"
#include "store/value.h"

#define TABLE_MAX_COLUMNS 48

struct sql_bytes {
    const char *data; /* never NULL once it has been read */
    size_t size;
};

enum sql_column_type {
    COLUMN_INT64,
    COLUMN_INT,
    COLUMN_UINT32,
    COLUMN_BOOL,
    COLUMN_TEXT,
    COLUMN_BYTES,
    COLUMN_CHECKSUM, /* the last column; its member is a bool that says whether the row is intact */
};

enum sql_column_flag {
    COLUMN_FIXED = 1 << 0,     /* it never changes, and so is left out of {updates} */
    COLUMN_UNCHECKED = 1 << 1, /* it is outside the checksum */

    /* It was added after schema 1. It enters the checksum only if it is not 0 or empty, so the
     * checksums of older rows still hold. */
    COLUMN_ADDED = 1 << 2,
};

struct sql_column {
    const char *name; /* or an expression, in a query */
    enum sql_column_type type;
    unsigned short offset, flags;
};

// clang-format off
#define COLUMN_TYPE_OF(member)                                                                     \
    _Generic(member, int64_t: COLUMN_INT64, uint64_t: COLUMN_INT64, struct wall: COLUMN_INT64,     \
             int: COLUMN_INT, uint32_t: COLUMN_UINT32, bool: COLUMN_BOOL, char *: COLUMN_TEXT,     \
             const char *: COLUMN_TEXT, struct sql_bytes: COLUMN_BYTES)

#define COLUMN(name, tag, member, flags)                                                           \
    {name, COLUMN_TYPE_OF(((struct tag *)0)->member), offsetof(struct tag, member), flags}
#define CHECKSUM_COLUMN(tag, member) {"seal", COLUMN_CHECKSUM, offsetof(struct tag, member), 0}
// clang-format on

struct sql_table {
    const struct sql_column *columns;
    size_t count;

    /* For a query that reads from several tables into one structure. A joined table whose first
     * column is NULL leaves its members as they were. */
    const char *qualifier;
    const struct sql_table *joined;
};

#define COLUMNS(array) .columns = (array), .count = ARRAY_SIZE(array)

/* Replace {columns} with the names of the columns, {values} with a parameter for each, and
 * {updates} with the assignments of an upsert. The caller frees the result. */
char *table_expand(const struct sql_table *table, const char *text);

/* Between a structure and the values of its columns. Both leave out joined tables. */
void table_pack(const struct sql_table *table, const void *object, struct sql_value *values);
void table_unpack(const struct sql_table *table, const struct sql_value *values, void *object);

/* Read the current row of a statement that selects {columns}. */
void table_read(const struct sql_table *table, sqlite3_stmt *statement, void *object);

/* Add a column's value to a checksum, which starts at 0. */
uint64_t table_checksum_add(uint64_t checksum, const struct sql_value *value);

/* Did the checksum of the row that was read into `object` hold? The table must have one. */
static inline bool table_is_intact(const struct sql_table *table, const void *object)
{
    return *(const bool *)((const char *)object + table->columns[table->count - 1].offset);
}
