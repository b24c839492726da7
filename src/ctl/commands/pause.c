/* aectl pause and resume. A name stands for the job's own pause, and a glob for a window. */
#include "base/mem.h"
#include "base/text.h"
#include "ctl/client/pager.h"
#include "ctl/commands/cmd.h"
#include "ctl/view/sorted.h"
#include "ctl/view/tojson.h"

#define NAMES_SHOWN 10

struct pause_task {
    struct ctl *ctl;
    struct wall from, until; /* 0 if not given */
    json_t *done;            /* the jobs that were paused or resumed */
};

typedef bool pause_step(struct pause_task *task, const char *selector);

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

static bool find_jobs(struct ctl *ctl, const char *glob, bool (*is_wanted)(const struct reply *),
                      struct sorted *names)
{
    struct pager pager = {.client = &ctl->client, .query = query_start(COMMAND_JOB_LIST)};

    query_add_option(&pager.query, "MATCH", glob);
    for (const struct reply *job; (job = pager_next(&pager));) {
        if (is_wanted(job))
            sorted_add(names, reply_member(job, "job")->text, "", 0);
    }
    sorted_sort(names);
    return pager_finish(&pager);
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
    free(user);
    return query;
}

/* A pause that is in force but not saved is a success, with a warning. */
static bool ask_for_pause(const struct pause_task *task, struct ctl_request *query)
{
    struct ctl *ctl = task->ctl;

    add_time(ctl, query, "UNTIL", task->until);
    query_add_option(query, "FOR", ctl_flag(ctl, "for"));
    query_add_option(query, "REASON", ctl_flag(ctl, "reason"));
    if (client_ask(&ctl->client, query))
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

static void report_jobs(struct pause_task *task, const char *verb, const struct sorted *names)
{
    for (size_t i = 0; i < names->count; i++)
        json_array_append_new(task->done, json_of_text(names->keys[i]));
    if (!task->ctl->json)
        console_line(&task->ctl->console, "%s %zu job%s.", verb, names->count,
                     style_plural((int64_t)names->count));
}

static bool pause_job(struct pause_task *task, const char *name)
{
    struct ctl_request query = query_start(COMMAND_JOB_PAUSE);

    query_add(&query, name);
    return ask_for_pause(task, &query) && report_job(task, "Paused", name);
}

static bool add_window(struct pause_task *task, const char *selector)
{
    struct ctl *ctl = task->ctl;
    struct sorted names = {0};
    bool ok = find_jobs(ctl, selector, is_free, &names);

    if (ok) {
        struct ctl_request query = window_query(task, COMMAND_WINDOW_ADD, selector);
        ok = ask_for_pause(task, &query);
    }
    if (ok)
        report_jobs(task, task->from.ms > ctl->now.ms ? "Planned a pause of" : "Paused", &names);
    sorted_destroy(&names);
    return ok;
}

static bool resume_job(struct pause_task *task, const char *name)
{
    struct ctl *ctl = task->ctl;
    const struct reply *job = client_call(&ctl->client, COMMAND_JOB_RESUME, name)
                                  ? client_call(&ctl->client, COMMAND_JOB_SHOW, name)
                                  : NULL;

    if (job && is_paused(job))
        return error_set(&ctl->err,
                         "the pause of %s has ended, but %s's window on %s still covers it; see: "
                         "aectl why %s",
                         name, reply_member(job, "paused_by")->text,
                         reply_member(job, "pause_window")->text, name);
    return job && report_job(task, "Resumed", name);
}

static bool end_own_pauses(struct ctl *ctl, const char *selector)
{
    struct sorted names = {0};
    bool ok = find_jobs(ctl, selector, is_own_paused, &names);

    for (size_t i = 0; ok && i < names.count; i++)
        ok = client_call(&ctl->client, COMMAND_JOB_RESUME, names.keys[i]) || ctl_carry_on(ctl);
    sorted_destroy(&names);
    return ok;
}

static bool warn_of_paused(struct ctl *ctl, const char *selector)
{
    struct sorted names = {0};
    struct buf list = {0};
    bool ok = find_jobs(ctl, selector, is_paused, &names);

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
    bool ok = find_jobs(task->ctl, selector, is_free, &free_now);

    for (size_t i = 0; i < before->count; i++)
        json_object_set_new(was_paused, before->keys[i], json_true());
    for (size_t i = 0; i < free_now.count; i++) {
        if (json_object_get(was_paused, free_now.keys[i]))
            sorted_add(&resumed, free_now.keys[i], "", 0);
    }
    if (ok)
        report_jobs(task, "Resumed", &resumed);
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
    bool ok = find_jobs(ctl, selector, is_paused, &before) &&
              (!ctl_flag(ctl, "own") || end_own_pauses(ctl, selector)) &&
              ask_to_end_window(task, selector) && report_resumed(task, selector, &before) &&
              warn_of_paused(ctl, selector);
    sorted_destroy(&before);
    return ok;
}

/* `key` lists the jobs in JSON. */
static bool for_each_selector(struct pause_task *task, const char *key, pause_step *on_job,
                              pause_step *on_window)
{
    struct ctl *ctl = task->ctl;
    bool all = ctl_flag(ctl, "all"), ok = true, any_done = false;

    if (all == (ctl->args.count > 0))
        return ctl_misuse(ctl, all ? "give names or --all, not both" : "name a job, or give --all");
    if (!ctl_time_flag(ctl, "from", ctl_zone(ctl), &task->from))
        return false;
    task->done = json_array();
    for (size_t i = 0; ok && i < MAX(ctl->args.count, 1); i++) {
        const char *selector = all ? "*" : ctl->args.words[i];
        bool done = (task->from.ms || text_is_glob(selector) ? on_window : on_job)(task, selector);
        any_done |= done;
        ok = done || ctl_carry_on(ctl);
    }
    if (ok && any_done && ctl->json)
        tojson_print(&ctl->console.out, json_pack("{s:O}", key, task->done));
    json_decref(task->done);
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
           for_each_selector(&task, "paused", pause_job, add_window);
}

const struct cmd cmd_pause = {
    .name = "pause",
    .usage = "JOB|GLOB... [OPTION]...\n--all [OPTION]...",
    .summary = "Keep jobs from starting until they are resumed",
    .details = "A run that has started continues, and a one-shot waits for the end. With a glob, "
               "--all or --from the pause is a window: it also covers jobs that appear later, and "
               "is separate from each job's own pause.",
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
    .run = run_pause,
};

static bool run_resume(struct ctl *ctl)
{
    return for_each_selector(&(struct pause_task){.ctl = ctl}, "resumed", resume_job, end_window);
}

const struct cmd cmd_resume = {
    .name = "resume",
    .usage = "JOB|GLOB... [OPTION]...\n--all [OPTION]...",
    .summary = "End a pause",
    .details = "The slots of a job's own pause are not caught up. Those of a window follow the "
               "job's catchup.",
    .example = "aectl resume backup",
    .flags =
        CMD_FLAGS({.name = "from", .value = "TIME", .help = "Cancel the window that begins then"},
                  {.name = "own", .help = "With a glob or --all, end each job's own pause too"},
                  {.name = "all", .letter = 'a', .help = "End the window on every job"}),
    .most = CMD_ANY,
    .operand = OPERAND_JOB,
    .run = run_resume,
};
