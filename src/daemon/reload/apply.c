#include "daemon/reload/apply.h"

#include "daemon/common/catalog.h"
#include "engine/alerts.h"

#define NAMES_MAX_BYTES (64 * KIB)
#define FREES_PER_STEP 1000

static void raise_job(const struct applier *applier, const struct entry *entry, const char *name)
{
    events_raise(applier->events, &(struct event){.kind = EVENT_JOB, .entry = entry, .name = name});
}

bool apply_removals(struct applier *applier, const struct admission *admission)
{
    struct entry *entry = registry_next(&applier->engine->jobs, &applier->position);

    if (!entry || entry->source == SOURCE_API)
        return entry != NULL;
    const struct source *source = sources_get(applier->sources, entry->source);
    if (source && source->fate == FATE_KEEP) {
        periodic_add_job(applier->periodic, source_cron_file(source), entry);
    } else if (!admission_has(admission, entry->owner, entry_name(entry))) {
        reload_report_add(applier->report, CHANGE_REMOVED, entry->owner, entry_name(entry),
                          sources_path(applier->sources, entry->source), (struct field_set){0});
        if (!applier->dry) {
            if (source && source->format != FORMAT_YAML) {
                paused_lines_note(&applier->paused_lines, entry);
                renamed_lines_note(&applier->renamed_lines, entry);
            }
            jobs_remove(applier->engine, entry);
            if (source && source->loses_jobs)
                alerts_job_lost(applier->engine, entry);
            else if (!source || source->fate == FATE_REMOVE)
                alerts_file_vanished(applier->engine, entry);
            raise_job(applier, entry, "deleted");
        }
    }
    return true;
}

/* Find the job that has this name now. False if the new one cannot be taken after all. */
static bool find_old(struct applier *applier, struct staged_file *file, const struct file_job *job,
                     const struct entry **old)
{
    struct error err;

    *old = applier->dry ? catalog_find(applier->engine, file->owner, job->named)
                        : database_recall_job(applier->database, file->owner, job->named);
    if (!store_check(applier->database->store, &err)) {
        staged_file_complain(file, job, "%s", err.text);
        return false;
    }
    *old = *old && !(*old)->gone ? *old : NULL;
    if (!*old || (*old)->source != SOURCE_API)
        return true;
    /* A client has taken the name since it was checked. */
    staged_file_report_clash(file, job, applier->sources, SOURCE_API, 0);
    return false;
}

/* If the daemon dies with half of the file's jobs stored, the file must not pass for unchanged,
 * whichever version is there then. */
static void begin_file(struct applier *applier, const struct staged_file *file)
{
    struct source *source = file->source;

    source->format = file->format;
    source->owner = file->owner;
    source->hash = 0;
    sources_save(applier->sources, source);
}

static void apply_job(struct applier *applier, struct staged_file *file, struct file_job *job)
{
    const struct source *source = file->source;
    const char *def = named_def(job->named);
    const struct entry *old;

    if (!find_old(applier, file, job, &old))
        return;
    struct field_set keys = old ? def_differences(entry_def(old), def) : (struct field_set){0};
    bool is_news = !old || field_set_next(&keys, FIELD_NONE);
    if (is_news)
        reload_report_add(applier->report, old ? CHANGE_CHANGED : CHANGE_ADDED, file->owner,
                          job->named, source->path, keys);
    if (applier->dry)
        return;
    if (file->taken_jobs++ == 0)
        begin_file(applier, file);
    struct origin origin = {source->id, job->line,
                            file->format == FORMAT_YAML && file->owner == OWNER_ADMIN};
    if (!old)
        renamed_lines_follow(&applier->renamed_lines, applier->database, file->owner, source->id,
                             job->named);
    struct entry *entry = jobs_put(applier->engine, file->owner, job->named, origin);
    job->named = NULL;
    periodic_add_job(applier->periodic, source_cron_file(source), entry);
    if (is_news)
        raise_job(applier, entry, old ? "changed" : "added");
    if (old)
        return;
    paused_lines_move_windows(&applier->paused_lines, entry);
    const struct pause *pause = paused_lines_find(&applier->paused_lines, entry);
    if (pause) {
        jobs_pause(applier->engine, entry, pause);
        raise_job(applier, entry, "paused");
    }
}

bool apply_jobs(struct applier *applier)
{
    if (applier->at_file == applier->staging->count) {
        applier->at_file = 0;
        return false;
    }
    struct staged_file *file = &applier->staging->files[applier->at_file];
    if (file->source->fate != FATE_REPLACE || applier->at_job == file->parsed.count) {
        applier->at_file++;
        applier->at_job = 0;
        return true;
    }
    struct file_job *job = &file->parsed.jobs[applier->at_job++];
    if (!job->broken)
        apply_job(applier, file, job);
    return true;
}

static char *unloaded_names(const struct jobfile *parsed)
{
    struct buf names = {0};

    for (size_t i = 0; i < parsed->count && names.len < NAMES_MAX_BYTES; i++) {
        if (parsed->jobs[i].named)
            buf_printf(&names, " %s ", parsed->jobs[i].named);
    }
    return names.data;
}

static void update_source(struct applier *applier, const struct staged_file *file)
{
    struct source *source = file->source;
    const struct problems *problems = &file->parsed.problems;
    char *traps = problems_trap_lines(problems);
    /* A file with traps is parsed in every pass, and must not fill the log. */
    bool was_logged = traps && source->traps && strcmp(traps, source->traps) == 0 &&
                      !source->errors && !problems->errors;

    if (!was_logged)
        reload_report_set_errors(applier->report, problems,
                                 applier->engine->phase == ENGINE_LOADING, &source->errors);
    free(source->traps);
    source->traps = traps;
    free(source->names);
    source->names = source->errors ? unloaded_names(&file->parsed) : NULL;
    source->kept = source->fate == FATE_KEEP;
    if (!source->kept) {
        source->hash = file->hash;
        source->jobs = file->taken_jobs;
    }
    if (!source->kept || !source->jobs) {
        source->format = file->format;
        source->owner = file->owner;
    }
    sources_save(applier->sources, source);
}

/* A file may have a million jobs, so they are freed a part at a time. `at_job` counts the parts. */
bool apply_sources(struct applier *applier)
{
    if (applier->at_file == applier->staging->count)
        return false;
    struct staged_file *file = &applier->staging->files[applier->at_file];
    if (applier->at_job++ == 0) {
        if (!applier->dry)
            update_source(applier, file);
        problems_add_all(&applier->report->problems, &file->parsed.problems);
    }
    for (size_t i = 0; i < FREES_PER_STEP && file->parsed.count > 0; i++)
        free(file->parsed.jobs[--file->parsed.count].named);
    if (file->parsed.count == 0) {
        applier->at_file++;
        applier->at_job = 0;
    }
    return true;
}
