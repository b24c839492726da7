/* simulated.h - the same loop on clocks that move only when told to. It makes no system calls.
 * A wait jumps to the next deadline, a slice is never over, and there are no file events. */
#pragma once

#include "ae/ae.h"

aeEventLoop *aeCreateSimulatedLoop(struct wall start);

/* Take turns, with the before-sleep hook, until `ms` have passed and nothing more is due. */
void aeSimulateRun(aeEventLoop *loop, int64_t ms);

/* These move clocks and run nothing; the next turn notices. */
void aeSimulateStall(aeEventLoop *loop, int64_t ms);   /* both clocks */
void aeSimulateStep(aeEventLoop *loop, int64_t ms);    /* the wall clock is set, either way */
void aeSimulateSuspend(aeEventLoop *loop, int64_t ms); /* the host sleeps */
