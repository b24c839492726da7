#include "store/runs.h"

#include "store/history.h"

/* A commit with more rows than this shares the cost of the indexes among them. */
#define STAGED_ROWS_MAX 4
#define STAGED_OUTPUT_MAX (SQL_PAGE_BYTES / 2)

/* What a row of `latest_runs` takes up at most, without its reason and output. */
#define STAGED_ROW_BYTES 100

#define UPSERT_IN(name)                                                                            \
    "INSERT INTO " name " ({columns}) VALUES ({values}) ON CONFLICT (id) DO UPDATE SET {updates}"

static void upsert(struct store *store, const char *text, const struct row *row)
{
    struct stored_run run = {*row, .is_open = result_is_open(row->result),
                             .is_trouble = row_is_trouble_or_killed(row)};

    sql_put(store, &runs_table, text, &run);
}

static void put_in_runs(struct store *store, const struct row *row)
{
    upsert(store, UPSERT_IN("runs"), row);
    if (!result_is_open(row->result))
        sql_run(store,
                "INSERT INTO usage (job, bytes, output) VALUES (?1, ?2, ?3)"
                " ON CONFLICT (job) DO UPDATE SET bytes = bytes + ?2, output = output + ?3",
                VALUES(sql_int(row->job_id), sql_int(history_row_bytes(row)),
                       sql_int(row->output_bytes - row->dropped_bytes)));
}

static void put_piece(struct store *store, const struct stored_piece *piece)
{
    sql_put(store, &output_table, "REPLACE INTO output ({columns}) VALUES ({values})", piece);
}

static bool has_known_ids(const struct row *row)
{
    return row->result != RESULT_NONE && row->result < RESULT_COUNT && row->trigger < TRIGGER_COUNT;
}

static void move_staged_rows(struct store *store)
{
    sqlite3_stmt *statement =
        sql_query(store, &runs_with_output, "SELECT {columns} FROM latest_runs", NO_VALUES);
    bool any = false;

    for (struct stored_run run = {0}; sql_next(store, statement, &runs_with_output, &run);
         run.output.size = 0) {
        any = true;
        if (has_known_ids(&run.row) && run.row.id > 0 && run.row.id < HISTORY_ID_MAX)
            put_in_runs(store, &run.row);
        else
            sql_fail(store, SQLITE_CORRUPT);
        if (run.output.size > 0 && !store->failed)
            put_piece(store, &(struct stored_piece){HISTORY_PIECE_ID(run.row.id), 0, run.output});
    }
    if (any)
        sql_run(store, "DELETE FROM latest_runs", NO_VALUES);
}

void runs_table_settle(struct store *store)
{
    if (!store->settled)
        move_staged_rows(store);
    store->settled = true;
}

static bool is_staged(struct store *store, int64_t id)
{
    return !store->settled &&
           sql_number(store, "SELECT 1 FROM latest_runs WHERE id = ?", VALUES(sql_int(id)));
}

/* Would one more row of the average size overflow the page? */
static bool staging_is_full(struct store *store)
{
    return sql_number(store,
                      "SELECT avg(? + ifnull(length(reason), 0) + ifnull(length(output), 0))"
                      " * (count(*) + 1) > ? FROM latest_runs",
                      VALUES(sql_int(STAGED_ROW_BYTES), sql_int(SQL_PAGE_BYTES)));
}

void runs_table_put(struct store *store, const struct row *row)
{
    if (++store->staged_rows > STAGED_ROWS_MAX)
        runs_table_settle(store);
    if (store->settled ||
        sql_number(store, "SELECT 1 FROM runs WHERE id = ?", VALUES(sql_int(row->id)))) {
        put_in_runs(store, row);
        return;
    }
    if (!is_staged(store, row->id) && staging_is_full(store))
        move_staged_rows(store);
    upsert(store, UPSERT_IN("latest_runs"), row);
}

void runs_table_drop(struct store *store, int64_t id)
{
    sql_run(store,
            is_staged(store, id) ? "DELETE FROM latest_runs WHERE id = ?"
                                 : "DELETE FROM runs WHERE id = ?",
            VALUES(sql_int(id)));
}

