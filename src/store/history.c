/* The rows of the history. Their output is in output.c, and the daemon's events in events.c.
 *
 * A query with `since` reads an ordinary index back to a little before that time. From there on it
 * wants only the rows that reach into the span: open runs, long runs, and tallies of many slots.
 * The index `long_runs` groups the last two by the number of digits in their length. A row of N
 * digits can reach `since` only from the 10^N milliseconds before it, so the work follows how many
 * runs were going at that time, and not how long the history is. */
#include "store/history.h"

#include "store/overlay.h"
#include "store/runs.h"
#include "store/writes.h"

/* ?1 is the job or the owner. */
#define SELECT_BEFORE_PLACE(index, condition)                                                      \
    "SELECT {columns} FROM runs INDEXED BY " index " WHERE " condition                             \
    " AND era = ?2 AND slot <= ?3 AND (slot < ?3 OR id < ?4) ORDER BY slot DESC, id DESC"

/* The least length of a row in the index `long_runs`. */
#define LONG_RUN_MS 10000

#define SELECT_SPANNING                                                                            \
    "WITH RECURSIVE lengths(digits, ms) AS"                                                        \
    " (VALUES (5, 100000) UNION ALL SELECT digits + 1, ms * 10 FROM lengths WHERE digits < 15)"    \
    " SELECT {columns} FROM runs NOT INDEXED WHERE id IN"                                          \
    " (SELECT id FROM lengths CROSS JOIN runs INDEXED BY long_runs"                                \
    "  WHERE max(finished, last_slot) - slot >= 10000 AND era = ?2"                                \
    "  AND length(max(finished, last_slot) - slot) = +digits AND slot BETWEEN ?5 - ms AND ?3"      \
    "  AND max(finished, last_slot) >= ?5"                                                         \
    "  UNION ALL SELECT id FROM runs INDEXED BY open_runs WHERE is_open)"                          \
    " AND ?1 IN (0, job) AND ?6 IN (0, owner)"                                                     \
    " AND era = ?2 AND slot <= ?3 AND (slot < ?3 OR id < ?4) ORDER BY slot DESC, id DESC"

/* An index, and the same condition for the rows of the overlay. */
struct history_index {
    const char *text;
    bool only_spanning, only_trouble, only_user;
};

static const struct history_index by_slot = {.text = SELECT_BEFORE_PLACE("runs_by_slot", "1")};
static const struct history_index by_job = {.text = SELECT_BEFORE_PLACE("runs_by_job", "job = ?1")};
static const struct history_index by_user = {
    SELECT_BEFORE_PLACE("runs_by_user", "owner != 0 AND owner = ?1"), .only_user = true};
static const struct history_index troubles_by_slot = {
    SELECT_BEFORE_PLACE("troubles_by_slot", "is_trouble"), .only_trouble = true};
static const struct history_index troubles_by_job = {
    SELECT_BEFORE_PLACE("troubles_by_job", "is_trouble AND job = ?1"), .only_trouble = true};
static const struct history_index spanning = {SELECT_SPANNING, .only_spanning = true,
                                              .only_user = true};

/* One era's stored rows and overlay rows, merged newest first. */
struct history_scan {
    const struct history_query *query;
    const struct history_index *index;
    sqlite3_stmt *statement; /* NULL once it has no more rows */
    struct stored_run stored;
    bool holds_stored;           /* `stored` has been read, and not yet given */
    struct overlay_rows overlay; /* the rows that are still to come */
};

void history_apply(struct batch *batch, const struct change *change)
{
    if (change->kind == CHANGE_DROP)
        batch_add_number(batch, WRITE_DROP_RUN, change->row.id);
    else
        batch_add_row(batch, change->kind == CHANGE_TALLY ? WRITE_TALLY : WRITE_RUN, &runs_table,
                      &(struct stored_run){.row = change->row});
    if (change->variables)
        batch_add_row(batch, WRITE_VARIABLES, &variables_table,
                      &(struct stored_variables){.id = change->row.id, .text = change->variables});
}

