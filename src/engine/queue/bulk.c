#include "engine/queue/bulk.h"

/* Roughly how many jobs are added, or runs made, in a millisecond. */
#define ITEMS_PER_MS 300

/* The longest wait, as a multiple of the time that the work takes. */
#define PATIENCE 10

bool bulk_must_wait(aeEventLoop *loop, size_t count, struct mono *since)
{
    int64_t work_ms = (int64_t)count / ITEMS_PER_MS;
    struct mono now = aeMonoNow(loop);

    if (!since->ms)
        *since = now;
    if (now.ms - since->ms < work_ms * PATIENCE && aeWallEventIsNear(loop, work_ms))
        return true;
    since->ms = 0;
    return false;
}
