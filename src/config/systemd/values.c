#include "config/systemd/values.h"

#include <ctype.h>
#include <strings.h>

#include "base/instant.h"
#include "base/mem.h"
#include "base/text.h"

#define YEAR_MS (365.25 * DAY_MS)
#define DIGITS "0123456789"

static const struct {
    const char *names[5];
    double ms;
} span_units[] = {
    {{"usec", "us", "\xc2\xb5s", "\xce\xbcs"}, 0.001},
    {{"msec", "ms"}, 1},
    {{"seconds", "second", "sec", "s"}, SECOND_MS},
    {{""}, SECOND_MS},
    {{"minutes", "minute", "min", "m"}, MINUTE_MS},
    {{"hours", "hour", "hr", "h"}, HOUR_MS},
    {{"days", "day", "d"}, DAY_MS},
    {{"weeks", "week", "w"}, 7 * DAY_MS},
    {{"months", "month", "M"}, YEAR_MS / 12},
    {{"years", "year", "y"}, YEAR_MS},
};

/* Add one number and its unit to `*sum`. Gives what follows them, or NULL. */
static const char *add_term(const char *at, double *sum)
{
    size_t whole = strspn(at, DIGITS),
           fraction = at[whole] == '.' ? strspn(at + whole + 1, DIGITS) : 0;
    size_t size = whole + (fraction ? fraction + 1 : 0);
    double number = 0, place = 1;

    for (size_t i = 0; i < whole; i++)
        number = number * 10 + (at[i] - '0');
    for (size_t i = whole + 1; i < size; i++)
        number += (at[i] - '0') * (place /= 10);
    at += size + strspn(at + size, " \t");
    size_t len = strcspn(at, DIGITS ". \t");
    for (size_t i = 0; size > 0 && i < ARRAY_SIZE(span_units); i++) {
        if (text_is_among(span_units[i].names, at, len)) {
            *sum += number * span_units[i].ms;
            return at + len + strspn(at + len, " \t");
        }
    }
    return NULL;
}

bool unit_parse_span(const char *text, int64_t *ms, struct error *err)
{
    const char *at = text + (*text == '+');
    double sum = 0;

    do
        at = add_term(at, &sum);
    while (at && *at);
    if (!at)
        return error_set(err, "\"%.60s\" is not a time span such as 1h 30min", text);
    if (sum > 100 * YEAR_MS)
        return error_set(err, "\"%.60s\" exceeds the maximum of 100 years", text);
    *ms = (int64_t)(sum + 0.5);
    return true;
}

bool unit_parse_boolean(const char *text, bool *value)
{
    static const char *const words[] = {"0",     "1",    "no", "yes", "n",   "y",
                                        "false", "true", "f",  "t",   "off", "on"};

    for (size_t i = 0; i < ARRAY_SIZE(words); i++) {
        if (strcasecmp(text, words[i]) == 0) {
            *value = i % 2;
            return true;
        }
    }
    return false;
}

/* The capital specifiers undo systemd-escape(1). */
static void add_part(struct buf *out, const char *at, const char *end, bool unescape,
                     bool for_systemd)
{
    for (; at < end; at++) {
        char byte = *at;
        if (unescape && byte == '-') {
            byte = '/';
        } else if (unescape && end - at >= 4 && text_starts_with(at, "\\x") &&
                   isxdigit((unsigned char)at[2]) && isxdigit((unsigned char)at[3])) {
            byte = (char)strtol((char[]){at[2], at[3], '\0'}, NULL, 16);
            at += 3;
        }
        if (byte == '%' && for_systemd)
            buf_add_char(out, '%');
        if (byte)
            buf_add_char(out, byte);
    }
}

void unit_expand(struct buf *out, const char *text, const char *unit, bool for_systemd)
{
    const char *end = unit + strlen(unit), *dot = strrchr(unit, '.') ? strrchr(unit, '.') : end;
    const char *sign = unit + MIN(strcspn(unit, "@"), (size_t)(dot - unit));
    const struct {
        char letter;
        const char *from, *until;
        bool unescape;
    } specifiers[] = {
        {'n', unit, end, false}, {'N', unit, dot, false},     {'p', unit, sign, false},
        {'P', unit, sign, true}, {'i', sign + 1, dot, false}, {'I', sign + 1, dot, true},
    };

    for (const char *at = text; *at; at++) {
        size_t i = 0;
        while (*at == '%' && i < ARRAY_SIZE(specifiers) && specifiers[i].letter != at[1])
            i++;
        if (*at == '%' && i < ARRAY_SIZE(specifiers)) {
            add_part(out, specifiers[i].from, specifiers[i].until, specifiers[i].unescape,
                     for_systemd);
            at++;
        } else if (text_starts_with(at, "%%")) {
            buf_add_str(out, for_systemd ? "%%" : "%");
            at++;
        } else {
            buf_add_char(out, *at);
        }
    }
}
