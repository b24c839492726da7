#include "unit/schedule/fixture.h"

#include "schedule/timespec.h"

#define NINE "2031-03-01T09:00:00+01:00"

typedef bool parser(const char *text, const struct zone *zone, struct wall now,
                    struct wall *instant, struct error *err);

static bool parse_absolute(const char *text, const struct zone *zone, struct wall now,
                           struct wall *instant, struct error *err)
{
    (void)now;
    return timespec_parse_absolute(text, zone, instant, err);
}

/* In Berlin, the day before summer time starts. `want` is the instant, or part of the error. */
static const struct {
    parser *parse;
    const char *text, *want;
} specs[] = {
    {parse_absolute, "2031-03-01T09:00", NINE},
    {parse_absolute, "2031/03/01 9:00", NINE},
    {parse_absolute, "1 March 2031 9am", NINE},
    {parse_absolute, "March 1, 2031 09:00", NINE},
    {parse_absolute, "09:00 1 March 2031", NINE},
    {parse_absolute, "2031-03-01t08:00:00z", NINE},
    {parse_absolute, "20310301T080000Z", NINE},
    {parse_absolute, "Sat, 1 Mar 2031 10:00:00 +0200", NINE},
    {parse_absolute, "2031-3-1 3:00:00.10 -5", "2031-03-01T09:00:00.100+01:00"},
    {parse_absolute, "2026-03-29 02:30", "2026-03-29T03:00:00+02:00"},
    {parse_absolute, "2026-10-25 02:30", "2026-10-25T02:30:00+02:00"},
    {parse_absolute, "01/03/2031", "1 March or 3 January; write 2031-03-01 or 2031-01-03"},
    {parse_absolute, "tomorrow noon", "a full date is needed here"},
    {parse_absolute, "2031-02-29", "does not exist"},
    {parse_absolute, "9999-01-01", "outside the years"},
    {parse_absolute, "1969-12-31T21:00:05-03:00", "1970-01-01T01:00:05+01:00"},
    {parse_absolute, "2031-03-01 9h", "write a time of day like 09:00"},
    {timespec_parse_any, "yesterday 9h", "write a time of day like 09:00"},
    {parse_absolute, "1969-06-01", "outside the years"},
    {parse_absolute, "2400-06-01", "outside the years"},
    {timespec_parse_future, "now + 1 day", "2026-03-29T12:47:00+02:00"},
    {timespec_parse_future, "now + 24 hours", "2026-03-29T13:47:00+02:00"},
    {timespec_parse_future, "+90s", "2026-03-28T12:49:00+01:00"},
    {timespec_parse_future, "in 5 minutes", "2026-03-28T12:52:30+01:00"},
    {timespec_parse_future, "00:07", "2026-03-29T00:07:00+01:00"},
    {timespec_parse_future, "17h30", "2026-03-28T17:30:00+01:00"},
    {timespec_parse_future, "tomorrow noon", "2026-03-29T12:00:00+02:00"},
    {timespec_parse_future, "23:55 Dec 31 + 7 minutes", "2027-01-01T00:02:00+01:00"},
    {timespec_parse_future, "9:00 22/1/2031", "2031-01-22T09:00:00+01:00"},
    {timespec_parse_future, "9:00 3/1/2031", NINE},
    {timespec_parse_future, "9:00 22/1/31", "has month 22"},
    {timespec_parse_future, "noon today", "in the past"},
    {timespec_parse_future, "now + 999999999 years", "outside the years"},
    {timespec_parse_future, "13pm", "above 12"},
    {timespec_parse_future, "", "is not a time"},
    {timespec_parse_any, "1h30m", "2026-03-28T11:17:30+01:00"},
    {timespec_parse_any, "2h ago", "2026-03-28T10:47:30+01:00"},
    {timespec_parse_any, "yesterday", "2026-03-27T00:00:00+01:00"},
    {timespec_parse_any, "09:00", "2026-03-28T09:00:00+01:00"},
    {timespec_parse_any, "@1767225600", "2026-01-01T01:00:00+01:00"},
    {timespec_parse_touch, "01020304.05", "2026-01-02T03:04:00+01:00"},
};

START_TEST(reads_or_explains_a_spec)
{
    const struct zone *zone = zone_of("Europe/Berlin");
    struct wall now = instant_of("2026-03-28T11:47:30Z"), instant;
    struct error err;

    if (specs[_i].parse(specs[_i].text, zone, now, &instant, &err)) {
        struct phrase got = zone_rfc3339(zone, instant);
        ck_assert_str_eq(got.text, specs[_i].want);
    } else {
        assert_contains(err.text, specs[_i].want);
    }
}
END_TEST

void add_time_tests(TCase *tcase)
{
    suite_add_table(tcase, reads_or_explains_a_spec, specs);
}
