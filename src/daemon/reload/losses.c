#include "daemon/reload/losses.h"

#include "base/hash.h"
#include "base/text.h"

/* False if no file of the directory had jobs. */
static bool lose_files(const struct sources *sources, const struct source *directory,
                       const char *place)
{
    struct source *source;
    bool had_jobs = false;

    for (uint32_t id = 0; (source = sources_next(sources, &id));) {
        if (source->jobs && text_starts_with(source->path, directory->path) &&
            source_is_in_place(source->path, place))
            had_jobs = source->loses_jobs = true;
    }
    return had_jobs;
}

struct directory_verdict losses_judge_directory(const struct sources *sources,
                                                const struct source *directory,
                                                const struct file_record *answer)
{
    uint64_t last_change = hash_text(0, answer->data) | 1;

    if (answer->kind == TELL_ABSENT) {
        if (!directory->errors && !lose_files(sources, directory, answer->name))
            return (struct directory_verdict){0};
        return (struct directory_verdict){last_change, "the directory has gone, so " SOURCE_LOSS
                                                       "; put it back, or create it empty"};
    }
    bool is_empty = answer->size > 0;
    if (is_empty && (directory->errors ? directory->hash == last_change
                                       : directory->hash != answer->number &&
                                             lose_files(sources, directory, answer->name)))
        return (struct directory_verdict){
            last_change, "an empty directory has taken its place, so " SOURCE_LOSS
                         "; check its mount, or touch the directory if it is meant to be empty"};
    return (struct directory_verdict){answer->number, NULL};
}

bool losses_take_emptied(struct staged_file *file, const struct file_record *answer)
{
    struct source *source = file->source;

    if (file->format != FORMAT_YAML || answer->size > 0 ||
        !(source->jobs || source_has_loss(source)))
        return false;
    source->fate = FATE_REPLACE;
    source->loses_jobs = true;
    file->hash = answer->number;
    staged_file_complain(file, NULL,
                         "the file has become empty, so " SOURCE_LOSS
                         "; restore it, or delete it if that is meant");
    return true;
}
