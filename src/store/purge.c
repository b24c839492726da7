#include "store/purge.h"

#include "store/runs.h"
#include "store/writes.h"

/* "owner != 0" lets SQLite use the index runs_by_user. */
#define SOME_RUNS "SELECT id FROM runs WHERE owner = ?1 AND owner != 0 LIMIT 500"
#define IS_PIECE_OF(run) "output.id >= " run " * 4096 AND output.id < (" run " + 1) * 4096"
#define SOME_JOBS_WITHOUT_RUNS                                                                     \
    "SELECT id FROM (SELECT id FROM jobs WHERE owner = ?1 ORDER BY name LIMIT 500) AS batch"       \
    " WHERE NOT EXISTS (SELECT 1 FROM runs WHERE job = batch.id)"

static const char *const statements[] = {
    /* About 4 MiB of output. */
    "DELETE FROM output WHERE id IN (SELECT id FROM"
    " (SELECT output.id, sum(length(data)) OVER (ROWS UNBOUNDED PRECEDING) AS bytes"
    " FROM (" SOME_RUNS ") AS run JOIN output ON " IS_PIECE_OF("run.id") " LIMIT 500)"
                                                                         " WHERE bytes <= 4194304)",

    "DELETE FROM runs WHERE id IN (" SOME_RUNS ")"
    " AND NOT EXISTS (SELECT 1 FROM output WHERE " IS_PIECE_OF("runs.id") ")",

    "DELETE FROM states WHERE job IN (" SOME_JOBS_WITHOUT_RUNS ")",
    "DELETE FROM usage WHERE job IN (" SOME_JOBS_WITHOUT_RUNS ")",
    "DELETE FROM jobs WHERE id IN (" SOME_JOBS_WITHOUT_RUNS ")",
};

bool purge_is_needed(struct store *store, uint32_t owner)
{
    return sql_number(
        store, "SELECT EXISTS (SELECT 1 FROM jobs WHERE owner = ?1) OR EXISTS (" SOME_RUNS ")",
        VALUES(sql_int(owner)));
}

void purge_add_step(struct batch *batch, uint32_t owner)
{
    batch_add_number(batch, WRITE_PURGE, owner);
}

void purge_apply_step(struct store *store, int64_t owner)
{
    runs_table_settle(store);
    for (size_t i = 0; i < ARRAY_SIZE(statements); i++)
        sql_run(store, statements[i], VALUES(sql_int(owner)));
}
