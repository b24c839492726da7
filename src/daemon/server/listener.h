/* listener.h - the socket's file. */
#pragma once

#include "base/error.h"

/* Remove a socket that nobody answers on; false if anything else is at `path`. */
bool listener_clear_the_way(const char *path, struct error *err);

/* `shared` lets every user connect. Gives a descriptor that does not block, or -1. */
int listener_open(const char *path, bool shared, struct error *err);