bool runs_table_join(struct row *previous, const struct row *tally)
{
    if (previous->result != tally->result || !trigger_is_scheduled(previous->trigger) ||
        previous->attempt != 1 || !previous->reason || !tally->reason ||
        strcmp(previous->reason, tally->reason) != 0)
        return false;
    previous->count += tally->count;
    previous->last_slot = tally->last_slot;
    return true;
}

sqlite3_stmt *runs_table_before(struct store *store, const struct row *row, int64_t slot_ms)
{
    return sql_query(store, &runs_with_names,
                     "SELECT {columns} FROM runs INDEXED BY runs_by_job"
                     " WHERE job = ? AND era = ? AND slot < ? ORDER BY slot DESC, id DESC",
                     VALUES(sql_int(row->job_id), sql_int(row->era), sql_int(slot_ms)));
}

bool runs_table_next(struct store *store, sqlite3_stmt *statement, struct stored_run *run)
{
    run->job_name = NULL;
    if (!sql_next(store, statement, &runs_with_names, run))
        return false;
    if (run->job_name && has_known_ids(&run->row))
        return true;
    sql_fail(store, SQLITE_CORRUPT);
    sql_done(statement);
    return false;
}

void runs_table_tally(struct store *store, const struct row *row)
{
    struct stored_run previous;

    /* The tally may replace its slot's claim, which then need not pass through the indexes. */
    runs_table_drop(store, row->id);
    runs_table_settle(store);
    sqlite3_stmt *statement = runs_table_before(store, row, row->slot.ms);
    bool joined = sql_next(store, statement, &runs_with_names, &previous) &&
                  has_known_ids(&previous.row) && runs_table_join(&previous.row, row);
    sql_done(statement);
    if (joined)
        sql_run(store, "UPDATE runs SET count = ?, last_slot = ? WHERE id = ?",
                VALUES(sql_int(previous.row.count), sql_int(previous.row.last_slot.ms),
                       sql_int(previous.row.id)));
    else
        put_in_runs(store, row);
}

static int64_t kept_output_bytes(struct store *store, int64_t id)
{
    return sql_number(store, "SELECT output_bytes - dropped_bytes FROM runs WHERE id = ?",
                      VALUES(sql_int(id)));
}

void runs_table_put_output(struct store *store, const struct stored_piece *piece)
{
    int64_t id = piece->id / HISTORY_PIECE_ID(1);

    if (is_staged(store, id)) {
        if (piece->position == 0 && piece->data.size <= STAGED_OUTPUT_MAX) {
            sql_run(store,
                    "UPDATE latest_runs SET output = ?"
                    " WHERE id = ? AND output_bytes > dropped_bytes",
                    VALUES(sql_blob(piece->data.data, piece->data.size), sql_int(id)));
            return;
        }
        runs_table_settle(store);
    }
    if (kept_output_bytes(store, id) > 0)
        put_piece(store, piece);
}

void runs_table_reduce_usage(struct store *store, int64_t job_id, int64_t bytes,
                             int64_t output_bytes)
{
    sql_run(store,
            "UPDATE usage SET bytes = max(bytes - ?, 0), output = max(output - ?, 0) WHERE job = ?",
            VALUES(sql_int(bytes), sql_int(output_bytes), sql_int(job_id)));
}

void runs_table_drop_output(struct store *store, int64_t id)
{
    runs_table_settle(store);
    int64_t bytes = kept_output_bytes(store, id);
    runs_table_reduce_usage(
        store, sql_number(store, "SELECT job FROM runs WHERE id = ?", VALUES(sql_int(id))), bytes,
        bytes);
    sql_run(store, "DELETE FROM output WHERE id >= ? AND id < ?",
            VALUES(sql_int(HISTORY_PIECE_ID(id)), sql_int(HISTORY_PIECE_ID(id + 1))));
    sql_run(store, "UPDATE runs SET dropped_bytes = output_bytes WHERE id = ?",
            VALUES(sql_int(id)));
}
