/* table.h - aligned columns that fit the terminal. Pure. */
#pragma once

#include "ctl/view/style.h"

#define TABLE_MAX_COLUMNS 8

enum column_kind {
    COLUMN_LEFT,
    COLUMN_RIGHT,
    COLUMN_CUT,   /* narrowed first, by cutting its cells short */
    COLUMN_NAME,  /* never cut; on a terminal, the row continues below a long name */
    COLUMN_PROSE, /* the last column; wrapped on a terminal, below the row if need be */
};

struct table_column {
    const char *heading;
    enum column_kind kind;
};

/* Set `style` and `columns`, which end with one that has no heading, and zero the rest. */
struct text_table {
    const struct style *style;
    const struct table_column *columns;
    struct buf cells; /* each cell ends with a NUL */
    size_t *rows;     /* where each row starts in `cells` */
    size_t count, next_column;
    size_t widths[TABLE_MAX_COLUMNS];
    bool headed;
};

void table_destroy(struct text_table *table);

/* Add the next cell, from left to right and row by row. */
void table_add(struct text_table *table, enum colour colour, const char *text);

/* Add a cell whose text style_add() has already escaped. */
void table_add_styled(struct text_table *table, const char *text);

/* Sort the rows by their first column. */
void table_sort(struct text_table *table);

/* Append the rows and forget them. Later rows line up with them unless they are wider. A table that
 * never had a row prints nothing. */
void table_print(struct text_table *table, struct buf *out);
