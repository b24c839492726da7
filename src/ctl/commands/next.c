/* aectl next. */
#include "base/mem.h"
#include "base/text.h"
#include "ctl/commands/cmd.h"
#include "ctl/common/selector.h"
#include "ctl/view/times.h"
#include "ctl/view/tojson.h"
#include "job/value.h"
#include "schedule/lint.h"
#include "schedule/oncalendar.h"
#include "schedule/timespec.h"
#include "schedule/words.h"
#include "sys/places.h"

#define DEFAULT_SLOTS 5
#define CRON_MIN_WORDS 5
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
    if (oncalendar_is_likely(expression)) {
        if (!schedule_add_event(&schedule, expression, ctl->zones, &ctl->err))
            return false;
    } else {
        if (!schedule_add(&schedule, expression, places_host_seed(), &ctl->err))
            return false;
        lint_expression(expression, tell_lint, &ctl->console);
    }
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

static bool begin_listing(struct ctl *ctl, struct slot_listing *listing)
{
    *listing = (struct slot_listing){.ctl = ctl, .from = ctl->now, .wanted = DEFAULT_SLOTS};
    return ctl_number_flag(ctl, "count", MAX_SLOTS, &listing->wanted) &&
           (listing->zone = zones_get(ctl->zones, ctl_flag(ctl, "tz"), &ctl->err)) &&
           ctl_time_flag(ctl, "from", listing->zone, &listing->from);
}

static bool end_listing(const struct slot_listing *listing)
{
    struct ctl *ctl = listing->ctl;

    if (ctl->json)
        buf_add_str(&ctl->console.out, listing->printed ? "]\n" : "[]\n");
    else if (listing->printed == 0)
        console_line(&ctl->console, "  no slots");
    return true;
}

static bool list_job(struct ctl *ctl, const char *name)
{
    struct slot_listing listing;

    return begin_listing(ctl, &listing) && next_of_job(&listing, name) && end_listing(&listing);
}

static bool list_one_of_several(struct ctl *ctl, const char *name)
{
    if (!ctl->json) {
        console_line(&ctl->console, "%s:", name);
        return list_job(ctl, name);
    }
    buf_add_str(&ctl->console.out, "{\"job\": ");
    tojson_add(&ctl->console.out, json_of_text(name));
    buf_add_str(&ctl->console.out, ", \"next\": ");
    bool ok = list_job(ctl, name);
    buf_add_str(&ctl->console.out, ok ? "}" : "null}");
    return ok;
}

/* "daily" and "12-25" could be names too, and are taken so if there is such a job. */
static bool is_event(struct ctl *ctl, const char *word)
{
    struct error ignored;
    struct cron cron;

    if (strchr(word, ':'))
        return true;
    if (!oncalendar_parse(&cron, word, NULL, &ignored) || !oncalendar_is_likely(word))
        return false;
    return !value_check_name(word, &ignored) || !client_call(&ctl->client, COMMAND_JOB_SHOW, word);
}

/* An expression has spaces or starts with "@", and a name or a glob has neither. Several words are
 * an expression with no quotes around it if the first may be a minute, or if there are so many that
 * the shell may have put file names in place of its stars. */
static bool names_jobs(struct ctl *ctl)
{
    const char *first = ctl->args.count ? ctl->args.words[0] : "";

    if (selector_has_labels(ctl) || ctl_flag(ctl, "all"))
        return true;
    bool may_be_minute = !first[strspn(first, "0123456789*/,-~H()")];
    bool is_only_minute = may_be_minute && (strpbrk(first, ",~(") ||
                                            (text_starts_with(first, "*/") && first[2] != '*'));
    if (ctl->args.count >= CRON_MIN_WORDS || (ctl->args.count > 1 && may_be_minute) ||
        is_only_minute)
        return false;
    if (ctl->args.count > 1 && strchr(ctl->args.words[ctl->args.count - 1], ':'))
        return false;
    return *first && *first != '@' && !strpbrk(first, " \t") && !is_event(ctl, first);
}

static bool next_of_words(struct slot_listing *listing)
{
    const struct args *args = &listing->ctl->args;
    char *text = args_join(args, args->count);
    bool ok = next_of_expression(listing, text);

    if (!ok && args->count > 1)
        error_format(&listing->ctl->err, 0, "%s; put quotes around the expression",
                     listing->ctl->err.text);
    free(text);
    return ok;
}

static bool run_next(struct ctl *ctl)
{
    const char *spec = ctl_flag(ctl, "at");
    struct slot_listing listing;

    if (spec && ctl->args.count > 0)
        return ctl_misuse(ctl, "unexpected argument \"%.60s\"; put quotes around the value of --at",
                          ctl->args.words[0]);
    if (!begin_listing(ctl, &listing))
        return false;
    if (!spec && names_jobs(ctl))
        return selector_each(ctl, "\n", selector_is_one_name(ctl) ? list_job : list_one_of_several);
    if (!spec && ctl->args.count == 0)
        return ctl_misuse(ctl, "give a cron expression, a calendar event, a job or --at SPEC");
    return (spec ? next_of_spec(&listing, spec) : next_of_words(&listing)) && end_listing(&listing);
}

const struct cmd cmd_next = {
    .name = "next",
    .usage = "[--from TIME] [--tz ZONE] [-n N] [--] EXPRESSION|SELECTOR\n[--from TIME] [--tz ZONE] "
             "--at SPEC",
    .summary = "Describe a schedule, and print its next slots",
    .details = "An expression is cron's, or a calendar event of systemd.time(7). The daemon is "
               "needed only when the argument is a job. A job's times include its "
               "jitter, and allow for the windows that will pause it.",
    .example = "aectl next '30 2 * * mon-fri' --tz Europe/Berlin\naectl next 'Mon..Fri "
               "09:00'\naectl next --at 'teatime "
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
    .traits = CMD_SELECTS,
    .run = run_next,
};
