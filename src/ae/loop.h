/* loop.h - the inside of an event loop, for the files of this directory only. */
#pragma once

#include "ae/files.h"
#include "ae/timers.h"

struct aeEventLoop {
    struct timers timers;
    const struct backend *backend;
    void *state;
    struct clock_reading reading; /* the latest; every jump up to it has been reported */
    int64_t woke_us, longest_turn_us;
    int64_t slice_end_us;
    bool slice_over, skip_wait, stop, in_turn;
    aeBeforeSleepProc *before_sleep;
    void *before_sleep_data;
    aeClockJumpProc *clock_jump;
    void *clock_jump_data;
    struct files files;
};
