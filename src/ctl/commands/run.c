/* aectl run and logs. */
#include "base/mem.h"
#include "base/text.h"
#include "ctl/client/pager.h"
#include "ctl/commands/cmd.h"
#include "ctl/common/jobview.h"
#include "ctl/common/selector.h"
#include "ctl/common/waiter.h"
#include "ctl/view/tojson.h"
#include "job/result.h"
#include "sys/clock.h"

#define PROGRESS_EVERY_MS 1000
#define EXIT_SIGNALLED 128

/* The state of copying one run's output to standard output. */
struct output_copy {
    struct ctl *ctl;
    int64_t id, offset;
    bool follow;     /* until the run is over, and through restarts of the daemon */
    struct buf held; /* all the output for JSON; else an incomplete UTF-8 character */
};

static const struct reply *ask(struct output_copy *copy, enum command_id command)
{
    struct ctl_client *client = &copy->ctl->client;
    struct ctl_request query = query_start(command);

    query_add_number(&query, copy->id);
    if (command == COMMAND_RUN_OUTPUT) {
        query_add(&query, "OFFSET");
        query_add_number(&query, copy->offset);
    }
    bool waits = command == COMMAND_RUN_OUTPUT && copy->follow;
    if (waits)
        query_add(&query, "WAIT");
    client_send(client, &query);
    /* The daemon replies when there is output. The timeout only redraws the progress line. */
    int timeout_ms = console_shows_progress() ? PROGRESS_EVERY_MS : CLIENT_NO_TIMEOUT;
    while (waits && !client_wait(client, timeout_ms)) {
        int64_t waited_ms = clock_wall().ms - copy->ctl->now.ms;
        console_progress(&copy->ctl->console, "Following run %lld for %s; Ctrl-C leaves it running",
                         (long long)copy->id,
                         duration_rough(MAX(waited_ms, 0) / SECOND_MS * SECOND_MS).text);
    }
    return client_receive(client);
}

static const struct reply *ask_across_restarts(struct output_copy *copy, enum command_id command)
{
    const struct reply *reply;

    while (!(reply = ask(copy, command)) && copy->follow && client_reconnect(&copy->ctl->client))
        continue;
    return reply;
}

/* How many bytes at the end may be the start of a UTF-8 character that the next piece completes. */
static size_t unfinished_size(const struct buf *text)
{
    for (size_t size = 1; size <= MIN(text->len, 3); size++) {
        const char *start = text->data + text->len - size;
        if ((*start & 0xc0) != 0x80)
            return text_char_size(start, size) ? 0 : size;
    }
    return 0;
}

static void pass_on(struct output_copy *copy, const struct reply *data, bool last)
{
    struct console *console = &copy->ctl->console;

    if (!copy->ctl->json || copy->held.len < FIELD_OUTPUT_MAX)
        buf_add(&copy->held, data->text, data->size);
    if (copy->ctl->json)
        return;
    size_t size =
        copy->held.len - (console->style.terminal && !last ? unfinished_size(&copy->held) : 0);
    console_data(console, buf_str(&copy->held), size);
    buf_consume(&copy->held, size);
}

/* Copy the output, and then fetch the run's history entry. */
static const struct reply *copy_output(struct output_copy *copy)
{
    struct console *console = &copy->ctl->console;

    for (bool last = false; !last;) {
        const struct reply *piece = ask_across_restarts(copy, COMMAND_RUN_OUTPUT);
        if (!piece)
            return NULL;
        const struct reply *data = reply_member(piece, "data");
        int64_t offset = reply_member(piece, "offset")->number;
        if (offset > copy->offset && data->size == 0)
            console_note(console,
                         "%lld bytes of output were not kept, because of max_output, "
                         "history.max_size or a full disk",
                         (long long)(offset - copy->offset));
        else if (offset > copy->offset)
            console_note(
                console,
                "%lld bytes of output were dropped here, because of max_output or a full disk",
                (long long)(offset - copy->offset));
        copy->offset = MAX(copy->offset, offset + (int64_t)data->size);
        last = reply_member(piece, "done")->number || (data->size == 0 && !copy->follow);
        pass_on(copy, data, last);
        if (!console_flush(console))
            return NULL;
    }
    return ask_across_restarts(copy, COMMAND_RUN_INFO);
}

