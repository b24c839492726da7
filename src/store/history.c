#include "store/history.h"

#include "store/schema.h"

#define EVENTS_KEPT 10000

#define SELECT_ROWS(index)                                                                         \
    "SELECT runs.*, (SELECT name FROM jobs WHERE jobs.id = job) FROM runs " index " WHERE "

/* ?1 is the job or the owner. */
#define BEFORE_PLACE                                                                               \
    "era = ?2 AND slot <= ?3 AND (slot < ?3 OR id < ?4) ORDER BY slot DESC, id DESC"

static void put(struct store *store, const struct row *row)
{
    sql_run(
        store,
        "INSERT INTO runs VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, "
        "?, ?)"
        " ON CONFLICT (id) DO UPDATE SET result = ?10, retry_id = ?11, due = ?12, started = ?13,"
        " finished = ?14, exit_code = ?15, signal = ?16, duration = ?17, cpu = ?18,"
        " max_rss = ?19, output_bytes = ?20, dropped_bytes = ?21, reason = ?22, fence = ?23",
        VALUES(sql_int(row->id), sql_int(row->job_id), sql_int(row->owner), sql_int(row->era),
               sql_int(row->slot.ms), sql_int(row->last_slot.ms), sql_int(row->count),
               sql_int(row->trigger), sql_int(row->attempt), sql_int(row->result),
               sql_int(row->retry_id), sql_int(row->due.ms), sql_int(row->started.ms),
               sql_int(row->finished.ms), sql_int(row->exit_code), sql_int(row->signal),
               sql_int(row->duration_ms), sql_int(row->cpu_ms), sql_int(row->max_rss_kb),
               sql_int(row->output_bytes), sql_int(row->dropped_bytes), sql_text(row->reason),
               sql_int(row->fence)));
    if (!result_is_open(row->result))
        sql_run(
            store,
            "INSERT INTO usage VALUES (?, ?) ON CONFLICT (job) DO UPDATE SET bytes = bytes + ?2",
            VALUES(sql_int(row->job_id), sql_int(history_row_bytes(row))));
}

static bool join_previous(struct store *store, const struct row *row)
{
    sql_run(store,
            "UPDATE runs SET count = count + ?, last_slot = ? WHERE result = ? AND reason = ?"
            " AND trigger <= ? AND attempt = 1 AND id = (SELECT id FROM runs"
            " WHERE job = ? AND era = ? AND slot < ? ORDER BY slot DESC, id DESC LIMIT 1)",
            VALUES(sql_int(row->count), sql_int(row->last_slot.ms), sql_int(row->result),
                   sql_text(row->reason), sql_int(TRIGGER_CATCHUP), sql_int(row->job_id),
                   sql_int(row->era), sql_int(row->slot.ms)));
    return sqlite3_changes(store->db) > 0;
}

int64_t history_row_bytes(const struct row *row)
{
    return HISTORY_ROW_BYTES + row->output_bytes - row->dropped_bytes +
           (row->reason ? (int64_t)strlen(row->reason) : 0);
}

void history_apply(struct store *store, const struct change *change)
{
    bool needless = change->kind == CHANGE_DROP ||
                    (change->kind == CHANGE_TALLY && join_previous(store, &change->row));

    if (!needless)
        put(store, &change->row);
    else if (change->stored)
        sql_run(store, "DELETE FROM runs WHERE id = ?", VALUES(sql_int(change->row.id)));
}

