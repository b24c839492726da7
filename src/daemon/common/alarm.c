#include "daemon/common/alarm.h"

#include "base/mem.h"

static int64_t on_timer(aeEventLoop *loop, aeTimeEventId id, void *data)
{
    struct alarm *alarm = data;

    (void)loop, (void)id;
    alarm->timer = 0;
    if (alarm->ring)
        alarm->ring(alarm->context);
    return AE_NOMORE;
}

void alarm_within(struct alarm *alarm, int64_t ms)
{
    aeEventLoop *loop = alarm->loop;

    ms = MAX(ms, 0);
    if (!alarm->timer)
        alarm->timer = aeCreateTimeEvent(loop, ms, on_timer, alarm, NULL);
    else if (aeGetTimeEventDeadline(loop, alarm->timer) > aeMonoNow(loop).ms + ms + 1)
        aeRearmTimeEvent(loop, alarm->timer, ms);
}

void alarm_cancel(struct alarm *alarm)
{
    if (alarm->timer)
        aeDeleteTimeEvent(alarm->loop, alarm->timer);
    alarm->timer = 0;
}
