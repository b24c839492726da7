/* aectl list. */
#include "base/mem.h"
#include "base/text.h"
#include "ctl/client/pager.h"
#include "ctl/commands/cmd.h"
#include "ctl/common/jobview.h"
#include "ctl/common/selector.h"
#include "ctl/view/sorted.h"
#include "ctl/view/table.h"
#include "ctl/view/times.h"
#include "ctl/view/tojson.h"

static const struct table_column list_columns[] = {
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

static void add_job(struct ctl *ctl, struct text_table *table, const struct reply *job,
                    struct buf *cell)
{
    const char *state = reply_member(job, "state")->text;
    const char *schedule = reply_member(job, "schedule")->text;
    const char *problem = reply_member(job, "problem")->text;
    struct wall next = ctl_instant(ctl, job, "next");

    table_add(table, COLOUR_NONE, reply_member(job, "job")->text);
    /* LAST shows a failure already. */
    bool shows_problem = *problem && strcmp(problem, "failing") != 0;
    buf_clear(cell);
    buf_printf(cell, "%s%s%s", state, shows_problem ? ", " : "", shows_problem ? problem : "");
    table_add(table, shows_problem ? COLOUR_RED : state_colour(state), buf_str(cell));
    table_add(table, COLOUR_NONE, text_starts_with(schedule, "at ") ? "once" : schedule);
    table_add(table, COLOUR_NONE,
              times_relative(next.ms ? wall_latest(next, ctl->now) : next, ctl->now).text);
    buf_clear(cell);
    jobview_add_last(ctl, cell, job);
    table_add_styled(table, buf_str(cell));
    buf_clear(cell);
    jobview_add_recent(ctl, cell, job);
    table_add_styled(table, buf_str(cell));
}

static bool list_as_table(struct ctl *ctl, struct pager *pager)
{
    struct text_table table = {.style = &ctl->console.style, .columns = list_columns};
    struct buf cell = {0};

    for (const struct reply *job; (job = pager_next(pager));)
        add_job(ctl, &table, job, &cell);
    bool ok = pager_finish(pager);
    if (ok && table.count == 0)
        jobview_say_none(ctl);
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

    selector_add(ctl, &pager.query);
    if (ctl_flag(ctl, "failed"))
        query_add(&pager.query, "FAILED");
    return ctl->json ? list_as_json(ctl, &pager) : list_as_table(ctl, &pager);
}

const struct cmd cmd_list = {
    .name = "list",
    .alias = "ls",
    .usage = "[SELECTOR] [--failed]",
    .summary = "List jobs, with their state, next slot and latest results",
    .details =
        "RECENT has a mark for each latest result, oldest first: o is ok, X failed, ! missed, "
        "s skipped or killed, and > running.",
    .example = "aectl list 'backup*'\naectl list --failed --json",
    .flags = CMD_FLAGS(
        {.name = "failed", .help = "Only jobs that have a problem, or whose latest run failed"}),
    .most = CMD_ANY,
    .operand = OPERAND_JOB,
    .traits = CMD_SELECTS,
    .run = run_list,
};
