/* selector.h - which jobs a request means. Every command that takes several jobs asks here.
 *
 * A job is selected if it fits one of the globs, has one of the tags and takes one of the locks. A
 * kind of term that is absent leaves out no job. A selector grants nothing: its user must also
 * check that the caller may see the job. */
#pragma once

#include "daemon/common/owners.h"
#include "daemon/persist/database.h"

#define SELECTOR_MAX_TERMS 64

/* Matching takes as long as the pattern times the name, and cannot stop within a job. */
#define GLOB_MAX_BYTES 256

struct selector {
    struct owners *owners;
    uint32_t caller;

    /* Root means another user's job only with a glob that has a slash. A lock implies this, since
     * each owner has locks of their own. A user means root's jobs only with some term. */
    bool own;

    struct selector_term {
        enum field_id field; /* FIELD_TAGS, FIELD_LOCK, or FIELD_NONE for a glob */
        const char *text;
    } terms[SELECTOR_MAX_TERMS];
    size_t count;
};

/* A copy with texts of its own, for selector_free(). */
struct selector *selector_copy(const struct selector *selector);
void selector_free(struct selector *selector);

bool selector_has_job(const struct selector *selector, const struct entry *entry);

typedef bool definition_test(const void *context, const char *def, const char *defaults);

/* The same for a job as the database has it, under the daemon's `defaults`. */
bool selector_has_saved_job(const struct selector *selector, const struct saved_job *job,
                            const char *defaults);

/* The same for a job that may be gone, which is judged by its last definition. */
bool selector_has_past_job(const struct selector *selector, struct database *database,
                           uint32_t owner, const char *name);

/* Put the last definition of such a job to a test. False if there has been no such job. */
bool selector_test_last_definition(struct database *database, uint32_t owner, const char *name,
                                   definition_test *test, const void *context);
