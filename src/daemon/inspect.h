/* inspect.h - `aecrond --inspect`: answer one client on stdin from the state alone. The engine is
 * loaded but never started, and nothing is changed on the disk. */
#pragma once

#include "daemon/common/options.h"

bool inspect(const struct options *options, struct error *err);
