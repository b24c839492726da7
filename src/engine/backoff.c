#include "engine/backoff.h"

#include <sysexits.h>

#include "base/instant.h"
#include "base/mem.h"
#include "base/units.h"
#include "engine/quota.h"

#define FIRST_DELAY_MS SECOND_MS
#define LONGEST_DELAY_MS (10 * MINUTE_MS)
#define DOUBLINGS_MAX 20
#define LONGEST_REST_MS DAY_MS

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
    return (struct delivery_allowance){.at_once = share_rules[SHARE_DELIVERIES].most,
                                       .bytes = share_rules[SHARE_ALERT_BYTES].most};
}

int64_t backoff_delay_ms(int failures)
{
    return MIN(FIRST_DELAY_MS << MIN(failures - 1, DOUBLINGS_MAX), LONGEST_DELAY_MS);
}

static bool is_permanent(const struct attempt_failure *failure)
{
    int status = failure->http_status, code = failure->sendmail_exit;

    if (status / 100 == 4)
        return status != 408 && status != 429; /* a timeout, and too many requests */
    return code != 0 && code != EX_TEMPFAIL && code != EX_OSERR && code != EX_IOERR;
}

enum backoff_verdict backoff_judge(const struct attempt_failure *failure,
                                   const struct failed_notification *notification)
{
    if (failure->lacks_program && notification->is_default_mail)
        return BACKOFF_NO_MAILER;
    if (is_permanent(failure))
        return BACKOFF_REFUSED;
    if (notification->failures > GIVE_UP_FAILURES && notification->age_ms > GIVE_UP_AGE_MS)
        return BACKOFF_GIVE_UP;
    return BACKOFF_RETRY;
}

int64_t backoff_rest_ms(const struct attempt_failure *failure)
{
    return MIN(MAX(failure->retry_after_ms, 0), LONGEST_REST_MS);
}

int64_t backoff_keep_refused_ms(int64_t age_ms)
{
    /* Even an old notification stays for a day, so that somebody can see the refusal. */
    return MAX(GIVE_UP_AGE_MS - MAX(age_ms, 0), DAY_MS);
}

bool backoff_may_start(uint32_t owner, const struct running_attempts *running, bool is_retry)
{
    int64_t at_once = allowance_of(owner).at_once;

    /* A destination that hangs takes a quarter of the places, and a host that hangs takes half.
     * Retries get half together, so that many dead destinations leave room for first attempts. */
    return running->same_destination < at_once / 4 && running->same_host < at_once / 2 &&
           running->all < (is_retry ? at_once / 2 : at_once);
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
