/* cause.h - the first cause of a job's latest trouble, and the command that mends it. */
#pragma once

#include "daemon/server/call.h"
#include "engine/why.h"

#define CAUSE_PAIRS 4

/* Say what why_row() does not: which earlier step is to blame, and how to run the slot again. Write
 * the CAUSE_PAIRS pairs of JOB.WHY to `pairs`. `entry` may be NULL. */
void cause_tell(const struct call *call, const struct why *why, const struct entry *entry,
                struct resp *pairs);
