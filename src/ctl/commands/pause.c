/* aectl pause and resume. A name stands for the job's own pause, and any other selector for
 * windows. */
#include <unistd.h>

#include "base/mem.h"
#include "base/text.h"
#include "ctl/client/pager.h"
#include "ctl/commands/cmd.h"
#include "ctl/common/selector.h"
#include "ctl/view/sorted.h"
#include "ctl/view/tojson.h"
#include "engine/pause/windows.h"

#define NAMES_SHOWN 10
#define ROOTS "root/"

struct pause_task {
    struct ctl *ctl;
    struct wall from, until; /* 0 if not given */
    const char *tag, *lock;  /* of the window at hand, or NULL */
    bool any_done;
    json_t *done; /* the jobs that were paused or resumed */
};

/* The requests for all names are sent before any reply is awaited, so that they share a commit. */
struct pause_action {
    const char *key; /* lists the jobs in JSON */
    void (*send_job)(struct pause_task *task, const char *name);
    bool (*receive_job)(struct pause_task *task, const char *name);
    bool (*on_window)(struct pause_task *task, const char *glob);
};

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

/* Is it a job of root's that a user sees by the setting `access`? */
static bool is_roots(const struct reply *job)
{
    return text_starts_with(reply_member(job, "job")->text, ROOTS);
}

static bool is_any(const struct reply *job)
{
    return job != NULL;
}

static void add_labels(const struct pause_task *task, struct ctl_request *query)
{
    query_add_option(query, "TAG", task->tag);
    query_add_option(query, "LOCK", task->lock);
}

static bool find_jobs(const struct pause_task *task, const char *glob,
                      bool (*is_wanted)(const struct reply *), struct sorted *names)
{
    struct pager pager = {.client = &task->ctl->client, .query = query_start(COMMAND_JOB_LIST)};

    query_add_option(&pager.query, "MATCH", glob);
    add_labels(task, &pager.query);
    for (const struct reply *job; (job = pager_next(&pager));) {
        if (is_wanted(job) && (strchr(glob, '/') || !is_roots(job)))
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
    add_labels(task, &query);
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
    bool ok = find_jobs(task, selector, is_any, &names);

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
    bool ok = find_jobs(task, selector, is_free, &names);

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
    bool ok = find_jobs(task, selector, is_own_paused, &names);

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
    bool ok = find_jobs(task, selector, is_paused, &names);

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
    bool ok = find_jobs(task, selector, is_free, &free_now);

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
    bool ok = find_jobs(task, selector, is_paused, &before) &&
              (!ctl_flag(ctl, "own") || end_own_pauses(task, selector)) &&
              ask_to_end_window(task, selector) && report_resumed(task, selector, &before) &&
              warn_of_paused(task, selector);
    sorted_destroy(&before);
    return ok;
}

static bool carry_on(struct pause_task *task, bool done)
{
    task->any_done |= done;
    return done || ctl_carry_on(task->ctl);
}

static bool means_window(const struct pause_task *task, const char *word)
{
    return task->from.ms || text_is_glob(word) || selector_has_labels(task->ctl);
}

static bool for_each_name(struct pause_task *task, const struct pause_action *action)
{
    const struct args *args = &task->ctl->args;
    bool ok = true;

    for (size_t i = 0; i < args->count; i++) {
        if (!means_window(task, args->words[i]))
            action->send_job(task, args->words[i]);
    }
    for (size_t i = 0; ok && i < args->count; i++) {
        if (!means_window(task, args->words[i]))
            ok = carry_on(task, action->receive_job(task, args->words[i]));
    }
    return ok;
}

/* Step `*value` through the flag's values, from a `*place` of 0. An absent flag has one: NULL. */
static bool next_value(const struct args *args, const char *name, size_t *place, const char **value)
{
    bool is_first = *place == 0;

    for (*value = NULL; !*value && *place < args->given_count; ++*place) {
        if (strcmp(args->given[*place].flag->name, name) == 0)
            *value = args->given[*place].value;
    }
    *place += !*value;
    return *value || is_first;
}

/* A user's window covers one owner's jobs, so those of root's that the user means need another.
 * --all alone and --lock mean the user's own. */
static bool on_windows(struct pause_task *task, const struct pause_action *action, const char *glob)
{
    struct sorted own = {0}, roots = {0};
    char *roots_glob = mem_printf(ROOTS "%s", glob);
    bool may_mean_roots =
        geteuid() != 0 && !strchr(glob, '/') && !task->lock && !selector_is_empty(task->ctl);
    bool ok = !may_mean_roots || (find_jobs(task, roots_glob, is_any, &roots) &&
                                  (roots.count == 0 || find_jobs(task, glob, is_any, &own)));

    if (ok && (own.count > 0 || roots.count == 0))
        ok = carry_on(task, action->on_window(task, glob));
    if (ok && roots.count > 0 && (own.count == 0 || text_is_glob(glob)))
        ok = carry_on(task, action->on_window(task, roots_glob));
    sorted_destroy(&own);
    sorted_destroy(&roots);
    free(roots_glob);
    return ok;
}

/* A window has one glob, and at most one tag and one lock, so each combination makes one. */
static bool for_each_window(struct pause_task *task, const struct pause_action *action)
{
    const struct args *args = &task->ctl->args;
    bool ok = true;

    for (size_t i = 0; ok && i < MAX(args->count, 1); i++) {
        const char *glob = args->count ? args->words[i] : "*";
        if (!means_window(task, glob))
            continue;
        for (size_t tag = 0; ok && next_value(args, "tag", &tag, &task->tag);) {
            for (size_t lock = 0; ok && next_value(args, "lock", &lock, &task->lock);)
                ok = on_windows(task, action, glob);
        }
    }
    return ok;
}

static bool act(struct pause_task *task, const struct pause_action *action)
{
    struct ctl *ctl = task->ctl;

    if (!selector_require(ctl) || !ctl_time_flag(ctl, "from", ctl_zone(ctl), &task->from))
        return false;
    task->done = json_array();
    bool ok = for_each_name(task, action) && for_each_window(task, action);
    if (ok && task->any_done && ctl->json)
        tojson_print(&ctl->console.out, json_pack("{s:O}", action->key, task->done));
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
           act(&task,
               &(struct pause_action){"paused", send_job_pause, receive_job_pause, add_window});
}

const struct cmd cmd_pause = {
    .name = "pause",
    .usage = "SELECTOR [OPTION]...",
    .summary = "Keep jobs from starting until they are resumed",
    .details = "A run that has started continues, and a one-shot waits for the end. With a glob, "
               "--tag, --lock, --all or --from the pause is a window: it also covers jobs that "
               "appear later, and "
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
    .traits = CMD_SELECTS,
    .run = run_pause,
};

static bool run_resume(struct ctl *ctl)
{
    return act(&(struct pause_task){.ctl = ctl},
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
