/* landlock.h - allow opening files for writing in only some places.
 *
 * A read-only mount does not keep a process from writing to a FIFO on it, and service managers take
 * orders through FIFOs. Before Linux 5.19, or where Landlock is off, these functions do nothing. */
#pragma once

#include "base/error.h"

/* `*rules` is a descriptor, or -1 if the kernel cannot do this. */
bool landlock_open(int *rules, struct error *err);

/* `place` is an open file or directory. */
bool landlock_allow(int rules, int place, struct error *err);

/* Bind this process and all its descendants. They can mount nothing afterwards. */
bool landlock_enforce(int rules, struct error *err);
