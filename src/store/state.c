#include "store/state.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/log.h"
#include "base/text.h"
#include "protocol/command.h"
#include "store/at_jobs.h"
#include "store/history.h"
#include "store/ids.h"
#include "store/sql.h"
#include "store/tables.h"
#include "store/writes.h"

#define SELECT_JOBS "SELECT {columns} FROM jobs LEFT JOIN states ON job = id "

bool state_load(struct store *store, struct daemon_state *state)
{
    sqlite3_stmt *statement =
        sql_query(store, &daemon_table, "SELECT {columns} FROM daemon", NO_VALUES);
    struct stored_daemon stored = {0};

    if (!sql_next(store, statement, &daemon_table, &stored))
        return false;
    snprintf(stored.state.boot_id, sizeof(stored.state.boot_id), "%s",
             stored.boot_id ? stored.boot_id : "");
    sql_done(statement);
    /* The checksum leaves out next_row_id. */
    int64_t next_row_id = stored.state.marks.next_row_id;
    if (!stored.intact || next_row_id <= 0 || next_row_id >= HISTORY_ID_MAX) {
        sql_fail(store, SQLITE_CORRUPT);
        return false;
    }
    *state = stored.state;
    return true;
}

void state_save(struct batch *batch, const struct daemon_state *state)
{
    batch_add_row(batch, WRITE_DAEMON, &daemon_table,
                  &(struct stored_daemon){.state = *state, .boot_id = state->boot_id});
}

void state_pass_used_ids(struct store *store, struct engine_marks *marks)
{
    int64_t job = sql_number(store,
                             "SELECT max(id) FROM (SELECT max(id) AS id FROM jobs"
                             " UNION SELECT max(job) FROM states UNION SELECT max(job) FROM usage)",
                             NO_VALUES);
    int64_t row = sql_number(store,
                             "SELECT max(id) FROM (SELECT max(id) AS id FROM runs"
                             " UNION SELECT max(id) FROM latest_runs)",
                             NO_VALUES);

    marks->next_job_id = MAX(marks->next_job_id, job + 1);
    marks->next_row_id = MAX(marks->next_row_id, row + 1);
    store_release(store);
}

static bool job_is_sound(const struct stored_job *stored)
{
    if (!stored->intact || !stored->job.name || !def_is_sound(stored->def.data, stored->def.size))
        return false;
    if (!stored->state_of)
        return !stored->state_is_lost;
    return stored->state_intact && ids_highest_result(stored->record.recent) < RESULT_COUNT;
}

static bool visit_jobs(struct store *store, sqlite3_stmt *statement, state_job_visitor *visit,
                       void *context)
{
    bool found = false;

    for (struct stored_job stored = {0}; sql_next(store, statement, &jobs_with_states, &stored);
         stored = (struct stored_job){0}) {
        size_t padding = at_jobs_padding(stored.def.data, stored.def.size);
        if (padding > 0)
            stored.def = (struct sql_bytes){stored.def.data + padding, stored.def.size - padding};
        stored.job.def = stored.def.data;
        stored.job.gone = stored.record.gone_at.ms != 0;
        stored.job.record = stored.state_of ? &stored.record : NULL;
        if (job_is_sound(&stored)) {
            visit(context, &stored.job);
            found = true;
        } else {
            /* The other jobs are still read, and so reach the database that replaces this one. */
            log_write(LOG_LEVEL_WARNING, stored.job.name,
                      "row %" PRIu32 " of the table jobs or states is damaged", stored.job.id);
            store->damaged = true;
        }
    }
    return found;
}

void state_each_job(struct store *store, state_job_visitor *visit, void *context)
{
    visit_jobs(store,
               sql_query(store, &jobs_with_states, SELECT_JOBS "WHERE NOT ifnull(gone_at, 0)",
                         VALUES(sql_int(RESULT_CLAIMED))),
               visit, context);
}

bool state_find_job(struct store *store, uint32_t owner, const char *name, state_job_visitor *visit,
                    void *context)
{
    return visit_jobs(store,
                      sql_query(store, &jobs_with_states,
                                SELECT_JOBS "WHERE owner = ?2 AND name = ?3",
                                VALUES(sql_int(RESULT_CLAIMED), sql_int(owner), sql_text(name))),
                      visit, context);
}

