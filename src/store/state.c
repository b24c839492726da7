#include "store/state.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/log.h"
#include "store/schema.h"
#include "store/sql.h"

/* A job with a history has a state. If that has gone, its cursor is from before it ever ran. */
#define SELECT_JOBS                                                                                \
    "SELECT id, owner, name, source, line, inherits, jobs.cursor, def, jobs.seal,"                 \
    " CASE WHEN job ISNULL THEN id IN (SELECT job FROM usage) OR id IN (SELECT job FROM runs"      \
    " INDEXED BY open_runs WHERE " SQL_IS_OPEN " AND " SQL_IS_PASSED ") END, states.*"             \
    " FROM jobs LEFT JOIN states ON job = id "

/* The one value of the daemon's row that is outside its seal. */
#define ROW_ID_MAX (INT64_C(1) << 48)

bool state_load(struct store *store, struct daemon_state *state)
{
    struct columns row = {sql_query(store, "SELECT * FROM daemon", NO_VALUES), 1};
    struct daemon_state saved = {0};

    if (!sql_next(store, row.statement))
        return false;
    saved.marks.next_row_id = columns_int(&row);
    saved.marks.next_job_id = columns_int(&row);
    saved.marks.era = columns_int(&row);
    saved.marks.high_water = columns_wall(&row);
    saved.marks.alive_at = columns_wall(&row);
    saved.marks.rules = columns_int(&row);
    const char *boot_id = columns_text(&row);
    snprintf(saved.boot_id, sizeof(saved.boot_id), "%s", boot_id ? boot_id : "");
    saved.stopped = columns_int(&row);
    saved.marker = columns_wall(&row);
    saved.seed = (uint64_t)columns_int(&row);
    saved.last_at_number = columns_int(&row);
    saved.commits = columns_int(&row);
    bool sound = sql_seal_holds(row.statement, 2, row.next) && saved.marks.next_row_id > 0 &&
                 saved.marks.next_row_id < ROW_ID_MAX;
    sql_done(row.statement);
    if (!sound) {
        sql_fail(store, SQLITE_CORRUPT);
        return false;
    }
    *state = saved;
    return true;
}

void state_save(struct store *store, const struct daemon_state *state)
{
    const struct engine_marks *marks = &state->marks;

    sql_run(store, "REPLACE INTO daemon VALUES (1, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            VALUES(sql_int(marks->next_row_id),
                   SEALED(sql_int(marks->next_job_id), sql_int(marks->era),
                          sql_int(marks->high_water.ms), sql_int(marks->alive_at.ms),
                          sql_int(marks->rules), sql_text(state->boot_id), sql_int(state->stopped),
                          sql_int(state->marker.ms), sql_int((int64_t)state->seed),
                          sql_int(state->last_at_number), sql_int(state->commits))));
}

void state_pass_used_ids(struct store *store, struct engine_marks *marks)
{
    int64_t job = sql_number(store,
                             "SELECT max(id) FROM (SELECT max(id) AS id FROM jobs"
                             " UNION SELECT max(job) FROM states UNION SELECT max(job) FROM usage)",
                             NO_VALUES);
    int64_t row = sql_number(store, "SELECT max(id) FROM runs", NO_VALUES);

    marks->next_job_id = MAX(marks->next_job_id, job + 1);
    marks->next_row_id = MAX(marks->next_row_id, row + 1);
    store_release(store);
}

static void read_record(struct columns *row, struct saved_job *job, struct record *record)
{
    job->cursor = columns_wall(row);
    job->done = columns_int(row);
    record->gone_at = columns_wall(row);
    record->last_run = columns_wall(row);
    record->last_success = columns_wall(row);
    record->watched_since = columns_wall(row);
    record->recent = columns_int(row);
    record->last_duration_ms = columns_int(row);
    record->failures = columns_int(row);
    record->alerted = columns_int(row);
    record->succeeded_tick = columns_int(row);
    record->triggered_tick = columns_int(row);
    record->paused_at = columns_wall(row);
    record->paused_until = columns_wall(row);
    record->pause_reason = (char *)columns_text(row);
    job->gone = record->gone_at.ms != 0;
    job->record = record;
}

static bool record_is_sound(const struct record *record)
{
    for (int age = 0; age < RECENT_MAX; age++) {
        if (record_result(record, age) >= RESULT_COUNT)
            return false;
    }
    return true;
}

static bool visit_jobs(struct store *store, sqlite3_stmt *statement, state_job_visitor *visit,
                       void *context)
{
    bool found = false;

    while (sql_next(store, statement)) {
        struct columns row = {statement, 0};
        struct saved_job job = {0};
        struct record record = {0};
        size_t size;
        job.id = (uint32_t)columns_int(&row);
        job.owner = (uint32_t)columns_int(&row);
        job.name = columns_text(&row);
        job.origin.source = (uint32_t)columns_int(&row);
        job.origin.line = (uint32_t)columns_int(&row);
        job.origin.inherits = columns_int(&row);
        job.cursor = columns_wall(&row);
        job.def = columns_blob(&row, &size);
        int seal = row.next++;
        bool state_is_lost = columns_int(&row);
        if (columns_int(&row))
            read_record(&row, &job, &record);
        if (!state_is_lost && sql_seal_holds(statement, 0, seal) &&
            sql_seal_holds(statement, seal + 2, sqlite3_column_count(statement) - 1) && job.name &&
            def_is_sound(job.def, size) && record_is_sound(&record)) {
            visit(context, &job);
            found = true;
        } else {
            /* The others are still read, and so reach the database that replaces this one. */
            log_write(LOG_LEVEL_WARNING, job.name,
                      "row %" PRIu32 " of the table jobs or states is damaged", job.id);
            store->damaged = true;
        }
    }
    return found;
}

