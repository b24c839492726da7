#include "sys/clock.h"

#include <time.h>

static int64_t read_us(clockid_t clock)
{
    struct timespec now;

    clock_gettime(clock, &now);
    return (int64_t)now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

struct wall clock_wall(void)
{
    return (struct wall){read_us(CLOCK_REALTIME) / 1000};
}

struct mono clock_mono(void)
{
    return (struct mono){clock_mono_us() / 1000};
}

int64_t clock_boot_ms(void)
{
    return read_us(CLOCK_BOOTTIME) / 1000;
}

int64_t clock_mono_us(void)
{
    return read_us(CLOCK_MONOTONIC);
}
