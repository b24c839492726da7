#include "engine/admission/batch.h"

#include "engine/admission/admission.h"

struct batch_verdict {
    const struct client_batch *batch;
    struct refusal *refusal;
    bool refused;
};

static struct offered_job give_job(void *context, size_t offer, size_t index)
{
    const struct batch_verdict *verdict = context;

    return (struct offered_job){.named = verdict->batch->jobs[offer + index].named};
}

static bool always_stays(void *context, uint32_t source)
{
    (void)context, (void)source;
    return true;
}

static bool word_refusal(const struct client_batch *batch, const struct objection *objection,
                         struct refusal *refusal)
{
    if (objection->kind != OBJECTION_NAME_OFFERED && objection->kind != OBJECTION_NAME_IN_USE)
        return refuse(refusal, objection->kind == OBJECTION_QUOTA ? "LIMIT" : "INVALID", "%s",
                      objection->why);
    const struct candidate *job = &batch->jobs[objection->offer];
    const char *name = batch->reference ? batch->reference(batch->context, job) : job->named;
    if (objection->kind == OBJECTION_NAME_OFFERED)
        return refuse(refusal, "EXISTS", "job \"%s\" is given twice", name);
    if (objection->other_source == SOURCE_API)
        return refuse(refusal, "EXISTS",
                      "job \"%s\" already exists; to overwrite it, use --replace", name);
    return refuse(refusal, "EXISTS",
                  "job \"%s\" already exists in %s, so it cannot also be added (api); edit that "
                  "file, or choose another name",
                  name, batch->source_path(batch->context, objection->other_source));
}

static void take_objection(void *context, const struct objection *objection)
{
    struct batch_verdict *verdict = context;

    verdict->refused = !word_refusal(verdict->batch, objection, verdict->refusal);
}

bool admission_judge_batch(struct engine *engine, const struct client_batch *batch,
                           struct refusal *refusal)
{
    static const struct admission_host host = {give_job, always_stays, take_objection};
    struct batch_verdict verdict = {.batch = batch, .refusal = refusal};
    struct admission *admission = admission_new(engine, batch->max_user_jobs, &host, &verdict);

    for (size_t i = 0; i < batch->count; i++)
        admission_offer(admission, (struct offer){.source = SOURCE_API,
                                                  .owner = batch->jobs[i].owner,
                                                  .count = 1,
                                                  .overwrites = batch->replace});
    while (!verdict.refused && admission_step(admission))
        continue;
    admission_free(admission);
    return !verdict.refused;
}
