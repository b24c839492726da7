/* ae.h - the event loop: timers, descriptors and a hook before each sleep. It knows nothing of
 * jobs.
 *
 * One turn: the before-sleep hook, a wait, a report if the clock jumped, file events, time events.
 * Times are in milliseconds. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/instant.h"

#define AE_OK 0
#define AE_ERR (-1)

/* Masks of file events. A hang-up or an error on a descriptor counts as both. */
#define AE_NONE 0
#define AE_READABLE 1
#define AE_WRITABLE 2

/* Flags of aeProcessEvents(). */
#define AE_FILE_EVENTS 1
#define AE_TIME_EVENTS 2
#define AE_ALL_EVENTS (AE_FILE_EVENTS | AE_TIME_EVENTS)
#define AE_DONT_WAIT 4
#define AE_CALL_BEFORE_SLEEP 8

#define AE_NOMORE (-1)

typedef struct aeEventLoop aeEventLoop;

/* Ids are positive, so 0 can stand for no event. It is safe to pass 0, a negative number, or the id
 * of an event that has ended. */
typedef int64_t aeTimeEventId;

/* The wall clock moved against the monotonic one. */
typedef struct aeClockJump {
    int64_t stepMs;    /* it was set, forwards or back */
    int64_t suspendMs; /* the host slept */
} aeClockJump;

/* Returns the interval from this event's previous deadline to its next, or AE_NOMORE. */
typedef int64_t aeTimeProc(aeEventLoop *loop, aeTimeEventId id, void *clientData);
typedef void aeEventFinalizerProc(aeEventLoop *loop, void *clientData);
typedef void aeFileProc(aeEventLoop *loop, int fd, void *clientData, int mask);
typedef void aeBeforeSleepProc(aeEventLoop *loop, void *clientData);
typedef void aeClockJumpProc(aeEventLoop *loop, aeClockJump jump, void *clientData);

/* Create a loop on epoll and the real clocks, or give NULL with errno set. `setsize` is only a
 * hint: the loop grows as needed. */
aeEventLoop *aeCreateEventLoop(int setsize);

/* Runs the finalizers of the time events that remain. */
void aeDeleteEventLoop(aeEventLoop *loop);

/* The backend's clocks at this moment, rounded down. */
struct wall aeWallNow(aeEventLoop *loop);
struct mono aeMonoNow(aeEventLoop *loop);

/* Time events never fire early, and those of one clock fire in deadline order. One that is created
 * or re-armed during a pass waits for the next pass. The finalizer, which may be NULL, runs exactly
 * once, and never while the event's proc is running. */

/* Fires `ms` from now by the monotonic clock. */
aeTimeEventId aeCreateTimeEvent(aeEventLoop *loop, int64_t ms, aeTimeProc *proc, void *clientData,
                                aeEventFinalizerProc *finalizer);

/* Fires when the wall clock reaches `deadline`, however it gets there. */
aeTimeEventId aeCreateWallEvent(aeEventLoop *loop, struct wall deadline, aeTimeProc *proc,
                                void *clientData, aeEventFinalizerProc *finalizer);

/* These give AE_ERR for an event that has ended. From within the event's own proc, they override
 * what that proc returns. */
int aeRearmTimeEvent(aeEventLoop *loop, aeTimeEventId id, int64_t ms);
int aeRearmWallEvent(aeEventLoop *loop, aeTimeEventId id, struct wall deadline);
int aeDeleteTimeEvent(aeEventLoop *loop, aeTimeEventId id);

/* The event's deadline on its own clock, or AE_ERR if the event has ended. Within its proc, this
 * is the deadline that came due. */
int64_t aeGetTimeEventDeadline(aeEventLoop *loop, aeTimeEventId id);

/* Is any wall event due within `ms` of now? */
bool aeWallEventIsNear(aeEventLoop *loop, int64_t ms);

/* Add to, or remove from, the events that a descriptor is watched for. Each direction has its
 * own proc; they share the client data. Delete a descriptor's events before closing it. */
int aeCreateFileEvent(aeEventLoop *loop, int fd, int mask, aeFileProc *proc, void *clientData);
void aeDeleteFileEvent(aeEventLoop *loop, int fd, int mask);
int aeGetFileEvents(aeEventLoop *loop, int fd);

void aeSetBeforeSleepProc(aeEventLoop *loop, aeBeforeSleepProc *proc, void *clientData);

/* The proc is called before any timer fires by the changed clock. Jumps of under 100 ms are not
 * reported. */
void aeSetClockJumpProc(aeEventLoop *loop, aeClockJumpProc *proc, void *clientData);

/* Make the next wait, and only that one, return at once, because sliced work remains. */
void aeSkipNextWait(aeEventLoop *loop);

/* Has the current stage of this turn (the hook, file events or time events) used up its slice of
 * under 2 ms? Long work asks this between steps, and resumes in a later turn. */
bool aeSliceIsOver(aeEventLoop *loop);

/* The longest time that the loop has spent between two waits. */
int64_t aeLongestTurnUs(aeEventLoop *loop);

/* One turn; returns how many events it handled. File events and time events each stop when their
 * slice is over, and the rest go first in the next turn, so neither can starve the other. */
int aeProcessEvents(aeEventLoop *loop, int flags);

/* Take turns until aeStop(). */
void aeMain(aeEventLoop *loop);
void aeStop(aeEventLoop *loop);
