/* One helper reads the settings and the files, so it has to be told where to look before the new
 * settings are known. If those then name other places, or if a path holds the helper up, the pass
 * asks again. Nothing is parsed until a whole answer is on hand. */
#include "daemon/reload/pass.h"

#include "daemon/reload/apply.h"
#include "daemon/reload/verify.h"

/* After a pass that has had more content than this, the memory that it used is given back. */
#define LARGE_PASS_BYTES (256 * KIB)

enum pass_stage {
    PASS_ASK,
    PASS_SETTINGS, /* it first waits for the answer */
    PASS_FILES,
    PASS_VERIFY,
    PASS_REMOVALS,
    PASS_JOBS,
    PASS_SOURCES,
    PASS_OVER,
};

struct reload_pass {
    struct pass_plan plan;
    enum pass_stage stage;
    struct file_task *task; /* from PASS_SETTINGS to PASS_FILES */
    bool has_taken_settings;
    size_t content_bytes;

    struct reload_report report;
    struct staging staging;
    struct periodic_set periodic;
    struct file_scan scan;
    struct verifier verifier;
    struct applier applier;
};

struct reload_pass *reload_pass_new(const struct pass_plan *plan)
{
    struct reload_pass *pass = mem_zalloc(sizeof(*pass));
    const struct reload_parts *parts = plan->parts;

    pass->plan = *plan;
    pass->scan = (struct file_scan){.parts = parts,
                                    .settings = parts->settings,
                                    .scope = plan->scope,
                                    .dry = plan->dry,
                                    .staging = &pass->staging,
                                    .periodic = &pass->periodic,
                                    .problems = &pass->report.problems};
    pass->applier = (struct applier){.engine = parts->engine,
                                     .database = parts->database,
                                     .events = parts->events,
                                     .sources = parts->sources,
                                     .staging = &pass->staging,
                                     .periodic = &pass->periodic,
                                     .report = &pass->report,
                                     .dry = plan->dry};
    return pass;
}

void reload_pass_free(struct reload_pass *pass)
{
    if (!pass)
        return;
    bool was_large = pass->content_bytes > LARGE_PASS_BYTES;
    scan_destroy(&pass->scan);
    file_task_free(pass->task);
    verifier_destroy(&pass->verifier);
    renamed_lines_destroy(&pass->applier.renamed_lines);
    paused_lines_destroy(&pass->applier.paused_lines);
    periodic_destroy(&pass->periodic);
    staging_destroy(&pass->staging);
    reload_report_destroy(&pass->report);
    free(pass);
    if (was_large)
        mem_trim();
}

struct file_task *reload_pass_awaited(const struct reload_pass *pass)
{
    return pass->task && file_task_state(pass->task) == FILE_TASK_RUNNING ? pass->task : NULL;
}

bool reload_pass_awaits_lookup(const struct reload_pass *pass)
{
    return scan_awaits_owner(&pass->scan);
}

/* Each stage takes one step, and gives the stage of the next. */

static enum pass_stage ask(struct reload_pass *pass)
{
    int inotify = pass->plan.dry ? -1 : watcher_begin(pass->plan.watcher);

    file_task_free(pass->task);
    pass->task = file_task_start(pass->plan.parts->file_tasks, inotify, NULL, NULL);
    scan_ask(&pass->scan, pass->task);
    return PASS_SETTINGS;
}

/* The report's problems so far are those that belong to no file of jobs. */
static enum pass_stage end_files(struct reload_pass *pass)
{
    const struct reload_parts *parts = pass->plan.parts;
    bool was_answered = file_task_state(pass->task) == FILE_TASK_ANSWERED;

    file_task_free(pass->task);
    pass->task = NULL;
    pass->report.is_incomplete = pass->scan.needs_another;
    if (!pass->plan.dry && pass->plan.scope == SCAN_EVERYTHING)
        reload_report_set_errors(&pass->report, &pass->report.problems,
                                 parts->engine->phase == ENGINE_LOADING, pass->plan.errors);
    if (!pass->plan.dry && pass->plan.scope == SCAN_EVERYTHING && was_answered)
        cron_probe_set_unloaded(parts->cron_probe, pass->scan.unloaded_place);
    if (!pass->plan.dry)
        (was_answered ? watcher_end : watcher_give_up)(pass->plan.watcher);
    if (!pass->plan.dry && pass->scan.awaits_mount)
        watcher_poll(pass->plan.watcher);
    verifier_init(&pass->verifier, parts->engine, parts->sources, &pass->staging,
                  pass->scan.settings->users.max_jobs);
    return PASS_VERIFY;
}

