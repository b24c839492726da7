/* field.h - the syntax of a cron expression: fields, each a comma list of items. */
#pragma once

#include <stddef.h>

#include "base/error.h"

enum cron_field {
    CRON_SECOND,
    CRON_MINUTE,
    CRON_HOUR,
    CRON_DAY,
    CRON_MONTH,
    CRON_WEEKDAY,
    CRON_YEAR,
    CRON_FIELDS,
};

struct cron_field_info {
    const char *name;
    int low, high;     /* what `*` covers */
    const char *forms; /* for error messages */
};

extern const struct cron_field_info cron_fields[CRON_FIELDS];

/* A piece of an expression, with no NUL at its end. */
struct cron_text {
    const char *start;
    int len;
};

enum cron_item_kind {
    CRON_ITEM_RANGE,        /* also `*` and a single value */
    CRON_ITEM_HASHED,       /* H and ~ */
    CRON_ITEM_LAST_DAY,     /* L */
    CRON_ITEM_LAST_WORKDAY, /* LW */
    CRON_ITEM_NEAR_WORKDAY, /* 15W */
    CRON_ITEM_LAST_WEEKDAY, /* 5L */
    CRON_ITEM_NTH_WEEKDAY,  /* 5#2 */
};

struct cron_item {
    enum cron_item_kind kind;
    struct cron_text text;
    int low, high; /* a weekday may be 7 */
    int step;      /* 0 where none is written */
    int nth;
};

/* Find the fields. Seconds and years that are left out have no `start`. */
bool cron_split(const char *expression, struct cron_text fields[CRON_FIELDS], struct error *err);

/* Take the first item off `list`, whose `start` becomes NULL after the last. */
bool cron_take_item(enum cron_field field, struct cron_text *list, struct cron_item *item,
                    struct error *err);

/* Does the field start with `*` or `?`? Cron then treats the whole field as unrestricted. */
static inline bool cron_is_starred(struct cron_text text)
{
    return *text.start == '*' || *text.start == '?';
}

static inline bool cron_is_blank(char byte)
{
    return byte == ' ' || byte == '\t' || byte == '\r' || byte == '\n';
}

/* How many bytes of the text a message should quote. */
static inline int cron_quoted_len(struct cron_text text)
{
    return text.len < 60 ? text.len : 60;
}
