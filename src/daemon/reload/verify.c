/* The stage of a reload that judges the changed files together, so that a job can move from one to
 * another in one go. A file that is refused keeps its old jobs, which may refuse another; so the
 * rounds repeat until one refuses nothing. */
#include <inttypes.h>

#include "daemon/reload/pass.h"
#include "job/cycle.h"

static bool is_taken(const struct staged *file)
{
    return file->source->fate == FATE_REPLACE;
}

struct file_job *verify_next_job(struct reload_pass *pass, struct staged **file)
{
    for (; pass->at_file < pass->file_count; pass->at_file++, pass->at_job = 0) {
        *file = &pass->files[pass->at_file];
        while (is_taken(*file) && pass->at_job < (*file)->file.count) {
            struct file_job *job = &(*file)->file.jobs[pass->at_job++];
            if (!job->broken)
                return job;
        }
    }
    pass->at_file = 0;
    return NULL;
}

struct file_job *verify_find(const struct reload_pass *pass, uint32_t owner, const char *name,
                             const struct file_job *except, struct staged **file)
{
    uint64_t hash = registry_hash(owner, name);

    for (uint32_t probe = 0, at; index_next(&pass->by_name, hash, &probe, &at);) {
        *file = &pass->files[pass->jobs[at].file];
        struct file_job *job = &(*file)->file.jobs[pass->jobs[at].job];
        if (job != except && is_taken(*file) && !job->broken && (*file)->owner == owner &&
            strcmp(job->named, name) == 0)
            return job;
    }
    return NULL;
}

void verify_report_clash(struct staged *file, const struct file_job *job, const char *path,
                         uint32_t line)
{
    if (line > 0)
        problems_add(&file->file.problems, true, file->source->path, job->line, 0,
                     "job \"%s\" is already defined at %s:%" PRIu32 "; rename one of them",
                     job->named, path, line);
    else
        problems_add(
            &file->file.problems, true, file->source->path, job->line, 0,
            "job \"%s\" already exists, added with aectl (%s); rename this one, or delete that "
            "and run aectl reload",
            job->named, path);
}

static void refuse_file(struct reload_pass *pass, struct staged *file)
{
    file->source->fate = FATE_KEEP;
    pass->again = true;
}

/* Of a table only the line is lost. */
static void clash(struct reload_pass *pass, struct staged *file, struct file_job *job,
                  const char *path, uint32_t line)
{
    verify_report_clash(file, job, path, line);
    if (file->format == FORMAT_YAML)
        refuse_file(pass, file);
    else
        job->broken = true;
}

/* The job that has this name now, and will still have it after the reload. */
static const struct entry *survivor(const struct reload_pass *pass, const struct entry *entry)
{
    const struct source *source = entry ? sources_get(pass->daemon, entry->source) : NULL;

    return entry && (entry->source == SOURCE_API || (source && source->fate == FATE_KEEP)) ? entry
                                                                                           : NULL;
}

static void check_name(struct reload_pass *pass, struct staged *file, struct file_job *job)
{
    const struct entry *holder = daemon_find_job(pass->daemon, file->owner, job->named);
    struct staged *other_file;

    if (survivor(pass, holder)) {
        clash(pass, file, job, sources_path(pass->daemon, holder->source), holder->line);
        return;
    }
    struct file_job *other =
        pass->indexed ? NULL : verify_find(pass, file->owner, job->named, job, &other_file);
    /* The file that has the job now keeps it. */
    if (other && holder && holder->source == file->source->id)
        clash(pass, other_file, other, file->source->path, job->line);
    else if (other)
        clash(pass, file, job, other_file->source->path, other->line);
    if (!pass->indexed) {
        index_add(&pass->by_name, registry_hash(file->owner, job->named),
                  (uint32_t)pass->job_count);
        *ARRAY_PUSH(pass->jobs, pass->job_count) =
            (struct staged_job){(uint32_t)(file - pass->files), (uint32_t)(job - file->file.jobs)};
        if (def_get(named_def(job->named), FIELD_AFTER))
            *ARRAY_PUSH(pass->waiters, pass->waiter_count) = pass->jobs[pass->job_count - 1];
    }
    file->good_jobs += !job->broken;
}

static const char *lookup(void *context, const char *name)
{
    const struct reload_pass *pass = context;
    struct staged *file;
    const struct file_job *job = verify_find(pass, OWNER_ADMIN, name, NULL, &file);
    const struct entry *entry = survivor(pass, daemon_find_job(pass->daemon, OWNER_ADMIN, name));

    return job ? named_def(job->named) : entry ? entry_def(entry) : NULL;
}

/* Only YAML has `after`, and only the admin has YAML files. */
static void check_cycles(struct reload_pass *pass)
{
    const char **names = mem_resize(NULL, pass->waiter_count, sizeof(*names));
    size_t count = 0, culprit;
    struct staged *file;
    struct error err;

    for (const struct staged_job *at = pass->waiters; at && at < pass->waiters + pass->waiter_count;
         at++) {
        if (is_taken(&pass->files[at->file]))
            names[count++] = pass->files[at->file].file.jobs[at->job].named;
    }
    const struct file_job *job = cycle_check(names, count, lookup, pass, &culprit, &err)
                                     ? NULL
                                     : verify_find(pass, OWNER_ADMIN, names[culprit], NULL, &file);
    if (job) {
        problems_add(&file->file.problems, true, file->source->path, job->line, 0, "%s", err.text);
        refuse_file(pass, file);
    }
    free(names);
}

static void check_limits(struct reload_pass *pass)
{
    struct daemon *daemon = pass->daemon;
    int64_t total = (int64_t)daemon->engine.job_count;
    const struct source *source;

    for (uint32_t id = 0; (source = sources_next(daemon, &id));)
        total -= source->fate == FATE_KEEP ? 0 : source->jobs;
    for (size_t i = 0; i < pass->file_count; i++) {
        struct staged *file = &pass->files[i];
        if (!is_taken(file))
            continue;
        int64_t owned = gates_account(&daemon->engine, file->owner)->jobs - file->source->jobs;
        bool too_many = total + file->good_jobs > DAEMON_MAX_JOBS;
        if (too_many || (file->owner != OWNER_ADMIN &&
                         owned + file->good_jobs > pass->settings->users.max_jobs)) {
            problems_add(&file->file.problems, true, file->source->path, 0, 0,
                         "with it %s would have more than the limit of %" PRId64 " jobs",
                         too_many ? "the daemon" : "its owner",
                         too_many ? DAEMON_MAX_JOBS : pass->settings->users.max_jobs);
            refuse_file(pass, file);
        } else {
            total += file->good_jobs;
        }
    }
}

bool verify_step(struct reload_pass *pass)
{
    struct staged *file;
    struct file_job *job = verify_next_job(pass, &file);

    if (job) {
        check_name(pass, file, job);
        return true;
    }
    pass->indexed = true;
    if (!pass->again)
        check_limits(pass);
    if (!pass->again)
        check_cycles(pass);
    if (!pass->again)
        return false;
    pass->again = false;
    for (size_t i = 0; i < pass->file_count; i++)
        pass->files[i].good_jobs = 0;
    return true;
}
