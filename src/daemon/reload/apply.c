/* The last stages of a reload: give the engine the changes, or for a diff only report them. */
#include "base/log.h"
#include "daemon/common/events.h"
#include "daemon/reload/other_cron.h"
#include "daemon/reload/pass.h"

#define CHANGES_SHOWN 1000
#define NAMES_MAX_BYTES (64 * KIB)

static void note_change(struct reload_pass *pass, enum change_kind kind, uint32_t owner,
                        const char *name, const char *path, struct field_set keys)
{
    struct reload_report *report = &pass->report;

    report->counts[kind]++;
    if (report->change_count < CHANGES_SHOWN)
        *ARRAY_PUSH(report->changes, report->change_count) =
            (struct job_change){kind, owner, mem_strdup(name), mem_strdup(path), keys};
}

bool apply_removals(struct reload_pass *pass)
{
    struct daemon *daemon = pass->daemon;
    struct entry *entry = registry_next(&daemon->engine.jobs, &pass->position);
    const struct source *source = entry ? sources_get(daemon, entry->source) : NULL;
    struct staged *file;

    if (!entry || entry->source == SOURCE_API)
        return entry != NULL;
    if (source && source->fate == FATE_KEEP) {
        pass->directories |= other_cron_directories_run_by(source, entry_def(entry));
    } else if (!verify_find(pass, entry->owner, entry_name(entry), NULL, &file)) {
        note_change(pass, CHANGE_REMOVED, entry->owner, entry_name(entry),
                    sources_path(daemon, entry->source), (struct field_set){0});
        if (!pass->dry) {
            jobs_remove(&daemon->engine, entry);
            feed_job(daemon, entry, "deleted");
        }
    }
    return true;
}

/* False if the job cannot be taken after all. */
static bool find_past(struct reload_pass *pass, struct staged *file, const struct file_job *job,
                      const struct entry **old)
{
    struct daemon *daemon = pass->daemon;
    struct error err;

    *old = pass->dry ? daemon_find_job(daemon, file->owner, job->named)
                     : daemon_recall_job(daemon, file->owner, job->named);
    if (!store_check(daemon->store, &err)) {
        problems_add(&file->file.problems, true, file->source->path, job->line, 0, "%s", err.text);
        return false;
    }
    *old = *old && !(*old)->gone ? *old : NULL;
    /* A client may have taken the name since it was checked. */
    if (*old && (*old)->source == SOURCE_API)
        verify_report_clash(file, job, "api", 0);
    return !*old || (*old)->source != SOURCE_API;
}

bool apply_jobs(struct reload_pass *pass)
{
    struct daemon *daemon = pass->daemon;
    const struct entry *old;
    struct staged *file;
    struct file_job *job = verify_next_job(pass, &file);

    if (!job || !find_past(pass, file, job, &old))
        return job != NULL;
    struct source *source = file->source;
    struct field_set keys =
        old ? def_differences(entry_def(old), named_def(job->named)) : (struct field_set){0};
    bool is_news = !old || field_set_next(&keys, FIELD_NONE);
    if (is_news)
        note_change(pass, old ? CHANGE_CHANGED : CHANGE_ADDED, file->owner, job->named,
                    source->path, keys);
    if (pass->dry)
        return true;
    if (!file->begun) {
        /* If we die half way, the file must not pass for unchanged, whichever version is there
         * then. */
        file->begun = true;
        source->format = file->format;
        source->owner = file->owner;
        source->hash = 0;
        sources_save(daemon, source);
    }
    pass->directories |= other_cron_directories_run_by(source, named_def(job->named));
    struct entry *entry =
        jobs_put(&daemon->engine, file->owner, job->named,
                 (struct origin){source->id, job->line, file->format == FORMAT_YAML});
    job->named = NULL;
    if (is_news)
        feed_job(daemon, entry, old ? "changed" : "added");
    return true;
}

void apply_log_problems(const struct problems *problems)
{
    struct buf line = {0};

    for (size_t i = 0; i < MIN(problems->count, PROBLEMS_SHOWN); i++) {
        buf_clear(&line);
        problem_text(&line, &problems->items[i]);
        log_write(problems->items[i].is_error ? LOG_LEVEL_ERROR : LOG_LEVEL_WARNING, NULL, "%s",
                  line.data);
    }
    buf_destroy(&line);
}

void apply_errors(struct reload_pass *pass, const struct problems *problems, char **errors)
{
    char *lines = problems_error_lines(problems);
    bool changed = strcmp(lines ? lines : "", *errors ? *errors : "") != 0;

    /* A file that stays broken is read at every reload, but logged once. */
    if (!lines || changed || pass->daemon->engine.phase == ENGINE_LOADING)
        apply_log_problems(problems);
    pass->errors_changed |= changed;
    free(*errors);
    *errors = lines;
}

static char *unloaded_names(const struct jobfile *file)
{
    struct buf names = {0};

    for (size_t i = 0; i < file->count && names.len < NAMES_MAX_BYTES; i++) {
        if (file->jobs[i].named)
            buf_printf(&names, " %s ", file->jobs[i].named);
    }
    return names.data;
}

static void update_source(struct reload_pass *pass, const struct staged *file)
{
    struct source *source = file->source;

    apply_errors(pass, &file->file.problems, &source->errors);
    free(source->names);
    source->names = source->errors ? unloaded_names(&file->file) : NULL;
    source->kept = source->fate == FATE_KEEP;
    if (!source->kept) {
        source->hash = file->hash;
        source->jobs = file->good_jobs;
    }
    if (!source->kept || !source->jobs) {
        source->format = file->format;
        source->owner = file->owner;
    }
    sources_save(pass->daemon, source);
}

/* A step frees a part of one file's jobs, which may be a million. */
static bool release_some(struct jobfile *file)
{
    for (size_t i = 0; i < 1000 && file->count > 0; i++)
        free(file->jobs[--file->count].named);
    return file->count > 0;
}

bool apply_sources(struct reload_pass *pass)
{
    if (pass->at_file == pass->file_count)
        return false;
    struct staged *file = &pass->files[pass->at_file];
    if (file->examined) {
        if (!pass->dry)
            update_source(pass, file);
        problems_add_all(&pass->report.problems, &file->file.problems);
        file->examined = false;
    }
    pass->at_file += !release_some(&file->file);
    return true;
}
