/* The overview is a column of lines: for each section a title, the headings of its table, and its
 * items. Only the items that fit on the screen go through a table, so that a thousand runs do not
 * cost a thousand visits to /proc each second. */
#include "ctl/top/layout.h"

#include "base/mem.h"
#include "base/text.h"
#include "ctl/common/jobview.h"
#include "ctl/top/keys.h"
#include "ctl/top/screen.h"
#include "ctl/view/times.h"
#include "engine/faults.h"

#define PROBLEMS_SHOWN 3
#define HEAD_LINES 2  /* of a section */
#define STATE_ROOM 16 /* for the end of a run's line, which is cut at the edge */

static const struct table_column job_columns[] = {
    {"JOB", COLUMN_CUT},
    {"STATE", COLUMN_LEFT},
    {"SCHEDULE", COLUMN_CUT},
    {"NEXT", COLUMN_LEFT},
    {"LAST", COLUMN_LEFT},
    {"RECENT", COLUMN_PROSE},
    {0},
};
static const struct table_column trouble_columns[] = {
    {"JOB", COLUMN_CUT}, {"LAST", COLUMN_LEFT}, {"PROBLEM", COLUMN_PROSE}, {0}};
static const struct table_column run_columns[] = {RUNVIEW_COLUMNS(COLUMN_CUT){0}};

static const struct {
    const char *title;
    enum colour colour;
    const struct table_column *columns;
} sections[SECTION_COUNT] = {
    [SECTION_TROUBLE] = {"Trouble", COLOUR_RED, trouble_columns},
    [SECTION_RUNS] = {"Running", COLOUR_CYAN, run_columns},
    [SECTION_NEXT] = {"Next", COLOUR_GREEN, job_columns},
};

static void put_text(const struct top *top, size_t line, enum colour colour, const char *text)
{
    struct buf styled = {0};

    style_add(&styled, &top->ctl->console.style, colour, text);
    screen_put(line, buf_str(&styled), false);
    buf_destroy(&styled);
}

static void draw_summary(const struct top *top)
{
    static const char *const counts[] = {"running", "waiting", "failing",
                                         "stuck",   "stale",   "paused"};
    const struct reply *status = top->overview.status;
    int64_t jobs = reply_member(status, "jobs")->number;
    struct buf text = {0};

    buf_printf(&text, "aecron %s  ", times_format(ctl_zone(top->ctl), top->ctl->now, "%T").text);
    if (top->shown.binding && !top->shows_help)
        buf_printf(&text, "%s %s", top->shown.binding->command, top->shown.job);
    else
        buf_printf(&text, "%lld job%s", (long long)jobs, style_plural(jobs));
    for (size_t i = 0; !top->shown.binding && i < ARRAY_SIZE(counts); i++) {
        long long count = reply_member(status, counts[i])->number;
        if (count > 0)
            buf_printf(&text, ", %lld %s", count, counts[i]);
    }
    if (top->filter.len > 0 && !top->shown.binding)
        buf_printf(&text, "  /%s", top->filter.data);
    put_text(top, 0, COLOUR_BOLD, text.data);
    buf_destroy(&text);
}

/* Draw the problems that are no job's from the second line on, and give their number. */
static size_t draw_problems(const struct top *top)
{
    size_t count = 0, room = MIN(PROBLEMS_SHOWN, screen_body_height() / 4);

    REPLY_EACH (problem, reply_member(top->overview.status, "problems")) {
        bool is_error = strcmp(reply_member(problem, "level")->text, "error") == 0;
        if (count < room && strcmp(reply_member(problem, "kind")->text, "job") != 0)
            put_text(top, ++count, is_error ? COLOUR_RED : COLOUR_YELLOW,
                     reply_member(problem, "message")->text);
    }
    return count;
}

static void add_trouble(struct ctl *ctl, struct text_table *table, const struct overview_item *item,
                        struct buf *cell)
{
    const char *message = reply_member(item->job, "problem_message")->text;
    size_t name_size = strlen(item->name);

    table_add(table, COLOUR_NONE, item->name);
    buf_clear(cell);
    jobview_add_last(ctl, cell, item->job);
    table_add_styled(table, buf_str(cell));
    if (strncmp(message, item->name, name_size) == 0)
        message += name_size + strspn(message + name_size, ": ");
    buf_clear(cell);
    if (text_starts_with(message, PAUSED_CLAUSE))
        buf_printf(cell, "is paused, and%s", message + strlen(PAUSED_CLAUSE));
    else
        buf_add_str(cell, message);
    table_add(table, COLOUR_NONE, buf_str(cell));
}

/* Append the headings and a line for each item from `first` up to `end`, all of one section. */
static void print_items(const struct top *top, size_t first, size_t end, struct buf *out)
{
    const struct overview_item *items = top->overview.items;
    struct ctl *ctl = top->ctl;
    struct style style = ctl->console.style;
    struct text_table table = {.style = &style, .columns = sections[items[first].section].columns};
    struct buf cell = {0};

    /* For a terminal, the table would wrap long lines. */
    style.terminal = false;
    style.width -= items[first].section == SECTION_NEXT ? 0 : STATE_ROOM;
    for (const struct overview_item *item = items + first; item < items + end; item++) {
        if (item->run) {
            struct live_run run = *item->run;
            run.usage = usage_measure(run.supervisor);
            runview_add_row(ctl, &table, &run);
        } else if (item->section == SECTION_TROUBLE) {
            add_trouble(ctl, &table, item, &cell);
        } else {
            jobview_add_cells(ctl, &table, item->job, &cell);
            jobview_add_result_cells(ctl, &table, item->job, &cell);
        }
    }
    table_print(&table, out);
    buf_destroy(&cell);
}

