#include "ctl/view/table.h"

#include <string.h>

#include "base/mem.h"

#define GAP 2
#define LEAST_CUT 10
#define USUAL_CUT 40
#define USUAL_NAME 28
#define LEAST_NAME 12
#define LEAST_PROSE 44
#define PROSE_INDENT 4

void table_destroy(struct text_table *table)
{
    buf_destroy(&table->cells);
    free(table->rows);
    table->rows = NULL;
    table->count = 0;
}

static void end_cell(struct text_table *table, size_t start)
{
    size_t column = table->next_column;

    buf_add_char(&table->cells, '\0');
    table->widths[column] = MAX(table->widths[column], style_width(table->cells.data + start));
    if (column == 0)
        *ARRAY_PUSH(table->rows, table->count) = start;
    table->next_column = table->columns[column + 1].heading ? column + 1 : 0;
}

void table_add(struct text_table *table, enum colour colour, const char *text)
{
    size_t start = table->cells.len;

    style_add(&table->cells, table->style, colour, text);
    end_cell(table, start);
}

void table_add_styled(struct text_table *table, const char *text)
{
    size_t start = table->cells.len;

    buf_add_str(&table->cells, text);
    end_cell(table, start);
}

static int compare_rows(const void *a, const void *b, void *cells)
{
    return strcmp((char *)cells + *(const size_t *)a, (char *)cells + *(const size_t *)b);
}

void table_sort(struct text_table *table)
{
    if (table->count > 1)
        qsort_r(table->rows, table->count, sizeof(*table->rows), compare_rows, table->cells.data);
}

/* Narrow the columns of one kind by up to `excess` in all, and give the excess that remains. */
static size_t narrow(const struct text_table *table, size_t *widths, enum column_kind kind,
                     size_t least, size_t excess)
{
    for (size_t i = 0; table->columns[i].heading; i++) {
        if (table->columns[i].kind == kind && widths[i] > least) {
            size_t cut = MIN(excess, widths[i] - least);
            widths[i] -= cut;
            excess -= cut;
        }
    }
    return excess;
}

static void choose_widths(const struct text_table *table, size_t *widths)
{
    size_t total = 0, room = table->style->width + GAP;

    for (size_t i = 0; table->columns[i].heading; i++) {
        const struct table_column *column = &table->columns[i];
        widths[i] =
            MAX(column->kind == COLUMN_PROSE ? 0 : table->widths[i], strlen(column->heading));
        total += widths[i] + GAP;
    }
    size_t excess = total - MIN(total, room);
    if (table->style->terminal) {
        excess = narrow(table, widths, COLUMN_NAME, USUAL_NAME, excess);
        excess = narrow(table, widths, COLUMN_CUT, LEAST_CUT, excess);
        narrow(table, widths, COLUMN_NAME, LEAST_NAME, excess);
        return;
    }
    /* In a pipe, cutting is worth it only if the rows then fit. */
    size_t trial[TABLE_MAX_COLUMNS];
    memcpy(trial, widths, sizeof(trial));
    bool can_fit = narrow(table, trial, COLUMN_CUT, LEAST_CUT, excess) == 0;
    narrow(table, widths, COLUMN_CUT, can_fit ? LEAST_CUT : USUAL_CUT, excess);
}

/* `at` is the current position in the line, and `start` is where the column starts. Gives the
 * new position. */
static size_t print_cell(struct buf *out, const struct style *style, enum column_kind kind,
                         const char *cell, size_t at, size_t start, size_t width)
{
    size_t cell_width = style_width(cell);
    bool wraps = kind == COLUMN_PROSE && style->terminal && start + cell_width > style->width;
    bool below = wraps && start + LEAST_PROSE > style->width;

    if (cell_width == 0)
        return at;
    if (below || (start > 0 && at + GAP > start)) {
        buf_add_char(out, '\n');
        at = 0;
    }
    if (wraps) {
        start = below ? PROSE_INDENT : start;
        style_pad(out, start - at);
        style_wrap(out, cell, start, start, style->width);
        buf_set_len(out, out->len - 1);
        return 0;
    }
    start += kind == COLUMN_RIGHT ? width - cell_width : 0;
    style_pad(out, start - at);
    if (kind != COLUMN_CUT || cell_width <= width) {
        buf_add_str(out, cell);
        return start + cell_width;
    }
    size_t mark = out->len;
    buf_add(out, cell, style_fit(cell, width - (style->utf8 ? 1 : 2)));
    buf_add_str(out, style->utf8 ? "…" : "..");
    return start + style_width(out->data + mark);
}

static void print_row(struct buf *out, const struct text_table *table, const size_t *widths,
                      const char *cell)
{
    size_t at = 0, start = 0;

    for (size_t i = 0; table->columns[i].heading; i++) {
        at = print_cell(out, table->style, table->columns[i].kind, cell, at, start, widths[i]);
        start += widths[i] + GAP;
        cell += strlen(cell) + 1;
    }
    buf_add_char(out, '\n');
}

void table_print(struct text_table *table, struct buf *out)
{
    size_t widths[TABLE_MAX_COLUMNS] = {0};

    choose_widths(table, widths);
    if (table->count > 0 && !table->headed) {
        struct buf headings = {0};
        for (const struct table_column *column = table->columns; column->heading; column++) {
            style_add(&headings, table->style, COLOUR_BOLD, column->heading);
            buf_add_char(&headings, '\0');
        }
        print_row(out, table, widths, buf_str(&headings));
        buf_destroy(&headings);
        table->headed = true;
    }
    for (size_t i = 0; i < table->count; i++)
        print_row(out, table, widths, table->cells.data + table->rows[i]);
    table_destroy(table);
}
