/* invocation.h - start a unit, and follow it to its end. */
#pragma once

#include "run/runfile.h"
#include "unit/request.h"

void invocation_run(const struct unit_request *request, struct run_status *report);
