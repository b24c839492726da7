/* verify.h - have the engine judge the staged files together; see engine/admission/admission.h.
 *
 * A file that is refused gets an error and FATE_KEEP. Of a crontab, a clash of names costs only the
 * line, whose job is marked as broken. */
#pragma once

#include "daemon/reload/staging.h"
#include "engine/admission/admission.h"

struct verifier {
    const struct sources *sources;
    struct staging *staging;
    size_t *files; /* by offer: its place among the staged files */
    size_t offer_count;
    struct admission *admission; /* for the caller to step */
};

void verifier_init(struct verifier *verifier, struct engine *engine, const struct sources *sources,
                   struct staging *staging, int64_t max_user_jobs);

/* Leaves it zeroed, and accepts one that is. */
void verifier_destroy(struct verifier *verifier);
