#include "daemon/reload/reload.h"

#include <inttypes.h>

#include "daemon/reload/pass.h"

/* Looking at the clock costs as much as the smallest steps. */
#define STEPS_PER_LOOK 4

/* Requests for passes of one kind. A ticket is the number of the pass that serves it. */
struct pass_queue {
    int64_t requested, begun, finished;
    struct reload_report report; /* of the last to finish */
};

struct reload {
    struct reload_parts parts;
    struct settings_file settings_file;
    struct watcher *watcher;
    int64_t files_epoch;
    char *errors;

    struct pass_queue reloads, diffs;
    bool is_asked; /* one of the requests for the next reload is RELOAD_ASKED */

    /* The pass under way, if any. */
    struct reload_pass *pass;
    enum reload_kind kind;
};

static void on_noticed(void *context)
{
    reload_request(context, RELOAD_NOTICED);
}

static void on_new_database(void *context, const struct event *event)
{
    const struct reload *reload = context;

    (void)event;
    settings_file_save(&reload->settings_file);
}

struct reload *reload_new(const struct reload_parts *parts)
{
    struct reload *reload = mem_zalloc(sizeof(*reload));

    reload->parts = *parts;
    reload->settings_file = (struct settings_file){.options = parts->options,
                                                   .zones = parts->engine->zones,
                                                   .database = parts->database,
                                                   .events = parts->events,
                                                   .in_force = parts->settings};
    settings_file_init(&reload->settings_file);
    reload->watcher = watcher_new(parts->engine->loop, parts->notices, on_noticed, reload);
    events_subscribe(parts->events, EVENT_BIT(EVENT_NEW_DATABASE), on_new_database, reload);
    return reload;
}

void reload_free(struct reload *reload)
{
    if (!reload)
        return;
    reload_pass_free(reload->pass);
    reload_report_destroy(&reload->reloads.report);
    reload_report_destroy(&reload->diffs.report);
    watcher_free(reload->watcher);
    settings_file_destroy(&reload->settings_file);
    free(reload->errors);
    free(reload);
}

static void ask_exists(struct file_tasks *tasks, struct file_task **task, const char *option,
                       const char *path)
{
    if (!*task)
        *task = file_task_start(tasks, -1, NULL, NULL);
    file_task_ask(*task, &(struct file_record){ASK_EXISTS, .name = path, .data = option,
                                               .size = strlen(option)});
}

/* Where the helper gives no answer, the first pass tells of that. */
bool reload_check_places(const struct options *options, struct file_tasks *tasks, struct error *err)
{
    struct file_task *task = NULL;
    struct file_record result;
    bool ok = true;

    if (options->config_required)
        ask_exists(tasks, &task, "--config", options->config);
    for (size_t i = 0; i < options->place_count; i++) {
        const struct job_path *place = &options->places[i];
        if (place->required)
            ask_exists(tasks, &task, place->format == FORMAT_YAML ? "--jobs" : "--crontab",
                       place->path);
    }
    if (!task)
        return true;
    file_task_end_request(task);
    file_task_wait(task);
    while (ok && file_task_state(task) != FILE_TASK_SILENT && file_task_next(task, &result))
        ok = !result.error || error_set(err, "%s", result.data);
    file_task_free(task);
    return ok;
}

bool reload_load_settings(struct reload *reload, struct error *err)
{
    struct file_record request = settings_file_request(reload->parts.options), result;

    if (!request.name)
        return settings_file_load(&reload->settings_file, NULL, err);
    struct file_task *task = file_task_start(reload->parts.file_tasks, -1, NULL, NULL);
    file_task_ask(task, &(struct file_record){ASK_SCAN, .flags = SCAN_HURRIED | SCAN_AUTO_RELOAD});
    file_task_ask(task, &request);
    file_task_end_request(task);
    file_task_wait(task);
    while (file_task_next(task, &result) && result.kind != TELL_RESULT)
        continue;
    bool ok = settings_file_load(&reload->settings_file, &result, err);
    file_task_free(task);
    return ok;
}

static struct pass_queue *queue_for(struct reload *reload, enum reload_kind kind)
{
    return kind == RELOAD_DIFF ? &reload->diffs : &reload->reloads;
}

static void begin_pass(struct reload *reload, enum reload_kind kind)
{
    struct pass_queue *queue = queue_for(reload, kind);

    queue->begun = queue->requested;
    reload->kind = kind;
    reload->is_asked &= kind == RELOAD_DIFF;
    reload->pass = reload_pass_new(&(struct pass_plan){
        .parts = &reload->parts,
        .settings_file = &reload->settings_file,
        .watcher = reload->watcher,
        .errors = &reload->errors,
        .scope = kind == RELOAD_CRONTABS ? SCAN_SPOOLS : SCAN_EVERYTHING,
        .dry = kind == RELOAD_DIFF,
    });
}

