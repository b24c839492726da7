#include "config/common/jobset.h"

#include "base/hash.h"
#include "base/mem.h"
#include "job/check.h"

#define DEFAULT_MAX_BYTES (4 * JOBFILE_MAX_BYTES)

struct file_job *roster_find(const struct roster *roster, const char *name)
{
    uint64_t hash = hash_text(0, name);

    for (uint32_t probe = 0, at; index_next(&roster->by_name, hash, &probe, &at);) {
        if (strcmp(roster->file->jobs[at].named, name) == 0)
            return &roster->file->jobs[at];
    }
    return NULL;
}

static void count_bytes(struct roster *roster, const char *def, uint32_t line)
{
    size_t limit = roster->options->max_bytes ? roster->options->max_bytes : DEFAULT_MAX_BYTES;

    roster->bytes += def_size(def);
    if (roster->bytes <= limit)
        return;
    roster->full = true;
    report_add(&roster->report, true, (struct place){line, 0},
               "together the jobs are larger than the limit of %s, since each has a copy of the "
               "variables and defaults; move long ones to a file",
               size_rough((int64_t)limit).text);
}

void roster_add(struct roster *roster, const char *name, const char *def, uint32_t line,
                bool broken)
{
    struct jobfile *file = roster->file;
    size_t limit = roster->options->max_jobs ? roster->options->max_jobs : JOBFILE_MAX_JOBS;

    if (file->count == limit) {
        roster->full = true;
        report_add(&roster->report, true, (struct place){line, 0},
                   "there are more jobs than the limit of %zu", limit);
        return;
    }
    index_add(&roster->by_name, hash_text(0, name), (uint32_t)file->count);
    *ARRAY_PUSH(file->jobs, file->count) =
        (struct file_job){named_def_new(name, def), line, broken};
    count_bytes(roster, def, line);
}

void roster_redefine(struct roster *roster, struct file_job *job, const char *def)
{
    char *old = job->named;

    roster->bytes -= def_size(named_def(old));
    job->named = named_def_new(old, def);
    free(old);
    count_bytes(roster, def, job->line);
}

struct findings {
    const struct report *report;
    const struct place *places;
    struct place whole;
    bool incomplete;
};

static void on_finding(void *context, bool is_error, enum field_id id, const char *message)
{
    const struct findings *findings = context;
    bool placed = findings->places && findings->places[id].line;

    if (!findings->incomplete || (is_error && id != FIELD_NONE))
        report_add(findings->report, is_error, placed ? findings->places[id] : findings->whole,
                   "%s", message);
}

bool roster_check(const struct roster *roster, const char *name, const char *def,
                  const struct place *places, struct place whole, bool incomplete)
{
    const struct jobfile_options *options = roster->options;
    struct findings findings = {&roster->report, places, whole, incomplete};
    struct job_checker checker = {.zones = options->zones,
                                  .now = options->now,
                                  .lenient = options->format != FORMAT_YAML,
                                  .report = on_finding,
                                  .context = &findings};

    if (def_size(def) > DEF_MAX_SIZE)
        return report_error(
            &roster->report, whole,
            "with its variables and defaults the job is larger than the limit of %s",
            size_rough(DEF_MAX_SIZE).text);
    return job_check(&checker, name, def);
}
