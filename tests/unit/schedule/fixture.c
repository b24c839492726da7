#include "unit/schedule/fixture.h"

#include "schedule/timespec.h"

struct zones *fixture_zones;

static void setup(void)
{
    fixture_zones = zones_new();
}

static void teardown(void)
{
    zones_free(fixture_zones);
}

const struct zone *zone_of(const char *name)
{
    struct error err;
    const struct zone *zone = zones_get(fixture_zones, name, &err);

    ck_assert_msg(zone, "%s", err.text);
    return zone;
}

struct wall instant_of(const char *text)
{
    struct error err;
    struct wall instant;

    ck_assert_msg(timespec_parse_absolute(text, zone_of("UTC"), &instant, &err), "%s", err.text);
    return instant;
}

struct schedule schedule_of(const char *expression, const char *zone)
{
    struct schedule schedule;
    struct error err;

    schedule_init(&schedule, zone_of(zone));
    ck_assert_msg(schedule_add(&schedule, expression, 1, &err), "%s: %s", expression, err.text);
    return schedule;
}

static TCase *case_with_zones(Suite *suite, const char *name)
{
    TCase *tcase = suite_case(suite, name);

    tcase_add_checked_fixture(tcase, setup, teardown);
    return tcase;
}

void suite_fill(Suite *suite)
{
    add_expression_tests(case_with_zones(suite, "expressions"));
    add_calendar_tests(case_with_zones(suite, "calendars"));
    add_time_tests(case_with_zones(suite, "times"));
    add_zone_tests(case_with_zones(suite, "zones"));
    add_property_tests(case_with_zones(suite, "properties"));
    if (getenv("AECRON_CASES"))
        add_conformance_tests(case_with_zones(suite, "conformance"));
}
