#include "config/jobfile.h"

#include <strings.h>

#include "base/mem.h"
#include "config/crontab/reader.h"
#include "config/yaml/reader.h"

const char *const file_format_names[] = {
    [FORMAT_YAML] = "yaml",
    [FORMAT_CRONTAB] = "crontab",
    [FORMAT_SYSTEM_CRONTAB] = "system-crontab",
    [FORMAT_ANACRONTAB] = "anacrontab",
    NULL,
};

/* Either `yaml` or `crontab` is set, or neither if the file is too large. */
struct jobfile_reader {
    struct job_set set;
    struct yamlfile *yaml;
    struct crontab_reader *crontab;
};

bool file_format_find(const char *name, enum file_format *format, struct error *err)
{
    for (size_t i = 0; file_format_names[i]; i++) {
        if (strcasecmp(file_format_names[i], name) == 0) {
            *format = (enum file_format)i;
            return true;
        }
    }
    return error_set(
        err, "unknown format \"%.60s\"; use yaml, crontab, system-crontab or anacrontab", name);
}

void jobfile_destroy(struct jobfile *file)
{
    for (size_t i = 0; i < file->count; i++)
        free(file->jobs[i].named);
    free(file->jobs);
    free(file->owner);
    problems_destroy(&file->problems);
    *file = (struct jobfile){0};
}

struct jobfile_reader *jobfile_reader_new(const struct jobfile_options *options,
                                          const char *content, size_t size, struct jobfile *out)
{
    struct jobfile_reader *reader = mem_zalloc(sizeof(*reader));
    struct job_set *set = &reader->set;

    *out = (struct jobfile){0};
    *set = (struct job_set){.options = options,
                            .file = out,
                            .report = {options->path, &out->problems, options->now.ms != 0},
                            .full = size > JOBFILE_MAX_BYTES};
    if (set->full)
        report_add(&set->report, true, (struct file_position){0},
                   "the file exceeds the maximum of %s; split it",
                   size_rough(JOBFILE_MAX_BYTES).text);
    else if (options->format == FORMAT_YAML)
        reader->yaml = yamlfile_new(set, content, size);
    else
        reader->crontab = crontab_reader_new(set, content, size);
    return reader;
}

bool jobfile_reader_step(struct jobfile_reader *reader)
{
    struct job_set *set = &reader->set;
    size_t spent = 0, cost = 1;

    while (cost && !set->full && spent < STEP_BYTES) {
        cost = reader->yaml ? yamlfile_work(reader->yaml) : crontab_reader_work(reader->crontab);
        spent += cost;
    }
    set->file->unusable = set->full || (reader->yaml && set->file->problems.errors);
    return cost && !set->full;
}

void jobfile_reader_free(struct jobfile_reader *reader)
{
    if (!reader)
        return;
    yamlfile_free(reader->yaml);
    crontab_reader_free(reader->crontab);
    index_destroy(&reader->set.by_name);
    free(reader);
}

void jobfile_read(const struct jobfile_options *options, const char *content, size_t size,
                  struct jobfile *out)
{
    struct jobfile_reader *reader = jobfile_reader_new(options, content, size, out);

    while (jobfile_reader_step(reader))
        continue;
    jobfile_reader_free(reader);
}
