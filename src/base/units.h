/* units.h - numbers, durations and sizes as people write them. */
#pragma once

#include <stdint.h>

#include "base/error.h"

#define KIB INT64_C(1024)
#define MIB (1024 * KIB)

/* Returned by value, so that it can be an argument: printf("%s", duration_text(ms).text). */
struct phrase {
    char text[64];
};

/* A whole decimal number from `low` to `high`. */
bool number_parse(const char *text, int64_t low, int64_t high, int64_t *number, struct error *err);

/* A number such as 1.5, in thousandths. */
bool decimal_parse(const char *text, int64_t *thousandths, struct error *err);

/* true, yes, on, false, no or off, in any case. */
bool boolean_parse(const char *text, bool *value, struct error *err);

/* 250ms, 90s, 1h30m, 1.5h, "2 days"; at most 100 years. Only 0 needs no unit. */
bool duration_parse(const char *text, int64_t *ms, struct error *err);

/* Format a duration exactly, in a form that duration_parse() reads back: 1h30m. */
struct phrase duration_text(int64_t ms);

/* The two largest units only, for tables: 3d4h, 2m5s, 1.2s, 40ms. */
struct phrase duration_rough(int64_t ms);

/* 4096, 64K, 1.5M, 2GiB, 512MB; every unit is a power of 1024. */
bool size_parse(const char *text, int64_t *bytes, struct error *err);

/* Rounded, for people: 512, 64K, 1.5M. */
struct phrase size_rough(int64_t bytes);
