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

/* It has one of the two readers, or none if the file is too large. */
struct jobfile_reader {
    struct roster roster;
    struct yamlfile *yaml;
    struct table *table;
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
    problems_destroy(&file->problems);
    *file = (struct jobfile){0};
}

struct jobfile_reader *jobfile_reader_new(const struct jobfile_options *options,
                                          const char *content, size_t size, struct jobfile *out)
{
    struct jobfile_reader *reader = mem_zalloc(sizeof(*reader));
    struct roster *roster = &reader->roster;

    *out = (struct jobfile){0};
    *roster = (struct roster){.options = options,
                              .file = out,
                              .report = {options->path, &out->problems, options->now.ms != 0},
                              .full = size > JOBFILE_MAX_BYTES};
    if (roster->full)
        report_add(&roster->report, true, (struct place){0},
                   "the file is larger than the limit of %s; split it",
                   size_rough(JOBFILE_MAX_BYTES).text);
    else if (options->format == FORMAT_YAML)
        reader->yaml = yamlfile_new(roster, content, size);
    else
        reader->table = table_new(roster, content, size);
    return reader;
}

bool jobfile_reader_step(struct jobfile_reader *reader)
{
    struct roster *roster = &reader->roster;
    size_t spent = 0, cost = 1;

    while (cost && !roster->full && spent < STEP_BYTES) {
        cost = reader->yaml ? yamlfile_work(reader->yaml) : table_work(reader->table);
        spent += cost;
    }
    roster->file->unusable = roster->full || (reader->yaml && roster->file->problems.errors);
    return cost && !roster->full;
}

void jobfile_reader_free(struct jobfile_reader *reader)
{
    if (!reader)
        return;
    yamlfile_free(reader->yaml);
    table_free(reader->table);
    index_destroy(&reader->roster.by_name);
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
