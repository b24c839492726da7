/* clocks.h - a loop's clocks, and the time slices of its stages. ae.h has the public functions. */
#pragma once

#include "ae/ae.h"

/* Start the slice that aeSliceIsOver() asks about. */
void clocks_begin_slice(aeEventLoop *loop);
