#include "base/units.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "base/instant.h"
#include "base/mem.h"

#define DURATION_MAX_MS (36525 * DAY_MS)
#define SIZE_MAX_BYTES (INT64_C(1) << 52)

struct unit {
    int64_t size;
    const char *names[5]; /* the first is the one that is printed */
};

/* Largest first, and ended by a zero size. */
static const struct unit time_units[] = {
    {7 * DAY_MS, {"w", "week", "weeks"}},
    {DAY_MS, {"d", "day", "days"}},
    {HOUR_MS, {"h", "hr", "hrs", "hour", "hours"}},
    {MINUTE_MS, {"m", "min", "mins", "minute", "minutes"}},
    {SECOND_MS, {"s", "sec", "secs", "second", "seconds"}},
    {1, {"ms", "msec", "millisecond", "milliseconds"}},
    {0},
};
static const struct unit *const days = &time_units[1];

static const struct unit size_units[] = {
    {MIB * MIB, {"T", "TB", "Ti", "TiB"}},
    {KIB * MIB, {"G", "GB", "Gi", "GiB"}},
    {MIB, {"M", "MB", "Mi", "MiB"}},
    {KIB, {"K", "KB", "Ki", "KiB"}},
    {1, {"", "B", "bytes"}},
    {0},
};

static const char *skip_blanks(const char *text)
{
    while (*text == ' ' || *text == '\t')
        text++;
    return text;
}

/* Read digits with up to three decimals; NULL if there are none or too many. */
static const char *scan_thousandths(const char *text, int64_t *value)
{
    int digits = 0;

    for (*value = 0; isdigit((unsigned char)*text); text++) {
        if (++digits > 15)
            return NULL;
        *value = *value * 10 + (*text - '0') * 1000;
    }
    if (*text == '.') {
        text++;
        for (int place = 100; place > 0 && isdigit((unsigned char)*text); place /= 10, digits++)
            *value += (*text++ - '0') * place;
    }
    return digits > 0 ? text : NULL;
}

static int64_t unit_size(const struct unit *units, const char *name, size_t len)
{
    for (; units->size; units++) {
        for (size_t i = 0; i < ARRAY_SIZE(units->names) && units->names[i]; i++) {
            const char *known = units->names[i];
            if ((*known | ' ') == (len ? *name | ' ' : ' ') && strncasecmp(known, name, len) == 0 &&
                known[len] == '\0')
                return units->size;
        }
    }
    return 0;
}

/* Read a number and its unit; NULL if either is bad. A huge amount comes out as INT64_MAX. */
static const char *scan_amount(const char *text, const struct unit *units, int64_t *amount)
{
    int64_t thousandths;
    size_t len = 0;

    if (!(text = scan_thousandths(text, &thousandths)))
        return NULL;
    text = skip_blanks(text);
    while (isalpha((unsigned char)text[len]))
        len++;
    int64_t size = unit_size(units, text, len);
    if (size == 0)
        return NULL;
    *amount = __builtin_mul_overflow(thousandths, size, amount) ? INT64_MAX : *amount / 1000;
    return skip_blanks(text + len);
}

bool number_parse(const char *text, int64_t low, int64_t high, int64_t *number, struct error *err)
{
    char *end;

    errno = 0;
    *number = strtoll(text, &end, 10);
    if (end == text || *end || errno || *number < low || *number > high)
        return error_set(err, "\"%.60s\" is not a whole number from %" PRId64 " to %" PRId64, text,
                         low, high);
    return true;
}

bool decimal_parse(const char *text, int64_t *thousandths, struct error *err)
{
    const char *end = scan_thousandths(text, thousandths);

    if (!end || *end)
        return error_set(err, "\"%.60s\" is not a number such as 2 or 1.5", text);
    return true;
}

bool boolean_parse(const char *text, bool *value, struct error *err)
{
    static const char *const words[] = {"false", "true", "no", "yes", "off", "on"};

    for (size_t i = 0; i < ARRAY_SIZE(words); i++) {
        if (strcasecmp(text, words[i]) == 0) {
            *value = i % 2 == 1;
            return true;
        }
    }
    return error_set(err, "\"%.60s\" is neither true nor false", text);
}

bool duration_parse(const char *text, int64_t *ms, struct error *err)
{
    const char *rest = skip_blanks(text);
    int64_t part;

    *ms = 0;
    if (strcmp(rest, "0") == 0)
        return true;
    if (*rest && !rest[strspn(rest, "0123456789")])
        return error_set(err, "\"%.20s\" needs a unit, as in %.20ss or %.20sm", rest, rest, rest);
    do {
        if (!(rest = scan_amount(rest, time_units, &part)))
            return error_set(err, "\"%.60s\" is not a duration such as 250ms, 90s, 1h30m, 2d or 1w",
                             text);
        if (part > DURATION_MAX_MS - *ms)
            return error_set(err, "\"%.60s\" is longer than 100 years", text);
        *ms += part;
    } while (*rest);
    return true;
}

/* Spell `ms` in at most `span` neighbouring units. */
static struct phrase duration_in_units(int64_t ms, int span)
{
    struct phrase out = {"0s"};
    size_t len = 0;

    for (const struct unit *unit = days; unit->size && span > 0; unit++) {
        if (ms >= unit->size)
            len += (size_t)snprintf(out.text + len, sizeof(out.text) - len, "%" PRId64 "%s",
                                    ms / unit->size, unit->names[0]);
        ms %= unit->size;
        span -= len > 0;
    }
    return out;
}

struct phrase duration_text(int64_t ms)
{
    return duration_in_units(ms, ARRAY_SIZE(time_units));
}

struct phrase duration_rough(int64_t ms)
{
    struct phrase out;

    if (ms < SECOND_MS || ms >= MINUTE_MS)
        return duration_in_units(ms, 2);
    int64_t tenths = ms < 10 * SECOND_MS ? ms / 100 : ms / 1000 * 10;
    snprintf(out.text, sizeof(out.text), "%gs", (double)tenths / 10);
    return out;
}

bool size_parse(const char *text, int64_t *bytes, struct error *err)
{
    const char *end = scan_amount(skip_blanks(text), size_units, bytes);

    if (!end || *end)
        return error_set(err, "\"%.60s\" is not a size such as 4096, 64K, 1M or 2G", text);
    if (*bytes > SIZE_MAX_BYTES)
        return error_set(err, "\"%.60s\" is too large", text);
    return true;
}

struct phrase size_rough(int64_t bytes)
{
    const struct unit *unit = size_units;
    struct phrase out;

    while (unit->size > 1 && bytes < unit->size)
        unit++;
    int64_t tenths = bytes * 10 / unit->size;
    snprintf(out.text, sizeof(out.text), "%g%s",
             (double)(tenths < 100 ? tenths : tenths - tenths % 10) / 10, unit->names[0]);
    return out;
}
