/* aectl history, why and events. */
#include "base/mem.h"
#include "ctl/client/pager.h"
#include "ctl/commands/cmd.h"
#include "ctl/common/jobview.h"
#include "ctl/common/selector.h"
#include "ctl/view/picture.h"
#include "ctl/view/table.h"
#include "ctl/view/times.h"
#include "ctl/view/tojson.h"

#define DEFAULT_ROWS 20
#define ROWS_AT_ONCE 1000

#define COUNT_FLAGS                                                                                \
    {.name = "count", .letter = 'n', .value = "N", .help = "How many to print (20)"},              \
    {                                                                                              \
        .name = "all", .letter = 'a', .help = "Print every entry"                                  \
    }

/* How the items of a paged command become the rows of a table. */
struct table_listing {
    const struct table_column *columns;
    void (*add)(struct ctl *ctl, struct text_table *table, const struct reply *item);
    const char *none;
};

static bool read_limit(struct ctl *ctl, int64_t *limit)
{
    *limit = ctl_flag(ctl, "all") ? 0 : DEFAULT_ROWS;
    return ctl_number_flag(ctl, "count", INT64_MAX, limit);
}

/* Items are printed as they arrive, so that memory use does not grow with their number. */
static bool stream(struct ctl *ctl, struct pager *pager, const struct table_listing *listing)
{
    struct text_table table = {.style = &ctl->console.style, .columns = listing->columns};
    struct buf *out = &ctl->console.out;
    size_t printed = 0;

    for (const struct reply *item; console_spill(&ctl->console) && (item = pager_next(pager));) {
        if (ctl->json) {
            tojson_item(out, &printed);
            tojson_add(out, tojson_reply(item));
            continue;
        }
        listing->add(ctl, &table, item);
        if (table.count == ROWS_AT_ONCE)
            table_print(&table, out);
    }
    table_print(&table, out);
    if (!pager_finish(pager))
        return false;
    if (ctl->json)
        tojson_end(out, printed);
    else if (!table.headed)
        console_aside(&ctl->console, "%s", listing->none);
    return true;
}

static void add_row(struct ctl *ctl, struct text_table *table, const struct reply *row)
{
    const char *result = reply_member(row, "result")->text;
    const struct reply *took = reply_member(row, "duration_ms");
    struct wall slot = ctl_instant(ctl, row, "slot");
    struct buf text = {0};

    buf_add_int(&text, reply_member(row, "id")->number);
    table_add(table, COLOUR_NONE, text.data);
    table_add(table, COLOUR_NONE, reply_member(row, "job")->text);
    table_add(table, COLOUR_NONE, times_short(ctl_zone(ctl), slot, ctl->now).text);
    table_add(table, COLOUR_DIM, times_relative(slot, ctl->now).text);
    table_add(table, picture_colour(result_find(result)), result);
    table_add(table, COLOUR_NONE,
              took->type == REPLY_NUMBER ? duration_rough(took->number).text : "-");
    buf_clear(&text);
    jobview_add_detail(&text, row);
    table_add(table, COLOUR_NONE, text.data);
    buf_destroy(&text);
}

static bool run_history(struct ctl *ctl)
{
    static const struct table_column columns[] = {
        {"ID", COLUMN_RIGHT},     {"JOB", COLUMN_NAME},
        {"SLOT", COLUMN_LEFT},    {"WHEN", COLUMN_RIGHT},
        {"RESULT", COLUMN_LEFT},  {"TOOK", COLUMN_RIGHT},
        {"DETAIL", COLUMN_PROSE}, {0},
    };
    struct pager pager = {.client = &ctl->client};

    if (!read_limit(ctl, &pager.limit) || !selector_start_history(ctl, &pager.query))
        return false;
    return stream(ctl, &pager, &(struct table_listing){columns, add_row, "No runs."});
}

const struct cmd cmd_history = {
    .name = "history",
    .usage = "[SELECTOR] [OPTION]...",
    .summary = "List runs, and slots that had no run, newest first",
    .example = "aectl history backup --failed\naectl history --since yesterday --until today --all",
    .flags = CMD_FLAGS(COUNT_FLAGS, {.name = "failed", .help = "Only runs that failed in any way"},
                       {.name = "since",
                        .value = "TIME",
                        .help = "Only slots and runs from this time on, such as 2h or today"},
                       {.name = "until", .value = "TIME", .help = "Only slots up to this time"}),
    .most = CMD_ANY,
    .operand = OPERAND_JOB,
    .traits = CMD_OFFLINE | CMD_SELECTS,
    .run = run_history,
};

static bool explain_job(struct ctl *ctl, const char *job)
{
    const struct reply *reply = client_call(&ctl->client, COMMAND_JOB_WHY, job);

    if (!reply || ctl->json)
        return ctl_print_json(ctl, reply);
    REPLY_EACH (sentence, reply_member(reply, "sentences"))
        console_sentence(&ctl->console, "%s", sentence->text);
    return true;
}

static bool run_why(struct ctl *ctl)
{
    return selector_each(ctl, "\n", explain_job);
}

const struct cmd cmd_why = {
    .name = "why",
    .usage = "SELECTOR",
    .summary = "Say what became of a job's latest slots, and what it waits for",
    .details = "It also answers for a job that is gone, or whose file did not load.",
    .example = "aectl why backup",
    .most = CMD_ANY,
    .operand = OPERAND_JOB,
    .traits = CMD_OFFLINE | CMD_SELECTS,
    .run = run_why,
};

static void add_event(struct ctl *ctl, struct text_table *table, const struct reply *event)
{
    struct wall time = ctl_instant(ctl, event, "time");

    table_add(table, COLOUR_NONE, times_short(ctl_zone(ctl), time, ctl->now).text);
    table_add(table, COLOUR_DIM, times_relative(time, ctl->now).text);
    table_add(table, COLOUR_NONE, reply_member(event, "kind")->text);
    table_add(table, COLOUR_NONE, reply_member(event, "text")->text);
}

static bool run_events(struct ctl *ctl)
{
    static const struct table_column columns[] = {
        {"TIME", COLUMN_LEFT},
        {"WHEN", COLUMN_RIGHT},
        {"KIND", COLUMN_LEFT},
        {"DETAIL", COLUMN_PROSE},
        {0},
    };
    struct pager pager = {.client = &ctl->client};

    if (!read_limit(ctl, &pager.limit) || !ctl_check_history(ctl))
        return false;
    pager.query = query_start(COMMAND_EVENTS);
    return stream(ctl, &pager, &(struct table_listing){columns, add_event, "No events."});
}

const struct cmd cmd_events = {
    .name = "events",
    .usage = "[-n N | --all]",
    .summary = "List who changed what, and the daemon's starts, stops and reloads",
    .example = "aectl events -n 5",
    .flags = CMD_FLAGS(COUNT_FLAGS),
    .traits = CMD_OFFLINE,
    .run = run_events,
};