static enum result result_of(const struct reply *entry)
{
    return result_find(reply_member(entry, "result")->text);
}

static void report_result(struct ctl *ctl, const struct reply *entry, const char *suffix)
{
    struct buf detail = {0};

    jobview_add_cause(&detail, entry);
    console_note(&ctl->console, "run %lld of %s: %s%s%s%s",
                 (long long)reply_member(entry, "id")->number, reply_member(entry, "job")->text,
                 reply_member(entry, "result")->text, detail.len ? ", " : "", buf_str(&detail),
                 suffix);
    buf_destroy(&detail);
}

/* Print a run's output, and with `follow` the output of its retries too. Gives the history entry
 * of the last attempt. */
static const struct reply *print_run(struct ctl *ctl, int64_t id, bool follow)
{
    struct output_copy copy = {.ctl = ctl, .id = id, .follow = follow};
    const struct reply *entry;

    while ((entry = copy_output(&copy)) && follow && reply_member(entry, "retry_id")->number) {
        report_result(ctl, entry, "; waiting for the next attempt");
        copy.id = reply_member(entry, "retry_id")->number;
        copy.offset = 0;
        buf_clear(&copy.held);
    }
    if (entry && ctl->json) {
        json_t *object = tojson_reply(entry);
        json_object_set_new(object, "output", json_of_bytes(buf_str(&copy.held), copy.held.len));
        tojson_print(&ctl->console.out, object);
    }
    buf_destroy(&copy.held);
    return entry;
}

static int exit_status_of(const struct reply *entry)
{
    int64_t signal = reply_member(entry, "signal")->number,
            code = reply_member(entry, "exit_code")->number;

    if (result_of(entry) == RESULT_TIMEOUT)
        return EXIT_TIMEOUT;
    if (signal > 0)
        return EXIT_SIGNALLED + (int)signal;
    return code > 0 ? (int)code : EXIT_FAILED;
}

static bool report_start(struct ctl *ctl, int64_t id)
{
    const struct reply *entry = ask(&(struct output_copy){.ctl = ctl, .id = id}, COMMAND_RUN_INFO);

    if (!entry)
        return false;
    if (ctl->json)
        ctl_print_json(ctl, entry);
    if (result_of(entry) == RESULT_SKIPPED || result_of(entry) == RESULT_ERROR) {
        report_result(ctl, entry, "");
        return ctl_fail_quietly(ctl, EXIT_FAILED);
    }
    const char *job = reply_member(entry, "job")->text;
    if (!ctl->json && result_of(entry) == RESULT_WAITING)
        console_sentence(&ctl->console, "Run %lld of %s is waiting. To see why: aectl why %s",
                         (long long)id, job, job);
    else if (!ctl->json)
        console_sentence(&ctl->console, "Started run %lld of %s. To follow it: aectl logs -f %s",
                         (long long)id, job, job);
    return true;
}

/* Report the start of a run that was asked for, or with --wait follow it to its end. */
static bool report_run(struct ctl *ctl, const char *run)
{
    int64_t id = strtoll(run, NULL, 10);

    if (!ctl_flag(ctl, "wait"))
        return report_start(ctl, id);
    const struct reply *entry = print_run(ctl, id, true);
    if (!entry || result_of(entry) == RESULT_OK)
        return entry;
    report_result(ctl, entry, "");
    return ctl_fail_quietly(ctl, exit_status_of(entry));
}

