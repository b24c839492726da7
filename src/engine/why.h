/* why.h - a job's state and rows in plain sentences, each with the next step to take. */
#pragma once

#include "engine/engine.h"

struct why {
    struct engine *engine;
    const char *reference; /* what the reader calls the job */
    bool offline;          /* no daemon is running */
    void (*say)(void *context, const char *sentence);
    const char *(*user_name)(void *context, uint32_t owner);
    void *context;
};

/* Say what the job is doing and waiting for now. */
void why_present(const struct why *why, const struct entry *entry);

/* Say what became of a row's slots. `latest` adds advice. */
void why_row(const struct why *why, const struct zone *zone, const struct row *row, bool latest);

/* Append what a run waits for, as the words that follow "is waiting". */
void why_wait(struct buf *out, const struct run *run, const struct zone *zone);

/* Append how a row ended, without its slot: "failed with exit code 3 after 2s". */
void why_result(struct buf *out, const struct row *row);
