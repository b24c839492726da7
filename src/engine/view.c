#include "engine/view.h"

#include "engine/engine.h"

const char *engine_def(struct engine *engine, const struct entry *entry)
{
    if (!engine->defaults[0] || (!entry->inherits && !def_get(entry_def(entry), FIELD_EXCEPT)))
        return entry_def_in(entry, &engine->merged);
    (entry->inherits ? def_merge : def_merge_calendars)(&engine->merged, entry_def(entry),
                                                        engine->defaults);
    return engine->merged.data;
}

const char *entry_defaults(const struct entry *entry)
{
    return entry->inherits ? engine_of(entry)->defaults : "";
}

void engine_view(struct engine *engine, const struct entry *entry, struct view *view)
{
    engine_view_of(engine, entry, engine_def(engine, entry), view);
}

void engine_view_of(struct engine *engine, const struct entry *entry, const char *def,
                    struct view *view)
{
    enum field_id culprit;
    struct error err;

    view->def = def;
    job_unpack(&view->job, view->def);
    uint64_t seed = job_seed(view->job.cluster ? engine->cluster_seed : engine->seed, entry->owner,
                             entry_name(entry));
    view->jitter_ms = view->job.jitter_ms ? (int64_t)(seed % (uint64_t)view->job.jitter_ms) : 0;
    bool counts = job_has_relative_trigger(&view->job) || view->job.timer;
    view->now = counts ? engine_now(engine) : (struct wall){0};
    view->uptime = counts ? aeMonoNow(engine->loop) : (struct mono){0};
    view->broken = FIELD_NONE;
    if (job_schedule(&view->job, engine->zones, seed, &view->schedule, &culprit, &err))
        return;
    view->broken = culprit;
    schedule_init(&view->schedule, engine_zone(engine, NULL));
    view->schedule.not_after.ms = -1;
}

const struct zone *engine_zone(struct engine *engine, const char *name)
{
    struct error err;
    const struct zone *zone = zones_get(engine->zones, name, &err);

    return zone ? zone : zones_get(engine->zones, NULL, &err);
}

bool view_first_open(const struct entry *entry, const struct view *view, struct wall *slot)
{
    if (!view->job.enabled)
        return false;
    if (view->schedule.kind != SCHEDULE_ONCE)
        return schedule_next(&view->schedule, entry->cursor, slot);
    /* A change of zone can move a one-shot's time past its cursor, so only `done` counts. */
    return !entry->done && schedule_next(&view->schedule, wall_add(view->schedule.at, -1), slot);
}

struct relative_job view_relative(const struct entry *entry, const struct view *view)
{
    return (struct relative_job){.job = &view->job,
                                 .schedule = &view->schedule,
                                 .jitter_ms = view->jitter_ms,
                                 .now = view->now,
                                 .uptime = view->uptime,
                                 .cursor = entry->cursor,
                                 .is_busy = entry->activity && entry->activity->runs.count > 0,
                                 .is_paused = entry_is_paused(entry)};
}

bool view_next_start(const struct entry *entry, const struct view *view, struct wall after,
                     struct wall *start)
{
    struct wall slot, first = {0};

    if (view->job.enabled &&
        schedule_next(&view->schedule, wall_add(after, -view->jitter_ms), &slot))
        first = wall_add(slot, view->jitter_ms);
    if (job_has_relative_trigger(&view->job)) {
        struct relative_job job = view_relative(entry, view);
        first = wall_earliest_set(first,
                                  relative_forecast(&entry_record(entry)->relative, &job, after));
    }
    *start = first;
    return first.ms;
}

bool view_slot_after(const struct view *view, struct wall slot, struct wall *next)
{
    struct wall first = {0};

    schedule_next(&view->schedule, slot, &first);
    if (view->job.repeat_after_ms)
        first = wall_earliest_set(first, wall_add(slot, view->job.repeat_after_ms));
    *next = first;
    return first.ms;
}

bool view_applies(const struct view *view, struct wall now)
{
    const struct schedule *schedule = &view->schedule;

    return view->job.enabled && now.ms >= schedule->not_before.ms &&
           (!schedule->not_after.ms || now.ms <= schedule->not_after.ms);
}

