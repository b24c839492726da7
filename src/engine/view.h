/* view.h - a job unpacked, with the settings' defaults, its schedule and its pauses. */
#pragma once

#include "engine/pause/windows.h"
#include "engine/registry.h"
#include "job/job.h"

struct engine;

/* A view is valid until its job changes or another view is made. */
struct view {
    const char *def;
    struct job job;
    struct schedule schedule;
    int64_t jitter_ms;    /* how long after its slots this job starts */
    enum field_id broken; /* the key whose zone or calendar has gone, so that it has no slots */

    /* For after_boot and repeat_after only. The clocks are read once, so that answers agree. */
    struct wall now;
    struct mono uptime;
};

/* The definition with the settings' defaults in it. It is valid until the next call. */
const char *engine_def(struct engine *engine, const struct entry *entry);
void engine_view(struct engine *engine, const struct entry *entry, struct view *view);

/* The same, with `def` in place of engine_def(). */
void engine_view_of(struct engine *engine, const struct entry *entry, const char *def,
                    struct view *view);

/* The settings' defaults if they apply to the job, or else the empty definition. */
const char *entry_defaults(const struct entry *entry);

/* A job's zone by name; the host's for NULL, or if that zone has gone. */
const struct zone *engine_zone(struct engine *engine, const char *name);

/* The job's first slot that is not accounted for, whether it is claimed or not. */
bool view_first_open(const struct entry *entry, const struct view *view, struct wall *slot);

/* The job as after_boot and repeat_after see it. */
struct relative_job view_relative(const struct entry *entry, const struct view *view);

/* The job's first start after `after`, by any trigger that can be foreseen, and with jitter. */
bool view_next_start(const struct entry *entry, const struct view *view, struct wall after,
                     struct wall *start);

/* When the job would next be due if a run for `slot` took no time. */
bool view_slot_after(const struct view *view, struct wall slot, struct wall *next);

/* Is the job enabled, and within not_before and not_after? */
bool view_applies(const struct view *view, struct wall now);

/* Is the job paused now, by its own pause or by a window? */
bool entry_is_paused(const struct entry *entry);

/* The same for an instant that may lie ahead. An own pause counts until it has been ended. */
bool entry_is_paused_at(const struct entry *entry, struct wall instant);

/* The job's own pause, or else that of entry_open_window(). All zero if the job is not paused. */
struct pause entry_pause(const struct entry *entry);

/* When all of the job's present pauses will have ended; 0 if it has none, or one with no end. */
struct wall entry_paused_until(const struct entry *entry);

/* Does the window apply to the job, whatever its state? */
bool entry_is_in_window(const struct entry *entry, const struct window *window);

/* The open window that covers the job for longest, or NULL. */
const struct window *entry_open_window(const struct entry *entry);

/* Move a coming start past the windows that will hold it back: to a window's end if the job makes
 * up for the slot then, or else to a later slot. False if that leaves no start. */
bool view_pass_windows(const struct entry *entry, const struct view *view, struct wall *start);

/* While the job is paused: does work with this trigger wait for the end, or is it skipped? */
bool entry_pause_holds(const struct entry *entry, const struct job *job, enum trigger trigger);

/* May this user, who may pause the job, end or replace the pause? */
static inline bool pause_yields_to(const struct pause *pause, uint32_t user)
{
    return user == OWNER_ADMIN || pause->set_by != OWNER_ADMIN;
}
