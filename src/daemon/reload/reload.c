#include "daemon/reload/reload.h"

#include <inttypes.h>
#include <unistd.h>

#include "daemon/common/events.h"
#include "daemon/common/owners.h"
#include "daemon/observe/textfile.h"
#include "daemon/persist/commit.h"
#include "daemon/reload/pass.h"
#include "daemon/reload/settings_file.h"
#include "daemon/reload/watcher.h"
#include "daemon/server/server.h"

/* After one with more jobs than this, the memory that it used is given back. */
#define LARGE_PASS_JOBS 10000

/* Looking at the clock costs as much as the smallest steps. */
#define STEPS_PER_LOOK 4

const char *const change_names[CHANGE_KINDS] = {"added", "changed", "removed"};

/* Reloads, and diffs. */
struct queue {
    int64_t requested, begun, finished; /* tickets */
    struct reload_report report;
};

struct reload {
    struct queue queues[2]; /* by `dry` */
    bool asked;
    struct reload_pass *pass;
    size_t stage;

    char *errors;
};

static bool end_scan(struct reload_pass *pass);

static bool (*const stages[])(struct reload_pass *) = {
    config_take, scan_list,      scan_read,  end_scan,
    verify_step, apply_removals, apply_jobs, apply_sources,
};

void reload_init(struct daemon *daemon)
{
    daemon->reload = mem_zalloc(sizeof(*daemon->reload));
}

static void report_destroy(struct reload_report *report)
{
    for (size_t i = 0; i < report->change_count; i++) {
        free(report->changes[i].name);
        free(report->changes[i].path);
    }
    free(report->changes);
    problems_destroy(&report->problems);
    *report = (struct reload_report){0};
}

static void pass_free(struct reload_pass *pass)
{
    if (!pass)
        return;
    aeDeleteTimeEvent(pass->daemon->loop, pass->rest);
    if (pass->reader)
        jobfile_reader_free(pass->reader);
    stable_read_destroy(&pass->intake);
    for (size_t i = 0; i < pass->file_count; i++) {
        jobfile_destroy(&pass->files[i].file);
        free(pass->files[i].user);
    }
    free(pass->files);
    free(pass->jobs);
    free(pass->waiters);
    index_destroy(&pass->by_name);
    report_destroy(&pass->report);
    free(pass);
}

void reload_destroy(struct daemon *daemon)
{
    struct reload *reload = daemon->reload;

    pass_free(reload->pass);
    report_destroy(&reload->queues[0].report);
    report_destroy(&reload->queues[1].report);

    free(reload->errors);
    free(reload);
}

struct jobfile_options reload_file_options(struct daemon *daemon, enum file_format format,
                                           uint32_t owner, const char *user)
{
    bool admin = owner == OWNER_ADMIN;
    /* A container prints its jobs' output, and seldom has a mailer. */
    const char *reader = daemon->options.container ? NULL : owners_name(daemon, OWNER_ADMIN);

    return (struct jobfile_options){
        .format = format,
        .zones = daemon->zones,
        .now = aeWallNow(daemon->loop),
        .user = user,
        .owner = user ? user : reader,
        .max_jobs = admin ? 0 : (size_t)daemon->settings.users.max_jobs,
        .max_bytes = admin ? 0 : USER_MAX_JOB_BYTES,
    };
}

bool reload_check_places(const struct daemon *daemon, struct error *err)
{
    const struct options *options = &daemon->options;

    if (options->config_required && access(options->config, F_OK) < 0)
        return error_errno(err, "--config %s", options->config);
    for (const struct job_path *place = options->places;
         place < options->places + options->place_count; place++) {
        if (place->required && access(place->path, F_OK) < 0)
            return error_errno(err, "%s %s", place->format == FORMAT_YAML ? "--jobs" : "--crontab",
                               place->path);
    }
    return true;
}

static void begin_pass(struct daemon *daemon, bool dry)
{
    struct reload *reload = daemon->reload;
    struct reload_pass *pass = reload->pass = mem_zalloc(sizeof(*pass));

    *pass = (struct reload_pass){
        .daemon = daemon, .dry = dry, .asked = !dry && reload->asked, .intake.fd = -1};
    pass->spools_only = !dry && !pass->asked && !daemon->settings.auto_reload &&
                        daemon->engine.phase != ENGINE_LOADING;
    reload->stage = 0;
    reload->queues[dry].begun = reload->queues[dry].requested;
    if (!dry) {
        reload->asked = false;
        watcher_begin(daemon);
        if (daemon->options.config)
            watcher_add(daemon, daemon->options.config, FORMAT_YAML);
    }
}