static void announce(const struct reload *reload, const struct reload_report *report)
{
    const int64_t *counts = report->counts;

    if (reload->kind == RELOAD_ASKED || report->change_count || report->settings_changed ||
        report->errors_changed)
        events_announce(reload->parts.events, "reload",
                        "reloaded: %" PRId64 " added, %" PRId64 " changed, %" PRId64 " removed%s%s",
                        counts[CHANGE_ADDED], counts[CHANGE_CHANGED], counts[CHANGE_REMOVED],
                        report->settings_changed ? "; new settings" : "",
                        report->problems.errors ? "; some files have errors" : "");
}

static void step(struct reload *reload)
{
    struct pass_queue *queue = queue_for(reload, reload->kind);

    if (reload_pass_step(reload->pass))
        return;
    reload_report_destroy(&queue->report);
    queue->report = reload_pass_take_report(reload->pass);
    queue->finished = queue->begun;
    reload_pass_free(reload->pass);
    reload->pass = NULL;
    if (reload->kind != RELOAD_DIFF && reload->parts.engine->phase != ENGINE_LOADING)
        announce(reload, &queue->report);
    events_raise_bare(reload->parts.events, EVENT_PROGRESS);
}

void reload_first_files(struct reload *reload)
{
    begin_pass(reload, RELOAD_NOTICED);
    while (reload->pass) {
        struct file_task *awaited = reload_pass_awaited(reload->pass);
        if (awaited)
            file_task_wait(awaited);
        step(reload);
    }
    if (reload->reloads.report.is_incomplete)
        reload_request(reload, RELOAD_ASKED);
}

static void check_zones(struct reload *reload)
{
    struct engine *engine = reload->parts.engine;

    if (!zones_refresh(engine->zones))
        return;
    engine_zones_changed(engine);
    events_announce(reload->parts.events, "zone", "the time zones changed; the host's is %s",
                    zone_name(engine_zone(engine, NULL)));
}

int64_t reload_request(struct reload *reload, enum reload_kind kind)
{
    struct pass_queue *queue = queue_for(reload, kind);

    if (kind != RELOAD_DIFF)
        check_zones(reload);
    if (kind == RELOAD_NOTICED && !reload->parts.settings->auto_reload)
        return 0;
    reload->is_asked |= kind == RELOAD_ASKED;
    aeSkipNextWait(reload->parts.engine->loop);
    return queue->requested = queue->begun + 1;
}

const struct reload_report *reload_report(const struct reload *reload, enum reload_kind kind,
                                          int64_t ticket)
{
    const struct pass_queue *queue = kind == RELOAD_DIFF ? &reload->diffs : &reload->reloads;

    return queue->finished >= ticket ? &queue->report : NULL;
}

static bool is_wanted(const struct pass_queue *queue)
{
    return queue->requested > queue->begun;
}

/* After a diff a reload goes first, so that neither kind can starve the other. */
static void begin_wanted_pass(struct reload *reload)
{
    bool reload_is_wanted = is_wanted(&reload->reloads);

    if (is_wanted(&reload->diffs) && !(reload_is_wanted && reload->kind == RELOAD_DIFF))
        begin_pass(reload, RELOAD_DIFF);
    else if (reload_is_wanted && reload->is_asked)
        begin_pass(reload, RELOAD_ASKED);
    else if (reload_is_wanted)
        begin_pass(reload, reload->parts.settings->auto_reload ? RELOAD_NOTICED : RELOAD_CRONTABS);
}

/* The helper's answer, a look-up's and the end of a commit come as file events, which wake the
 * loop. */
static bool can_step(const struct reload *reload)
{
    return reload->pass && !reload_pass_awaited(reload->pass) &&
           !reload_pass_awaits_lookup(reload->pass) && !commit_is_backed_up(reload->parts.commit);
}

void reload_work(struct reload *reload)
{
    aeEventLoop *loop = reload->parts.engine->loop;
    int64_t files_epoch = file_tasks_epoch(reload->parts.file_tasks);

    if (reload->files_epoch != files_epoch)
        reload_request(reload, RELOAD_CRONTABS);
    reload->files_epoch = files_epoch;
    if (!reload->pass)
        begin_wanted_pass(reload);
    for (int steps = 1; can_step(reload) && (steps % STEPS_PER_LOOK || !aeSliceIsOver(loop));
         steps++)
        step(reload);
    if (reload->pass ? can_step(reload) : is_wanted(&reload->reloads) || is_wanted(&reload->diffs))
        aeSkipNextWait(loop);
}

const char *reload_errors(const struct reload *reload)
{
    return reload->errors;
}

struct jobfile_options reload_crontab_options(const struct reload *reload, uint32_t owner,
                                              const char *user)
{
    return scan_file_options(&reload->parts, reload->parts.settings, FORMAT_CRONTAB, owner, user);
}
