/* tables.h - the structure that each table is read into and written from. */
#pragma once

#include "engine/pipeline/ends.h"
#include "store/outbox.h"
#include "store/state.h"
#include "store/table.h"

struct stored_daemon {
    struct daemon_state state; /* but for its boot_id */
    const char *boot_id;
    bool intact;
};

/* A row of `jobs` and its row of `states`. */
struct stored_job {
    struct saved_job job; /* but for its def, gone and record */
    struct sql_bytes def;
    uint32_t state_of; /* the job's id, or 0 if it has no state */
    struct record record;
    bool intact, state_intact;
    bool state_is_lost;
};

struct stored_window {
    struct window window;
    bool intact;
};

struct stored_capacity {
    struct capacity capacity;
    bool intact;
};

struct stored_slot_end {
    struct slot_end end;
    bool intact;
};

struct stored_replay {
    struct saved_replay replay; /* but for its env */
    struct sql_bytes env;
    bool intact;
};

struct stored_source {
    struct saved_source source;
    bool intact;
};

struct stored_owner {
    uint32_t uid;
    const char *name;
    bool is_bound;
};

struct stored_settings {
    const char *path;
    struct sql_bytes content;
};

struct stored_run {
    struct row row;
    bool is_open, is_trouble; /* for the indexes; see row_is_trouble_or_killed() */
    const char *job_name;
    struct sql_bytes output;
};

struct stored_variables {
    int64_t id; /* of the run */
    const char *text;
    bool intact;
};

struct stored_piece {
    int64_t id, position;
    struct sql_bytes data;
};

struct stored_event {
    int64_t id;
    struct wall time;
    const char *kind, *text;
    int64_t actor;
};

struct stored_notification {
    struct notification notification; /* but for its def and input */
    struct sql_bytes def, input;
    bool intact;
};

extern const struct sql_table daemon_table, jobs_table, states_table, sources_table, owners_table,
    settings_table, runs_table, variables_table, output_table, events_table, outbox_table,
    slot_ends_table, windows_table, replays_table, locks_table;

/* For queries only. */
extern const struct sql_table jobs_with_states; /* a LEFT JOIN; bind RESULT_CLAIMED to ?1 */
extern const struct sql_table runs_with_names;
extern const struct sql_table runs_with_output; /* of `latest_runs` */
extern const struct sql_table events_with_ids;
