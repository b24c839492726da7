#include "engine/backoff.h"

#include "base/instant.h"
#include "base/mem.h"
#include "base/units.h"
#include "job/job.h"

#define FIRST_DELAY_MS SECOND_MS
#define LONGEST_DELAY_MS (10 * MINUTE_MS)
#define DOUBLINGS_MAX 20

/* Age alone is not enough: a host that was off for a week has yet to try. */
#define GIVE_UP_AGE_MS (3 * DAY_MS)
#define GIVE_UP_FAILURES 10

#define CHANNEL_MAX_COUNT 1000

struct delivery_allowance {
    int64_t at_once, bytes;
};

static struct delivery_allowance allowance_of(uint32_t owner)
{
    if (owner == OWNER_ADMIN)
        return (struct delivery_allowance){.at_once = 16, .bytes = 64 * MIB};
    return (struct delivery_allowance){.at_once = 2, .bytes = 8 * MIB};
}

int64_t backoff_delay_ms(int failures)
{
    return MIN(FIRST_DELAY_MS << MIN(failures - 1, DOUBLINGS_MAX), LONGEST_DELAY_MS);
}

bool backoff_gives_up(int failures, int64_t age_ms)
{
    return failures > GIVE_UP_FAILURES && age_ms > GIVE_UP_AGE_MS;
}

bool backoff_may_start(uint32_t owner, int64_t running, bool is_retry)
{
    int64_t at_once = allowance_of(owner).at_once;

    /* Retries get half the places, so that a notifier that hangs leaves room for the others. */
    return running < (is_retry ? at_once / 2 : at_once);
}

enum backoff_overflow backoff_overflow(const struct channel_load *load)
{
    int64_t max_bytes = allowance_of(load->owner).bytes;

    /* The oldest notification may be on its way, and the newest has the present state, so those
     * between go first. A channel with none between loses nothing to another channel's backlog
     * until the owner holds twice its share. */
    if (load->count > 2 && (load->count > CHANNEL_MAX_COUNT || load->owner_bytes > max_bytes))
        return OVERFLOW_DROP_SECOND;
    if (load->owner_bytes > 2 * max_bytes && !load->first_is_running)
        return OVERFLOW_DROP_FIRST;
    return OVERFLOW_NONE;
}
