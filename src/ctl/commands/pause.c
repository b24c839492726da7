/* aectl pause and resume. */
#include "base/mem.h"
#include "ctl/commands/cmd.h"
#include "ctl/common/pausing.h"
#include "engine/pause/windows.h"

#define NAMES_SHOWN 10

static bool is_paused(const struct reply *job)
{
    return reply_member(job, "paused_by")->type != REPLY_NULL;
}

static bool is_free(const struct reply *job)
{
    return !is_paused(job) && strcmp(reply_member(job, "state")->text, "paused") != 0;
}

static bool is_own_paused(const struct reply *job)
{
    return is_paused(job) && reply_member(job, "pause_window")->type == REPLY_NULL;
}

static void add_time(struct ctl *ctl, struct ctl_request *query, const char *option,
                     struct wall instant)
{
    if (instant.ms)
        query_add_option(query, option, zone_rfc3339(ctl_zone(ctl), instant).text);
}

static struct ctl_request window_query(const struct pause_task *task, enum command_id command,
                                       const char *selector)
{
    struct ctl_request query = query_start(command);
    const char *slash = strchr(selector, '/');
    char *user = mem_copy(selector, slash ? (size_t)(slash - selector) : 0);

    query_add(&query, user);
    query_add(&query, slash ? slash + 1 : selector);
    add_time(task->ctl, &query, "FROM", task->from);
    pausing_add_labels(task, &query);
    free(user);
    return query;
}

static void send_pause(const struct pause_task *task, struct ctl_request *query)
{
    struct ctl *ctl = task->ctl;

    add_time(ctl, query, "UNTIL", task->until);
    query_add_option(query, "FOR", ctl_flag(ctl, "for"));
    query_add_option(query, "REASON", ctl_flag(ctl, "reason"));
    client_send(&ctl->client, query);
}

/* A pause that is in force but not saved is a success, with a warning. */
static bool receive_pause(struct ctl *ctl)
{
    if (client_receive(&ctl->client))
        return true;
    if (!client_refused_as(&ctl->client, "UNSAVED"))
        return false;
    console_note(&ctl->console, "warning: %s", ctl->err.text);
    ctl->err.text[0] = '\0';
    return true;
}

static bool report_job(struct pause_task *task, const char *verb, const char *name)
{
    json_array_append_new(task->done, json_of_text(name));
    if (!task->ctl->json)
        console_line(&task->ctl->console, "%s %s.", verb, name);
    return true;
}

/* One command can act on several windows, so each line names its own. */
static void report_jobs(struct pause_task *task, const char *verb, const char *glob,
                        const struct sorted *names)
{
    struct window window = {.selector = {.tag = task->tag, .lock = task->lock}};
    struct buf selector = {0};

    if (strcmp(glob, "*") != 0 || !window_has_labels(&window))
        buf_printf(&selector, " %s", glob);
    window_add_labels(&selector, &window);
    for (size_t i = 0; i < names->count; i++)
        json_array_append_new(task->done, json_of_text(names->keys[i]));
    if (!task->ctl->json)
        console_line(&task->ctl->console, "%s %zu job%s (%s).", verb, names->count,
                     style_plural((int64_t)names->count), selector.data + 1);
    buf_destroy(&selector);
}

static void send_job_pause(struct pause_task *task, const char *name)
{
    struct ctl_request query = query_start(COMMAND_JOB_PAUSE);

    query_add(&query, name);
    send_pause(task, &query);
}

static bool receive_job_pause(struct pause_task *task, const char *name)
{
    return receive_pause(task->ctl) && report_job(task, "Paused", name);
}

/* A window may be meant for jobs that come later, but more often its selector is mistyped. */
static bool report_coverage(struct pause_task *task, const char *selector, size_t reported)
{
    struct sorted names = {0};
    bool ok = pausing_find_jobs(task, selector, NULL, &names);

    if (ok && !names.count)
        console_note(&task->ctl->console,
                     "warning: no job matches, so the window holds only jobs that appear later");
    if (ok && names.count > reported && !task->ctl->json)
        console_line(&task->ctl->console, "The window also covers %zu that %s paused already.",
                     names.count - reported, names.count - reported == 1 ? "was" : "were");
    sorted_destroy(&names);
    return ok;
}

