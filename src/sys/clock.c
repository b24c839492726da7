#include "sys/clock.h"

#include <time.h>

#include "base/mem.h"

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

struct wall clock_parse_http(const char *date)
{
    static const char *const forms[] = {" %a, %d %b %Y %T", " %a, %d-%b-%y %T", " %a %b %d %T %Y"};

    for (size_t i = 0; i < ARRAY_SIZE(forms); i++) {
        struct tm parts = {0};
        if (strptime(date, forms[i], &parts))
            return (struct wall){MAX(timegm(&parts), 0) * SECOND_MS};
    }
    return (struct wall){0};
}
