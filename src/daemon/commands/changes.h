/* changes.h - what clients do to jobs. Each change takes effect in the engine at once, and is
 * undone if its commit fails. A pause is the exception, since the job may be what fills the disk:
 * it stays in force, and the first commit that succeeds saves it. */
#pragma once

#include "config/settings.h"
#include "daemon/common/owners.h"
#include "daemon/common/sources.h"
#include "daemon/persist/commit.h"
#include "engine/admission/batch.h"
#include "engine/pipeline/rerun.h"

struct changes_parts {
    struct engine *engine;
    const struct settings *settings;
    struct events *events;
    struct owners *owners;
    struct sources *sources;
    struct database *database;
    struct commit *commit;
};

struct changes;

struct changes *changes_new(const struct changes_parts *parts);
void changes_free(struct changes *changes);

/* The changes between these calls are all kept or all undone, and raise their events only once they
 * are kept. The loop must not turn in between. */
void changes_begin_group(struct changes *changes);
void changes_end_group(struct changes *changes, bool keep);

/* Add all of the jobs or none. Their definitions have passed job_check(). Takes each `named` on
 * success. */
bool changes_add(struct changes *changes, uint32_t caller, struct candidate *jobs, size_t count,
                 bool replace, struct refusal *refusal);
bool changes_delete(struct changes *changes, uint32_t caller, struct entry *entry,
                    struct refusal *refusal);
void changes_resume(struct changes *changes, struct entry *entry);
void changes_end_window(struct changes *changes, struct window *window);

/* See engine_set_capacity() for the result. */
bool changes_set_capacity(struct changes *changes, const struct capacity *capacity);

/* These two are not undone, except for a pause within a group. See engine_add_window() for the
 * result. */
void changes_pause(struct changes *changes, struct entry *entry, const struct pause *pause);
bool changes_add_window(struct changes *changes, const struct window *window);

/* Gives the id of the run. */
int64_t changes_run(struct changes *changes, struct entry *entry,
                    const struct run_options *options);

/* A client has had this run made, so it is to be killed if the commit fails. */
void changes_note_run(struct changes *changes, struct entry *entry, int64_t id);

/* See backfill_begin() for the result. */
struct replay *changes_backfill(struct changes *changes, struct entry *entry,
                                const struct saved_replay *wanted);
