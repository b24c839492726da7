#include "engine/jobs.h"

#include "engine/late.h"
#include "engine/pipeline/former.h"
#include "engine/presence.h"
#include "engine/quota.h"
#include "engine/runs.h"
#include "engine/slots.h"
#include "engine/unsaved.h"
#include "schedule/timespec.h"

#define LINE_MAX_STORED 0xffffffU

static void set_origin(struct entry *entry, struct origin origin)
{
    entry->source = origin.source;
    entry->line = origin.line <= LINE_MAX_STORED ? origin.line : 0;
    entry->inherits = origin.inherits;
}

struct entry *jobs_restore(struct engine *engine, const struct saved_job *saved)
{
    const struct record *record = saved->record;
    struct entry *entry =
        registry_add(&engine->jobs, saved->owner, named_def_new(saved->name, saved->def));

    entry->id = saved->id;
    entry->cursor = saved->cursor;
    entry->done = saved->done;
    entry->gone = true;
    set_origin(entry, saved->origin);
    if (record) {
        entry_activity(entry)->record = *record;
        entry->activity->record.pause_reason = mem_strdup(record->pause_reason);
        entry->activity->record.former_parents = mem_strdup(record->former_parents);
    }
    if (saved->gone)
        unsaved_job(engine, entry);
    else
        presence_enter(engine, entry);
    former_restore(engine, entry);
    return entry;
}

/* The job's schedule is about to change or go. Give a row to each slot that was due under it. */
static void close_schedule(struct engine *engine, struct entry *entry, const struct view *view,
                           struct wall now)
{
    char *refusal = entry_is_paused(entry) ? runs_refusal(engine, entry) : NULL;

    entry->backlog = false;
    if (engine->phase == ENGINE_LOADING)
        late_account_unrecorded(engine, entry, view);
    late_account(engine, entry, view, now, refusal ? RESULT_SKIPPED : RESULT_MISSED,
                 refusal ? refusal : "the job was changed or removed before this slot could start");
    free(refusal);
}

/* From when the slots of a job with new times count. The previous daemon may have had the job at
 * any time since its last commit, if it could not store it. */
static struct wall known_since(const struct engine *engine, struct wall now)
{
    bool may_be_older = engine->phase == ENGINE_LOADING && engine->unstored_since.ms;

    return may_be_older ? (struct wall){MIN(engine->unstored_since.ms, now.ms)} : now;
}

/* A job that is new, has come back or has a new schedule has missed no slots. */
static void start_afresh(struct engine *engine, struct entry *entry, const struct view *view,
                         struct wall now)
{
    struct wall at = view->schedule.at, since = known_since(engine, now);

    entry->cursor = wall_latest(entry->cursor, wall_add(since, -view->jitter_ms));
    engine->has_unstamped_one_shot |= view->job.at && entry->source != SOURCE_API;
    /* From now on only new runs of its parents count for the job. */
    if (view->job.after.count)
        entry_activity(entry)->record.triggered_tick = engine->marks.next_row_id++;
    if (!view->job.at || entry->done || at.ms > wall_latest(since, entry->cursor).ms)
        return;
    /* Whoever adds a job for "now" means this minute, and at(1) may ask for the past outright. */
    if (entry->activity && late_has_run(engine, entry, at))
        entry->done = true;
    else if (entry->source != SOURCE_API || (!view->job.queue && now.ms - at.ms > 2 * MINUTE_MS))
        late_account(engine, entry, view, now, RESULT_MISSED,
                     late_was_absent(engine, entry, at)
                         ? "its time had already passed when the job came back to a file"
                         : "its time had already passed when the job was first seen");
}

/* A new job that another scheduler has run until now has missed its latest slot, if that is after
 * `last_run`. The earlier ones are not listed: the key may have been written long ago. */
static void inherit_slot(struct entry *entry, const struct view *view)
{
    struct wall last_run, slot;
    struct error ignored;

    if (view->job.last_run && view->job.catchup && view->job.enabled && !view->job.at &&
        timespec_parse_absolute(view->job.last_run, view->schedule.zone, &last_run, &ignored) &&
        schedule_last(&view->schedule, last_run, entry->cursor, &slot))
        entry->cursor = wall_add(slot, -1);
}

static void ask_for_takeover(struct entry *entry, const struct view *view)
{
    if (relative_may_take_over(&view->job))
        entry_activity(entry)->record.relative.boot_from.ms = RELATIVE_TAKEOVER;
}

void jobs_take_over(struct engine *engine, struct entry *entry, struct wall last_run)
{
    struct wall slot;
    struct view view;

    slots_refresh(engine, entry);
    engine_view(engine, entry, &view);
    if (entry_is_paused(entry) ||
        !schedule_last(&view.schedule, last_run, engine_now(engine), &slot) ||
        slot.ms > entry->cursor.ms || late_has_run(engine, entry, slot))
        return;
    slots_revoke_claims(engine, entry);
    entry->cursor = wall_add(slot, -1);
    unsaved_job(engine, entry);
    slots_plan(engine, entry);
}

