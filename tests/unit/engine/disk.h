/* disk.h - a store in memory that has only what was committed, as after any crash. */
#pragma once

#include "engine/jobs.h"
#include "engine/ledger.h"
#include "engine/pipeline/ends.h"

struct disk_job {
    char *named;
    struct saved_job saved;
    struct record record;
    int64_t *row_ids; /* in the order first stored; some have been dropped since */
    size_t row_count;
    struct index by_slot; /* of the first `indexed` of those */
    size_t indexed;
};

struct disk_ends {
    struct slot_end *items;
    size_t count;
};

/* Only backfills, which have no variables. In a batch, one with no name is to be deleted. */
struct disk_replays {
    struct saved_replay *items;
    size_t count;
};

/* A commit as the host has serialised it. */
struct disk_batch {
    struct disk_job *jobs; /* `named` is NULL if the definition is not saved */
    size_t job_count;
    struct change *changes;
    size_t change_count;
    struct windows windows; /* if they are `unsaved` */
    struct disk_ends ends;
    bool has_ends;
    struct disk_replays replays;
    struct engine_marks marks;
};

struct disk {
    struct engine_marks marks;
    struct windows windows;
    struct disk_ends ends;
    struct disk_replays replays;
    struct disk_job *jobs; /* by id */
    size_t job_count;
    struct row **pages; /* of rows by id */
    size_t page_count;
    int64_t first_open; /* no row with a lower id is open */
};

void disk_destroy(struct disk *disk);

/* Copy all that is unsaved in the engine's ledger. */
void disk_batch_init(struct disk_batch *batch, const struct engine *engine);
void disk_batch_destroy(struct disk_batch *batch);
void disk_apply(struct disk *disk, const struct disk_batch *batch);

/* Replace the windows of `to`. */
void disk_copy_windows(struct windows *to, const struct windows *from);

/* Its result is RESULT_NONE if there is no such row. */
struct row *disk_row(struct disk *disk, int64_t id);

/* NULL if no job has had this name. */
struct disk_job *disk_find(struct disk *disk, uint32_t owner, const char *name);
struct entry *disk_restore(const struct disk_job *job, struct engine *engine);
bool disk_was_started(struct disk *disk, uint32_t job_id, struct wall slot);
void disk_find_result(struct disk *disk, uint32_t job_id, struct wall from, struct wall until,
                      struct slot_result *found);