/* A job that is tried against one window after another. Its labels are found once, when a window
 * first needs them. Its definition gets a buffer of its own, as the caller may hold another's. */
struct window_candidate {
    const struct entry *entry;
    bool has_labels;
    struct job_labels labels;
    struct buf room;
};

static bool has_labels_of(struct window_candidate *job, const struct window *window)
{
    if (!job->has_labels)
        job->labels =
            window_find_labels(entry_def_in(job->entry, &job->room), entry_defaults(job->entry));
    job->has_labels = true;
    return window_selects_labels(window, job->labels);
}

/* The tests are in the order of their cost. */
static bool is_in_window(struct window_candidate *job, const struct window *window)
{
    const struct entry *entry = job->entry;

    return window_selects_owner(window, entry->owner) &&
           (!window_has_labels(window) || has_labels_of(job, window)) &&
           (!window->opened_tick || window->opened_tick >= entry_record(entry)->resumed_tick) &&
           window_selects_name(window, entry->owner, entry_name(entry));
}

bool entry_is_in_window(const struct entry *entry, const struct window *window)
{
    struct window_candidate job = {.entry = entry};
    bool is_in = is_in_window(&job, window);

    buf_destroy(&job.room);
    return is_in;
}

static bool ends_later(const struct pause *pause, const struct pause *other)
{
    return other->until.ms && (!pause->until.ms || pause->until.ms > other->until.ms);
}

static const struct window *window_at(const struct entry *entry, struct wall instant)
{
    struct window_candidate job = {.entry = entry};
    const struct window *longest = NULL;

    WINDOWS_EACH (window, &engine_of(entry)->windows) {
        if (window_state_at(window, instant) == WINDOW_OPEN &&
            (!longest || ends_later(&window->pause, &longest->pause)) && is_in_window(&job, window))
            longest = window;
    }
    buf_destroy(&job.room);
    return longest;
}

bool view_pass_windows(const struct entry *entry, const struct view *view, struct wall *start)
{
    const struct job *job = &view->job;

    for (const struct window *window; (window = window_at(entry, *start));) {
        struct wall end = window->pause.until;
        if (!end.ms)
            return false;
        struct wall oldest_kept = wall_add(end, job->catchup ? -job->catchup_within_ms : 0);
        if (job->at || job->repeat_after_ms || view->schedule.kind < SCHEDULE_CRON ||
            (job->catchup && (!job->catchup_within_ms || start->ms >= oldest_kept.ms)))
            *start = end;
        else if (schedule_next(&view->schedule, wall_add(oldest_kept, -view->jitter_ms - 1), start))
            start->ms += view->jitter_ms;
        else
            return false;
    }
    return true;
}

const struct window *entry_open_window(const struct entry *entry)
{
    const struct engine *engine = engine_of(entry);

    return engine->windows.count ? window_at(entry, engine_now(engine)) : NULL;
}

bool entry_is_paused(const struct entry *entry)
{
    return entry_has_own_pause(entry) || entry_open_window(entry);
}

bool entry_is_paused_at(const struct entry *entry, struct wall instant)
{
    return entry_has_own_pause(entry) || window_at(entry, instant);
}

struct pause entry_pause(const struct entry *entry)
{
    const struct record *record = entry_record(entry);

    if (entry_has_own_pause(entry))
        return (struct pause){record->paused_at, record->paused_until, record->pause_reason,
                              record->paused_by_admin ? OWNER_ADMIN
                              : record->paused_by     ? record->paused_by
                                                      : entry->owner};
    const struct window *window = entry_open_window(entry);
    return window ? window->pause : (struct pause){0};
}

struct wall entry_paused_until(const struct entry *entry)
{
    const struct window *window = entry_open_window(entry);
    struct pause pause = entry_pause(entry);

    return window && ends_later(&window->pause, &pause) ? window->pause.until : pause.until;
}

/* A one-shot has no other slot. Nor does a later slot make up for a boot or a parent's success. */
bool entry_pause_holds(const struct entry *entry, const struct job *job, enum trigger trigger)
{
    return job->at || trigger == TRIGGER_BACKFILL ||
           (!entry_has_own_pause(entry) && (job->catchup || !trigger_is_scheduled(trigger)));
}
