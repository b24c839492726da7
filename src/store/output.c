/* The output of runs, in pieces. The functions are declared in history.h. */
#include "store/history.h"
#include "store/sql.h"
#include "store/tables.h"
#include "store/writes.h"

void history_put_output(struct batch *batch, int64_t run_id, int piece, int64_t position,
                        const char *data, size_t size)
{
    batch_add_row(batch, WRITE_OUTPUT, &output_table,
                  &(struct stored_piece){HISTORY_PIECE_ID(run_id) + piece, position, {data, size}});
}

void history_drop_output(struct batch *batch, int64_t run_id)
{
    batch_add_number(batch, WRITE_DROP_OUTPUT, run_id);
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

static bool read_piece(struct store *store, sqlite3_stmt *statement, int64_t *offset,
                       struct buf *out)
{
    struct stored_piece piece;

    if (!sql_next(store, statement, &output_table, &piece))
        return false;
    *offset = MAX(*offset, piece.position);
    size_t skipped = MIN((size_t)(*offset - piece.position), piece.data.size);
    buf_add(out, piece.data.data + skipped, piece.data.size - skipped);
    sql_done(statement);
    return true;
}

void history_read_output(struct store *store, int64_t run_id, int64_t *offset, struct buf *out)
{
    sqlite3_stmt *staged = sql_query(store, &output_table,
                                     "SELECT {columns} FROM (SELECT id, 0 AS position, output AS"
                                     " data FROM latest_runs) WHERE id = ? AND length(data) > ?",
                                     VALUES(sql_int(run_id), sql_int(*offset)));

    if (read_piece(store, staged, offset, out))
        return;
    read_piece(store,
               sql_query(store, &output_table,
                         "SELECT {columns} FROM output WHERE id >= ? AND id < ?"
                         " AND position + length(data) > ? ORDER BY id LIMIT 1",
                         VALUES(sql_int(find_piece(store, run_id, *offset)),
                                sql_int(HISTORY_PIECE_ID(run_id + 1)), sql_int(*offset))),
               offset, out);
}
