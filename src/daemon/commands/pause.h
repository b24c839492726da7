/* pause.h - what the replies of other commands say about pauses. */
#pragma once

#include "daemon/server/call.h"

#define PAUSE_PAIRS 4

/* Write the PAUSE_PAIRS members of a job's map that say who paused it, until when and why. */
void pause_write_pairs(struct call *call, const struct entry *entry, const struct zone *zone);

/* Write an array of the windows that the caller may know of. */
void pause_write_windows(struct call *call);