/* False at the end, or at a row that cannot be right. */
static bool next_row(struct store *store, sqlite3_stmt *statement, struct row *row,
                     const char **name)
{
    struct columns from = {statement, 0};

    if (!sql_next(store, statement))
        return false;
    row->id = columns_int(&from);
    row->job_id = (uint32_t)columns_int(&from);
    row->owner = (uint32_t)columns_int(&from);
    row->era = (uint32_t)columns_int(&from);
    row->slot = columns_wall(&from);
    row->last_slot = columns_wall(&from);
    row->count = columns_int(&from);
    row->trigger = (enum trigger)columns_int(&from);
    row->attempt = (int)columns_int(&from);
    row->result = (enum result)columns_int(&from);
    row->retry_id = columns_int(&from);
    row->due = columns_wall(&from);
    row->started = columns_wall(&from);
    row->finished = columns_wall(&from);
    row->exit_code = (int)columns_int(&from);
    row->signal = (int)columns_int(&from);
    row->duration_ms = columns_int(&from);
    row->cpu_ms = columns_int(&from);
    row->max_rss_kb = columns_int(&from);
    row->output_bytes = columns_int(&from);
    row->dropped_bytes = columns_int(&from);
    row->reason = columns_text(&from);
    row->fence = columns_int(&from);
    *name = columns_text(&from);
    if (*name && row->result > RESULT_NONE && row->result < RESULT_COUNT &&
        row->trigger <= TRIGGER_BOOT)
        return true;
    sql_fail(store, SQLITE_CORRUPT);
    sql_done(statement);
    return false;
}

struct history_query history_everything(int64_t era)
{
    return (struct history_query){.since = {INT64_MIN},
                                  .until = {INT64_MAX},
                                  .era = era,
                                  .slot_ms = INT64_MAX,
                                  .id = INT64_MAX};
}

/* Before the span, only rows of several slots can reach into it. */
static bool wants_only_tallies(const struct history_query *query)
{
    return !query->job_id && query->user == OWNER_ADMIN && query->slot_ms < query->since.ms;
}

static const char *query_text(const struct history_query *query)
{
    if (wants_only_tallies(query))
        return SELECT_ROWS("INDEXED BY tallies") "count > 1 AND " BEFORE_PLACE;
    if (query->job_id && query->trouble)
        return SELECT_ROWS("INDEXED BY troubles_by_job") SQL_IS_TROUBLE
            " AND job = ?1 AND " BEFORE_PLACE;
    if (query->job_id)
        return SELECT_ROWS("INDEXED BY runs_by_job") "job = ?1 AND " BEFORE_PLACE;
    if (query->user != OWNER_ADMIN)
        return SELECT_ROWS("INDEXED BY runs_by_user") "owner != 0 AND owner = ?1 AND " BEFORE_PLACE;
    if (query->trouble)
        return SELECT_ROWS("INDEXED BY troubles_by_slot") SQL_IS_TROUBLE " AND " BEFORE_PLACE;
    return SELECT_ROWS("INDEXED BY runs_by_slot") BEFORE_PLACE;
}

static sqlite3_stmt *query_from_place(struct store *store, const struct history_query *query)
{
    bool clipped = query->slot_ms > query->until.ms;

    return sql_query(store, query_text(query),
                     VALUES(sql_int(query->job_id ? query->job_id : query->user),
                            sql_int(query->era),
                            sql_int(clipped ? query->until.ms : query->slot_ms),
                            sql_int(clipped ? INT64_MAX : query->id)));
}

/* A job's scheduled rows do not overlap each other, though a manual run may lie within one. */
static bool ends_search(const struct history_query *query, const struct row *row)
{
    return query->job_id && trigger_is_scheduled(row->trigger) &&
           row->last_slot.ms < query->since.ms;
}

static bool each_in_era(struct store *store, struct history_query *query, history_visitor *visit,
                        void *context)
{
    sqlite3_stmt *statement = query_from_place(store, query);
    bool going = true;
    const char *name;
    struct row row;

    while (going && next_row(store, statement, &row, &name) && !ends_search(query, &row)) {
        bool only_tallies = wants_only_tallies(query);
        query->slot_ms = row.slot.ms;
        query->id = row.id;
        going = visit(context, &row, name);
        if (only_tallies != wants_only_tallies(query)) {
            sql_done(statement);
            statement = query_from_place(store, query);
        }
    }
    sql_done(statement);
    return going;
}

bool history_each(struct store *store, struct history_query *query, history_visitor *visit,
                  void *context)
{
    for (; query->era >= 0; query->era--, query->slot_ms = query->id = INT64_MAX) {
        if (!each_in_era(store, query, visit, context))
            return false;
    }
    return true;
}

