/* mark.h - a job's high-water mark: which slots may still be claimed. Pure.
 *
 * The mark only rises, so a host with a slow clock cannot run an old slot. A mark in the future,
 * left by a host whose clock was far ahead, is taken back; the slots that it covered stay spent. */
#pragma once

#include <stdbool.h>

#include "base/instant.h"

/* Clocks may differ by this much. */
#define MARK_TOLERANCE_MS MINUTE_MS

/* A job's keys are removed when they have not changed for this long, so no older slot can be
 * claimed. */
#define MARK_KEPT_MS (90 * DAY_MS)

/* Zeroed, nothing has been claimed. */
struct claim_mark {
    struct wall slot;
    struct wall before_leap, after_leap; /* the two sides of the latest long gap between claims */
    struct wall spent_from, spent_until; /* claimed by a clock that was ahead */
};

enum mark_verdict {
    MARK_FREE,
    MARK_TAKEN,  /* this very slot */
    MARK_PASSED, /* a later one */
    MARK_SPENT,
    MARK_EARLY, /* the slot has not come: our clock is ahead */
    MARK_TOO_OLD,
};

/* Does the verdict depend on the time, so that the clocks of etcd's members must confirm ours? */
bool mark_needs_witness(const struct claim_mark *mark, struct wall slot, struct wall own_now);

/* Take the mark back if it is in the future; true if it was. */
bool mark_recover(struct claim_mark *mark, struct wall now);

enum mark_verdict mark_judge(const struct claim_mark *mark, struct wall slot, struct wall now);
void mark_claim(struct claim_mark *mark, struct wall slot);

/* Record an operator's assurance that no slot after `now` has run. */
void mark_reset(struct claim_mark *mark, struct wall now);
