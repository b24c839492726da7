/* target.h - a fuzz target gives any bytes to a parser, and aborts if a property does not hold. */
#pragma once

#include "base/buf.h"
#include "schedule/zone.h"

/* 2027-03-27 12:00 UTC, the day before Europe's clocks go forward. */
#define SAMPLE_NOW ((struct wall){INT64_C(1806148800000)})

struct sample {
    const char *data; /* nothing follows it, so that a sanitizer sees a read past its end */
    size_t size;
    const char *text; /* a copy with a NUL after it */
    struct zones *zones;
};

struct target {
    const char *name; /* also that of its directory of seeds */
    void (*check)(const struct sample *sample);
};

/* Ended by one whose name is NULL. */
extern const struct target targets[];

void target_run(const struct target *target, struct zones *zones, const void *data, size_t size);

void check_crontab(const struct sample *sample);
void check_dates(const struct sample *sample);
void check_duration(const struct sample *sample);
void check_event(const struct sample *sample);
void check_expression(const struct sample *sample);
void check_post(const struct sample *sample);
void check_resp(const struct sample *sample);
void check_runfile(const struct sample *sample);
void check_timespec(const struct sample *sample);
void check_unitfile(const struct sample *sample);
void check_variables(const struct sample *sample);
void check_yaml(const struct sample *sample);

/* One of a few zones with awkward rules, the same for the same bytes. */
const struct zone *sample_zone(const struct sample *sample);

bool same_bytes(const struct buf *a, const struct buf *b);

_Noreturn void target_fail(const char *file, int line, const char *condition, const char *detail);

#define REQUIRE_ABOUT(condition, detail)                                                           \
    ((condition) ? (void)0 : target_fail(__FILE__, __LINE__, #condition, detail))
#define REQUIRE(condition) REQUIRE_ABOUT(condition, "")