static void ask_for_run(struct ctl *ctl, const char *job, struct wall slot)
{
    struct ctl_request query = query_start(COMMAND_JOB_RUN);

    query_add(&query, job);
    if (ctl_flag(ctl, "slot"))
        query_add_option(&query, "SLOT", zone_rfc3339(ctl_zone(ctl), slot).text);
    for (size_t i = 0; i < ctl->args.given_count; i++) {
        if (strcmp(ctl->args.given[i].flag->name, "env") == 0)
            query_add_option(&query, "ENV", ctl->args.given[i].value);
    }
    if (ctl_flag(ctl, "only"))
        query_add(&query, "ONLY");
    client_send(&ctl->client, &query);
}

/* All the requests are sent before any reply is awaited, so that they share a commit. */
static bool start_runs(struct ctl *ctl, const struct sorted *jobs, struct sorted *runs)
{
    struct wall slot = {0};
    bool ok = ctl_time_flag(ctl, "slot", ctl_zone(ctl), &slot);

    for (size_t i = 0; ok && i < jobs->count; i++)
        ask_for_run(ctl, jobs->keys[i], slot);
    for (size_t i = 0; ok && i < jobs->count; i++) {
        const struct reply *id = client_receive(&ctl->client);
        char *text = id ? mem_printf("%lld", (long long)id->number) : NULL;
        if (text)
            sorted_add(runs, text, "", 0);
        free(text);
        ok = id || ctl_carry_on(ctl);
    }
    return ok;
}

static bool run_run(struct ctl *ctl)
{
    struct sorted jobs = {0}, runs = {0};
    bool ok = selector_resolve(ctl, &jobs) && start_runs(ctl, &jobs, &runs) &&
              selector_each_of(ctl, &runs, "", report_run);

    sorted_destroy(&jobs);
    sorted_destroy(&runs);
    return ok;
}

const struct cmd cmd_run = {
    .name = "run",
    .usage = "SELECTOR [--slot TIME] [--env K=V]... [--only] [--wait]",
    .summary = "Run a job now, exactly as its schedule would",
    .details = "Its overlap rule, lock, conditions and retries all apply.",
    .example = "aectl run backup --wait\naectl run extract --slot '2031-03-01 01:00' --env FULL=1",
    .flags = CMD_FLAGS(
        {.name = "slot", .value = "TIME", .help = "Run for this slot, and wait for the job's turn"},
        {.name = "env", .value = "K=V", .help = "Set a variable for this run; may be repeated"},
        {.name = "only", .help = "Do not run the steps that follow the job"},
        {.name = "wait",
         .letter = 'w',
         .help = "Print its output as it comes, and exit with its status"}),
    .most = CMD_ANY,
    .operand = OPERAND_JOB,
    .traits = CMD_SELECTS,
    .run = run_run,
};

static bool find_latest_run(struct ctl *ctl, const char *job, int64_t *id)
{
    struct pager pager = {
        .client = &ctl->client, .query = query_start(COMMAND_JOB_HISTORY), .limit = 1};

    query_add(&pager.query, job);
    query_add(&pager.query, "STARTED");
    for (const struct reply *entry; (entry = pager_next(&pager));)
        *id = reply_member(entry, "id")->number;
    return pager_finish(&pager) &&
           (*id || error_set(&ctl->err, "%s has not run yet; \"aectl why %s\" says when it will",
                             job, job));
}

static bool is_run_of(struct ctl *ctl, const char *job, int64_t id)
{
    const struct reply *entry = ask(&(struct output_copy){.ctl = ctl, .id = id}, COMMAND_RUN_INFO);

    if (!entry)
        return false;
    const char *actual = reply_member(entry, "job")->text;
    return strcmp(basename(actual), basename(job)) == 0 ||
           error_set(&ctl->err, "run %lld belongs to %s, not to %s", (long long)id, actual, job);
}

static bool print_log(struct ctl *ctl, int64_t id)
{
    const struct reply *entry =
        print_run(ctl, id, ctl_flag(ctl, "follow") && !ctl->client.inspector);

    if (entry && !ctl->json && reply_member(entry, "output_bytes")->number == 0 &&
        (ctl->console.style.terminal || reply_member(entry, "reason")->size > 0))
        report_result(ctl, entry, "; no output");
    return entry;
}