void state_each_job(struct store *store, state_job_visitor *visit, void *context)
{
    visit_jobs(store, sql_query(store, SELECT_JOBS "WHERE NOT ifnull(gone_at, 0)", NO_VALUES),
               visit, context);
}

bool state_find_job(struct store *store, uint32_t owner, const char *name, state_job_visitor *visit,
                    void *context)
{
    return visit_jobs(store,
                      sql_query(store, SELECT_JOBS "WHERE owner = ? AND name = ?",
                                VALUES(sql_int(owner), sql_text(name))),
                      visit, context);
}

static void save_definition(struct store *store, const struct entry *entry)
{
    struct value def = sql_blob(entry_def(entry), def_size(entry_def(entry)));

    sql_run(store, "REPLACE INTO jobs VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
            VALUES(SEALED(sql_int(entry->id), sql_int(entry->owner), sql_text(entry_name(entry)),
                          sql_int(entry->source), sql_int(entry->line), sql_int(entry->inherits),
                          sql_int(entry->cursor.ms), def)));
}

void state_save_job(struct store *store, const struct entry *entry)
{
    const struct record *record = entry_record(entry);

    if (entry->unsaved_def || !entry->activity)
        save_definition(store, entry);
    if (entry->activity)
        sql_run(store,
                "REPLACE INTO states VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
                VALUES(SEALED(sql_int(entry->id), sql_int(entry->cursor.ms), sql_int(entry->done),
                              sql_int(record->gone_at.ms), sql_int(record->last_run.ms),
                              sql_int(record->last_success.ms), sql_int(record->watched_since.ms),
                              sql_int(record->recent), sql_int(record->last_duration_ms),
                              sql_int(record->failures), sql_int(record->alerted),
                              sql_int(record->succeeded_tick), sql_int(record->triggered_tick),
                              sql_int(record->paused_at.ms), sql_int(record->paused_until.ms),
                              sql_text(record->pause_reason))));
}

void state_each_source(struct store *store, void (*visit)(void *, const struct saved_source *),
                       void *context)
{
    sqlite3_stmt *statement = sql_query(store, "SELECT * FROM sources", NO_VALUES);

    while (sql_next(store, statement)) {
        struct columns row = {statement, 0};
        struct saved_source source;
        source.id = (uint32_t)columns_int(&row);
        source.path = columns_text(&row);
        source.format = (enum file_format)columns_int(&row);
        source.owner = (uint32_t)columns_int(&row);
        source.hash = (uint64_t)columns_int(&row);
        source.errors = columns_text(&row);
        if (sql_seal_holds(statement, 0, row.next) && source.path &&
            source.format <= FORMAT_ANACRONTAB)
            visit(context, &source);
        else
            sql_fail(store, SQLITE_CORRUPT);
    }
}

void state_put_source(struct store *store, const struct saved_source *source)
{
    sql_defer(store, "REPLACE INTO sources VALUES (?, ?, ?, ?, ?, ?, ?)",
              VALUES(SEALED(sql_int(source->id), sql_text(source->path), sql_int(source->format),
                            sql_int(source->owner), sql_int((int64_t)source->hash),
                            sql_text(source->errors))));
}

void state_drop_source(struct store *store, uint32_t id)
{
    sql_defer(store, "DELETE FROM sources WHERE id = ?", VALUES(sql_int(id)));
}

void state_each_owner(struct store *store, void (*visit)(void *, uint32_t uid, const char *name),
                      void *context)
{
    sqlite3_stmt *statement =
        sql_query(store, "SELECT * FROM owners WHERE name NOTNULL", NO_VALUES);

    while (sql_next(store, statement)) {
        struct columns row = {statement, 0};
        uint32_t uid = (uint32_t)columns_int(&row);
        visit(context, uid, columns_text(&row));
    }
}

void state_put_owner(struct store *store, uint32_t uid, const char *name)
{
    sql_defer(store, "REPLACE INTO owners VALUES (?, ?)", VALUES(sql_int(uid), sql_text(name)));
}

bool state_load_settings(struct store *store, const char *path, struct buf *content)
{
    struct columns row = {sql_query(store,
                                    "SELECT content FROM settings WHERE path = ifnull(?, path)",
                                    VALUES(sql_text(path))),
                          0};
    size_t size;

    if (!sql_next(store, row.statement))
        return false;
    const char *data = columns_blob(&row, &size);
    buf_add(content, data, size);
    sql_done(row.statement);
    return true;
}

void state_put_settings(struct store *store, const char *path, const struct buf *content)
{
    sql_defer(store, "REPLACE INTO settings VALUES (1, ?, ?)",
              VALUES(sql_text(path), sql_blob(content->data, content->len)));
}
