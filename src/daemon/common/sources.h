/* sources.h - the files that jobs have come from, or have failed to. */
#pragma once

#include "daemon/daemon.h"

struct source {
    uint32_t id;
    char *path;
    enum file_format format;
    uint32_t owner;
    uint64_t hash; /* of the content that its jobs came from */
    int64_t jobs;
    bool system;  /* one of cron's or anacron's own */
    bool kept;    /* it could not be used, and its jobs are those of an earlier version */
    char *errors; /* one a line, or NULL */
    char *names;  /* of jobs that it could not load, each between spaces; or NULL */

    /* Within a reload. */
    enum {
        FATE_REMOVE,
        FATE_KEEP,
        FATE_REPLACE
    } fate;
    UT_hash_handle hh;
};

void sources_init(struct daemon *daemon);
void sources_destroy(struct daemon *daemon);
void sources_load(struct daemon *daemon);
void sources_save_all(struct daemon *daemon);

/* NULL for SOURCE_API. */
struct source *sources_get(const struct daemon *daemon, uint32_t id);

/* The next after `*id`, which starts at 0; NULL at the end. The last one given may be removed. */
struct source *sources_next(const struct daemon *daemon, uint32_t *id);

/* "api" for SOURCE_API. */
const char *sources_path(const struct daemon *daemon, uint32_t id);

/* The source with this path, made if there is none. */
struct source *sources_need(struct daemon *daemon, const char *path) NEVER_NULL;
void sources_save(struct daemon *daemon, const struct source *source);
void sources_remove(struct daemon *daemon, struct source *source);

/* A stored job names this source. */
void sources_count_job(struct daemon *daemon, uint32_t id);
