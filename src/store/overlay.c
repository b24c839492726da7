#include "store/overlay.h"

#include "base/table.h"
#include "store/history.h"
#include "store/runs.h"

struct overlay_job {
    uint32_t id;
    char *name;
    struct overlay_rows rows;      /* they own their reasons */
    const struct change **changes; /* not yet worked into the rows */
    size_t change_count;

    /* The rows include whatever stored row a tally in this era, from this slot on, could join. */
    uint32_t loaded_era;
    int64_t loaded_from_ms;
    UT_hash_handle hh;
};

struct overlay {
    struct overlay_job *jobs;
    struct overlay_rows all; /* empty until a query asks for it */
};

static int compare(int64_t a, int64_t b)
{
    return (a > b) - (a < b);
}

int overlay_order(const struct row *a, const struct row *b)
{
    if (a->era != b->era)
        return compare(a->era, b->era);
    return a->slot.ms != b->slot.ms ? compare(a->slot.ms, b->slot.ms) : compare(a->id, b->id);
}

size_t overlay_count_before(struct overlay_rows rows, const struct row *place)
{
    size_t low = 0, high = rows.count;

    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (overlay_order(&rows.rows[middle]->row, place) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static struct overlay_row *find_row(const struct overlay_job *job, const struct row *row)
{
    size_t at = overlay_count_before(job->rows, row);

    return at < job->rows.count && job->rows.rows[at]->row.id == row->id ? job->rows.rows[at]
                                                                         : NULL;
}

static void set_row(struct overlay_job *job, const struct row *row, bool dropped)
{
    struct overlay_rows *rows = &job->rows;
    struct overlay_row *own = find_row(job, row);

    if (!own) {
        size_t at = overlay_count_before(*rows, row), after = rows->count - at;
        rows->rows = mem_grow(rows->rows, rows->count++, sizeof(struct overlay_row *));
        memmove(&rows->rows[at + 1], &rows->rows[at], after * sizeof(struct overlay_row *));
        own = rows->rows[at] = mem_zalloc(sizeof(*own));
    }
    free((char *)own->row.reason);
    *own = (struct overlay_row){*row, job->name, dropped};
    own->row.reason = mem_strdup(row->reason);
}

/* Copy the job's stored rows from the newest down to the first final one before the tally. Only
 * open rows are ever dropped, so neither this tally nor a later one can reach further back. */
static void load_rows_for(struct store *store, struct overlay_job *job, const struct row *tally)
{
    struct stored_run run;

    if (tally->era == job->loaded_era && tally->slot.ms >= job->loaded_from_ms)
        return;
    job->loaded_era = tally->era;
    job->loaded_from_ms = tally->slot.ms;
    sqlite3_stmt *statement = runs_table_before(store, tally, INT64_MAX);
    while (runs_table_next(store, statement, &run)) {
        if (!find_row(job, &run.row))
            set_row(job, &run.row, false);
        if (run.row.slot.ms < tally->slot.ms && !result_is_open(run.row.result))
            break;
    }
    sql_done(statement);
}

static bool join_previous(struct overlay_job *job, const struct row *tally)
{
    struct overlay_row **rows = job->rows.rows;
    size_t at = overlay_count_before(
        job->rows, &(struct row){.era = tally->era, .slot = tally->slot, .id = INT64_MIN});

    while (at > 0 && rows[at - 1]->dropped)
        at--;
    return at > 0 && rows[at - 1]->row.era == tally->era &&
           runs_table_join(&rows[at - 1]->row, tally);
}

static void work_out(struct store *store, struct overlay_job *job)
{
    for (size_t i = 0; i < job->change_count; i++) {
        const struct change *change = job->changes[i];
        bool tally = change->kind == CHANGE_TALLY;
        if (tally)
            load_rows_for(store, job, &change->row);
        if (!tally || !join_previous(job, &change->row))
            set_row(job, &change->row, change->kind == CHANGE_DROP);
        else if (find_row(job, &change->row))
            set_row(job, &change->row, true);
    }
    job->change_count = 0;
}

static struct overlay_job *find_job(const struct overlay *overlay, uint32_t id)
{
    struct overlay_job *job;

    HASH_FIND(hh, overlay->jobs, &id, sizeof(id), job);
    return job;
}

static struct overlay_job *add_job(struct overlay *overlay, uint32_t id, const char *name)
{
    struct overlay_job *job = find_job(overlay, id);

    if (!job) {
        job = mem_zalloc(sizeof(*job));
        *job =
            (struct overlay_job){.id = id, .name = mem_strdup(name), .loaded_from_ms = INT64_MAX};
        HASH_ADD(hh, overlay->jobs, id, sizeof(id), job);
    }
    return job;
}

static void add_changes(struct overlay *overlay, const struct list *changes)
{
    LIST_EACH (change, changes, struct change, link) {
        struct overlay_job *job = add_job(overlay, change->row.job_id, entry_name(change->entry));
        job->changes = mem_grow(job->changes, job->change_count, sizeof(struct change *));
        job->changes[job->change_count++] = change;
    }
}

static struct overlay *overlay_of(struct store *store)
{
    const struct history_pending *pending = store->pending;
    struct stored_run run;

    if (store->overlay)
        return store->overlay;
    struct overlay *overlay = store->overlay = mem_zalloc(sizeof(*overlay));
    sqlite3_stmt *statement =
        sql_query(store, &runs_with_names, "SELECT {columns} FROM latest_runs", NO_VALUES);
    while (runs_table_next(store, statement, &run))
        set_row(add_job(overlay, run.row.job_id, run.job_name), &run.row, false);
    if (!pending)
        return overlay;
    /* A commit becomes visible a moment before the daemon hears of it. */
    if (pending->saving->count > 0 && sql_commits(store) < pending->saving_commit)
        add_changes(overlay, pending->saving);
    add_changes(overlay, pending->unsaved);
    return overlay;
}

static int order_pointers(const void *a, const void *b)
{
    return overlay_order(&(*(struct overlay_row *const *)a)->row,
                         &(*(struct overlay_row *const *)b)->row);
}

static struct overlay_rows all_rows(struct store *store, struct overlay *overlay)
{
    struct overlay_rows *all = &overlay->all;

    if (all->rows)
        return *all;
    for (struct overlay_job *job = overlay->jobs; job; job = job->hh.next) {
        work_out(store, job);
        for (size_t i = 0; i < job->rows.count; i++) {
            all->rows = mem_grow(all->rows, all->count, sizeof(struct overlay_row *));
            all->rows[all->count++] = job->rows.rows[i];
        }
    }
    if (all->rows)
        qsort(all->rows, all->count, sizeof(struct overlay_row *), order_pointers);
    return *all;
}

struct overlay_rows overlay_rows(struct store *store, uint32_t job_id)
{
    struct overlay *overlay = overlay_of(store);

    if (!job_id)
        return all_rows(store, overlay);
    struct overlay_job *job = find_job(overlay, job_id);
    if (!job)
        return (struct overlay_rows){0};
    work_out(store, job);
    return job->rows;
}

uint32_t overlay_job_of(struct store *store, int64_t id)
{
    for (const struct overlay_job *job = overlay_of(store)->jobs; job; job = job->hh.next) {
        for (size_t i = 0; i < job->change_count; i++) {
            if (job->changes[i]->row.id == id)
                return job->id;
        }
        for (size_t i = 0; i < job->rows.count; i++) {
            if (job->rows.rows[i]->row.id == id)
                return job->id;
        }
    }
    return 0;
}

static void free_job(struct overlay_job *job)
{
    for (size_t i = 0; i < job->rows.count; i++) {
        free((char *)job->rows.rows[i]->row.reason);
        free(job->rows.rows[i]);
    }
    free(job->rows.rows);
    free(job->changes);
    free(job->name);
    free(job);
}

void overlay_forget(struct store *store)
{
    if (!store->overlay)
        return;
    HASH_RELEASE_ALL(store->overlay->jobs, free_job);
    free(store->overlay->all.rows);
    free(store->overlay);
    store->overlay = NULL;
}
