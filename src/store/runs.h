/* runs.h - the tables `runs`, `latest_runs`, `output` and `usage`, for the files of the store.
 *
 * A new row in `runs` changes a page of that table, of two or three indexes, of `output` and of
 * `usage`, and a commit writes each of those pages in full. So a commit of aecron-store that has
 * only a few rows stages them in `latest_runs`, which has no indexes, holds a short output in the
 * row itself, and fits in one page. When that page is full, or a write needs the other tables, the
 * staged rows are settled: they move to `runs`, `output` and `usage` together.
 *
 * A run is always in exactly one of the two tables, so whatever reads runs must read both. */
#pragma once

#include "store/sql.h"
#include "store/tables.h"

/* Insert the row, or update the one with its id. */
void runs_table_put(struct store *store, const struct row *row);

/* Join the row to the job's previous one if runs_table_join() allows, or else put it. */
void runs_table_tally(struct store *store, const struct row *row);
void runs_table_drop(struct store *store, int64_t id);

/* As history_put_output() and history_drop_output(). */
void runs_table_put_output(struct store *store, const struct stored_piece *piece);
void runs_table_drop_output(struct store *store, int64_t id);

/* Empty `latest_runs`, and stage nothing more in this transaction. */
void runs_table_settle(struct store *store);

/* Count these many bytes less for the job's history. `output_bytes` are among them. */
void runs_table_reduce_usage(struct store *store, int64_t job_id, int64_t bytes,
                             int64_t output_bytes);

/* If the slots of `tally` had no run for the same reason as those of `previous`, add them to it. */
bool runs_table_join(struct row *previous, const struct row *tally);

/* Query `runs` alone for the job's rows in an era with slots before `slot_ms`, newest first. */
sqlite3_stmt *runs_table_before(struct store *store, const struct row *row, int64_t slot_ms);

/* sql_next() for runs_with_names. A row that cannot be right counts as corruption. */
bool runs_table_next(struct store *store, sqlite3_stmt *statement, struct stored_run *run);
