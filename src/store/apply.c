/* store_apply(): what each kind of write in a batch does to the database. */
#include "store/at_jobs.h"
#include "store/connection.h"
#include "store/purge.h"
#include "store/runs.h"
#include "store/writes.h"

#define REPLACE_IN(name) "REPLACE INTO " name " ({columns}) VALUES ({values})"
#define REPLACE_ONLY_ROW_IN(name) "REPLACE INTO " name " (id, {columns}) VALUES (1, {values})"

/* Loading a file saves many jobs in a row. One statement for a group of them is much faster. */
#define GROUP_JOBS 16
#define FOUR_TIMES(text) text "," text "," text "," text
#define REPLACE_GROUP_OF_JOBS                                                                      \
    "REPLACE INTO jobs ({columns}) VALUES " FOUR_TIMES(FOUR_TIMES("({values})"))

/* The values of a write are the columns of `table`, or without one a single number. They are either
 * bound to `text`, or unpacked and given to `apply`. */
struct write_action {
    const struct sql_table *table;
    const char *text;
    void (*apply)(struct store *store, const struct sql_value *values);
};

static struct row row_of(const struct sql_value *values)
{
    struct stored_run run = {0};

    table_unpack(&runs_table, values, &run);
    return run.row;
}

static void put_run(struct store *store, const struct sql_value *values)
{
    struct row row = row_of(values);

    runs_table_put(store, &row);
}

static void put_tally(struct store *store, const struct sql_value *values)
{
    struct row row = row_of(values);

    runs_table_tally(store, &row);
}

static void drop_run(struct store *store, const struct sql_value *values)
{
    runs_table_drop(store, values->number);
}

static void put_output(struct store *store, const struct sql_value *values)
{
    struct stored_piece piece;

    table_unpack(&output_table, values, &piece);
    runs_table_put_output(store, &piece);
}

static void drop_output(struct store *store, const struct sql_value *values)
{
    runs_table_drop_output(store, values->number);
}

/* See at_jobs.h. */
static void put_at_job(struct store *store, const struct sql_value *values)
{
    struct stored_job stored = {0};

    table_unpack(&jobs_table, values, &stored);
    sql_script(store, "PRAGMA secure_delete = ON");
    sql_finish(store, sql_query(store, &jobs_table, REPLACE_IN("jobs"), values, jobs_table.count));
    sql_script(store, "PRAGMA secure_delete = FAST");
    store->owes_wipe |= at_jobs_padding(stored.def.data, stored.def.size) == 0;
}

static void purge(struct store *store, const struct sql_value *values)
{
    purge_apply_step(store, values->number);
}

static const struct write_action actions[WRITE_KINDS] = {
    [WRITE_DAEMON] = {&daemon_table, .text = REPLACE_ONLY_ROW_IN("daemon")},
    [WRITE_JOB] = {&jobs_table, .text = REPLACE_IN("jobs")},
    [WRITE_AT_JOB] = {&jobs_table, .apply = put_at_job},
    [WRITE_STATE] = {&states_table, .text = REPLACE_IN("states")},
    [WRITE_WINDOW] = {&windows_table, .text = REPLACE_IN("windows")},
    [WRITE_DROP_WINDOWS] = {.text = "DELETE FROM windows WHERE id > ?"},
    [WRITE_LOCK] = {&locks_table, .text = REPLACE_IN("locks")},
    [WRITE_DROP_LOCKS] = {.text = "DELETE FROM locks WHERE id > ?"},
    [WRITE_SLOT_END] = {&slot_ends_table, .text = REPLACE_IN("slot_ends")},
    [WRITE_DROP_SLOT_ENDS] = {.text = "DELETE FROM slot_ends WHERE id > ?"},
    [WRITE_REPLAY] = {&replays_table, .text = REPLACE_IN("replays")},
    [WRITE_DROP_REPLAY] = {.text = "DELETE FROM replays WHERE id = ?"},
    [WRITE_SOURCE] = {&sources_table, .text = REPLACE_IN("sources")},
    [WRITE_DROP_SOURCE] = {.text = "DELETE FROM sources WHERE id = ?"},
    [WRITE_OWNER] = {&owners_table, .text = REPLACE_IN("owners")},
    [WRITE_PURGE] = {.apply = purge},
    [WRITE_SETTINGS] = {&settings_table, .text = REPLACE_ONLY_ROW_IN("settings")},
    [WRITE_RUN] = {&runs_table, .apply = put_run},
    [WRITE_TALLY] = {&runs_table, .apply = put_tally},
    [WRITE_DROP_RUN] = {.apply = drop_run},
    [WRITE_VARIABLES] = {&variables_table, .text = REPLACE_IN("variables")},
    [WRITE_OUTPUT] = {&output_table, .apply = put_output},
    [WRITE_DROP_OUTPUT] = {.apply = drop_output},
    [WRITE_NOTIFICATION] = {&outbox_table, .text = REPLACE_IN("outbox")},
    [WRITE_DROP_NOTIFICATION] = {.text = "DELETE FROM outbox WHERE id = ?"},
};

/* If the writes from `*offset` on begin with a whole group of jobs, save it and move past it. */
static bool put_group_of_jobs(struct store *store, const struct batch *batch, size_t *offset)
{
    struct sql_value values[GROUP_JOBS * TABLE_MAX_COLUMNS];
    struct batch_write write;
    size_t end = *offset, count = 0;

    for (int i = 0; i < GROUP_JOBS; i++, count += write.count) {
        if (!batch_next_is(batch, end, WRITE_JOB) || !batch_next(batch, &end, &write) ||
            write.count != jobs_table.count)
            return false;
        memcpy(values + count, write.values, write.count * sizeof(*values));
    }
    sql_finish(store, sql_query(store, &jobs_table, REPLACE_GROUP_OF_JOBS, values, count));
    *offset = end;
    return true;
}

static void put_one(struct store *store, const struct batch *batch, size_t *offset)
{
    struct batch_write write;
    const struct write_action *action =
        batch_next(batch, offset, &write) ? &actions[write.kind] : NULL;

    if (!action || write.count != (action->table ? action->table->count : 1))
        sql_fail(store, SQLITE_MISUSE);
    else if (action->apply)
        action->apply(store, write.values);
    else
        sql_finish(store, sql_query(store, action->table, action->text, write.values, write.count));
}

void store_apply(struct store *store, const struct batch *batch)
{
    connection_begin_writing(store);
    /* A daemon that stops in good order thus leaves every run in the table `runs`. */
    if (store->role != STORE_ROLE_PROCESS)
        runs_table_settle(store);
    for (size_t offset = 0; !store->failed && offset < batch_size(batch);) {
        if (batch_next_is(batch, offset, WRITE_EVENT))
            events_apply(store, batch, &offset);
        else if (!put_group_of_jobs(store, batch, &offset))
            put_one(store, batch, &offset);
    }
}
