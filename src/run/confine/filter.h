/* filter.h - the system calls that a sandboxed run may not make. */
#pragma once

#include "base/error.h"

/* Bind this process and all its descendants, and set no_new_privs for them. */
bool filter_load(struct error *err);