/* The report's problems so far are those that belong to no file of jobs. */
static bool end_scan(struct reload_pass *pass)
{
    if (pass->dry)
        return false;
    if (!pass->spools_only)
        apply_errors(pass, &pass->report.problems, &pass->daemon->reload->errors);
    watcher_end(pass->daemon);
    return false;
}

static void announce(const struct reload_pass *pass)
{
    const struct reload_report *report = &pass->report;
    const int64_t *counts = report->counts;

    if (pass->daemon->engine.phase != ENGINE_LOADING &&
        (pass->asked || report->change_count || report->settings_changed || pass->errors_changed))
        feed_daemon(pass->daemon, "reload",
                    "reloaded: %" PRId64 " added, %" PRId64 " changed, %" PRId64 " removed%s%s",
                    counts[CHANGE_ADDED], counts[CHANGE_CHANGED], counts[CHANGE_REMOVED],
                    report->settings_changed ? "; new settings" : "",
                    report->problems.errors ? "; some files have errors" : "");
}

static void end_pass(struct daemon *daemon)
{
    struct reload *reload = daemon->reload;
    struct reload_pass *pass = reload->pass;
    struct queue *queue = &reload->queues[pass->dry];
    struct source *source;

    for (uint32_t id = 0; (source = sources_next(daemon, &id));) {
        bool never_loaded = !source->hash && !source->errors && !source->jobs;
        if (pass->dry ? never_loaded : source->fate == FATE_REMOVE)
            sources_remove(daemon, source);
    }
    if (!pass->dry) {
        daemon->rival.directories = pass->directories;
        announce(pass);
        textfile_outdated(daemon);
    }
    report_destroy(&queue->report);
    queue->report = pass->report;
    queue->finished = queue->begun;
    pass->report = (struct reload_report){0};
    bool was_large = pass->job_count > LARGE_PASS_JOBS;
    pass_free(pass);
    if (was_large)
        mem_trim();
    reload->pass = NULL;
    server_wake(daemon);
}

static void step(struct daemon *daemon)
{
    struct reload *reload = daemon->reload;

    reload->stage += !stages[reload->stage](reload->pass);
    if (reload->stage == ARRAY_SIZE(stages))
        end_pass(daemon);
}

void reload_first_files(struct daemon *daemon)
{
    begin_pass(daemon, false);
    while (daemon->reload->pass)
        step(daemon);
}

int64_t reload_request(struct daemon *daemon, enum reload_kind kind)
{
    struct queue *queue = &daemon->reload->queues[kind == RELOAD_DIFF];

    if (kind != RELOAD_DIFF)
        watcher_check_zones(daemon);
    if (kind == RELOAD_NOTICED && !daemon->settings.auto_reload)
        return 0;
    daemon->reload->asked |= kind == RELOAD_ASKED;
    aeSkipNextWait(daemon->loop);
    return queue->requested = queue->begun + 1;
}

const struct reload_report *reload_report(const struct daemon *daemon, enum reload_kind kind,
                                          int64_t ticket)
{
    const struct queue *queue = &daemon->reload->queues[kind == RELOAD_DIFF];

    return queue->finished >= ticket ? &queue->report : NULL;
}

static bool is_wanted(const struct queue *queue)
{
    return queue->requested > queue->begun;
}

static bool can_step(const struct reload *reload)
{
    return reload->pass && !reload->pass->rest;
}

void reload_work(struct daemon *daemon)
{
    struct reload *reload = daemon->reload;
    const struct queue *queues = reload->queues;

    if (!reload->pass && (is_wanted(&queues[0]) || is_wanted(&queues[1])))
        begin_pass(daemon, is_wanted(&queues[1]));
    for (int steps = 1; can_step(reload) && !commit_is_backed_up(daemon) &&
                        (steps % STEPS_PER_LOOK || !aeSliceIsOver(daemon->loop));
         steps++)
        step(daemon);
    if (reload->pass ? can_step(reload) : is_wanted(&queues[0]) || is_wanted(&queues[1]))
        aeSkipNextWait(daemon->loop);
}

const char *reload_errors(const struct daemon *daemon)
{
    return daemon->reload->errors;
}
