/* aectl simulate. */
#include "base/mem.h"
#include "ctl/commands/cmd.h"
#include "ctl/common/inputs.h"
#include "ctl/view/picture.h"
#include "ctl/view/table.h"
#include "ctl/view/times.h"
#include "ctl/view/tojson.h"
#include "engine/forecast/forecast.h"
#include "sys/places.h"

#define ROWS_AT_ONCE 1000

static const struct table_column columns[] = {
    {"TIME", COLUMN_LEFT},
    {"JOB", COLUMN_NAME},
    {"EVENT", COLUMN_LEFT},
    {"DETAIL", COLUMN_PROSE},
    {0},
};

struct simulation {
    struct ctl *ctl;
    const struct settings *settings;
    struct text_table table;
    size_t printed;
};

static int64_t lock_capacity(void *context, const char *name)
{
    return settings_lock_capacity(((struct simulation *)context)->settings, name);
}

static struct wall time_of(const struct row *row)
{
    if (row->result == RESULT_RUNNING)
        return row->started;
    return row->finished.ms ? row->finished : row->slot;
}

static const char *event_of(const struct row *row)
{
    return row->result == RESULT_RUNNING ? "start" : result_name(row->result);
}

static void add_row(struct text_table *table, const char *name, const struct zone *zone,
                    const struct row *row)
{
    struct buf detail = {0};

    if (row->reason)
        buf_printf(&detail, ", %s", row->reason);
    if (row->attempt > 1)
        buf_printf(&detail, ", attempt %d", row->attempt);
    if (row->trigger != TRIGGER_SCHEDULE)
        buf_printf(&detail, ", %s", trigger_name(row->trigger));
    if (time_of(row).ms != row->slot.ms)
        buf_printf(&detail, ", for the slot of %s",
                   zone_casual(zone, row->slot, time_of(row)).text);
    table_add(table, COLOUR_NONE, times_full(zone, time_of(row)).text);
    table_add(table, COLOUR_NONE, name);
    table_add(table, picture_colour(row->result), event_of(row));
    table_add(table, COLOUR_NONE, detail.len ? detail.data + 2 : "");
    buf_destroy(&detail);
}

static bool print_row(void *context, const char *name, const struct zone *zone,
                      const struct row *row)
{
    struct simulation *simulation = context;
    struct console *console = &simulation->ctl->console;

    if (simulation->ctl->json) {
        tojson_item(&console->out, &simulation->printed);
        tojson_add(&console->out,
                   json_pack("{s:s, s:s, s:s, s:s, s:s, s:i, s:o}", "time",
                             zone_rfc3339(zone, time_of(row)).text, "job", name, "event",
                             event_of(row), "slot", zone_rfc3339(zone, row->slot).text, "trigger",
                             trigger_name(row->trigger), "attempt", row->attempt, "reason",
                             json_of_text(row->reason)));
    } else {
        add_row(&simulation->table, name, zone, row);
    }
    if (simulation->table.count == ROWS_AT_ONCE)
        table_print(&simulation->table, &console->out);
    return console_spill(console);
}

static bool read_flags(struct ctl *ctl, struct forecast_options *options)
{
    const char *duration = ctl_flag(ctl, "duration");

    options->from = ctl->now;
    if (!ctl_time_flag(ctl, "from", ctl_zone(ctl), &options->from))
        return false;
    options->until = wall_add(options->from, DAY_MS);
    if (!ctl_time_flag(ctl, "until", ctl_zone(ctl), &options->until))
        return false;
    if (duration && !duration_parse(duration, &options->duration_ms, &ctl->err))
        return ctl_misuse(ctl, "--duration: %s", ctl->err.text);
    return options->until.ms > options->from.ms ||
           ctl_misuse(ctl, "--until must be later than --from");
}

static void simulate(struct ctl *ctl, const struct inputs *inputs, struct forecast_options *options)
{
    struct simulation simulation = {
        ctl, &inputs->settings, {.style = &ctl->console.style, .columns = columns}, 0};
    struct forecast_job *jobs = mem_resize(NULL, inputs->count + 1, sizeof(*jobs));

    for (size_t i = 0; i < inputs->count; i++)
        jobs[i] = (struct forecast_job){inputs->jobs[i].named, !inputs->jobs[i].in_crontab};
    options->jobs = jobs;
    options->job_count = inputs->count;
    options->defaults = inputs->settings.defaults;
    options->max_runs = inputs->settings.max_runs;
    options->context = &simulation;
    forecast_run(options, print_row);
    table_print(&simulation.table, &ctl->console.out);
    if (ctl->json)
        tojson_end(&ctl->console.out, simulation.printed);
    else if (!simulation.table.headed)
        console_aside(&ctl->console, "Nothing would start.");
    options->context = NULL;
    free(jobs);
}

static bool run_simulate(struct ctl *ctl)
{
    struct forecast_options options = {
        .zones = ctl->zones, .host_seed = places_host_seed(), .lock_capacity = lock_capacity};
    struct inputs inputs;
    bool ok = inputs_init(&inputs, ctl) && read_flags(ctl, &options);

    /* Warnings such as "has passed" are about the simulated time. */
    ctl->now = wall_add(options.from, -1);
    for (size_t i = 0; ok && i < ctl->args.count; i++)
        inputs_add(&inputs, ctl->args.words[i]);
    inputs_check_references(&inputs);
    ok = ok && (inputs_print_problems(&ctl->console, &inputs.problems) ||
                ctl_fail_quietly(ctl, EXIT_FAILED));
    if (ok)
        simulate(ctl, &inputs, &options);
    inputs_destroy(&inputs);
    return ok;
}

const struct cmd cmd_simulate = {
    .name = "simulate",
    .usage = "PATH... [--from TIME] [--until TIME] [--duration D]",
    .summary = "Print what the jobs of some files would start, and when",
    .details = "The daemon's own rules run on a simulated clock, and no command is run. Each run "
               "succeeds unless it times out, and conditions are taken to be met.",
    .example = "aectl simulate jobs.d --from 2031-03-29 --until 2031-04-01 --duration 20m",
    .flags =
        CMD_FLAGS({.name = "from", .value = "TIME", .help = "Start at this time (now)"},
                  {.name = "until", .value = "TIME", .help = "End at this time (a day later)"},
                  {.name = "duration", .value = "DURATION", .help = "How long each run takes (0)"},
                  INPUTS_FORMAT_FLAG),
    .least = 1,
    .most = CMD_ANY,
    .operand = OPERAND_PATH,
    .run = run_simulate,
};
