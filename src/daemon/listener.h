/* listener.h - the socket's file. */
#pragma once

#include "base/error.h"

/* Listen at `path`, in place of a socket that nobody answers on. `shared` lets every user connect.
 * Gives a descriptor that does not block, or -1. */
int listener_open(const char *path, bool shared, struct error *err);
