/* timer.h - does a systemd timer run this slot, so that the job must not? */
#pragma once

#include "run/runfile.h"
#include "unit/request.h"

/* True if the run may not start now; `report` then says why, as the result of a probe. */
bool timer_takes_slot(const struct unit_request *request, struct run_status *report);
