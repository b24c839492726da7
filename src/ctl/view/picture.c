#include "ctl/view/picture.h"

#include <string.h>

#include "base/mem.h"
#include "base/order.h"
#include "ctl/view/times.h"

#define PROGRESS_CELLS 8
#define NOW_LETTER '|'

static const struct picture_mark {
    char letter;
    const char *ascii, *utf8;
    enum colour colour;
    const char *meaning;
} marks[] = {
    {'O', "o", "●", COLOUR_GREEN, "ok"},       {'F', "X", "✗", COLOUR_RED, "failed"},
    {'M', "!", "!", COLOUR_YELLOW, "missed"},  {'S', "s", "s", COLOUR_YELLOW, "skipped"},
    {'R', ">", "▶", COLOUR_CYAN, "running"},   {'=', "=", "━", COLOUR_CYAN, "went on"},
    {'N', "+", "○", COLOUR_NONE, "due"},       {NOW_LETTER, "|", "│", COLOUR_BOLD, "now"},
    {'B', "b", "b", COLOUR_YELLOW, "blocked"}, {'.', ".", "·", COLOUR_DIM, NULL},
};

static const struct picture_mark *find_mark(char letter)
{
    const struct picture_mark *mark = marks;

    while (mark->meaning && mark->letter != letter)
        mark++;
    return mark;
}

enum colour picture_colour(enum result result)
{
    return find_mark(result_letter(result))->colour;
}

void picture_mark(struct buf *out, const struct style *style, char letter)
{
    const struct picture_mark *mark = find_mark(letter);

    style_add(out, style, mark->colour, style->utf8 ? mark->utf8 : mark->ascii);
}

void picture_legend(struct buf *out, const struct style *style)
{
    size_t column = 0;

    for (const struct picture_mark *mark = marks; mark->meaning; mark++) {
        size_t width = 2 + strlen(mark->meaning);
        bool fits = column + 2 + width <= style->width;
        if (column > 0)
            buf_add_str(out, fits ? "  " : "\n");
        column = column > 0 && fits ? column + 2 + width : width;
        picture_mark(out, style, mark->letter);
        buf_printf(out, " %s", mark->meaning);
    }
    buf_add_char(out, '\n');
}

void picture_sparkline(struct buf *out, const struct style *style, const int64_t *values,
                       size_t count)
{
    static const char *const blocks[] = {"▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
    static const char *const ascii[] = {"_", ".", ":", "-", "=", "+", "*", "#"};
    int64_t top = MAX(picture_percentile(values, count, 100), 1);

    for (size_t i = 0; i < count; i++)
        buf_add_str(out, (style->utf8 ? blocks : ascii)[(MAX(values[i], 0) * 7 + top / 2) / top]);
}

int64_t picture_percentile(const int64_t *values, size_t count, size_t percent)
{
    if (count == 0)
        return 0;
    int64_t *sorted = mem_copy(values, count * sizeof(*values));
    qsort(sorted, count, sizeof(*sorted), order_numbers);
    int64_t value = sorted[MAX((count * percent + 99) / 100, 1) - 1];
    free(sorted);
    return value;
}

/* The cell that holds an instant, or `cells` if none does. */
static size_t cell_at(const struct picture_span *span, struct wall instant)
{
    if (instant.ms < span->since.ms || instant.ms >= span->until.ms)
        return span->cells;
    return (size_t)((instant.ms - span->since.ms) * (int64_t)span->cells /
                    (span->until.ms - span->since.ms));
}

/* The finest round step whose labels have room. */
static int64_t choose_step(const struct picture_span *span, const char **format)
{
    static const struct {
        int64_t unit_ms;
        const char *format;
        int64_t room;
        int multiples[7];
    } scales[] = {
        {SECOND_MS, "%H:%M:%S", 10, {1, 2, 5, 10, 15, 30}},
        {MINUTE_MS, "%H:%M", 7, {1, 2, 5, 10, 15, 30}},
        {HOUR_MS, "%H:%M", 7, {1, 2, 3, 6, 12}},
        {DAY_MS, "%b %d", 8, {1, 2, 4, 7, 14, 28}},
    };
    int64_t cell_ms = (span->until.ms - span->since.ms) / (int64_t)span->cells + 1;

    for (size_t i = 0; i < ARRAY_SIZE(scales); i++) {
        *format = scales[i].format;
        for (const int *multiple = scales[i].multiples; *multiple; multiple++) {
            if (*multiple * scales[i].unit_ms >= scales[i].room * cell_ms)
                return *multiple * scales[i].unit_ms;
        }
    }
    *format = "%Y-%m-%d";
    return (13 * cell_ms / DAY_MS + 1) * DAY_MS;
}

/* The first instant from `from` on whose local time is a multiple of `step`. */
static struct wall next_tick(const struct zone *zone, struct wall from, int64_t step)
{
    int offset = zone_offset(zone, from);
    struct wall tick = wall_add(from, (step - (from.ms + offset * SECOND_MS) % step) % step);
    struct wall moved = wall_add(tick, (offset - zone_offset(zone, tick)) * SECOND_MS);

    return step > HOUR_MS && moved.ms >= from.ms ? moved : tick;
}

void picture_axis(struct buf *out, const struct style *style, const struct picture_span *span,
                  const struct zone *zone, struct wall now, size_t indent)
{
    const char *format;
    int64_t step = choose_step(span, &format);
    bool *ticks = mem_zalloc(span->cells + 1);
    size_t column = 0, now_cell = cell_at(span, now);

    for (struct wall tick = next_tick(zone, span->since, step); tick.ms < span->until.ms;
         tick = next_tick(zone, wall_add(tick, 1), step)) {
        size_t cell = cell_at(span, tick);
        struct phrase label = times_format(zone, tick, format);
        if (strcmp(label.text, "00:00") == 0)
            label = times_format(zone, tick, "%a");
        ticks[cell] = true;
        if ((column > 0 && indent + cell <= column) || cell + strlen(label.text) > span->cells)
            continue;
        style_pad(out, indent + cell - column);
        buf_add_str(out, label.text);
        column = indent + cell + strlen(label.text);
    }
    buf_add_char(out, '\n');
    style_pad(out, indent);
    for (size_t cell = 0; cell < span->cells; cell++) {
        if (cell == now_cell)
            picture_mark(out, style, NOW_LETTER);
        else if (ticks[cell])
            buf_add_str(out, style->utf8 ? "┴" : "'");
        else
            buf_add_str(out, style->utf8 ? "─" : "-");
    }
    buf_add_char(out, '\n');
    free(ticks);
}

void picture_cells(struct buf *out, const struct style *style, const struct picture_span *span,
                   const char *letters, struct wall now)
{
    size_t now_cell = cell_at(span, now);

    for (size_t cell = 0; cell < span->cells && letters[cell]; cell++)
        picture_mark(out, style,
                     cell == now_cell && letters[cell] == '.' ? NOW_LETTER : letters[cell]);
}

void picture_progress(struct buf *out, const struct style *style, int64_t done, int64_t whole)
{
    for (int64_t cell = 1; cell <= PROGRESS_CELLS; cell++) {
        bool is_done = done * PROGRESS_CELLS >= whole * cell;
        buf_add_str(out, style->utf8 ? (is_done ? "█" : "░") : (is_done ? "#" : "."));
    }
    if (done < 10 * whole)
        buf_printf(out, " %lld%%", (long long)(done * 100 / whole));
    else
        buf_printf(out, " %lldx", (long long)(done / whole));
}
