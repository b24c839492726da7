/* state.h - what a daemon leaves for the next: its marks, the jobs, their files and their owners.
 */
#pragma once

#include "config/jobfile.h"
#include "engine/jobs.h"
#include "store/stamp.h"
#include "store/store.h"

struct daemon_state {
    struct engine_marks marks;
    char boot_id[STAMP_BOOT_ID_SIZE];
    bool stopped;       /* the daemon stopped in good order */
    struct wall marker; /* the commit stamp's `unrecorded` that this state already accounts for */
    uint64_t seed;
    int64_t last_at_number;
    int64_t last_event; /* the number of the latest event that was published */
    int64_t commits;    /* how often this state has been saved */
};

/* False, with `state` as it was, for a new database or after a failure. */
bool state_load(struct store *store, struct daemon_state *state);
void state_save(struct batch *batch, const struct daemon_state *state);

/* Raise the next ids above all that are in use: a salvaged database may have lost count. */
void state_pass_used_ids(struct store *store, struct engine_marks *marks);

typedef void state_job_visitor(void *context, const struct saved_job *job);

/* Visit every job that is not gone. */
void state_each_job(struct store *store, state_job_visitor *visit, void *context);

/* One job, gone or not; false if there is none. */
bool state_find_job(struct store *store, uint32_t owner, const char *name, state_job_visitor *visit,
                    void *context);

/* The first job, gone or not, after this one in order of owner and name. False if there is none up
 * to `last_owner`. */
bool state_next_job(struct store *store, uint32_t owner, const char *name, uint32_t last_owner,
                    state_job_visitor *visit, void *context);

/* Save what the engine has marked as unsaved of the job. */
void state_save_job(struct batch *batch, const struct entry *entry);

/* Fill the queue of engine/pipeline/ends.h, and replace the stored ends with it. */
void state_load_ends(struct store *store, struct engine *engine);
void state_save_ends(struct batch *batch, const struct engine *engine);

/* Fill an empty list with the stored windows, and replace the stored ones with a list. */
void state_load_windows(struct store *store, struct windows *windows);
void state_save_windows(struct batch *batch, const struct windows *windows);

/* The same for the capacities of locks. */
void state_load_capacities(struct store *store, struct capacities *capacities);
void state_save_capacities(struct batch *batch, const struct capacities *capacities);

/* Add the stored replays to the engine, and save those that it has changed. */
void state_load_replays(struct store *store, struct engine *engine);
void state_save_replays(struct batch *batch, const struct engine *engine);

struct saved_source {
    uint32_t id;
    const char *path;
    enum file_format format;
    uint32_t owner;
    uint64_t hash;      /* of the content that its jobs came from; 0 to have the file read again */
    const char *errors; /* one a line, or NULL */
};

void state_each_source(struct store *store, void (*visit)(void *, const struct saved_source *),
                       void *context);
void state_each_owner(struct store *store,
                      void (*visit)(void *, uint32_t uid, const char *name, bool is_bound),
                      void *context);

/* The last good content of the settings file at `path`, or with a NULL `path` of any settings file.
 * False if there is none. */
bool state_load_settings(struct store *store, const char *path, struct buf *content);

void state_put_source(struct batch *batch, const struct saved_source *source);
void state_drop_source(struct batch *batch, uint32_t id);
void state_put_owner(struct batch *batch, uint32_t uid, const char *name, bool is_bound);
void state_put_settings(struct batch *batch, const char *path, const struct buf *content);
