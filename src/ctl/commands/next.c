/* aectl next. */
#include "base/mem.h"
#include "ctl/commands/cmd.h"
#include "ctl/view/times.h"
#include "job/value.h"
#include "schedule/lint.h"
#include "schedule/timespec.h"
#include "schedule/words.h"
#include "sys/places.h"

#define DEFAULT_SLOTS 5
#define MAX_SLOTS 1000000
#define SLOTS_PER_REQUEST 1000

struct slot_listing {
    struct ctl *ctl;
    const struct zone *zone;
    struct wall from;
    int64_t wanted, printed;
};

static void print_slot(struct slot_listing *listing, struct wall slot)
{
    struct ctl *ctl = listing->ctl;

    if (ctl->json)
        buf_printf(&ctl->console.out, "%s\"%s\"", listing->printed ? ", " : "[",
                   zone_rfc3339(listing->zone, slot).text);
    else if (ctl_flag(ctl, "from"))
        buf_printf(&ctl->console.out, "  %s\n", times_full(listing->zone, slot).text);
    else
        buf_printf(&ctl->console.out, "  %s  %s\n", times_full(listing->zone, slot).text,
                   times_relative(slot, ctl->now).text);
    listing->printed++;
    console_spill(&ctl->console);
}

static void print_words(struct ctl *ctl, const struct schedule *schedule)
{
    struct buf words = {0};

    words_describe(&words, schedule);
    if (!ctl->json)
        console_sentence(&ctl->console, "%s", buf_str(&words));
    buf_destroy(&words);
}

static bool next_of_spec(struct slot_listing *listing, const char *spec)
{
    struct ctl *ctl = listing->ctl;
    struct schedule schedule;

    schedule_init(&schedule, listing->zone);
    schedule.kind = SCHEDULE_ONCE;
    if (!timespec_parse_future(spec, listing->zone, listing->from, &schedule.at, &ctl->err))
        return false;
    print_words(ctl, &schedule);
    print_slot(listing, schedule.at);
    return true;
}

static void tell_lint(void *console, enum lint_kind kind, const char *message)
{
    (void)kind;
    console_note(console, "warning: %s", message);
}

static bool next_of_expression(struct slot_listing *listing, const char *expression)
{
    struct ctl *ctl = listing->ctl;
    struct schedule schedule;
    struct wall slot = listing->from;

    schedule_init(&schedule, listing->zone);
    if (!schedule_add(&schedule, expression, places_host_seed(), &ctl->err))
        return false;
    lint_expression(expression, tell_lint, &ctl->console);
    print_words(ctl, &schedule);
    while (listing->printed < listing->wanted && schedule_next(&schedule, slot, &slot))
        print_slot(listing, slot);
    return true;
}

static bool describe_job(struct slot_listing *listing, const char *name)
{
    struct ctl *ctl = listing->ctl;
    const struct reply *job = client_call(&ctl->client, COMMAND_JOB_SHOW, name);
    struct error unknown;

    if (!job)
        return error_set(&ctl->err,
                         "%s (\"%.60s\" is not a cron expression, so it was taken for a job)",
                         ctl->err.text, name);
    const struct zone *zone = zones_get(ctl->zones, reply_member(job, "timezone")->text, &unknown);
    if (zone && !ctl_flag(ctl, "tz"))
        listing->zone = zone;
    if (!ctl->json)
        console_sentence(&ctl->console, "%s", reply_member(job, "words")->text);
    if (strcmp(reply_member(job, "state")->text, "paused") == 0)
        console_note(&ctl->console, "warning: %s is paused or not enabled", name);
    return true;
}

static bool next_of_job(struct slot_listing *listing, const char *name)
{
    struct ctl *ctl = listing->ctl;
    struct wall slot = listing->from;

    if (!describe_job(listing, name))
        return false;
    for (bool more = true; more && listing->printed < listing->wanted;) {
        struct ctl_request query = query_start(COMMAND_JOB_NEXT);
        query_add(&query, name);
        query_add_option(&query, "SINCE", zone_rfc3339(listing->zone, slot).text);
        query_add(&query, "COUNT");
        query_add_number(&query, MIN(listing->wanted - listing->printed, SLOTS_PER_REQUEST));
        const struct reply *slots = client_ask(&ctl->client, &query);
        if (!slots)
            return false;
        REPLY_EACH (item, slots)
            print_slot(listing, slot = ctl_parse_instant(ctl, item->text));
        more = slots->count == SLOTS_PER_REQUEST;
    }
    return true;
}

/* An expression has spaces or starts with "@", and a name has neither. */
static bool next_of_words(struct slot_listing *listing)
{
    const struct args *args = &listing->ctl->args;
    char *text = args_join(args, args->count);
    struct error not_a_name;
    bool is_job = !strpbrk(text, " \t*") && value_check_name(basename(text), &not_a_name);
    bool ok = is_job ? next_of_job(listing, text) : next_of_expression(listing, text);

    if (!ok && args->count > 1)
        error_format(&listing->ctl->err, 0, "%s; put quotes around the expression",
                     listing->ctl->err.text);
    free(text);
    return ok;
}

static bool run_next(struct ctl *ctl)
{
    struct slot_listing listing = {.ctl = ctl, .from = ctl->now, .wanted = DEFAULT_SLOTS};
    const char *spec = ctl_flag(ctl, "at");

    if (spec && ctl->args.count > 0)
        return ctl_misuse(ctl, "unexpected argument \"%.60s\"; put quotes around the value of --at",
                          ctl->args.words[0]);
    if (!spec && ctl->args.count == 0)
        return ctl_misuse(ctl, "give a cron expression, a job or --at SPEC");
    if (!ctl_number_flag(ctl, "count", MAX_SLOTS, &listing.wanted) ||
        !(listing.zone = zones_get(ctl->zones, ctl_flag(ctl, "tz"), &ctl->err)) ||
        !ctl_time_flag(ctl, "from", listing.zone, &listing.from) ||
        !(spec ? next_of_spec(&listing, spec) : next_of_words(&listing)))
        return false;
    if (ctl->json)
        buf_add_str(&ctl->console.out, listing.printed ? "]\n" : "[]\n");
    else if (listing.printed == 0)
        console_line(&ctl->console, "  no slots");
    return true;
}

const struct cmd cmd_next = {
    .name = "next",
    .usage =
        "[--from TIME] [--tz ZONE] [-n N] [--] EXPRESSION|JOB\n[--from TIME] [--tz ZONE] --at SPEC",
    .summary = "Describe a schedule, and print its next slots",
    .details =
        "The daemon is needed only when the argument is a job. A job's times include its jitter.",
    .example = "aectl next '30 2 * * mon-fri' --tz Europe/Berlin\naectl next --at 'teatime "
               "tomorrow'\naectl next backup -n 10",
    .flags = CMD_FLAGS(
        {.name = "count", .letter = 'n', .value = "N", .help = "How many slots (5)"},
        {.name = "from", .value = "TIME", .help = "Slots strictly after this time (now)"},
        {.name = "tz", .value = "ZONE", .help = "The zone of the expression and the times (yours)"},
        {.name = "at",
         .value = "SPEC",
         .help = "Print the time that \"aectl at SPEC\" would choose"}),
    .most = CMD_ANY,
    .operand = OPERAND_JOB,
    .run = run_next,
};
