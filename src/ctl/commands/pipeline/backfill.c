/* aectl backfill. */
#include <poll.h>

#include "base/mem.h"
#include "ctl/client/pager.h"
#include "ctl/commands/cmd.h"
#include "ctl/view/tojson.h"

/* Above this many slots, the user is asked first. */
#define UNASKED_SLOTS 1000

#define POLL_MIN_MS 10
#define POLL_MAX_MS 500
#define BAR_CELLS 30

static int64_t number_of(const struct reply *backfill, const char *key)
{
    return reply_member(backfill, key)->number;
}

static bool is_in_state(const struct reply *backfill, const char *state)
{
    return strcmp(reply_member(backfill, "state")->text, state) == 0;
}

static bool is_over(const struct reply *backfill)
{
    return !is_in_state(backfill, "running") && number_of(backfill, "running") == 0;
}

static int64_t slots_done(const struct reply *backfill)
{
    return number_of(backfill, "succeeded") + number_of(backfill, "failed") +
           number_of(backfill, "passed_over");
}

static void describe_progress(struct buf *out, const struct reply *backfill)
{
    const struct reply *obstacle = reply_member(backfill, "waiting_for");
    int64_t slots = number_of(backfill, "slots");

    buf_printf(out, "%lld of %lld slot%s", (long long)slots_done(backfill), (long long)slots,
               style_plural(slots));
    if (number_of(backfill, "failed"))
        buf_printf(out, ", %lld failed", (long long)number_of(backfill, "failed"));
    if (number_of(backfill, "passed_over"))
        buf_printf(out, ", %lld needed no run", (long long)number_of(backfill, "passed_over"));
    if (obstacle->size > 0)
        buf_printf(out, "; %s", obstacle->text);
}

static void show_bar(struct ctl *ctl, const struct reply *backfill)
{
    int64_t filled = slots_done(backfill) * BAR_CELLS / MAX(number_of(backfill, "slots"), 1);
    struct buf line = {0};

    buf_add_char(&line, '[');
    for (int cell = 0; cell < BAR_CELLS; cell++)
        buf_add_char(&line, cell < filled ? '#' : '-');
    buf_add_str(&line, "] ");
    describe_progress(&line, backfill);
    console_progress(&ctl->console, "%s", buf_str(&line));
    buf_destroy(&line);
}

/* Gives the backfill as it ended. */
static const struct reply *await_end(struct ctl *ctl, const char *job, const struct reply *backfill)
{
    int64_t id = number_of(backfill, "id");

    for (int wait_ms = POLL_MIN_MS; !is_over(backfill); wait_ms = MIN(2 * wait_ms, POLL_MAX_MS)) {
        show_bar(ctl, backfill);
        poll(NULL, 0, wait_ms);
        while (!(backfill = client_call(&ctl->client, COMMAND_BACKFILL_SHOW, job))) {
            if (!client_reconnect(&ctl->client))
                return NULL;
        }
        if (number_of(backfill, "id") != id) {
            error_format(&ctl->err, 0, "the backfill ended, and another has taken its place");
            return NULL;
        }
    }
    return backfill;
}

static void print_backfill(struct ctl *ctl, const struct reply *backfill)
{
    const char *job = reply_member(backfill, "job")->text;
    struct buf progress = {0};

    describe_progress(&progress, backfill);
    console_sentence(&ctl->console, "The backfill of %s is %s: %s.", job,
                     reply_member(backfill, "state")->text, buf_str(&progress));
    if (is_in_state(backfill, "running")) {
        console_line(&ctl->console, "To follow it: aectl backfill %s --wait", job);
    } else if (number_of(backfill, "failed")) {
        console_line(&ctl->console,
                     "To list the slots that are left: aectl backfill %s --from %s --until %s "
                     "--failed --dry-run",
                     job, reply_member(backfill, "from")->text,
                     reply_member(backfill, "until")->text);
        console_line(&ctl->console, "To see where one stopped: aectl pipeline %s --slot TIME", job);
    }
    buf_destroy(&progress);
}

static bool report(struct ctl *ctl, const char *job, const struct reply *backfill)
{
    bool waits = ctl_flag(ctl, "wait");

    if (!backfill || (waits && !(backfill = await_end(ctl, job, backfill))))
        return false;
    if (ctl->json)
        ctl_print_json(ctl, backfill);
    else
        print_backfill(ctl, backfill);
    bool has_failed = !is_in_state(backfill, "done") || number_of(backfill, "failed");
    return !waits || !has_failed || ctl_flag(ctl, "cancel") || ctl_fail_quietly(ctl, EXIT_FAILED);
}

struct backfill_span {
    struct wall from, until;
    int64_t parallel;
};