static bool add_window(struct pause_task *task, const char *selector)
{
    struct ctl *ctl = task->ctl;
    struct sorted names = {0};
    bool ok = pausing_find_jobs(task, selector, is_free, &names);

    if (ok) {
        struct ctl_request query = window_query(task, COMMAND_WINDOW_ADD, selector);
        send_pause(task, &query);
        ok = receive_pause(ctl);
    }
    if (ok)
        report_jobs(task, task->from.ms > ctl->now.ms ? "Planned a pause of" : "Paused", selector,
                    &names);
    ok = ok && report_coverage(task, selector, names.count);
    sorted_destroy(&names);
    return ok;
}

static void send_job_resume(struct pause_task *task, const char *name)
{
    client_send_simple(&task->ctl->client, COMMAND_JOB_RESUME, name);
    client_send_simple(&task->ctl->client, COMMAND_JOB_SHOW, name);
}

static bool receive_job_resume(struct pause_task *task, const char *name)
{
    struct ctl *ctl = task->ctl;
    bool resumed = client_receive(&ctl->client);

    if (!resumed && ctl->client.failure != CLIENT_REFUSED)
        return false;
    struct error refusal = ctl->err;
    const struct reply *job = client_receive(&ctl->client);
    if (!resumed)
        return error_set(&ctl->err, "%s", refusal.text);
    if (job && is_paused(job))
        return error_set(&ctl->err,
                         "the pause of %s has ended, but %s's window on %s still covers it; see: "
                         "aectl why %s",
                         name, reply_member(job, "paused_by")->text,
                         reply_member(job, "pause_window")->text, name);
    return job && report_job(task, "Resumed", name);
}

static bool end_own_pauses(const struct pause_task *task, const char *selector)
{
    struct ctl *ctl = task->ctl;
    struct sorted names = {0};
    bool ok = pausing_find_jobs(task, selector, is_own_paused, &names);

    for (size_t i = 0; ok && i < names.count; i++)
        client_send_simple(&ctl->client, COMMAND_JOB_RESUME, names.keys[i]);
    for (size_t i = 0; ok && i < names.count; i++)
        ok = client_receive(&ctl->client) || ctl_carry_on(ctl);
    sorted_destroy(&names);
    return ok;
}

static bool warn_of_paused(const struct pause_task *task, const char *selector)
{
    struct ctl *ctl = task->ctl;
    struct sorted names = {0};
    struct buf list = {0};
    bool ok = pausing_find_jobs(task, selector, is_paused, &names);

    for (size_t i = 0; i < MIN(names.count, NAMES_SHOWN); i++)
        buf_printf(&list, "%s%s", i ? ", " : "", names.keys[i]);
    if (names.count > NAMES_SHOWN)
        buf_printf(&list, " and %zu more", names.count - NAMES_SHOWN);
    if (names.count > 0)
        console_note(&ctl->console, "warning: still paused: %s; see: aectl why %s", list.data,
                     names.keys[0]);
    buf_destroy(&list);
    sorted_destroy(&names);
    return ok;
}

/* Report the jobs of `before` that are not paused any more. */
static bool report_resumed(struct pause_task *task, const char *selector,
                           const struct sorted *before)
{
    struct sorted free_now = {0}, resumed = {0};
    json_t *was_paused = json_object();
    bool ok = pausing_find_jobs(task, selector, is_free, &free_now);

    for (size_t i = 0; i < before->count; i++)
        json_object_set_new(was_paused, before->keys[i], json_true());
    for (size_t i = 0; i < free_now.count; i++) {
        if (json_object_get(was_paused, free_now.keys[i]))
            sorted_add(&resumed, free_now.keys[i], "", 0);
    }
    if (ok)
        report_jobs(task, "Resumed", selector, &resumed);
    json_decref(was_paused);
    sorted_destroy(&free_now);
    sorted_destroy(&resumed);
    return ok;
}

