#include "ctl/view/times.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

/* Round to a whole number of the largest unit of which there are at least two. */
static int64_t in_one_unit(int64_t ms, char *unit)
{
    static const struct {
        int64_t ms;
        char letter;
    } units[] = {
        {365 * DAY_MS, 'y'}, {DAY_MS, 'd'}, {HOUR_MS, 'h'}, {MINUTE_MS, 'm'}, {SECOND_MS, 's'}};
    size_t i = 0;

    while (units[i].ms > SECOND_MS && ms + units[i + 1].ms / 2 < 2 * units[i].ms)
        i++;
    *unit = units[i].letter;
    return (ms + units[i].ms / 2) / units[i].ms;
}

struct phrase times_relative(struct wall instant, struct wall now)
{
    struct phrase out;
    char unit;
    long long amount = in_one_unit(llabs(instant.ms - now.ms), &unit);

    if (!instant.ms)
        return (struct phrase){"-"};
    if (amount == 0)
        return instant.ms < now.ms ? (struct phrase){"just now"} : (struct phrase){"now"};
    snprintf(out.text, sizeof(out.text), instant.ms > now.ms ? "in %lld%c" : "%lld%c ago", amount,
             unit);
    return out;
}

struct phrase times_format(const struct zone *zone, struct wall instant, const char *format)
{
    time_t local = (time_t)(instant.ms / SECOND_MS + zone_offset(zone, instant));
    struct phrase out = {""};
    struct tm parts;

    if (gmtime_r(&local, &parts))
        strftime(out.text, sizeof(out.text), format, &parts);
    return out;
}

struct phrase times_full(const struct zone *zone, struct wall instant)
{
    int minutes = zone_offset(zone, instant) / 60;
    struct phrase out;

    snprintf(out.text, sizeof(out.text), "%.3s %.30s %c%02d:%02d",
             times_format(zone, instant, "%a").text, zone_plain(zone, instant).text,
             minutes < 0 ? '-' : '+', abs(minutes) / 60, abs(minutes) % 60);
    return out;
}

struct phrase times_short(const struct zone *zone, struct wall instant, struct wall now)
{
    struct phrase day = times_format(zone, instant, "%F"), today = times_format(zone, now, "%F");

    if (strcmp(day.text, today.text) == 0)
        return times_format(zone, instant, "%T");
    return times_format(zone, instant,
                        strncmp(day.text, today.text, 4) == 0 ? "%b %d %T" : "%F %T");
}

struct phrase times_age(struct wall since, struct wall now)
{
    int64_t ms = now.ms - since.ms;

    return ms < SECOND_MS ? (struct phrase){"0s"} : duration_rough(ms - ms % SECOND_MS);
}
