/* sources.h - the files that jobs have come from, or have failed to. A directory of such files has
 * a source too, whose path ends in a slash; see reload/losses.h. */
#pragma once

#include "config/jobfile.h"
#include "daemon/common/events.h"
#include "engine/other_cron.h"
#include "store/batch.h"
#include "store/store.h"

struct source {
    uint32_t id;
    char *path;
    enum file_format format;
    uint32_t owner;
    uint64_t hash; /* of the content that its jobs came from; 0 to have it parsed again */
    int64_t jobs;
    bool system;  /* one of cron's or anacron's own */
    bool kept;    /* it could not be used, and its jobs are those of an earlier version */
    char *errors; /* one a line, or NULL */
    char *traps;  /* the same; see struct problem */
    char *timers; /* the same, for work left to timers that are not enabled */
    char *names;  /* of jobs that it could not load, each between spaces; or NULL */

    /* What the reload pass under way will do with its jobs. */
    enum {
        FATE_REMOVE,
        FATE_KEEP,
        FATE_REPLACE
    } fate;
    bool loses_jobs; /* they go by what looks like an accident, so their notifiers are told */
    UT_hash_handle hh;
};

/* Part of the error of a source whose jobs have gone by what looks like an accident. */
#define SOURCE_LOSS "its jobs no longer run"

static inline bool source_has_loss(const struct source *source)
{
    return source->errors && strstr(source->errors, SOURCE_LOSS);
}

/* Is `path` the place itself, or an entry of it? */
bool source_is_in_place(const char *path, const char *place);

struct sources;

/* Changes are written to `deferred`. EVENT_NEW_DATABASE has the effect of sources_forget_hashes().
 */
struct sources *sources_new(struct batch *deferred, struct events *events);
void sources_free(struct sources *sources);
void sources_load(struct sources *sources, struct store *store);

/* While loading: a stored job names this source. */
void sources_count_job(struct sources *sources, uint32_t id);

/* The database may have lost jobs, so have every file parsed again, and save every source. */
void sources_forget_hashes(struct sources *sources);

/* NULL for SOURCE_API. */
struct source *sources_get(const struct sources *sources, uint32_t id);

/* The next after `*id`, which starts at 0; NULL at the end. The last one given may be removed. */
struct source *sources_next(const struct sources *sources, uint32_t *id);

/* "api" for SOURCE_API. */
const char *sources_path(const struct sources *sources, uint32_t id);

/* The source with this path, made if there is none. */
struct source *sources_need(struct sources *sources, const char *path) NEVER_NULL;
void sources_save(struct sources *sources, const struct source *source);
void sources_remove(struct sources *sources, struct source *source);

/* Which other crons read this file. `source` may be NULL. */
enum cron_file source_cron_file(const struct source *source);
