/* at(1), atq(1), atrm(1) and batch(1). The output that scripts read is Debian's. */
#include <stdio.h>
#include <time.h>
#include <unistd.h>

#include "base/mem.h"
#include "base/order.h"
#include "base/text.h"
#include "ctl/client/pager.h"
#include "ctl/common/oneshot.h"
#include "ctl/compat/compat.h"
#include "job/job.h"
#include "job/value.h"
#include "schedule/timespec.h"

#define TIME_FORMAT "%a %b %e %T %Y"

static const char usage[] =
    "Usage: at [-V] [-q queue] [-f file] [-u user] [-mMv] timespec ...\n"
    "       at [-V] [-q queue] [-f file] [-u user] [-mMv] -t [[CC]YY]MMDDhhmm[.ss]\n"
    "       at -c job ...\n"
    "       atq [-V] [-q queue] [-o timeformat] [job ...]    (also at -l)\n"
    "       atrm [-V] job ...                                (also at -r, at -d)\n"
    "       batch [-q queue] [-f file] [-mM]                 (also at -b)\n";

struct at_command {
    struct ctl *ctl;
    int action; /* the flag of at(1) that selects the action, or 0 to submit */
    struct oneshot oneshot;
    const char *file, *touch_time, *time_format;
    bool show_time;
    char **operands;
    int operand_count;
};

struct at_job {
    int64_t number; /* first, for order_numbers() */
    time_t at;
    char queue;
    bool running;
    char *owner, *job;
};

struct at_queue {
    struct at_job *jobs; /* by number */
    size_t count;
};

/* Use libc's own zone here, since the user's format may include the zone's name. */
static void add_time(struct buf *out, const char *format, time_t seconds)
{
    char text[1024];
    struct tm parts;

    tzset();
    buf_add(out, text,
            localtime_r(&seconds, &parts) ? strftime(text, sizeof(text), format, &parts) : 0);
}

static void tell_time(struct ctl *ctl, const char *lead, struct wall instant)
{
    struct buf text = {0};

    add_time(&text, TIME_FORMAT, (time_t)(instant.ms / SECOND_MS));
    console_aside(&ctl->console, "%s%s", lead, buf_str(&text));
    buf_destroy(&text);
}

static bool read_time(struct at_command *at)
{
    struct ctl *ctl = at->ctl;
    struct args words = {.words = (const char **)at->operands};

    if (at->touch_time && at->operand_count > 0)
        return error_set(&ctl->err, "Cannot give time twice.");
    if (at->touch_time)
        return timespec_parse_touch(at->touch_time, ctl_zone(ctl), ctl->now, &at->oneshot.at,
                                    &ctl->err) ||
               error_set(&ctl->err, "invalid date format: %s", ctl->err.text);
    char *spec = args_join(&words, (size_t)at->operand_count);
    bool ok = timespec_parse_future(!*spec && at->action == 'b' ? "now" : spec, ctl_zone(ctl),
                                    ctl->now, &at->oneshot.at, &ctl->err);
    free(spec);
    if (ok)
        return true;
    console_note(&ctl->console, "%s", ctl->err.text);
    console_aside(&ctl->console, "Garbled time");
    return ctl_fail_quietly(ctl, EXIT_FAILED);
}

static bool submit(struct at_command *at)
{
    struct ctl *ctl = at->ctl;
    struct draft draft = {0};
    int64_t number;

    if (!at->oneshot.queue)
        at->oneshot.queue = at->action == 'b' ? 'b' : 'a';
    /* Find out that there is no daemon before the user has typed a script. */
    if (!read_time(at) || (isatty(STDIN_FILENO) && !client_call(&ctl->client, COMMAND_PING, NULL)))
        return false;
    client_close(&ctl->client);
    if (at->show_time)
        tell_time(ctl, "", at->oneshot.at);
    console_aside(&ctl->console, "warning: commands will be executed using /bin/sh");
    bool ok = oneshot_describe(ctl, &at->oneshot, &draft) && oneshot_capture(&draft, &ctl->err) &&
              oneshot_read_script(ctl, at->file, &draft) &&
              oneshot_submit(ctl, "", draft_def(&draft), &number);
    if (ok) {
        char *lead = mem_printf("job %lld at ", (long long)number);
        tell_time(ctl, lead, at->oneshot.at);
        free(lead);
    }
    draft_destroy(&draft);
    return ok;
}

static bool fetch_queue(struct ctl *ctl, struct at_queue *queue)
{
    struct pager pager = {.client = &ctl->client, .query = query_start(COMMAND_AT_LIST)};

    for (const struct reply *item; (item = pager_next(&pager));) {
        *ARRAY_PUSH(queue->jobs, queue->count) = (struct at_job){
            .number = reply_item(item, 0)->number,
            .at = (time_t)reply_item(item, 1)->number,
            .queue = reply_item(item, 2)->text[0],
            .owner = mem_strdup(reply_item(item, 3)->text),
            .running = reply_item(item, 4)->number,
            .job = mem_strdup(reply_item(item, 5)->text),
        };
    }
    if (queue->jobs)
        qsort(queue->jobs, queue->count, sizeof(*queue->jobs), order_numbers);
    return pager_finish(&pager);
}

static const struct at_job *find_job(const struct at_queue *queue, const char *operand,
                                     struct error *err)
{
    struct at_job key;

    if (!queue->jobs || !number_parse(operand, 0, INT64_MAX, &key.number, err))
        return NULL;
    return bsearch(&key, queue->jobs, queue->count, sizeof(key), order_numbers);
}

