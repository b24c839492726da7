/* changes.h - what clients do to jobs. All of it is checked here, and is undone if its commit
 * fails. */
#pragma once

#include "daemon/daemon.h"

/* An error for a client. */
struct refusal {
    const char *code;
    struct error why;
};

#define refuse(refusal, error_code, ...)                                                           \
    ((refusal)->code = (error_code), error_set(&(refusal)->why, __VA_ARGS__))

/* A job that a client wants added. */
struct candidate {
    uint32_t owner;
    char *named;
};

void changes_init(struct daemon *daemon);
void changes_destroy(struct daemon *daemon);

/* May this user have jobs like this one? A NULL `def` stands for a recurring job. */
bool changes_allowed(struct daemon *daemon, uint32_t caller, const char *def,
                     struct refusal *refusal);

/* Add all of them or none. Their definitions have passed job_check(). Takes each `named` on
 * success. */
bool changes_add(struct daemon *daemon, uint32_t caller, struct candidate *jobs, size_t count,
                 bool replace, struct refusal *refusal);
bool changes_delete(struct daemon *daemon, struct entry *entry, struct refusal *refusal);
void changes_pause(struct daemon *daemon, struct entry *entry, struct wall until,
                   const char *reason);
void changes_resume(struct daemon *daemon, struct entry *entry);
int64_t changes_run(struct daemon *daemon, struct entry *entry);

void changes_saved(struct daemon *daemon);
void changes_undo(struct daemon *daemon);