static void draw_section(const struct top *top, size_t line, size_t first, size_t end)
{
    enum overview_section section = top->overview.items[first].section;
    struct buf text = {0};

    buf_add_str(&text, sections[section].title);
    if (top->overview.is_cut[section])
        buf_printf(&text, " (the first %d; / finds others)", OVERVIEW_MAX_JOBS);
    put_text(top, line++, sections[section].colour, text.data);
    buf_clear(&text);
    print_items(top, first, end, &text);
    screen_put(line++, text.data, false);
    const char *row = text.data;
    for (size_t i = first; i < end; i++) {
        row = strchr(row, '\n') + 1;
        screen_put(line++, row, i == top->selected);
    }
    buf_destroy(&text);
}

/* The end of the items from `first` on that fit in `height` lines, with their sections' heads. */
static size_t items_that_fit(const struct overview *overview, size_t first, size_t height)
{
    size_t end = first;

    for (size_t used = 0; end < overview->count; end++) {
        bool opens =
            end == first || overview->items[end].section != overview->items[end - 1].section;
        used += 1 + (opens ? HEAD_LINES + (end > first) : 0);
        if (used > height && end > first)
            break;
    }
    return end;
}

static void draw_overview(struct top *top)
{
    const struct overview *overview = &top->overview;
    size_t problems = draw_problems(top), height = screen_body_height() - problems;

    if (overview->count == 0) {
        put_text(top, 2 + problems, COLOUR_NONE,
                 reply_member(overview->status, "jobs")->number ? "No job matches." : "No jobs.");
        return;
    }
    top->scroll = MIN(MAX(top->scroll, top->selected - MIN(top->selected, height)), top->selected);
    while (items_that_fit(overview, top->scroll, height) <= top->selected)
        top->scroll++;
    while (top->scroll > 0 && items_that_fit(overview, top->scroll - 1, height) == overview->count)
        top->scroll--;
    size_t last = items_that_fit(overview, top->scroll, height), line = 1 + problems;
    for (size_t first = top->scroll, end = first; first < last; first = end) {
        while (end < last && overview->items[end].section == overview->items[first].section)
            end++;
        draw_section(top, line, first, end);
        line += HEAD_LINES + end - first + 1;
    }
}

/* The start of the line on the screen after the one that starts at `text`. */
static const char *next_line(const char *text)
{
    for (size_t used = 0, size, width; *text && *text != '\n'; text += size, used += width) {
        size = style_measure(text, &width);
        if (used > 0 && used + width > screen_width())
            return text;
    }
    return text + (*text == '\n');
}

/* Gives the highest `scroll` that makes a difference. */
static size_t draw_text(const char *text, size_t scroll)
{
    size_t count = 0, height = screen_body_height();

    for (const char *line = text; *line; line = next_line(line))
        count++;
    size_t last = count - MIN(count, height), first = MIN(scroll, last);
    for (size_t i = 0; *text && i < first + height; i++, text = next_line(text)) {
        if (i >= first)
            screen_put(1 + i - first, text, false);
    }
    return last;
}

static void add_question(struct buf *out, const struct top_request *asked)
{
    buf_printf(out, "%s ", asked->binding->question);
    if (asked->binding->takes_run && asked->run)
        buf_printf(out, "run %lld of ", (long long)asked->run);
    buf_printf(out, "%s? (y/n)", asked->job);
}

static void draw_footer(const struct top *top)
{
    const struct style *style = &top->ctl->console.style;
    struct buf text = {0};

    if (top->asked.binding)
        add_question(&text, &top->asked);
    else if (top->is_filtering)
        buf_printf(&text, "Filter: %s_", buf_str(&top->filter));
    else if (top->action.text.len > 0)
        buf_add_str(&text, top->action.text.data);
    else if (top->failure.len > 0)
        style_add(&text, style, COLOUR_NONE, top->failure.data);
    else if (top->shows_help)
        buf_add_str(&text, "Press any key");
    else if (top->shown.binding)
        buf_add_str(&text, "Esc back  w why  o output  h history  t timeline  v pipeline  ? help");
    else
        buf_add_str(&text, "Enter why  o output  h history  r run  p pause  k kill  / filter  "
                           "? help  q quit");
    for (char *at = text.data; (at = strchr(at, '\n'));)
        *at = ' ';
    screen_put(screen_height() - 1, text.data, true);
    buf_destroy(&text);
}

void layout_draw(struct top *top)
{
    screen_begin();
    draw_summary(top);
    if (top->shows_help)
        draw_text(keys_help, 0);
    else if (top->shown.binding)
        top->pane_last_scroll = draw_text(buf_str(&top->pane.text), top->pane_scroll);
    else
        draw_overview(top);
    draw_footer(top);
    screen_show();
}