static struct entry *add(struct engine *engine, uint32_t owner, char *named, struct origin origin)
{
    struct entry *entry = registry_add(&engine->jobs, owner, named);
    struct view view;

    entry->id = (uint32_t)engine->marks.next_job_id++;
    set_origin(entry, origin);
    presence_enter(engine, entry);
    engine_view(engine, entry, &view);
    start_afresh(engine, entry, &view, engine_now(engine));
    inherit_slot(entry, &view);
    ask_for_takeover(entry, &view);
    slots_plan_view(engine, entry, &view);
    return entry;
}

/* Does the job keep its cursor? It does if its timing stays the same, even after its file was
 * briefly absent. */
static bool keeps_cursor(const struct entry *entry, const char *def, struct origin origin,
                         struct wall now)
{
    if (entry->gone &&
        (origin.source == SOURCE_API || now.ms - entry_record(entry)->gone_at.ms >= LATE_LIMIT_MS))
        return false;
    return entry->inherits == origin.inherits &&
           def_hash(def, FIELD_TIMING) == def_hash(entry_def(entry), FIELD_TIMING);
}

/* May this new definition move the job into a window, or out of one? */
static bool changes_windows(const struct engine *engine, const struct entry *entry, const char *def)
{
    if (engine->phase != ENGINE_ACTIVE || engine->windows.count == 0)
        return false;
    struct job_labels before = window_find_labels(entry_def(entry), entry_defaults(entry));
    struct job_labels after = window_find_labels(def, entry_defaults(entry));
    WINDOWS_EACH (window, &engine->windows) {
        if (window_selects_labels(window, before) != window_selects_labels(window, after))
            return true;
    }
    return false;
}

static void change(struct engine *engine, struct entry *entry, char *named, struct origin origin)
{
    struct wall now = engine_now(engine);
    bool continues = keeps_cursor(entry, named_def(named), origin, now);
    bool moves = changes_windows(engine, entry, named_def(named));
    bool comes_back = entry->gone && !continues;
    struct view view;

    slots_refresh(engine, entry);
    slots_revoke_claims(engine, entry);
    engine_view(engine, entry, &view);
    struct wall old_at = view.schedule.at;
    const char *at = def_get(named_def(named), FIELD_AT);
    bool keeps_at = view.job.at && at && strcmp(at, view.job.at) == 0;
    if (entry->gone && (continues || keeps_at))
        entry_activity(entry)->back_at = now;
    if (moves)
        late_leave_windows(engine, entry, &view, WINDOW_OPEN);
    if (!entry->gone && !continues && !keeps_at)
        close_schedule(engine, entry, &view, now);
    former_keep(engine, entry, named_def(named));
    if (!entry->gone)
        presence_leave(engine, entry);
    registry_redefine(&engine->jobs, entry, named);
    set_origin(entry, origin);
    presence_enter(engine, entry);
    if (entry->activity)
        entry->activity->record.gone_at.ms = 0;
    runs_job_edited(engine, entry);

    engine_view(engine, entry, &view);
    bool same_instant = view.job.at && view.schedule.at.ms == old_at.ms;
    entry->done &= same_instant;
    if (!continues && !comes_back)
        late_account_moved(engine, entry, &view, now);
    if (!continues)
        start_afresh(engine, entry, &view, now);
    if (comes_back) {
        ask_for_takeover(entry, &view);
        replays_call_off_job(engine, entry);
    }
    if (!view.job.enabled)
        runs_cancel_waiting(engine, entry, false, "the job was disabled");
    if (moves)
        runs_follow_pause(engine, entry);
    slots_plan(engine, entry);
}

struct entry *jobs_put(struct engine *engine, uint32_t owner, char *named, struct origin origin)
{
    struct entry *entry = registry_find(&engine->jobs, owner, named);

    if (engine->phase == ENGINE_ACTIVE)
        quota_spend_definition(engine, owner, named_def(named));
    if (!entry) {
        entry = add(engine, owner, named, origin);
    } else if (entry->gone || entry->inherits != origin.inherits ||
               !def_equal(entry_def(entry), named_def(named))) {
        change(engine, entry, named, origin);
    } else {
        free(named);
        if (entry->source == origin.source && entry->line == origin.line)
            return entry;
        set_origin(entry, origin);
    }
    entry->unsaved_def = true;
    unsaved_job(engine, entry);
    runs_settle(engine);
    return entry;
}

/* A new gone job takes the old name. Otherwise a look-up before the commit would find that name in
 * the database, and bring a second copy of the job into memory. */