static struct ctl_request query_span(struct ctl *ctl, enum command_id command,
                                     const struct backfill_span *span)
{
    struct ctl_request query = query_start(command);

    query_add(&query, ctl->args.words[0]);
    query_add_option(&query, "FROM", zone_rfc3339(ctl_zone(ctl), span->from).text);
    query_add_option(&query, "UNTIL", zone_rfc3339(ctl_zone(ctl), span->until).text);
    if (ctl_flag(ctl, "failed"))
        query_add(&query, "FAILED");
    return query;
}

static bool list_slots(struct ctl *ctl, const struct backfill_span *span)
{
    struct pager pager = {.client = &ctl->client,
                          .query = query_span(ctl, COMMAND_BACKFILL_SLOTS, span)};
    size_t printed = 0;

    for (const struct reply *slot; (slot = pager_next(&pager)) && console_spill(&ctl->console);) {
        if (ctl->json) {
            tojson_item(&ctl->console.out, &printed);
            tojson_add(&ctl->console.out, tojson_reply(slot));
        } else {
            console_line(&ctl->console, "%s", slot->text);
        }
    }
    if (!pager_finish(&pager))
        return false;
    if (ctl->json)
        tojson_end(&ctl->console.out, printed);
    return true;
}

static const struct reply *ask_for_backfill(struct ctl *ctl, const struct backfill_span *span,
                                            bool is_confirmed)
{
    struct ctl_request query = query_span(ctl, COMMAND_BACKFILL_ADD, span);

    query_add(&query, "PARALLEL");
    query_add_number(&query, span->parallel);
    if (!is_confirmed) {
        query_add(&query, "COUNT");
        query_add_number(&query, UNASKED_SLOTS);
    }
    return client_ask(&ctl->client, &query);
}

static const struct reply *begin(struct ctl *ctl, const struct backfill_span *span)
{
    const struct reply *backfill = ask_for_backfill(ctl, span, ctl_flag(ctl, "yes"));

    if (backfill || !client_refused_as(&ctl->client, "CONFIRM"))
        return backfill;
    console_note(&ctl->console, "%s", ctl->err.text);
    if (console_confirm(&ctl->console, "Backfill them?"))
        return ask_for_backfill(ctl, span, true);
    error_format(&ctl->err, 0, "nothing was started; --yes skips the question");
    return NULL;
}

static bool run_backfill(struct ctl *ctl)
{
    const char *job = ctl->args.words[0];
    struct backfill_span span = {.parallel = 1};
    bool begins = ctl_flag(ctl, "from") || ctl_flag(ctl, "until") || ctl_flag(ctl, "failed") ||
                  ctl_flag(ctl, "parallel") || ctl_flag(ctl, "dry-run");

    if (begins && ctl_flag(ctl, "cancel"))
        return ctl_misuse(ctl, "--cancel takes the name of the job, and no span");
    if (!begins) {
        enum command_id command =
            ctl_flag(ctl, "cancel") ? COMMAND_BACKFILL_CANCEL : COMMAND_BACKFILL_SHOW;
        return report(ctl, job, client_call(&ctl->client, command, job));
    }
    if (!ctl_flag(ctl, "from") || !ctl_flag(ctl, "until"))
        return ctl_misuse(ctl, "give the span with both --from and --until");
    if (!ctl_time_flag(ctl, "from", ctl_zone(ctl), &span.from) ||
        !ctl_time_flag(ctl, "until", ctl_zone(ctl), &span.until) ||
        !ctl_number_flag(ctl, "parallel", INT32_MAX, &span.parallel))
        return false;
    return ctl_flag(ctl, "dry-run") ? list_slots(ctl, &span) : report(ctl, job, begin(ctl, &span));
}

const struct cmd cmd_backfill = {
    .name = "backfill",
    .usage = "JOB --from TIME --until TIME [FLAGS]\nJOB [--wait | --cancel]",
    .summary = "Run a job's past slots, oldest first",
    .details = "Each slot goes through the steps that follow the job, and through any that they "
               "need and that has no success for it. With no span, it shows the job's backfill.",
    .example = "aectl backfill extract --from 2031-03-01 --until 2031-03-08 --wait",
    .flags = CMD_FLAGS(
        {.name = "from", .value = "TIME", .help = "The start of the span, which is included"},
        {.name = "until", .value = "TIME", .help = "Its end, which is included"},
        {.name = "failed",
         .help = "Only the slots that did not get through, from where they stopped"},
        {.name = "parallel", .value = "N", .help = "Run this many slots at once (1)"},
        {.name = "dry-run", .help = "Print the slots, and run nothing"},
        {.name = "yes", .letter = 'y', .help = "Do not ask about more than 1000 slots"},
        {.name = "wait", .letter = 'w', .help = "Show progress, and exit with 1 if a slot fails"},
        {.name = "cancel", .help = "Begin no further slot, and kill the backfill's runs"}),
    .least = 1,
    .most = 1,
    .operand = OPERAND_JOB,
    .run = run_backfill,
};
