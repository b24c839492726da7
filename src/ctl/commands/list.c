/* aectl list and ps. */
#include "base/mem.h"
#include "ctl/client/pager.h"
#include "ctl/commands/cmd.h"
#include "ctl/common/jobview.h"
#include "ctl/common/runview.h"
#include "ctl/common/selector.h"
#include "ctl/view/sorted.h"
#include "ctl/view/table.h"
#include "ctl/view/tojson.h"
#include "job/job.h"

static const struct table_column list_columns[] = {
    {"JOB", COLUMN_NAME},
    {"STATE", COLUMN_LEFT},
    {"SCHEDULE", COLUMN_CUT},
    {"NEXT", COLUMN_LEFT},
    {"LAST", COLUMN_LEFT},
    {"RECENT", COLUMN_LEFT},
    {0},
};

static const struct table_column command_columns[] = {
    {"JOB", COLUMN_NAME},
    {"STATE", COLUMN_LEFT},
    {"SCHEDULE", COLUMN_CUT},
    {"COMMAND", COLUMN_PROSE},
    {0},
};

static void add_command(struct buf *out, const struct reply *job)
{
    struct draft draft = {0};
    struct job unpacked;

    job_unpack(&unpacked, client_definition(reply_member(job, "definition"), &draft));
    job_command_text(out, &unpacked);
    draft_destroy(&draft);
}

static void add_job(struct ctl *ctl, struct text_table *table, const struct reply *job,
                    struct buf *cell)
{
    jobview_add_cells(ctl, table, job, cell);
    if (table->columns == list_columns) {
        jobview_add_result_cells(ctl, table, job, cell);
        return;
    }
    buf_clear(cell);
    add_command(cell, job);
    table_add(table, COLOUR_NONE, buf_str(cell));
}

static json_t *json_of_job(const struct ctl *ctl, const struct reply *job)
{
    json_t *object = tojson_reply(job);
    struct buf command = {0};

    if (ctl_flag(ctl, "commands")) {
        add_command(&command, job);
        json_object_del(object, "definition");
        json_object_set_new(object, "command", json_of_text(buf_str(&command)));
    }
    buf_destroy(&command);
    return object;
}

static bool list_as_table(struct ctl *ctl, struct pager *pager)
{
    struct text_table table = {.style = &ctl->console.style,
                               .columns =
                                   ctl_flag(ctl, "commands") ? command_columns : list_columns};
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
        tojson_add(&text, json_of_job(ctl, job));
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
    if (!selector_check_names(ctl, NAMES_PRESENT))
        return false;
    struct pager pager = {.client = &ctl->client, .query = query_start(COMMAND_JOB_LIST)};
    selector_add(ctl, &pager.query);
    if (ctl_flag(ctl, "failed"))
        query_add(&pager.query, "FAILED");
    if (ctl_flag(ctl, "commands"))
        query_add(&pager.query, "DEFINITIONS");
    return ctl->json ? list_as_json(ctl, &pager) : list_as_table(ctl, &pager);
}

const struct cmd cmd_list = {
    .name = "list",
    .alias = "ls",
    .usage = "[SELECTOR] [--failed] [--commands]",
    .summary = "List jobs, with their state, next slot and latest results",
    .details =
        "RECENT has a mark for each latest result, oldest first: o is ok, X failed, ! missed, "
        "s skipped or killed, and > running.",
    .example = "aectl list 'backup*'\naectl list --failed --json",
    .flags = CMD_FLAGS(
        {.name = "failed", .help = "Only jobs that have a problem, or whose latest run failed"},
        {.name = "commands",
         .letter = 'c',
         .help = "Show each job's command in place of its results"}),
    .most = CMD_ANY,
    .operand = OPERAND_JOB,
    .traits = CMD_SELECTS,
    .run = run_list,
};

static void print_runs(struct ctl *ctl, const struct live_runs *runs)
{
    static const struct table_column columns[] = {RUNVIEW_COLUMNS(COLUMN_NAME){0}};
    struct text_table table = {.style = &ctl->console.style, .columns = columns};

    for (size_t i = 0; i < runs->count; i++)
        runview_add_row(ctl, &table, &runs->items[i]);
    table_print(&table, &ctl->console.out);
    if (runs->count == 0)
        console_aside(&ctl->console, "Nothing is running or waiting.");
}

static void print_runs_as_json(struct buf *out, const struct live_runs *runs)
{
    size_t printed = 0;

    for (size_t i = 0; i < runs->count; i++) {
        tojson_item(out, &printed);
        tojson_add(out, runview_json(&runs->items[i]));
    }
    tojson_end(out, printed);
}

static bool run_ps(struct ctl *ctl)
{
    struct live_runs runs = {0};

    if (!selector_check_names(ctl, NAMES_PAST_TOO))
        return false;
    struct pager pager = {.client = &ctl->client, .query = query_start(COMMAND_RUN_LIST)};
    selector_add(ctl, &pager.query);
    bool ok = runview_fetch(ctl, &pager, true, &runs);
    if (ok && ctl->json)
        print_runs_as_json(&ctl->console.out, &runs);
    else if (ok)
        print_runs(ctl, &runs);
    runview_destroy(&runs);
    return ok;
}

const struct cmd cmd_ps = {
    .name = "ps",
    .usage = "[SELECTOR]",
    .summary = "List the runs that are going, and what the others wait for",
    .details = "CPU and MEM cover all of a run's processes. USUAL is the median duration of the "
               "job's last five successes.",
    .example = "aectl ps\naectl ps --tag db --json",
    .most = CMD_ANY,
    .operand = OPERAND_JOB,
    .traits = CMD_SELECTS,
    .run = run_ps,
};