char *history_read_variables(struct store *store, int64_t id)
{
    sqlite3_stmt *statement =
        sql_query(store, &variables_table, "SELECT {columns} FROM variables WHERE id = ?",
                  VALUES(sql_int(id)));
    struct stored_variables stored = {0};
    bool found = sql_next(store, statement, &variables_table, &stored);
    char *text = found && stored.intact ? mem_strdup(stored.text) : NULL;

    sql_done(statement);
    if (found && !stored.intact)
        sql_fail(store, SQLITE_CORRUPT);
    return text;
}

void history_forget_pending(struct store *store)
{
    overlay_forget(store);
}

void history_set_pending(struct store *store, const struct history_pending *pending)
{
    overlay_forget(store);
    store->pending = pending;
}

struct history_query history_everything(int64_t era)
{
    return (struct history_query){.since = {INT64_MIN},
                                  .until = {INT64_MAX},
                                  .era = era,
                                  .slot_ms = INT64_MAX,
                                  .id = INT64_MAX};
}

static const struct history_index *index_for(const struct history_query *query)
{
    if (query->since.ms > INT64_MIN + LONG_RUN_MS && query->slot_ms < query->since.ms - LONG_RUN_MS)
        return &spanning;
    if (query->job_id)
        return query->trouble ? &troubles_by_job : &by_job;
    if (query->user != OWNER_ADMIN)
        return &by_user;
    return query->trouble ? &troubles_by_slot : &by_slot;
}

static void scan_begin(struct store *store, struct history_scan *scan,
                       const struct history_query *query)
{
    bool clipped = query->slot_ms > query->until.ms;
    struct row place = {.era = (uint32_t)query->era,
                        .slot = {clipped ? query->until.ms : query->slot_ms},
                        .id = clipped ? INT64_MAX : query->id};

    *scan = (struct history_scan){query, index_for(query),
                                  .overlay = overlay_rows(store, query->job_id)};
    scan->overlay.count = overlay_count_before(scan->overlay, &place);
    if (scan->index->only_spanning)
        scan->statement =
            sql_query(store, &runs_with_names, scan->index->text,
                      VALUES(sql_int(query->job_id), sql_int(query->era), sql_int(place.slot.ms),
                             sql_int(place.id), sql_int(query->since.ms), sql_int(query->user)));
    else
        scan->statement =
            sql_query(store, &runs_with_names, scan->index->text,
                      VALUES(sql_int(query->job_id ? query->job_id : query->user),
                             sql_int(query->era), sql_int(place.slot.ms), sql_int(place.id)));
}

static bool scan_wants(const struct history_scan *scan, const struct overlay_row *own)
{
    const struct history_index *index = scan->index;

    return !own->dropped &&
           (!index->only_spanning || history_row_reaches(&own->row, scan->query->since)) &&
           (!index->only_trouble || row_is_trouble_or_killed(&own->row)) &&
           (!index->only_user || scan->query->user == OWNER_ADMIN ||
            own->row.owner == scan->query->user);
}

/* NULL at the end of the era. */
static const struct row *scan_next(struct store *store, struct history_scan *scan,
                                   const char **job_name)
{
    for (struct overlay_rows *overlay = &scan->overlay;; overlay->count--) {
        if (!scan->holds_stored &&
            !(scan->holds_stored = runs_table_next(store, scan->statement, &scan->stored)))
            scan->statement = NULL;
        const struct overlay_row *own = overlay->count ? overlay->rows[overlay->count - 1] : NULL;
        if (own && own->row.era != scan->query->era)
            own = NULL;
        if (store->failed || (!own && !scan->holds_stored))
            return NULL;
        int order = !own                  ? -1
                    : !scan->holds_stored ? 1
                                          : overlay_order(&own->row, &scan->stored.row);
        scan->holds_stored &= order > 0;
        if (order < 0) {
            *job_name = scan->stored.job_name;
            return &scan->stored.row;
        }
        if (scan_wants(scan, own)) {
            overlay->count--;
            *job_name = own->job_name;
            return &own->row;
        }
    }
}

