/* Instants as text. Listings print one for each job, so nothing here calls printf. */
#include "schedule/zone.h"

#include <string.h>

#include "base/mem.h"

/* The range of instants that a four-digit year can show, less a margin for the offset. */
#define FIRST_MS (-719159 * DAY_MS)
#define LAST_MS (2932894 * DAY_MS)

struct local {
    int64_t day;
    int ms; /* of the day */
};

static struct local to_local(struct wall instant, int offset)
{
    int64_t ms = MIN(MAX(instant.ms, FIRST_MS), LAST_MS) + offset * SECOND_MS;

    return (struct local){floor_div(ms, DAY_MS), (int)floor_mod(ms, DAY_MS)};
}

/* Each of these returns the end of what it wrote. */
static char *put_digits(char *out, int number, int width)
{
    for (int i = width - 1; i >= 0; i--, number /= 10)
        out[i] = (char)('0' + number % 10);
    return out + width;
}

static char *put_part(char *out, char mark, int number, int width)
{
    *out = mark;
    return put_digits(out + 1, number, width);
}

static char *put_date(char *out, int64_t day, char mark_after)
{
    struct date date = calendar_date(day);

    out = put_digits(out, date.year, 4);
    out = put_part(out, '-', date.month, 2);
    out = put_part(out, '-', date.day, 2);
    *out = mark_after;
    return out + 1;
}

static char *put_time(char *out, int ms, bool always_seconds)
{
    out = put_digits(out, (int)(ms / HOUR_MS), 2);
    out = put_part(out, ':', (int)(ms / MINUTE_MS % 60), 2);
    if (always_seconds || ms % MINUTE_MS)
        out = put_part(out, ':', ms / 1000 % 60, 2);
    return ms % 1000 ? put_part(out, '.', ms % 1000, 3) : out;
}

struct phrase zone_rfc3339(const struct zone *zone, struct wall instant)
{
    /* The format has no seconds in an offset, as Monrovia had until 1972. Dropping them from the
     * time as well keeps the instant exact. */
    int minutes = zone_offset(zone, instant) / 60;
    struct local local = to_local(instant, minutes * 60);
    struct phrase out = {0};
    char *end = put_time(put_date(out.text, local.day, 'T'), local.ms, true);

    end = put_part(end, minutes < 0 ? '-' : '+', abs(minutes) / 60, 2);
    put_part(end, ':', abs(minutes) % 60, 2);
    return out;
}

struct phrase zone_plain(const struct zone *zone, struct wall instant)
{
    struct local local = to_local(instant, zone_offset(zone, instant));
    struct phrase out = {0};

    put_time(put_date(out.text, local.day, ' '), local.ms, false);
    return out;
}

struct phrase zone_casual(const struct zone *zone, struct wall instant, struct wall now)
{
    struct local local = to_local(instant, zone_offset(zone, instant));
    int64_t days_away = llabs(local.day - to_local(now, zone_offset(zone, now)).day);
    struct phrase out = {0};
    char *end = out.text;

    if (days_away > 6)
        return zone_plain(zone, instant);
    if (days_away > 0) {
        end = mempcpy(end, calendar_weekday_name(calendar_weekday(local.day)), 3);
        *end++ = ' ';
    }
    put_time(end, local.ms, false);
    return out;
}
