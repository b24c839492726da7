/* clock.h - the real clocks, for code that has no event loop to ask. */
#pragma once

#include <time.h>

#include "base/instant.h"

struct wall clock_wall(void);
struct mono clock_mono(void);

/* A monotonic clock that keeps running during suspend, as time does for other hosts. */
int64_t clock_boot_ms(void);

/* The setting for a timerfd that expires once, at `ms`. */
static inline struct itimerspec clock_expiry(int64_t ms)
{
    return (struct itimerspec){.it_value = {ms / SECOND_MS, ms % SECOND_MS * 1000000}};
}

/* The monotonic clock, finely enough to time a slice of work. */
int64_t clock_mono_us(void);

/* A server's time, in any of HTTP's three forms; 0 if it is in none. curl_getdate() will not do: on
 * a 32-bit system, libcurl's time_t may be narrower than ours. */
struct wall clock_parse_http(const char *date);
