/* table.h - aligned columns that fit the terminal. Pure. */
#pragma once

#include "ctl/view/style.h"

#define TABLE_MAX_COLUMNS 8

enum column_kind {
    COLUMN_LEFT,
    COLUMN_RIGHT,
    COLUMN_CUT,   /* the first to give way: its cells are cut short */
    COLUMN_NAME,  /* never cut: on a terminal, a row goes on below a name that is too long */
    COLUMN_PROSE, /* the last: on a terminal, it is wrapped, below the row if there is little room
                   */
};

struct table_column {
    const char *heading;
    enum column_kind kind;
};

/* Set `style` and `columns`, which end with one that has no heading, and zero the rest. */
struct text_table {
    const struct style *style;
    const struct table_column *columns;
    struct buf cells; /* each ends with a NUL */
    size_t *rows;     /* where each starts in `cells` */
    size_t count, next_column;
    size_t widths[TABLE_MAX_COLUMNS];
    bool headed;
};

void table_destroy(struct text_table *table);

/* Add the next cell, from left to right and row by row. */
void table_add(struct text_table *table, enum colour colour, const char *text);

/* The same for text that style_add() made. */
void table_add_styled(struct text_table *table, const char *text);

/* By the first column. */
void table_sort(struct text_table *table);

/* Append the rows and forget them. Later rows line up with them unless they are wider. A table that
 * never had a row prints nothing. */
void table_print(struct text_table *table, struct buf *out);
