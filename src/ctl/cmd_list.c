/* list and timeline. */
#include "base/mem.h"
#include "base/text.h"
#include "ctl/cmd.h"
#include "ctl/jobview.h"
#include "ctl/pager.h"
#include "ctl/picture.h"
#include "ctl/sorted.h"
#include "ctl/table.h"
#include "ctl/times.h"
#include "ctl/tojson.h"
#include "schedule/timespec.h"

#define TIMELINE_BACK_MS (18 * HOUR_MS)
#define TIMELINE_MAX_MS (36500 * DAY_MS)
#define TIMELINE_MAX_CELLS 500
#define TIMELINE_MAX_NAME 24

static const struct column list_columns[] = {
    {"JOB", COLUMN_NAME},
    {"STATE", COLUMN_LEFT},
    {"SCHEDULE", COLUMN_CUT},
    {"NEXT", COLUMN_LEFT},
    {"LAST", COLUMN_LEFT},
    {"RECENT", COLUMN_LEFT},
    {0},
};

static enum colour state_colour(const char *state)
{
    if (strcmp(state, "scheduled") == 0)
        return COLOUR_NONE;
    if (strcmp(state, "running") == 0)
        return COLOUR_CYAN;
    return strcmp(state, "done") == 0 ? COLOUR_DIM : COLOUR_YELLOW;
}

static void add_schedule(struct ctl *ctl, struct table *table, const char *schedule)
{
    struct error ignored;
    struct wall at;

    if (text_starts_with(schedule, "at ") &&
        timespec_parse_absolute(schedule + 3, ctl_zone(ctl), &at, &ignored))
        schedule = "once";
    table_add(table, COLOUR_NONE, schedule);
}

static void add_job(struct ctl *ctl, struct table *table, const struct reply *job, struct buf *cell)
{
    const char *state = reply_member(job, "state")->text;
    struct wall next = ctl_instant(ctl, job, "next");

    table_add(table, COLOUR_NONE, reply_member(job, "job")->text);
    table_add(table, state_colour(state), state);
    add_schedule(ctl, table, reply_member(job, "schedule")->text);
    table_add(table, COLOUR_NONE,
              times_relative(next.ms ? wall_latest(next, ctl->now) : next, ctl->now).text);
    buf_clear(cell);
    jobview_add_last(ctl, cell, job);
    table_add_styled(table, buf_str(cell));
    buf_clear(cell);
    jobview_add_recent(ctl, cell, job);
    table_add_styled(table, buf_str(cell));
}

static void say_none(struct ctl *ctl)
{
    if (ctl_flag(ctl, "failed"))
        console_aside(&ctl->console, "No job is failing.");
    else if (ctl->args.count > 0)
        console_aside(&ctl->console, "No job matches.");
    else
        console_aside(&ctl->console, "No jobs. To add one, see \"aectl add --help\".");
}

static bool list_as_table(struct ctl *ctl, struct pager *pager)
{
    struct table table = {.style = &ctl->console.style, .columns = list_columns};
    struct buf cell = {0};

    for (const struct reply *job; (job = pager_next(pager));)
        add_job(ctl, &table, job, &cell);
    bool ok = pager_finish(pager);
    if (ok && table.count == 0)
        say_none(ctl);
    table_sort(&table);
    if (ok)
        table_print(&table, &ctl->console.out);
    table_destroy(&table);
    buf_destroy(&cell);
    return ok;
}

static bool list_as_json(struct ctl *ctl, struct pager *pager)
{
    struct sorted jobs = {0};
    struct buf text = {0};
    size_t printed = 0;

    for (const struct reply *job; (job = pager_next(pager));) {
        buf_clear(&text);
        tojson_add(&text, tojson_reply(job));
        sorted_add(&jobs, reply_member(job, "job")->text, buf_str(&text), text.len);
    }
    bool ok = pager_finish(pager);
    sorted_sort(&jobs);
    for (size_t i = 0; ok && i < jobs.count && console_spill(&ctl->console); i++) {
        tojson_item(&ctl->console.out, &printed);
        buf_add_str(&ctl->console.out, sorted_data(&jobs, i));
    }
    if (ok)
        tojson_end(&ctl->console.out, printed);
    sorted_destroy(&jobs);
    buf_destroy(&text);
    return ok;
}

static bool run_list(struct ctl *ctl)
{
    struct pager pager = {.client = &ctl->client, .query = query_start(COMMAND_JOB_LIST)};

    ctl_add_globs(ctl, &pager.query);
    if (ctl_flag(ctl, "failed"))
        query_add(&pager.query, "FAILED");
    return ctl->json ? list_as_json(ctl, &pager) : list_as_table(ctl, &pager);
}

const struct cmd cmd_list = {
    .name = "list",
    .alias = "ls",
    .usage = "[GLOB]... [--failed]",
    .summary = "List jobs, with their state, next slot and latest results",
    .details =
        "RECENT has a mark for each latest result, oldest first: o is ok, X failed, ! missed, "
        "s skipped or killed, and > running.",
    .example = "aectl list 'backup*'\naectl list --failed --json",
    .flags = CMD_FLAGS({.name = "failed", .help = "Only jobs whose latest run failed"}),
    .most = CMD_ANY,
    .operand = OPERAND_JOB,
    .run = run_list,
};

