#include "store/cut.h"

#include "store/connection.h"
#include "store/history.h"
#include "store/runs.h"

#define STEP_ROWS 32
#define STEP_PASSED_ROWS 1000
#define STEP_PIECES 4

struct swept_row {
    struct row row;
    int64_t era; /* -1 if it is not a number */
};

static const struct sql_column swept_row_columns[] = {
    COLUMN("id", swept_row, row.id, 0),
    COLUMN("CASE typeof(era) WHEN 'integer' THEN era ELSE -1 END", swept_row, era, 0),
    COLUMN("slot", swept_row, row.slot, 0),
    COLUMN("CASE WHEN asked THEN due END", swept_row, row.due, 0),
    COLUMN("last_slot", swept_row, row.last_slot, 0),
    COLUMN("result", swept_row, row.result, 0),
    COLUMN("finished", swept_row, row.finished, 0),
    COLUMN("output_bytes", swept_row, row.output_bytes, 0),
    COLUMN("dropped_bytes", swept_row, row.dropped_bytes, 0),
    COLUMN("variables_bytes", swept_row, row.variables_bytes, 0),
    COLUMN("reason", swept_row, row.reason, 0),
};
static const struct sql_table swept_row_query = {COLUMNS(swept_row_columns)};

/* Find the rows that the job keeps whatever their age. */
static void find_kept_rows(struct store *store, struct swept_job *job)
{
    job->latest_id = sql_number(store,
                                "SELECT id FROM runs WHERE job = ? AND NOT is_open"
                                " ORDER BY era DESC, slot DESC, id DESC LIMIT 1",
                                VALUES(sql_int(job->id)));
    job->last_failure_id =
        sql_number(store,
                   "SELECT id FROM runs INDEXED BY troubles_by_job WHERE job = ? AND is_trouble"
                   " AND is_failure(result) ORDER BY era DESC, slot DESC, id DESC LIMIT 1",
                   VALUES(sql_int(job->id)));
}

/* Delete some of a run's output; false if more may be left for the next step. */
static bool delete_output(struct store *store, int64_t id)
{
    return sql_run(store,
                   "DELETE FROM output WHERE id IN"
                   " (SELECT id FROM output WHERE id >= ? AND id < ? LIMIT ?)",
                   VALUES(sql_int(HISTORY_PIECE_ID(id)), sql_int(HISTORY_PIECE_ID(id + 1)),
                          sql_int(STEP_PIECES))) < STEP_PIECES;
}

struct retention_victim {
    int64_t id, entry_bytes, output_bytes; /* `entry_bytes` is 0 if the row itself stays */
};

/* The rows that one step removes or strips of their output. They are chosen first, since a table
 * must not change under a query that is reading it. */
struct retention_victims {
    struct retention_victim rows[STEP_ROWS];
    size_t count, passed; /* see judge() */
    int64_t entry_bytes, output_bytes;
};

static bool is_kept(struct store *store, struct swept_job *job, const struct row *row)
{
    if (!job->latest_id)
        find_kept_rows(store, job);
    return row->id == job->latest_id || row->id == job->last_failure_id ||
           (row->result == RESULT_OK && row->finished.ms == job->last_success.ms);
}

#define OPEN_STEPS                                                                                 \
    "SELECT 1 FROM runs INDEXED BY open_steps"                                                     \
    " WHERE is_open AND (result = 2 OR trigger = 3 OR asked >= 3) AND owner = ?1"

/* The store knows nothing of pipelines. But whichever entry of a parent an unfinished step needs,
 * the parent has no other slot between that entry's and the step's. */
static bool may_be_needed(struct store *store, const struct swept_job *job, const struct row *row,
                          int64_t era)
{
    return sql_number(store, OPEN_STEPS, VALUES(sql_int(job->owner))) &&
           sql_number(store,
                      OPEN_STEPS " AND slot > ifnull((SELECT max(slot) FROM runs"
                                 "  WHERE job = ?2 AND era = ?3 AND slot < ?4), 0)"
                                 " AND slot < ifnull((SELECT min(slot) FROM runs"
                                 "  WHERE job = ?2 AND era = ?3 AND slot > ?4), ?5)",
                      VALUES(sql_int(job->owner), sql_int(job->id), sql_int(era),
                             sql_int(row->slot.ms), sql_int(INT64_MAX)));
}

static bool has_room(const struct retention_victims *victims)
{
    return victims->count < STEP_ROWS && victims->output_bytes < HISTORY_PIECE_BYTES * STEP_PIECES;
}

static void add_victim(struct retention_victims *victims, const struct row *row, bool whole)
{
    int64_t output_bytes = row->output_bytes - row->dropped_bytes;
    int64_t entry_bytes = whole ? history_row_bytes(row) - output_bytes : 0;

    victims->rows[victims->count++] = (struct retention_victim){row->id, entry_bytes, output_bytes};
    victims->entry_bytes += entry_bytes;
    victims->output_bytes += output_bytes;
}

/* Add the row to the victims if it has to go. False if the row is within the limits, and so are the
 * later ones of its era. */
static bool judge(struct store *store, struct swept_job *job, const struct retention_cut *cut,
                  const struct row *row, int64_t era, struct retention_victims *victims)
{
    bool expired =
        wall_latest(wall_latest(row->last_slot, row->due), row->finished).ms < cut->horizon.ms;

    if (!cut->forget && !expired && victims->entry_bytes >= cut->bytes[PART_ENTRIES]) {
        /* A recent run for an old slot says nothing about the age of later slots' entries. */
        bool is_replay = row->due.ms && row->slot.ms < cut->horizon.ms;
        victims->passed += is_replay;
        return is_replay;
    }
    if (cut->forget || !(is_kept(store, job, row) || may_be_needed(store, job, row, era)))
        add_victim(victims, row, true);
    return true;
}

