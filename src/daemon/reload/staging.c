#include "daemon/reload/staging.h"

#include <inttypes.h>

void staging_destroy(struct staging *staging)
{
    for (size_t i = 0; i < staging->count; i++)
        jobfile_destroy(&staging->files[i].parsed);
    free(staging->files);
    *staging = (struct staging){0};
}

void staged_file_complain(struct staged_file *file, const struct file_job *job, const char *format,
                          ...)
{
    struct buf message = {0};
    va_list args;

    va_start(args, format);
    buf_vprintf(&message, format, args);
    va_end(args);
    problems_add(&file->parsed.problems, true, file->source->path, job ? job->line : 0, 0, "%s",
                 message.data);
    buf_destroy(&message);
}

void staged_file_report_clash(struct staged_file *file, const struct file_job *job,
                              const struct sources *sources, uint32_t source, uint32_t line)
{
    const char *whose = file->owner == OWNER_ADMIN ? "" : " of this file's owner";

    if (source == SOURCE_API)
        staged_file_complain(
            file, job,
            "job \"%s\"%s already exists, added with aectl (api); rename this one, "
            "or delete that and run aectl reload",
            job->named, whose);
    else
        staged_file_complain(
            file, job, "job \"%s\"%s is already defined at %s:%" PRIu32 "; rename one of them",
            job->named, whose, sources_path(sources, source), line);
}