static bool has_left_queue(void *context, size_t index, const struct reply *progress)
{
    (void)context, (void)index;
    return strcmp(reply_member(progress, "state")->text, "waiting") != 0;
}

/* With --follow, wait for a run or a one-shot that has not started. */
static bool await_start(struct ctl *ctl, const char *job)
{
    if (!ctl_flag(ctl, "follow") || ctl->client.inspector)
        return true;
    const struct reply *progress = client_call(&ctl->client, COMMAND_JOB_PROGRESS, job);
    if (!progress || has_left_queue(NULL, 0, progress))
        return progress;
    console_note(&ctl->console, "waiting for %s to start", job);
    return waiter_run(&(struct waiter){.ctl = ctl,
                                       .jobs = (char *[]){(char *)job},
                                       .count = 1,
                                       .timeout_ms = CLIENT_NO_TIMEOUT,
                                       .is_over = has_left_queue});
}

static bool print_latest_log(struct ctl *ctl, const char *job)
{
    int64_t id = 0;

    if (!await_start(ctl, job) || !find_latest_run(ctl, job, &id))
        return false;
    if (!ctl->json && !selector_is_one_name(ctl))
        console_line(&ctl->console, "==> %s <==", job);
    return print_log(ctl, id);
}

static bool run_logs(struct ctl *ctl)
{
    bool selects = !selector_is_empty(ctl) || ctl_flag(ctl, "all");
    int64_t id = 0;

    if (ctl_flag(ctl, "grep") || ctl_flag(ctl, "since") || ctl_flag(ctl, "until"))
        return cmd_hand_over(ctl, &cmd_logs, "aecron-search");
    if (ctl_flag(ctl, "ignore-case") || ctl_flag(ctl, "failed"))
        return ctl_misuse(ctl, "-i and --failed go with a search; add --grep or --since");
    if (!ctl_number_flag(ctl, "run", INT64_MAX, &id))
        return false;
    if (!selects && !id)
        return ctl_misuse(ctl, "name a job, or give --run ID");
    if (selects && id && !selector_is_one_name(ctl))
        return ctl_misuse(ctl, "--run goes with the name of one job, or with none");
    if (!ctl_check_history(ctl))
        return false;
    if (!id)
        return selector_each(ctl, "\n", print_latest_log);
    return (!selects || is_run_of(ctl, ctl->args.words[0], id)) && print_log(ctl, id);
}

const struct cmd cmd_logs = {
    .name = "logs",
    .usage = "SELECTOR [-f]\n--run ID [-f]\n"
             "[SELECTOR] [--grep REGEX] [--since TIME] [--until TIME]",
    .summary = "Print the output of a job's latest run, or search that of all runs",
    .details =
        "The bytes are exact in a pipe or a file. On a terminal, control characters are escaped.",
    .example = "aectl logs backup -f\naectl logs --run 1042 >backup.log\n"
               "aectl logs --grep 'timed? ?out' --since 2h",
    .flags = CMD_FLAGS(
        {.name = "run", .value = "ID", .help = "The run with this ID in the history"},
        {.name = "follow",
         .letter = 'f',
         .help = "Wait for a queued run, and follow it until it and its retries end"},
        {.name = "grep", .value = "REGEX", .help = "Print the matching lines of all runs"},
        {.name = "ignore-case", .letter = 'i', .help = "Let --grep match either case"},
        {.name = "since", .value = "TIME", .help = "Search the runs from this time on"},
        {.name = "until", .value = "TIME", .help = "Search the runs up to this time"},
        {.name = "failed", .help = "Search only runs that failed in any way"}),
    .most = CMD_ANY,
    .operand = OPERAND_JOB,
    .traits = CMD_OFFLINE | CMD_SELECTS,
    .run = run_logs,
};
