/* verdict.h - turn what systemd says of a unit that has ended into the result of a run. */
#pragma once

#include "run/runfile.h"
#include "unit/properties.h"

void verdict_say(struct run_status *report, enum end_cause cause, const char *format, ...)
    PRINTF_LIKE(3, 4);

/* The unit was never invoked. `job_result` is that of systemd's start job, or "" if unknown. */
void verdict_of_job(struct run_status *report, const struct unit_properties *unit,
                    const char *job_result);

/* `unit` is the last that was seen of the invocation. `was_stopped` says that a stop or a restart
 * came before it had ended. */
void verdict_of_invocation(struct run_status *report, const struct unit_properties *unit,
                           bool was_stopped);

/* Raise the report's CPU time and peak memory to what the invocation has used by now. */
void verdict_add_usage(struct run_status *report, const struct unit_properties *unit);