bool history_find(struct store *store, int64_t id, history_visitor *visit, void *context)
{
    sqlite3_stmt *statement = sql_query(store, SELECT_ROWS("") "id = ?", VALUES(sql_int(id)));
    const char *name;
    struct row row;

    if (!next_row(store, statement, &row, &name))
        return false;
    visit(context, &row, name);
    sql_done(statement);
    return true;
}

void history_each_open(struct store *store, history_visitor *visit, void *context)
{
    sqlite3_stmt *statement =
        sql_query(store, SELECT_ROWS("INDEXED BY open_runs") SQL_IS_OPEN " ORDER BY id", NO_VALUES);
    const char *name;
    struct row row;

    while (next_row(store, statement, &row, &name) && visit(context, &row, name))
        continue;
    sql_done(statement);
}

bool history_was_started(struct store *store, uint32_t job_id, int64_t last_era, struct wall slot)
{
    for (int64_t era = last_era; era >= 0; era--) {
        if (sql_number(store,
                       "SELECT 1 FROM runs WHERE job = ? AND era = ? AND slot = ? AND trigger <= ?"
                       " AND (started OR result = ?)",
                       VALUES(sql_int(job_id), sql_int(era), sql_int(slot.ms),
                              sql_int(TRIGGER_CATCHUP), sql_int(RESULT_WAITING))))
            return true;
    }
    /* A history that cannot be read is no proof that it did not. */
    return store->failed;
}

void history_put_output(struct store *store, int64_t run_id, int piece, int64_t position,
                        const char *data, size_t size)
{
    sql_defer(
        store, "REPLACE INTO output VALUES (?, ?, ?)",
        VALUES(sql_int(HISTORY_PIECE_ID(run_id) + piece), sql_int(position), sql_blob(data, size)));
}

/* The id of the first piece that may reach past `offset`, by bisection. */
static int64_t find_piece(struct store *store, int64_t run_id, int64_t offset)
{
    int64_t low = HISTORY_PIECE_ID(run_id),
            high = low + MIN(offset / HISTORY_PIECE_BYTES + 2, HISTORY_PIECE_ID(1));

    while (high - low > 1) {
        int64_t middle = low + (high - low) / 2;
        bool started = sql_number(store, "SELECT position <= ? FROM output WHERE id = ?",
                                  VALUES(sql_int(offset), sql_int(middle)));
        *(started ? &low : &high) = middle;
    }
    return low;
}

void history_read_output(struct store *store, int64_t run_id, int64_t *offset, struct buf *out)
{
    struct columns row = {
        sql_query(store,
                  "SELECT position, data FROM output WHERE id >= ? AND id < ?"
                  " AND position + length(data) > ? ORDER BY id LIMIT 1",
                  VALUES(sql_int(find_piece(store, run_id, *offset)),
                         sql_int(HISTORY_PIECE_ID(run_id + 1)), sql_int(*offset))),
        0};
    size_t size;

    if (!sql_next(store, row.statement))
        return;
    int64_t position = columns_int(&row);
    const char *data = columns_blob(&row, &size);
    *offset = MAX(*offset, position);
    size_t skipped = MIN((size_t)(*offset - position), size);
    buf_add(out, data + skipped, size - skipped);
    sql_done(row.statement);
}

void history_put_event(struct store *store, struct wall time, const char *kind, const char *text)
{
    sql_defer(store, "INSERT INTO events VALUES (NULL, ?, ?, ?)",
              VALUES(sql_int(time.ms), sql_text(kind), sql_text(text)));
    sql_defer(store, "DELETE FROM events WHERE id <= (SELECT max(id) FROM events) - ?",
              VALUES(sql_int(EVENTS_KEPT)));
}

bool history_each_event(struct store *store, int64_t before_id, history_event_visitor *visit,
                        void *context)
{
    sqlite3_stmt *statement = sql_query(store, "SELECT * FROM events WHERE id < ? ORDER BY id DESC",
                                        VALUES(sql_int(before_id)));
    bool going = true;

    while (going && sql_next(store, statement)) {
        struct columns row = {statement, 0};
        int64_t id = columns_int(&row);
        struct wall time = columns_wall(&row);
        const char *kind = columns_text(&row);
        going = visit(context, id, time, kind, columns_text(&row));
    }
    sql_done(statement);
    return going;
}
