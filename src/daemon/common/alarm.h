/* alarm.h - a timer that fires once, no later than the earliest time that it has been set for. */
#pragma once

#include "ae/ae.h"

struct alarm {
    aeEventLoop *loop;
    void (*ring)(void *context); /* or NULL, only to wake the loop */
    void *context;
    aeTimeEventId timer; /* 0 unless it is set */
};

void alarm_within(struct alarm *alarm, int64_t ms);
void alarm_cancel(struct alarm *alarm);

static inline bool alarm_is_set(const struct alarm *alarm)
{
    return alarm->timer != 0;
}
