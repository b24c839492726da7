#include "config/common/jobset.h"

#include "base/hash.h"
#include "base/mem.h"
#include "job/check.h"
#include "sys/dash.h"

#define DEFAULT_MAX_BYTES (4 * JOBFILE_MAX_BYTES)

struct file_job *job_set_find(const struct job_set *set, const char *name)
{
    uint64_t hash = hash_text(0, name);

    for (uint32_t probe = 0, at; index_next(&set->by_name, hash, &probe, &at);) {
        if (strcmp(set->file->jobs[at].named, name) == 0)
            return &set->file->jobs[at];
    }
    return NULL;
}

static void count_bytes(struct job_set *set, const char *def, uint32_t line)
{
    size_t limit = set->options->max_bytes ? set->options->max_bytes : DEFAULT_MAX_BYTES;

    set->bytes += def_size(def);
    if (set->bytes <= limit)
        return;
    set->full = true;
    report_add(&set->report, true, (struct file_position){line, 0},
               "together the jobs exceed the maximum of %s, since each has a copy of the "
               "variables and defaults; move long ones to a file",
               size_rough((int64_t)limit).text);
}

void job_set_add(struct job_set *set, const char *name, const char *def, uint32_t line, bool broken)
{
    struct jobfile *file = set->file;
    size_t limit = set->options->max_jobs ? set->options->max_jobs : JOBFILE_MAX_JOBS;

    if (file->count == limit) {
        set->full = true;
        report_add(&set->report, true, (struct file_position){line, 0},
                   "the number of jobs exceeds the maximum of %zu", limit);
        return;
    }
    index_add(&set->by_name, hash_text(0, name), (uint32_t)file->count);
    *ARRAY_PUSH(file->jobs, file->count) =
        (struct file_job){.named = named_def_new(name, def), .line = line, .broken = broken};
    count_bytes(set, def, line);
}

void job_set_redefine(struct job_set *set, struct file_job *job, const char *def)
{
    char *old = job->named;

    set->bytes -= def_size(named_def(old));
    job->named = named_def_new(old, def);
    free(old);
    count_bytes(set, def, job->line);
}

struct job_findings {
    const struct report *report;
    const struct file_position *places;
    struct file_position whole;
    bool incomplete;
};

static struct file_position place_of(const struct job_findings *findings, enum field_id id)
{
    return findings->places && findings->places[id].line ? findings->places[id] : findings->whole;
}

static void on_trap(void *context, enum field_id id, const char *message)
{
    const struct job_findings *findings = context;

    if (!findings->incomplete)
        report_trap(findings->report, place_of(findings, id), message);
}

static void on_finding(void *context, bool is_error, enum field_id id, const char *message)
{
    const struct job_findings *findings = context;

    if (!findings->incomplete || (is_error && id != FIELD_NONE))
        report_add(findings->report, is_error, place_of(findings, id), "%s", message);
}

bool job_set_check(const struct job_set *set, const char *name, const char *def,
                   const struct file_position *places, struct file_position whole, bool incomplete)
{
    const struct jobfile_options *options = set->options;
    struct job_findings findings = {&set->report, places, whole, incomplete};
    /* The calendar that an incomplete job names may be the one with the error. */
    struct job_checker checker = {.zones = options->zones,
                                  .now = options->now,
                                  .defaults = incomplete ? NULL : options->defaults,
                                  .lenient = options->format != FORMAT_YAML,
                                  .is_dash = set->report.warnings ? shell_is_dash : NULL,
                                  .report_trap = on_trap,
                                  .report = on_finding,
                                  .context = &findings};

    if (options->format == FORMAT_YAML && options->defaults)
        checker.default_shell = def_get(options->defaults, FIELD_SHELL);
    if (def_size(def) > DEF_MAX_SIZE)
        return report_error(&set->report, whole,
                            "with its variables and defaults the job exceeds the maximum of %s",
                            size_rough(DEF_MAX_SIZE).text);
    return job_check(&checker, name, def);
}