bool state_next_job(struct store *store, uint32_t owner, const char *name, uint32_t last_owner,
                    state_job_visitor *visit, void *context)
{
    sqlite3_stmt *statement = sql_query(
        store, &jobs_with_states,
        SELECT_JOBS "WHERE (owner, name) > (?2, ?3) AND owner <= ?4 "
                    "ORDER BY owner, name LIMIT 1",
        VALUES(sql_int(RESULT_CLAIMED), sql_int(owner), sql_text(name), sql_int(last_owner)));

    return visit_jobs(store, statement, visit, context);
}

static void save_definition(struct batch *batch, const struct entry *entry,
                            struct stored_job *stored)
{
    const char *def = entry_def(entry);
    struct buf packed = {0};
    bool is_at_job = at_jobs_pack(&packed, def, entry->gone);

    stored->def = is_at_job ? (struct sql_bytes){packed.data, packed.len}
                            : (struct sql_bytes){def, def_size(def)};
    /* Another kind of job may be taking the place of an at job. */
    is_at_job |= text_starts_with(entry_name(entry), AT_PREFIX);
    batch_add_row(batch, is_at_job ? WRITE_AT_JOB : WRITE_JOB, &jobs_table, stored);
    buf_destroy(&packed);
}

void state_save_job(struct batch *batch, const struct entry *entry)
{
    struct stored_job stored = {
        .job = {.name = entry_name(entry),
                .id = entry->id,
                .owner = entry->owner,
                .origin = {entry->source, entry->line, entry->inherits},
                .cursor = entry->cursor,
                .done = entry->done},
        .state_of = entry->id,
        .record = *entry_record(entry),
    };

    /* Pruning may have deleted a gone job's definition since the daemon read it. */
    if (entry->unsaved_def || entry->gone || !entry->activity)
        save_definition(batch, entry, &stored);
    if (entry->activity)
        batch_add_row(batch, WRITE_STATE, &states_table, &stored);
}

void state_load_windows(struct store *store, struct windows *windows)
{
    sqlite3_stmt *statement =
        sql_query(store, &windows_table, "SELECT {columns} FROM windows", NO_VALUES);
    struct stored_window stored = {0};

    while (sql_next(store, statement, &windows_table, &stored)) {
        if (stored.intact && stored.window.selector.glob && stored.window.state <= WINDOW_ENDED)
            windows_insert(windows, &stored.window);
        else
            sql_fail(store, SQLITE_CORRUPT);
    }
}

void state_save_windows(struct batch *batch, const struct windows *windows)
{
    batch_add_number(batch, WRITE_DROP_WINDOWS, 0);
    WINDOWS_EACH (window, windows)
        batch_add_row(batch, WRITE_WINDOW, &windows_table,
                      &(struct stored_window){.window = *window});
}

void state_load_capacities(struct store *store, struct capacities *capacities)
{
    sqlite3_stmt *statement =
        sql_query(store, &locks_table, "SELECT {columns} FROM locks", NO_VALUES);
    struct stored_capacity stored = {0};

    while (sql_next(store, statement, &locks_table, &stored)) {
        if (stored.intact && stored.capacity.name && stored.capacity.runs > 0)
            capacities_set(capacities, &stored.capacity);
        else
            sql_fail(store, SQLITE_CORRUPT);
    }
    capacities->unsaved = false;
}

void state_save_capacities(struct batch *batch, const struct capacities *capacities)
{
    batch_add_number(batch, WRITE_DROP_LOCKS, 0);
    for (size_t i = 0; i < capacities->count; i++)
        batch_add_row(batch, WRITE_LOCK, &locks_table,
                      &(struct stored_capacity){.capacity = capacities->items[i]});
}

void state_load_ends(struct store *store, struct engine *engine)
{
    sqlite3_stmt *statement = sql_query(store, &slot_ends_table,
                                        "SELECT {columns} FROM slot_ends ORDER BY id", NO_VALUES);
    struct stored_slot_end stored = {0};

    while (sql_next(store, statement, &slot_ends_table, &stored)) {
        if (stored.intact && stored.end.name && stored.end.result < RESULT_COUNT)
            ends_add(engine, &stored.end);
        else
            sql_fail(store, SQLITE_CORRUPT);
    }
}