static sqlite3_stmt *oldest_first(struct store *store, const struct swept_job *job,
                                  struct entry_place from)
{
    return sql_query(store, &swept_row_query,
                     "SELECT {columns} FROM runs INDEXED BY runs_by_job"
                     " WHERE job = ? AND (era, slot) >= (?, ?) AND NOT is_open"
                     " ORDER BY era, slot, id",
                     VALUES(sql_int(job->id), sql_int(from.era), sql_int(from.slot_ms)));
}

/* False if it has stopped at `*place` with no victim, and the next step is to go on from there. */
static bool choose_entries(struct store *store, struct swept_job *job, struct entry_place *place,
                           const struct retention_cut *cut, struct retention_victims *victims)
{
    int64_t least_era = place->era;
    sqlite3_stmt *statement = oldest_first(store, job, *place);
    struct swept_row next;

    while (has_room(victims) && sql_next(store, statement, &swept_row_query, &next)) {
        /* With a damaged index, the search for the next era would never end. */
        if (next.era < least_era || next.era > UINT32_MAX) {
            sql_fail(store, SQLITE_CORRUPT);
            break;
        }
        /* A row that a wrong clock put in the future must not shield those of later eras. */
        if (!judge(store, job, cut, &next.row, next.era, victims)) {
            sql_done(statement);
            least_era = next.era + 1;
            statement = oldest_first(store, job, (struct entry_place){least_era, 0});
        } else if (victims->passed >= STEP_PASSED_ROWS && victims->count > 0) {
            break;
        } else if (victims->passed >= STEP_PASSED_ROWS) {
            *place = (struct entry_place){next.era, next.row.slot.ms + 1};
            sql_done(statement);
            return false;
        }
    }
    sql_done(statement);
    return true;
}

#define SELECT_OUTPUTS(order)                                                                      \
    "SELECT {columns} FROM runs INDEXED BY outputs_by_job"                                         \
    " WHERE job = ? AND output_bytes > dropped_bytes AND NOT is_open ORDER BY " order

static void choose_old_outputs(struct store *store, struct swept_job *job, int64_t bytes,
                               bool spare_kept, struct retention_victims *victims)
{
    sqlite3_stmt *statement = sql_query(store, &swept_row_query, SELECT_OUTPUTS("era, slot, id"),
                                        VALUES(sql_int(job->id)));
    struct swept_row next;

    while (has_room(victims) && victims->output_bytes < bytes &&
           sql_next(store, statement, &swept_row_query, &next)) {
        if (!spare_kept || !is_kept(store, job, &next.row))
            add_victim(victims, &next.row, false);
    }
    sql_done(statement);
}

/* The oldest go first, and those of the kept rows last. But if the newest output is too large to
 * stay in any case, it must not take all the others with it. */
static void choose_outputs(struct store *store, struct swept_job *job,
                           const struct retention_cut *cut, struct retention_victims *victims)
{
    sqlite3_stmt *statement =
        sql_query(store, &swept_row_query, SELECT_OUTPUTS("era DESC, slot DESC, id DESC"),
                  VALUES(sql_int(job->id)));
    struct swept_row newest;

    if (!sql_next(store, statement, &swept_row_query, &newest))
        return;
    if (newest.row.output_bytes - newest.row.dropped_bytes > cut->largest_output)
        add_victim(victims, &newest.row, false);
    sql_done(statement);
    if (victims->count == 0)
        choose_old_outputs(store, job, cut->bytes[PART_OUTPUT], true, victims);
    if (victims->count == 0)
        choose_old_outputs(store, job, cut->bytes[PART_OUTPUT], false, victims);
}

/* Gives the bytes freed. A row with a long output is chosen again at each step, until the last of
 * its pieces goes. */
static int64_t remove_victims(struct store *store, int64_t job_id,
                              const struct retention_victims *victims)
{
    int64_t bytes = 0, output_bytes = 0;

    for (size_t i = 0; i < victims->count; i++) {
        const struct retention_victim *victim = &victims->rows[i];
        if (victim->output_bytes > 0 && !delete_output(store, victim->id))
            break;
        /* A damaged index could offer the same row for ever. */
        if (!sql_run(store,
                     victim->entry_bytes ? "DELETE FROM runs WHERE id = ?"
                                         : "UPDATE runs SET dropped_bytes = output_bytes WHERE id "
                                           "= ? AND output_bytes > dropped_bytes",
                     VALUES(sql_int(victim->id))))
            sql_fail(store, SQLITE_CORRUPT);
        bytes += victim->entry_bytes + victim->output_bytes;
        output_bytes += victim->output_bytes;
    }
    if (bytes > 0)
        runs_table_reduce_usage(store, job_id, bytes, output_bytes);
    return bytes;
}

bool cut_step(struct store *store, struct swept_job *job, const struct retention_cut *cut,
              struct entry_place *place, int64_t *freed)
{
    struct retention_victims victims = {.count = 0};

    *freed = 0;
    if (!choose_entries(store, job, place, cut, &victims))
        return true;
    if (victims.count == 0 && cut->bytes[PART_OUTPUT] > 0)
        choose_outputs(store, job, cut, &victims);
    *freed = remove_victims(store, job->id, &victims);
    return victims.count > 0;
}
