#include "daemon/reload/verify.h"

static struct staged_file *file_of(const struct verifier *verifier, size_t offer)
{
    return &verifier->staging->files[verifier->files[offer]];
}

static struct offered_job give_job(void *context, size_t offer, size_t index)
{
    const struct file_job *job = &file_of(context, offer)->parsed.jobs[index];

    return (struct offered_job){job->broken ? NULL : job->named, job->line};
}

static bool stays(void *context, uint32_t id)
{
    const struct verifier *verifier = context;
    const struct source *source = sources_get(verifier->sources, id);

    return source && source->fate == FATE_KEEP;
}

static void take_objection(void *context, const struct objection *objection)
{
    const struct verifier *verifier = context;
    struct staged_file *file = file_of(verifier, objection->offer);
    struct file_job *job = objection->job.named ? &file->parsed.jobs[objection->index] : NULL;

    if (objection->why)
        staged_file_complain(file, job, "%s", objection->why);
    else
        staged_file_report_clash(file, job, verifier->sources, objection->other_source,
                                 objection->other_line);
    if (objection->refuses_offer)
        file->source->fate = FATE_KEEP;
    else if (job)
        job->broken = true;
}

void verifier_init(struct verifier *verifier, struct engine *engine, const struct sources *sources,
                   struct staging *staging, int64_t max_user_jobs)
{
    static const struct admission_host host = {give_job, stays, take_objection};

    *verifier = (struct verifier){
        sources, staging, .admission = admission_new(engine, max_user_jobs, &host, verifier)};
    for (size_t i = 0; i < staging->count; i++) {
        const struct staged_file *file = &staging->files[i];
        if (file->source->fate != FATE_REPLACE)
            continue;
        *ARRAY_PUSH(verifier->files, verifier->offer_count) = i;
        admission_offer(verifier->admission,
                        (struct offer){file->source->id, file->owner, file->parsed.count,
                                       .divisible = file->format != FORMAT_YAML});
    }
}

void verifier_destroy(struct verifier *verifier)
{
    admission_free(verifier->admission);
    free(verifier->files);
    *verifier = (struct verifier){0};
}
