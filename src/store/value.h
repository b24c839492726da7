/* value.h - one value of a column or of a statement's parameter. It does not own its data. */
#pragma once

#include <sqlite3.h>
#include <stdint.h>
#include <string.h>

#include "base/mem.h"

struct sql_value {
    int type; /* SQLITE_INTEGER and so on */
    int64_t number;
    const void *data;
    size_t size;
};

static inline struct sql_value sql_int(int64_t number)
{
    return (struct sql_value){.type = SQLITE_INTEGER, .number = number};
}

static inline struct sql_value sql_blob(const void *data, size_t size)
{
    return (struct sql_value){.type = SQLITE_BLOB, .data = size ? data : "", .size = size};
}

/* A null pointer gives SQL's NULL. */
static inline struct sql_value sql_text(const char *text)
{
    if (!text)
        return (struct sql_value){.type = SQLITE_NULL};
    return (struct sql_value){.type = SQLITE_TEXT, .data = text, .size = strlen(text)};
}

/* Whatever is neither an integer nor NULL is given as bytes, and as text has a NUL after them. */
static inline struct sql_value sql_value_of(sqlite3_value *value, bool as_text)
{
    int type = sqlite3_value_type(value);

    if (type == SQLITE_INTEGER)
        return sql_int(sqlite3_value_int64(value));
    if (type == SQLITE_NULL)
        return sql_text(NULL);
    const void *data = as_text ? sqlite3_value_text(value) : sqlite3_value_blob(value);
    return sql_blob(data, (size_t)sqlite3_value_bytes(value));
}

/* The values of a statement: VALUES(sql_int(1), sql_text("a")). */
#define VALUES(...)                                                                                \
    (const struct sql_value[]){__VA_ARGS__}, ARRAY_SIZE(((const struct sql_value[]){__VA_ARGS__}))
#define NO_VALUES NULL, 0
