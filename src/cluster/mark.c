#include "cluster/mark.h"

static bool is_future(struct wall instant, struct wall now)
{
    return instant.ms - now.ms > MARK_TOLERANCE_MS;
}

bool mark_needs_witness(const struct claim_mark *mark, struct wall slot, struct wall own_now)
{
    return is_future(slot, mark->slot) || is_future(mark->slot, own_now);
}

bool mark_recover(struct claim_mark *mark, struct wall now)
{
    if (!is_future(mark->slot, now))
        return false;
    mark->spent_from = mark->after_leap;
    mark->spent_until = mark->slot;
    /* If the last sound mark is lost, any slot that a sound clock has reached may have run. */
    mark->slot =
        is_future(mark->before_leap, now) ? wall_add(now, MARK_TOLERANCE_MS) : mark->before_leap;
    mark->before_leap = mark->after_leap = mark->slot;
    return true;
}

enum mark_verdict mark_judge(const struct claim_mark *mark, struct wall slot, struct wall now)
{
    if (is_future(slot, now))
        return MARK_EARLY;
    if (slot.ms <= mark->slot.ms)
        return slot.ms == mark->slot.ms ? MARK_TAKEN : MARK_PASSED;
    if (slot.ms >= mark->spent_from.ms && slot.ms <= mark->spent_until.ms)
        return MARK_SPENT;
    return now.ms - slot.ms > MARK_KEPT_MS - DAY_MS && !mark->slot.ms ? MARK_TOO_OLD : MARK_FREE;
}

void mark_claim(struct claim_mark *mark, struct wall slot)
{
    if (is_future(slot, mark->slot)) {
        mark->before_leap = mark->slot;
        mark->after_leap = slot;
    }
    mark->slot = slot;
}

void mark_reset(struct claim_mark *mark, struct wall now)
{
    struct wall slot = mark->slot.ms < now.ms ? mark->slot : now;

    *mark = (struct claim_mark){.slot = slot, .before_leap = slot, .after_leap = slot};
}