/* With one end given, the other is a day from it, or as the usual view has it. */
static bool read_span(struct ctl *ctl, struct span *span)
{
    if (!ctl_time_flag(ctl, "since", ctl_zone(ctl), &span->since) ||
        !ctl_time_flag(ctl, "until", ctl_zone(ctl), &span->until))
        return false;
    if (!ctl_flag(ctl, "since")) {
        bool in_past = span->until.ms && span->until.ms <= ctl->now.ms;
        span->since =
            in_past ? wall_add(span->until, -DAY_MS) : wall_add(ctl->now, -TIMELINE_BACK_MS);
    }
    int64_t back_ms = ctl->now.ms - span->since.ms;
    if (!ctl_flag(ctl, "until"))
        span->until = back_ms > 0 ? wall_add(ctl->now, back_ms / 3) : wall_add(span->since, DAY_MS);
    if (span->until.ms <= span->since.ms)
        return ctl_misuse(ctl, "--until must be later than --since");
    return span->until.ms - span->since.ms <= TIMELINE_MAX_MS ||
           ctl_misuse(ctl, "a timeline covers at most 100 years");
}

static bool fetch_timeline(struct ctl *ctl, const struct span *span, struct sorted *rows)
{
    struct pager pager = {.client = &ctl->client, .query = query_start(COMMAND_TIMELINE)};

    query_add(&pager.query, zone_rfc3339(ctl_zone(ctl), span->since).text);
    query_add(&pager.query, zone_rfc3339(ctl_zone(ctl), span->until).text);
    query_add_number(&pager.query, (int64_t)span->cells);
    ctl_add_globs(ctl, &pager.query);
    for (const struct reply *row; (row = pager_next(&pager));) {
        const struct reply *cells = reply_member(row, "cells");
        sorted_add(rows, reply_member(row, "job")->text, cells->text, cells->size);
    }
    sorted_sort(rows);
    return pager_finish(&pager);
}

static void draw_timeline(struct ctl *ctl, const struct span *span, const struct sorted *rows,
                          size_t indent)
{
    const struct style *style = &ctl->console.style;
    const struct zone *zone = ctl_zone(ctl);
    struct buf *out = &ctl->console.out;
    int64_t length_ms = span->until.ms - span->since.ms;
    const char *format = length_ms < 10 * MINUTE_MS ? "%a %F %T" : "%a %F %R";

    console_sentence(&ctl->console, "%s to %s, %s a column",
                     times_format(zone, span->since, format).text,
                     times_format(zone, span->until, format).text,
                     duration_rough(MAX(length_ms / (int64_t)span->cells, 1)).text);
    buf_add_char(out, '\n');
    picture_axis(out, style, span, zone, ctl->now, indent);
    for (size_t i = 0; i < rows->count && console_spill(&ctl->console); i++) {
        size_t start = out->len;
        style_add(out, style, COLOUR_NONE, rows->keys[i]);
        size_t used = style_width(buf_str(out) + start);
        if (used >= indent)
            buf_add_char(out, '\n');
        style_pad(out, used >= indent ? indent : indent - used);
        picture_cells(out, style, span, sorted_data(rows, i), ctl->now);
        buf_add_char(out, '\n');
    }
    buf_add_char(out, '\n');
    picture_legend(out, style);
}

static void print_timeline_json(struct ctl *ctl, const struct span *span, const struct sorted *rows)
{
    json_t *jobs = json_array();

    for (size_t i = 0; i < rows->count; i++)
        json_array_append_new(jobs, json_pack("{s:o, s:o}", "job", json_of_text(rows->keys[i]),
                                              "cells", json_of_text(sorted_data(rows, i))));
    tojson_print(&ctl->console.out,
                 json_pack("{s:s, s:s, s:o}", "since",
                           zone_rfc3339(ctl_zone(ctl), span->since).text, "until",
                           zone_rfc3339(ctl_zone(ctl), span->until).text, "jobs", jobs));
}

static bool run_timeline(struct ctl *ctl)
{
    size_t width = ctl->console.style.width, indent = MIN(width / 4, TIMELINE_MAX_NAME);
    struct span span = {.cells = MIN(width - indent, TIMELINE_MAX_CELLS)};
    struct sorted rows = {0};
    bool ok = read_span(ctl, &span) && fetch_timeline(ctl, &span, &rows);
    size_t longest = 0;

    for (size_t i = 0; i < rows.count; i++)
        longest = MAX(longest, strlen(rows.keys[i]));
    if (ok && ctl->json)
        print_timeline_json(ctl, &span, &rows);
    else if (ok && rows.count == 0)
        say_none(ctl);
    else if (ok)
        draw_timeline(ctl, &span, &rows, MIN(longest + 2, indent));
    sorted_destroy(&rows);
    return ok;
}

const struct cmd cmd_timeline = {
    .name = "timeline",
    .usage = "[GLOB]... [--since TIME] [--until TIME]",
    .summary = "Draw each job's past runs and coming slots",
    .example = "aectl timeline\naectl timeline 'backup*' --since 7d --until now",
    .flags = CMD_FLAGS(
        {.name = "since", .value = "TIME", .help = "The left edge (18h ago)"},
        {.name = "until", .value = "TIME", .help = "The right edge (a third as far ahead)"}),
    .most = CMD_ANY,
    .operand = OPERAND_JOB,
    .run = run_timeline,
};
