/* lanes.h - a host's keepers claim only so many at a time.
 *
 * A thousand requests at once would each take longer than their timeout, and be sent again. A lane
 * is a lock on one byte of a file, so it is free again however its holder ends. Lanes only set the
 * pace: nothing that is decided depends on having one. */
#pragma once

#include <stdbool.h>

/* `fd` may be -1. False if none came free within `patience_s`, which may be 0. */
bool lanes_enter(int fd, unsigned patience_s);
void lanes_leave(int fd);
