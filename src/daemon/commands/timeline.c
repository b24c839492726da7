/* TIMELINE: a few index look-ups for each cell, however many rows fall in it. */
#include "daemon/commands/commands.h"
#include "engine/run.h"
#include "store/history.h"

/* Least pressing first. */
static const char ranking[] = ".N=OSRBMF";

struct timeline_grid {
    struct wall since, until;
    int64_t count;
};

struct timeline_strip {
    const struct timeline_grid *grid;
    struct wall now;
    bool only_trouble; /* the query is for missed and failed slots alone */
    int64_t last_cell; /* that of the row seen last */
    char cells[TIMELINE_MAX_CELLS + 1];
};

static int64_t cell_of(const struct timeline_grid *grid, struct wall instant)
{
    int64_t clipped = MIN(MAX(instant.ms, grid->since.ms), grid->until.ms - 1);

    return (clipped - grid->since.ms) * grid->count / (grid->until.ms - grid->since.ms);
}

static struct wall cell_start(const struct timeline_grid *grid, int64_t cell)
{
    return wall_add(grid->since,
                    (cell * (grid->until.ms - grid->since.ms) + grid->count - 1) / grid->count);
}

static void mark(struct timeline_strip *strip, int64_t first, int64_t last, char letter)
{
    for (int64_t cell = first; cell <= last; cell++) {
        if (strchr(ranking, letter) > strchr(ranking, strip->cells[cell]))
            strip->cells[cell] = letter;
    }
}

static void mark_row(struct timeline_strip *strip, const struct row *row)
{
    const struct timeline_grid *grid = strip->grid;
    bool running = row->result == RESULT_RUNNING;
    struct wall from = row->started.ms ? row->started : row->slot;
    struct wall until = running ? strip->now : wall_latest(row->finished, row->last_slot);
    char letter = result_letter(row->result);

    if (until.ms < grid->since.ms || from.ms >= grid->until.ms)
        return;
    mark(strip, cell_of(grid, from), cell_of(grid, until),
         row->started.ms && !running ? '=' : letter);
    if (from.ms >= grid->since.ms || letter == 'F')
        mark(strip, cell_of(grid, from), cell_of(grid, from), letter);
}

/* Rows come newest first. The second row in one cell stops the query, which then leaps to the cell
 * before. The query for trouble instead reads on past missed and blocked slots, in search of a
 * failure. */
static bool visit_row(void *context, const struct row *row, const char *job_name)
{
    struct timeline_strip *strip = context;
    int64_t cell = row->slot.ms < strip->grid->since.ms ? -1 : cell_of(strip->grid, row->slot);
    bool crowded =
        cell == strip->last_cell && (!strip->only_trouble || result_is_failure(row->result));

    (void)job_name;
    mark_row(strip, row);
    strip->last_cell = cell;
    return !crowded && cell >= 0;
}

static void mark_past(const struct call *call, struct timeline_strip *strip,
                      const struct entry *entry, bool trouble)
{
    struct history_query query = history_everything(call->engine->marks.era);

    query.job_id = entry->id;
    query.trouble = trouble;
    query.until = wall_add(strip->grid->until, -1);
    strip->only_trouble = trouble;
    strip->last_cell = TIMELINE_MAX_CELLS;
    while (!history_each(call->database->store, &query, visit_row, strip)) {
        query.era -= strip->last_cell < 0;
        query.slot_ms =
            strip->last_cell < 0 ? INT64_MAX : cell_start(strip->grid, strip->last_cell).ms - 1;
        query.id = INT64_MAX;
        /* Where one cell was crowded the next likely is too, so its first row will do. */
        strip->last_cell--;
    }
}

static void mark_future(const struct call *call, struct timeline_strip *strip,
                        const struct entry *entry)
{
    const struct timeline_grid *grid = strip->grid;
    struct wall after = wall_latest(strip->now, wall_add(grid->since, -1)), start;
    struct view view;

    engine_view(call->engine, entry, &view);
    if (entry_is_paused(entry))
        after = entry_paused_until(entry).ms ? wall_latest(after, entry_paused_until(entry))
                                             : grid->until;
    while (!entry->done && view_next_start(entry, &view, after, &start) &&
           start.ms < grid->until.ms) {
        int64_t cell = cell_of(grid, start);
        /* The slots of an own pause have been passed over already. */
        if (entry_has_own_pause(entry) || !entry_is_paused_at(entry, start))
            mark(strip, cell, cell, 'N');
        after = wall_add(cell_start(grid, cell + 1), -1);
    }
}

static bool write_strip(struct call *call, struct entry *entry, const void *context)
{
    struct timeline_strip strip = {.grid = context, .now = aeWallNow(call->engine->loop)};
    struct reference reference;

    memset(strip.cells, '.', (size_t)strip.grid->count);
    if (entry->activity) {
        mark_past(call, &strip, entry, false);
        mark_past(call, &strip, entry, true);
        /* The query may stop short of a run that began long ago. */
        LIST_EACH (run, &entry->activity->runs, struct run, job_link) {
            if (run->stage == STAGE_RUNNING)
                mark_row(&strip, &run->row);
        }
    }
    mark_future(call, &strip, entry);
    owners_reference(call->owners, call->client->owner, entry->owner, entry_name(entry),
                     &reference);
    resp_map(call->out, 2);
    resp_text(call->out, "job");
    resp_text(call->out, reference.text);
    resp_text(call->out, "cells");
    resp_text(call->out, strip.cells);
    return true;
}

enum answer cmd_timeline(struct call *call)
{
    struct call_options options;
    struct error err;
    struct timeline_grid grid;

    if (!call_read_time(call, call->args[0], &grid.since) ||
        !call_read_time(call, call->args[1], &grid.until))
        return ANSWER_GIVEN;
    if (!number_parse(call->args[2], 1, TIMELINE_MAX_CELLS, &grid.count, &err))
        return call_fail(call, "INVALID", "cells: %s", err.text);
    if (grid.until.ms - grid.since.ms < grid.count)
        return call_fail(call, "INVALID", "the end must come after the start");
    call->args += 3;
    call->count -= 3;
    if (!call_read_options(call, OPTION(CURSOR) | OPTION(COUNT) | SELECTOR_OPTIONS, &options))
        return ANSWER_GIVEN;
    return page_of_jobs(call, &options, write_strip, &grid);
}
