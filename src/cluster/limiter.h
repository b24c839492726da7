/* limiter.h - the claim limiter, which lets only so many of a host's lease agents claim at once.
 *
 * A thousand requests at once would each take so long that they would be sent again. So an
 * agent first locks one of a few bytes of the file `lanes`, and the kernel frees that byte however
 * the agent ends. The limiter only sets the pace: a claim is just as safe without it. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

/* `fd` may be -1. False if no byte came free within `patience_s`, which may be 0. */
bool limiter_enter(int fd, unsigned patience_s);
void limiter_leave(int fd);

/* Lock one byte of a file; false if it did not come free within `patience_s`, which is not 0. */
bool limiter_await_byte(int fd, off_t byte, unsigned patience_s);