static bool each_in_era(struct store *store, struct history_query *query, history_visitor *visit,
                        void *context)
{
    struct history_scan scan;
    const struct row *row;
    const char *name;
    bool going = true;

    scan_begin(store, &scan, query);
    while (going && (row = scan_next(store, &scan, &name))) {
        query->slot_ms = row->slot.ms;
        query->id = row->id;
        going = visit(context, row, name);
        if (scan.index != index_for(query)) {
            sql_done(scan.statement);
            scan_begin(store, &scan, query);
        }
    }
    sql_done(scan.statement);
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

static const struct overlay_row *find_in_overlay(struct store *store, uint32_t job_id, int64_t id)
{
    struct overlay_rows overlay = job_id ? overlay_rows(store, job_id) : (struct overlay_rows){0};

    for (size_t i = 0; i < overlay.count; i++) {
        if (overlay.rows[i]->row.id == id)
            return overlay.rows[i];
    }
    return NULL;
}

bool history_find(struct store *store, int64_t id, history_visitor *visit, void *context)
{
    sqlite3_stmt *statement = sql_query(
        store, &runs_with_names, "SELECT {columns} FROM runs WHERE id = ?", VALUES(sql_int(id)));
    struct stored_run run;
    bool stored = runs_table_next(store, statement, &run);
    const struct overlay_row *own =
        find_in_overlay(store, stored ? run.row.job_id : overlay_job_of(store, id), id);
    bool found = own ? !own->dropped : stored;

    if (found)
        visit(context, own ? &own->row : &run.row, own ? own->job_name : run.job_name);
    sql_done(statement);
    return found;
}

void history_each_open(struct store *store, history_visitor *visit, void *context)
{
    sqlite3_stmt *statement =
        sql_query(store, &runs_with_names,
                  "SELECT {columns} FROM runs INDEXED BY open_runs WHERE is_open"
                  " UNION ALL SELECT {columns} FROM latest_runs WHERE is_open ORDER BY id",
                  NO_VALUES);
    struct stored_run run;

    while (runs_table_next(store, statement, &run) && visit(context, &run.row, run.job_name))
        continue;
    sql_done(statement);
}

#define SELECT_START_IN(name)                                                                      \
    "SELECT 1 FROM " name " WHERE job = ?1 AND era = ?2 AND slot = ?3 AND is_scheduled(trigger)"   \
    " AND (started OR result = ?4)"

bool history_was_started(struct store *store, uint32_t job_id, int64_t last_era, struct wall slot)
{
    for (int64_t era = last_era; era >= 0; era--) {
        if (sql_number(
                store, SELECT_START_IN("runs") " UNION ALL " SELECT_START_IN("latest_runs"),
                VALUES(sql_int(job_id), sql_int(era), sql_int(slot.ms), sql_int(RESULT_WAITING))))
            return true;
    }
    /* A history that cannot be read is no proof that the slot did not start. */
    return store->failed;
}

/* A tally that began before the span is one of the last rows before it: only runs by hand can lie
 * within a tally. */
#define SELECT_WITHIN                                                                              \
    "SELECT {columns} FROM runs INDEXED BY runs_by_job"                                            \
    " WHERE job = ?1 AND era = ?2 AND slot >= ?3 AND slot < ?4"                                    \
    " UNION ALL SELECT {columns} FROM runs NOT INDEXED WHERE last_slot >= ?3 AND id IN"            \
    " (SELECT id FROM runs INDEXED BY runs_by_job WHERE job = ?1 AND era = ?2 AND slot < ?3"       \
    "  ORDER BY slot DESC LIMIT 16)"                                                               \
    " UNION ALL SELECT {columns} FROM latest_runs"                                                 \
    " WHERE job = ?1 AND era = ?2 AND last_slot >= ?3 AND slot < ?4"

void history_find_result(struct store *store, uint32_t job_id, int64_t last_era, struct wall from,
                         struct wall until, struct slot_result *found)
{
    struct stored_run run;

    for (int64_t era = last_era; era >= 0; era--) {
        sqlite3_stmt *statement =
            sql_query(store, &runs_with_names, SELECT_WITHIN,
                      VALUES(sql_int(job_id), sql_int(era), sql_int(from.ms), sql_int(until.ms)));
        while (runs_table_next(store, statement, &run))
            slot_result_offer(found, &run.row);
    }
}
