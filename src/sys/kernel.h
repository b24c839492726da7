/* kernel.h - does this kernel, behind its seccomp filter, have the calls that the promises need? */
#pragma once

#include "base/error.h"

/* The error names the first call that does not work, and what would go wrong without it. */
bool kernel_check(struct error *err);
