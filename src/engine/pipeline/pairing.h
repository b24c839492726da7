/* pairing.h - which slot of each parent belongs to a slot of a step? The answer follows from the
 * jobs' definitions alone, so it is the same for any slot, past or future, and on any host.
 *
 * Nothing here disturbs a view that the caller holds. */
#pragma once

#include "engine/engine.h"

/* The runs of a parent that count for one slot of a step. */
struct pairing {
    enum {
        PAIRING_NONE,   /* the parent's schedule has no such slot */
        PAIRING_LATEST, /* the parent has no schedule, so its latest run counts */
        PAIRING_SLOT,
    } kind;
    struct wall slot;
    struct wall until; /* a run by hand from `slot` to just before this stands in for the slot */
};

/* Do a little of the work of filling `step->layout`, and give true once that is valid. The layouts
 * of the step's ancestors are then valid too. All steps together take time linear in the links. */
bool pairing_advance(struct engine *engine, struct step *step);

/* The same, to the end. The functions below call it themselves. */
const struct step_layout *pairing_layout(struct engine *engine, struct step *step);

struct pairing pairing_of(struct engine *engine, const struct parent_link *link, struct wall slot);

/* The slot of the step that a run at `instant` is for, or stands in for. */
struct pairing pairing_own(struct engine *engine, struct step *step, struct wall instant);

/* The first instant that is nearer to `slot` than to the step's slot before it; or 0 if either is
 * no slot. For one slot, all steps of a source together search its schedule once. */
struct wall pairing_nearest_from(struct engine *engine, struct step *step, struct wall slot);

/* The slot of the step that is nearest to `instant`, or the earlier on a tie. */
struct pairing pairing_nearest(struct engine *engine, struct step *step, struct wall instant);

/* The child's slot that is paired with the parent's run at `instant`, if there is one by `limit`.
 */
bool pairing_child_slot(struct engine *engine, const struct parent_link *link, struct wall instant,
                        struct wall limit, struct wall *slot);

/* Does this slot of the step's source come down to it? The `except`, `not_before` or `not_after`
 * of any step in the chain of leaders drops it. For one slot, all steps together take linear time.
 */
bool pairing_has_slot(struct engine *engine, struct step *step, struct wall slot);

/* The step's first slot after `after`; false if there is none. */
bool pairing_next_slot(struct engine *engine, struct step *step, struct wall after,
                       struct wall *next);

/* A view that stays valid while others are made. Its `after` may lack all but the first name, so
 * that a look at a join for each of its parents takes linear time; step_parents() has them all. */
struct own_view {
    struct view view;
    struct buf room;
};

void own_view_init(struct own_view *own, struct engine *engine, const struct entry *entry);
void own_view_destroy(struct own_view *own);
