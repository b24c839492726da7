/* aectl timeline. */
#include "base/mem.h"
#include "ctl/client/pager.h"
#include "ctl/commands/cmd.h"
#include "ctl/common/jobview.h"
#include "ctl/common/selector.h"
#include "ctl/view/picture.h"
#include "ctl/view/sorted.h"
#include "ctl/view/times.h"
#include "ctl/view/tojson.h"

#define TIMELINE_BACK_MS (18 * HOUR_MS)
#define TIMELINE_MAX_MS (36500 * DAY_MS)
#define TIMELINE_MAX_NAME 24

/* Fill in the ends that were not given. The start is 18 hours ago, or a day before an end that
 * has passed. The end is a third as far ahead as the start is back, or a day after a start in
 * the future. */
static bool read_span(struct ctl *ctl, struct picture_span *span)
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

static bool fetch_timeline(struct ctl *ctl, const struct picture_span *span, struct sorted *rows)
{
    struct pager pager = {.client = &ctl->client, .query = query_start(COMMAND_TIMELINE)};

    query_add(&pager.query, zone_rfc3339(ctl_zone(ctl), span->since).text);
    query_add(&pager.query, zone_rfc3339(ctl_zone(ctl), span->until).text);
    query_add_number(&pager.query, (int64_t)span->cells);
    selector_add(ctl, &pager.query);
    for (const struct reply *row; (row = pager_next(&pager));) {
        const struct reply *cells = reply_member(row, "cells");
        if (!ctl_flag(ctl, "failed") || strchr(cells->text, result_letter(RESULT_FAILED)))
            sorted_add(rows, reply_member(row, "job")->text, cells->text, cells->size);
    }
    sorted_sort(rows);
    return pager_finish(&pager);
}

static void draw_timeline(struct ctl *ctl, const struct picture_span *span,
                          const struct sorted *rows, size_t indent)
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

static void print_timeline_json(struct ctl *ctl, const struct picture_span *span,
                                const struct sorted *rows)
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
    struct picture_span span = {.cells = MIN(width - indent, TIMELINE_MAX_CELLS)};
    struct sorted rows = {0};
    bool ok = read_span(ctl, &span) && selector_check_names(ctl, NAMES_PAST_TOO) &&
              fetch_timeline(ctl, &span, &rows);
    size_t longest = 0;

    for (size_t i = 0; i < rows.count; i++)
        longest = MAX(longest, strlen(rows.keys[i]));
    if (ok && ctl->json)
        print_timeline_json(ctl, &span, &rows);
    else if (ok && rows.count == 0 && ctl_flag(ctl, "failed"))
        console_aside(&ctl->console, "No failures.");
    else if (ok && rows.count == 0)
        jobview_say_none(ctl);
    else if (ok)
        draw_timeline(ctl, &span, &rows, MIN(longest + 2, indent));
    sorted_destroy(&rows);
    return ok;
}

const struct cmd cmd_timeline = {
    .name = "timeline",
    .usage = "[SELECTOR] [--failed] [--since TIME] [--until TIME]",
    .summary = "Draw each job's past runs and coming slots",
    .example = "aectl timeline\naectl timeline 'backup*' --since 7d --until now",
    .flags = CMD_FLAGS({.name = "failed", .help = "Only jobs with a failure in the chart"},
                       {.name = "since", .value = "TIME", .help = "The left edge (18h ago)"},
                       {.name = "until",
                        .value = "TIME",
                        .help = "The right edge (a third as far ahead as --since is back)"}),
    .most = CMD_ANY,
    .operand = OPERAND_JOB,
    .traits = CMD_SELECTS,
    .run = run_timeline,
};
