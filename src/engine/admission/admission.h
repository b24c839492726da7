/* admission.h - may these jobs join the engine's? Names must be unique for each owner, quotas must
 * hold, and no jobs may wait for each other in a cycle. Nothing here changes the engine.
 *
 * The work comes in steps, so that a reload does not hold up the loop. batch.h takes them all at
 * once. */
#pragma once

#include "engine/quota.h"

/* Jobs of one owner that are to take the place of all that `source` has now. With SOURCE_API they
 * are added to those. */
struct offer {
    uint32_t source, owner;
    size_t count;
    bool divisible;  /* a clash of names costs one job, and not the whole offer */
    bool overwrites; /* its jobs may replace those that clients have added */
};

struct offered_job {
    const char *named; /* NULL to leave it out; it must outlive the admission */
    uint32_t line;
};

struct objection {
    enum {
        OBJECTION_NAME_IN_USE,  /* by a job that stays */
        OBJECTION_NAME_OFFERED, /* by another offer */
        OBJECTION_QUOTA,
        OBJECTION_CYCLE,
        OBJECTION_UNSETTLED, /* each refusal has led to another, too many times over */
    } kind;
    size_t offer;           /* numbered from 0, in the order of admission_offer() */
    size_t index;           /* of `job` in the offer */
    struct offered_job job; /* zero if no one job is at fault */
    bool refuses_offer;     /* else only `job` is left out */

    uint32_t other_source, other_line; /* where the name is also found */
    const char *why;                   /* for the kinds that are not about names */
};

struct admission_host {
    struct offered_job (*job)(void *context, size_t offer, size_t index);

    /* Do the jobs of this source stay? Not asked of SOURCE_API, or of a source with an offer. */
    bool (*stays)(void *context, uint32_t source);

    void (*object)(void *context, const struct objection *objection);
};

struct admission;

struct admission *admission_new(struct engine *engine, int64_t max_user_jobs,
                                const struct admission_host *host, void *context);
void admission_free(struct admission *admission);

/* Make all offers before the first step. */
void admission_offer(struct admission *admission, struct offer offer);

/* Do a small amount of work; false when all is judged. The steps together take time linear in the
 * jobs. Clients may change their jobs between steps. */
bool admission_step(struct admission *admission);

/* Afterwards: has a job of this name been admitted? Not to be asked once a `named` is freed. */
bool admission_has(const struct admission *admission, uint32_t owner, const char *name);
