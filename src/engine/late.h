/* late.h - slots that came due with no claim: which of them run, and why the rest do not. */
#pragma once

#include "engine/engine.h"

/* After a boot or a resume, catch-up runs leave this long for the network and mounts to come up. */
#define LATE_SETTLING_MS (15 * SECOND_MS)

/* The reason for a slot that only the commit stamp covers. */
#define LATE_UNRECORDED                                                                            \
    "the database was unwritable or is a copy, so it may have run with no record"

/* What is left of the settling time. */
int64_t late_settling_ms(const struct engine *engine);

/* The job's catchup_within or its default; 0 for any age. */
int64_t late_catch_up_within_ms(const struct job *job);

/* Deal with the job's slots that were due by `now`. */
void late_handle(struct engine *engine, struct entry *entry, const struct view *view,
                 struct wall now);

/* Account in one row for the open slots that were due by `until`, if there are any. A NULL `reason`
 * stands for late_reason(). */
void late_account(struct engine *engine, struct entry *entry, const struct view *view,
                  struct wall until, enum result result, const char *reason);

/* The job's dates changed at `instant`. If that moved a coming slot into the past, it is missed. */
void late_account_moved(struct engine *engine, struct entry *entry, const struct view *view,
                        struct wall instant);

/* Record as lost the open slots that the previous daemon may have started without a commit. */
void late_account_unrecorded(struct engine *engine, struct entry *entry, const struct view *view);

/* Did this open slot come due under a running daemon while no file held the job? */
bool late_was_absent(const struct engine *engine, const struct entry *entry, struct wall due);

/* Why a slot that was due at `due` was missed. The caller frees it. */
char *late_reason(struct engine *engine, const struct entry *entry, const struct job *job,
                  struct wall due);

/* Skip the slots that the job will not catch up, of each window that has reached the state `least`.
 * The job must have no claim that is due. */
void late_leave_windows(struct engine *engine, struct entry *entry, const struct view *view,
                        enum window_state least);

/* End the job's own pause, and skip the slots that were due by `instant`. A one-shot keeps its. */
void late_end_pause(struct engine *engine, struct entry *entry, const struct view *view,
                    struct wall instant);

/* Has a run for this slot started, or is one waiting to? */
bool late_has_run(struct engine *engine, const struct entry *entry, struct wall slot);

/* Did this slot come before the clock was set back, and have a run then? */
bool late_is_repeat(struct engine *engine, const struct entry *entry, struct wall slot);

/* Do the slots of this paused job wait for the end of the pause? If not, they are skipped. */
bool late_holds_slots(struct engine *engine, const struct entry *entry, const struct view *view);