static bool ask_to_end_window(struct pause_task *task, const char *selector)
{
    struct ctl *ctl = task->ctl;
    struct ctl_request query = window_query(task, COMMAND_WINDOW_END, selector);
    const struct reply *ended = client_ask(&ctl->client, &query);

    if (ended && ended->number == 0 && !task->from.ms && !ctl_flag(ctl, "own") && !ctl->json)
        console_line(&ctl->console, "No open window has this selector. A planned one is cancelled "
                                    "with --from; see: aectl status");
    if (!ended || !task->from.ms)
        return ended != NULL;
    if (ended->number == 0)
        return error_set(&ctl->err, "no window on %s begins then; see: aectl status", selector);
    if (!ctl->json)
        console_line(&ctl->console, "Cancelled the window on %s.", selector);
    return true;
}

static bool end_window(struct pause_task *task, const char *selector)
{
    struct ctl *ctl = task->ctl;
    struct sorted before = {0};

    if (task->from.ms)
        return ask_to_end_window(task, selector);
    bool ok = pausing_find_jobs(task, selector, is_paused, &before) &&
              (!ctl_flag(ctl, "own") || end_own_pauses(task, selector)) &&
              ask_to_end_window(task, selector) && report_resumed(task, selector, &before) &&
              warn_of_paused(task, selector);
    sorted_destroy(&before);
    return ok;
}

static bool run_pause(struct ctl *ctl)
{
    struct pause_task task = {.ctl = ctl};
    const char *length = ctl_flag(ctl, "for");
    int64_t ms;

    if (length && !duration_parse(length, &ms, &ctl->err))
        return ctl_misuse(ctl, "--for: %s", ctl->err.text);
    if (length && ctl_flag(ctl, "until"))
        return ctl_misuse(ctl, "give --for or --until, not both");
    return ctl_time_flag(ctl, "until", ctl_zone(ctl), &task.until) &&
           pausing_act(&task, &(struct pause_action){"paused", send_job_pause, receive_job_pause,
                                                     add_window});
}

const struct cmd cmd_pause = {
    .name = "pause",
    .usage = "SELECTOR [OPTION]...",
    .summary = "Keep jobs from starting until they are resumed",
    .details = "A run that has started continues, and a one-shot waits for the end. With a glob, "
               "--tag, --lock, --all or --from the pause is a window: it also covers jobs that "
               "appear later, and is separate from each job's own pause.",
    .example = "aectl pause backup --for 2h --reason 'disk swap'",
    .flags = CMD_FLAGS(
        {.name = "from", .value = "TIME", .help = "Begin then, and not now"},
        {.name = "until", .value = "TIME", .help = "Resume automatically then"},
        {.name = "for", .value = "DURATION", .help = "Resume automatically after this long"},
        {.name = "reason",
         .value = "TEXT",
         .help = "The reason, which show, why and history print"},
        {.name = "all", .letter = 'a', .help = "A window on every job"}),
    .most = CMD_ANY,
    .operand = OPERAND_JOB,
    .traits = CMD_SELECTS,
    .run = run_pause,
};

static bool run_resume(struct ctl *ctl)
{
    return pausing_act(
        &(struct pause_task){.ctl = ctl},
        &(struct pause_action){"resumed", send_job_resume, receive_job_resume, end_window});
}

const struct cmd cmd_resume = {
    .name = "resume",
    .usage = "SELECTOR [OPTION]...",
    .summary = "End a pause",
    .details = "The slots of a job's own pause are not caught up. Those of a window follow the "
               "job's catchup.",
    .example = "aectl resume backup",
    .flags =
        CMD_FLAGS({.name = "from", .value = "TIME", .help = "Cancel the window that begins then"},
                  {.name = "own", .help = "With a window, end each job's own pause too"},
                  {.name = "all", .letter = 'a', .help = "End the window on every job"}),
    .most = CMD_ANY,
    .operand = OPERAND_JOB,
    .traits = CMD_SELECTS,
    .run = run_resume,
};
