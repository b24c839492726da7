/* batch.h - a client's batch of jobs is judged as one offer for each job (see admission.h), and the
 * first objection refuses them all. */
#pragma once

#include "engine/quota.h"

/* A job that a client wants added. */
struct candidate {
    uint32_t owner;
    char *named;
};

/* An error for a client. */
struct refusal {
    const char *code;
    struct error why;
};

#define refuse(refusal, error_code, ...)                                                           \
    ((refusal)->code = (error_code), error_set(&(refusal)->why, __VA_ARGS__))

struct client_batch {
    const struct candidate *jobs;
    size_t count;
    bool replace; /* a job that a client has added may be overwritten */
    int64_t max_user_jobs;

    /* For the message about a name that a file's job has. */
    const char *(*source_path)(void *context, uint32_t source);
    void *context;

    /* What the client calls one of the jobs, valid until the next call; NULL for the bare name. */
    const char *(*reference)(void *context, const struct candidate *job);
};

/* All of the jobs or none. The code of a refusal is EXISTS, LIMIT or INVALID. Jobs that are gone do
 * not count, so they may be recalled from the store before or after. */
bool admission_judge_batch(struct engine *engine, const struct client_batch *batch,
                           struct refusal *refusal);