static bool list_job(const struct at_command *at, const struct at_job *job)
{
    struct buf *out = &at->ctl->console.out;
    char queue = job->running ? '=' : job->queue;

    if (at->oneshot.queue && at->oneshot.queue != queue)
        return true;
    buf_printf(out, "%lld\t", (long long)job->number);
    add_time(out, at->time_format, job->at);
    buf_printf(out, " %c ", queue);
    text_escape_line(out, job->owner, strlen(job->owner));
    buf_add_char(out, '\n');
    return true;
}

static bool remove_job(const struct at_command *at, const struct at_job *job)
{
    if (job->running)
        console_aside(&at->ctl->console, "Warning: deleting running job");
    return client_call(&at->ctl->client, COMMAND_JOB_DEL, job->job);
}

static void write_script(struct buf *out, const struct job *job)
{
    buf_printf(out, "#!/bin/sh\numask %o\n", (unsigned)job->umask);
    VALUES_EACH (pair, job->env) {
        int size = (int)strcspn(pair, "=");
        buf_printf(out, "%.*s=", size, pair);
        text_shell_quote(out, pair + size + 1);
        buf_printf(out, "; export %.*s\n", size, pair);
    }
    if (job->workdir) {
        buf_add_str(out, "cd ");
        text_shell_quote(out, job->workdir);
        buf_add_str(out, " || exit 1\n");
    }
    job_command_text(out, job);
    if (out->data[out->len - 1] != '\n')
        buf_add_char(out, '\n');
}

static bool print_job(const struct at_command *at, const struct at_job *pending)
{
    const struct reply *definition =
        client_call(&at->ctl->client, COMMAND_JOB_EXPORT, pending->job);
    struct draft draft = {0};
    struct buf script = {0};
    struct job job;

    if (!definition)
        return false;
    job_unpack(&job, client_definition(definition, &draft));
    write_script(&script, &job);
    console_data(&at->ctl->console, script.data, script.len);
    buf_destroy(&script);
    draft_destroy(&draft);
    return true;
}

/* Act on each job that is named, or on all if none is. */
static bool visit(const struct at_command *at,
                  bool (*act)(const struct at_command *at, const struct at_job *job))
{
    struct ctl *ctl = at->ctl;
    struct at_queue queue = {0};
    bool ok = fetch_queue(ctl, &queue);

    for (size_t i = 0; ok && at->operand_count == 0 && i < queue.count; i++)
        ok = act(at, &queue.jobs[i]);
    for (int i = 0; ok && i < at->operand_count; i++) {
        const struct at_job *job = find_job(&queue, at->operands[i], &ctl->err);
        if (job) {
            ok = act(at, job) || ctl_carry_on(ctl);
        } else if (act != list_job) {
            console_aside(&ctl->console, "Cannot find jobid %s", at->operands[i]);
            ctl->status = EXIT_FAILED;
        }
    }
    for (size_t i = 0; i < queue.count; i++) {
        free(queue.jobs[i].owner);
        free(queue.jobs[i].job);
    }
    free(queue.jobs);
    return ok;
}

static bool print_usage(struct ctl *ctl, int status)
{
    fputs(usage, stderr);
    return ctl_fail_quietly(ctl, status);
}

static bool read_flag(struct at_command *at, int flag)
{
    switch (flag) {
    case 'q':
        at->oneshot.queue = optarg[0];
        return strcmp(optarg, "=") == 0 || value_check_queue(optarg, &at->ctl->err);
    case 'f':
        at->file = optarg;
        return true;
    case 't':
        at->touch_time = optarg;
        return true;
    case 'o':
        at->time_format = optarg;
        return true;
    case 'u':
        at->oneshot.mail_to = optarg;
        return true;
    case 'm':
    case 'M':
        at->oneshot.mail = flag == 'm' ? ONESHOT_MAIL_ALWAYS : ONESHOT_MAIL_NEVER;
        return true;
    case 'v':
        at->show_time = true;
        return true;
    default:
        at->action = flag == 'd' ? 'r' : flag;
        return flag != '?' || print_usage(at->ctl, EXIT_FAILED);
    }
}

bool compat_at(struct ctl *ctl, int argc, char **argv)
{
    struct at_command at = {
        .ctl = ctl, .oneshot.mail = ONESHOT_MAIL_OUTPUT, .time_format = TIME_FORMAT};
    const char *flags = "q:f:t:o:u:mMvblrdchV";

    if (strcmp(argv[0], "at") != 0)
        at.action = argv[0][0] == 'b' ? 'b' : argv[0][2] == 'q' ? 'l' : 'r';
    if (at.action)
        flags = at.action == 'b' ? "q:f:u:mMvhV" : at.action == 'l' ? "q:o:hV" : "hV";
    for (int flag; (flag = getopt(argc, argv, flags)) != -1;) {
        if (flag == 'h') {
            print_usage(ctl, EXIT_DONE);
            return true;
        }
        if (flag == 'V') {
            console_aside(&ctl->console, "at version %s (aecron)", PACKAGE_VERSION);
            return true;
        }
        if (!read_flag(&at, flag))
            return false;
    }
    at.operands = argv + optind;
    at.operand_count = argc - optind;
    if (at.action == 'l')
        return visit(&at, list_job);
    if (at.action == 'r' || at.action == 'c')
        return at.operand_count ? visit(&at, at.action == 'r' ? remove_job : print_job)
                                : print_usage(ctl, EXIT_FAILED);
    return submit(&at);
}