void jobs_rename(struct engine *engine, struct entry *entry, const char *name)
{
    char *old = named_def_new(entry_name(entry), entry_def(entry));
    struct saved_job former = {.name = old,
                               .def = named_def(old),
                               .id = (uint32_t)engine->marks.next_job_id++,
                               .owner = entry->owner,
                               .origin = {entry->source, entry->line, entry->inherits},
                               .cursor = entry->cursor,
                               .gone = true,
                               .record = &(struct record){.gone_at = engine_now(engine)}};

    registry_rename(&engine->jobs, entry, name);
    entry->unsaved_def = true;
    unsaved_job(engine, entry);
    jobs_restore(engine, &former)->unsaved_def = true;
    free(old);
}

void jobs_put_back(struct engine *engine, uint32_t owner, char *named, struct origin origin,
                   bool done, int64_t first_id)
{
    struct entry *entry = registry_find(&engine->jobs, owner, named);

    if (!keeps_cursor(entry, named_def(named), origin, engine_now(engine)))
        runs_refuse_slots(engine, entry, first_id);
    jobs_put(engine, owner, named, origin);
    entry->done |= done;
    slots_plan(engine, entry);
    runs_settle(engine);
}

void jobs_remove(struct engine *engine, struct entry *entry)
{
    struct view view;

    slots_refresh(engine, entry);
    slots_revoke_claims(engine, entry);
    engine_view(engine, entry, &view);
    if (!view.job.at)
        close_schedule(engine, entry, &view, engine_now(engine));
    if (job_only_follows(&view.job))
        former_bypass(engine, entry);
    presence_retire(engine, entry);
    runs_cancel_waiting(engine, entry, true, "the job was removed");
    if (entry->source == SOURCE_API)
        replays_call_off_job(engine, entry);
    replays_wake(engine);
    runs_settle(engine);
}

static void pause_changed(struct engine *engine, struct entry *entry)
{
    unsaved_job(engine, entry);
    slots_follow_pause(engine, entry);
    runs_settle(engine);
}

void jobs_pause(struct engine *engine, struct entry *entry, const struct pause *pause)
{
    struct record *record = &entry_activity(entry)->record;

    slots_refresh(engine, entry);
    if (!record->paused_at.ms)
        record->paused_at = pause->from;
    record->paused_until = pause->until;
    record->paused_by_admin = pause->set_by == OWNER_ADMIN;
    record->paused_by = pause->set_by;
    free(record->pause_reason);
    record->pause_reason = mem_strdup(pause->reason);
    pause_changed(engine, entry);
}

void jobs_resume(struct engine *engine, struct entry *entry)
{
    struct view view;

    if (!entry_is_paused(entry))
        return;
    slots_refresh(engine, entry);
    slots_revoke_claims(engine, entry);
    engine_view(engine, entry, &view);
    if (entry_has_own_pause(entry)) {
        late_end_pause(engine, entry, &view, engine_now(engine));
    } else {
        late_leave_windows(engine, entry, &view, WINDOW_OPEN);
        entry_activity(entry)->record.resumed_tick = engine->marks.next_row_id++;
    }
    pause_changed(engine, entry);
}

bool jobs_may_resume(const struct entry *entry, uint32_t user)
{
    if (entry_has_own_pause(entry)) {
        struct pause pause = entry_pause(entry);
        return pause_yields_to(&pause, user);
    }
    WINDOWS_EACH (window, &engine_of(entry)->windows) {
        if (window->state == WINDOW_OPEN && !pause_yields_to(&window->pause, user) &&
            entry_is_in_window(entry, window))
            return false;
    }
    return true;
}

void jobs_rejoin_windows(struct engine *engine, struct entry *entry, int64_t resumed_tick)
{
    entry_activity(entry)->record.resumed_tick = resumed_tick;
    pause_changed(engine, entry);
}

enum job_state jobs_state(struct engine *engine, const struct entry *entry, const struct view *view,
                          struct wall *next)
{
    bool has_next = slots_next_start(engine, entry, view, next);

    if (!has_next || entry_is_paused(entry) || !view_pass_windows(entry, view, next))
        next->ms = 0;
    if (entry->activity && entry->activity->runs.count) {
        LIST_EACH (run, &entry->activity->runs, struct run, job_link) {
            if (run->stage == STAGE_RUNNING)
                return STATE_RUNNING;
        }
        return STATE_WAITING;
    }
    if (entry_is_paused(entry) || !view->job.enabled)
        return STATE_PAUSED;
    return has_next || view->schedule.kind < SCHEDULE_CRON || view->job.after_boot_ms >= 0
               ? STATE_SCHEDULED
               : STATE_DONE;
}

const char *jobs_state_name(enum job_state state)
{
    static const char *const names[] = {
        [STATE_SCHEDULED] = "scheduled", [STATE_RUNNING] = "running", [STATE_WAITING] = "waiting",
        [STATE_PAUSED] = "paused",       [STATE_DONE] = "done",
    };

    return names[state];
}