static enum pass_stage give_up(struct reload_pass *pass)
{
    struct file_record result;

    file_task_next(pass->task, &result);
    scan_keep_all(&pass->scan, result.data);
    return end_files(pass);
}

/* False if the helper was told to look in the wrong places. */
static bool take_settings(struct reload_pass *pass, const struct file_record *result)
{
    struct settings_file *file = pass->plan.settings_file;
    const struct settings *proposed = &file->proposed;

    pass->has_taken_settings = true;
    pass->report.settings_changed = settings_file_propose(file, result, &pass->report.problems);
    if (!pass->report.settings_changed)
        return true;
    bool same_places = proposed->system_crontabs == file->in_force->system_crontabs &&
                       proposed->auto_reload == file->in_force->auto_reload;
    if (pass->plan.dry)
        pass->scan.settings = proposed;
    else
        settings_file_adopt(file, result);
    return same_places;
}

static bool is_for_watcher(const struct file_record *answer)
{
    return answer->kind == TELL_WATCH || answer->kind == TELL_UNWATCHED ||
           answer->kind == TELL_UNSETTLED;
}

/* Take the answers up to the settings, which come before any file. */
static enum pass_stage await_settings(struct reload_pass *pass)
{
    bool expected = pass->plan.parts->options->config && pass->plan.scope == SCAN_EVERYTHING;
    struct file_record answer;

    if (file_task_state(pass->task) != FILE_TASK_ANSWERED)
        return file_task_state(pass->task) == FILE_TASK_SILENT ? PASS_ASK : give_up(pass);
    while (expected && file_task_next(pass->task, &answer) && is_for_watcher(&answer)) {
        if (!pass->plan.dry)
            watcher_take(pass->plan.watcher, &answer);
    }
    if (expected && !pass->has_taken_settings && !take_settings(pass, &answer))
        return PASS_ASK;
    scan_begin(&pass->scan);
    return PASS_FILES;
}

static enum pass_stage take_files(struct reload_pass *pass)
{
    struct file_record answer;

    if (scan_parse(&pass->scan))
        return PASS_FILES;
    if (!file_task_next(pass->task, &answer))
        return end_files(pass);
    pass->content_bytes += answer.size;
    if (!is_for_watcher(&answer))
        scan_take(&pass->scan, &answer);
    else if (!pass->plan.dry)
        watcher_take(pass->plan.watcher, &answer);
    return PASS_FILES;
}

static enum pass_stage verify(struct reload_pass *pass)
{
    return admission_step(pass->verifier.admission) ? PASS_VERIFY : PASS_REMOVALS;
}

static enum pass_stage remove_jobs(struct reload_pass *pass)
{
    if (apply_removals(&pass->applier, pass->verifier.admission))
        return PASS_REMOVALS;
    verifier_destroy(&pass->verifier);
    return PASS_JOBS;
}

static enum pass_stage put_jobs(struct reload_pass *pass)
{
    return apply_jobs(&pass->applier) ? PASS_JOBS : PASS_SOURCES;
}

/* A diff leaves behind no source that it has made. */
static enum pass_stage update_sources(struct reload_pass *pass)
{
    const struct reload_parts *parts = pass->plan.parts;
    struct source *source;

    if (apply_sources(&pass->applier))
        return PASS_SOURCES;
    for (uint32_t id = 0; (source = sources_next(parts->sources, &id));) {
        bool never_loaded = !source->hash && !source->errors && !source->jobs;
        if (pass->plan.dry ? never_loaded : source->fate == FATE_REMOVE)
            sources_remove(parts->sources, source);
    }
    if (!pass->plan.dry)
        cron_probe_set_periodic(parts->cron_probe, &pass->periodic);
    return PASS_OVER;
}

bool reload_pass_step(struct reload_pass *pass)
{
    static enum pass_stage (*const steps[])(struct reload_pass *) = {
        [PASS_ASK] = ask,
        [PASS_SETTINGS] = await_settings,
        [PASS_FILES] = take_files,
        [PASS_VERIFY] = verify,
        [PASS_REMOVALS] = remove_jobs,
        [PASS_JOBS] = put_jobs,
        [PASS_SOURCES] = update_sources,
    };

    pass->stage = steps[pass->stage](pass);
    return pass->stage != PASS_OVER;
}

struct reload_report reload_pass_take_report(struct reload_pass *pass)
{
    struct reload_report report = pass->report;

    pass->report = (struct reload_report){0};
    return report;
}