void state_save_ends(struct batch *batch, const struct engine *engine)
{
    batch_add_number(batch, WRITE_DROP_SLOT_ENDS, 0);
    ENDS_EACH (queued, engine)
        batch_add_row(batch, WRITE_SLOT_END, &slot_ends_table,
                      &(struct stored_slot_end){.end = queued->end});
}

void state_load_replays(struct store *store, struct engine *engine)
{
    sqlite3_stmt *statement =
        sql_query(store, &replays_table, "SELECT {columns} FROM replays ORDER BY id", NO_VALUES);
    struct stored_replay stored = {0};

    while (sql_next(store, statement, &replays_table, &stored)) {
        stored.replay.env = stored.env.data;
        if (stored.intact && stored.replay.name && stored.replay.state < BACKFILL_STATES &&
            stored.replay.parallel <= BACKFILL_MAX_PARALLEL &&
            def_is_sound(stored.env.data, stored.env.size))
            replays_add(engine, &stored.replay);
        else
            sql_fail(store, SQLITE_CORRUPT);
    }
}

void state_save_replays(struct batch *batch, const struct engine *engine)
{
    REPLAYS_EACH_UNSAVED (replay, engine) {
        const struct saved_replay *saved = &replay->saved;
        if (replay->is_dropped)
            batch_add_number(batch, WRITE_DROP_REPLAY, saved->id);
        else
            batch_add_row(batch, WRITE_REPLAY, &replays_table,
                          &(struct stored_replay){.replay = *saved,
                                                  .env = {saved->env, def_size(saved->env)}});
    }
}

void state_each_source(struct store *store, void (*visit)(void *, const struct saved_source *),
                       void *context)
{
    sqlite3_stmt *statement =
        sql_query(store, &sources_table, "SELECT {columns} FROM sources", NO_VALUES);
    struct stored_source stored = {0};

    while (sql_next(store, statement, &sources_table, &stored)) {
        if (stored.intact && stored.source.path && stored.source.format < ids_count(ID_FILE_FORMAT))
            visit(context, &stored.source);
        else
            sql_fail(store, SQLITE_CORRUPT);
    }
}

void state_put_source(struct batch *batch, const struct saved_source *source)
{
    batch_add_row(batch, WRITE_SOURCE, &sources_table, &(struct stored_source){.source = *source});
}

void state_drop_source(struct batch *batch, uint32_t id)
{
    batch_add_number(batch, WRITE_DROP_SOURCE, id);
}

void state_each_owner(struct store *store,
                      void (*visit)(void *, uint32_t uid, const char *name, bool is_bound),
                      void *context)
{
    sqlite3_stmt *statement =
        sql_query(store, &owners_table, "SELECT {columns} FROM owners", NO_VALUES);
    struct stored_owner owner;

    while (sql_next(store, statement, &owners_table, &owner)) {
        if (owner.name)
            visit(context, owner.uid, owner.name, owner.is_bound);
    }
}

void state_put_owner(struct batch *batch, uint32_t uid, const char *name, bool is_bound)
{
    batch_add_row(batch, WRITE_OWNER, &owners_table, &(struct stored_owner){uid, name, is_bound});
}

bool state_load_settings(struct store *store, const char *path, struct buf *content)
{
    sqlite3_stmt *statement = sql_query(
        store, &settings_table, "SELECT {columns} FROM settings WHERE path = ifnull(?, path)",
        VALUES(sql_text(path)));
    struct stored_settings settings;

    if (!sql_next(store, statement, &settings_table, &settings))
        return false;
    buf_add(content, settings.content.data, settings.content.size);
    sql_done(statement);
    return true;
}

void state_put_settings(struct batch *batch, const char *path, const struct buf *content)
{
    batch_add_row(batch, WRITE_SETTINGS, &settings_table,
                  &(struct stored_settings){path, {content->data, content->len}});
}
