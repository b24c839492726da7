/* fixture.h - what the schedule tests share. Each helper fails the test on bad input. */
#pragma once

#include <string.h>

#include "base/mem.h"
#include "schedule/schedule.h"
#include "support/suite.h"

#define assert_contains(text, part)                                                                \
    ck_assert_msg(strstr(text, part), "\"%s\" lacks \"%s\"", text, part)

extern struct zones *fixture_zones;

const struct zone *zone_of(const char *name);
struct wall instant_of(const char *text);
struct schedule schedule_of(const char *expression, const char *zone);

void add_calendar_tests(TCase *tcase);
void add_conformance_tests(TCase *tcase);
void add_expression_tests(TCase *tcase);
void add_property_tests(TCase *tcase);
void add_time_tests(TCase *tcase);
void add_zone_tests(TCase *tcase);
