/* An event has up to four words, each optional: weekdays, a date, a time and a zone. It becomes the
 * same sets of values as a cron expression, so both kinds share one search and one set of rules for
 * changes of offset. */
#include "schedule/oncalendar.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "base/mem.h"
#include "schedule/bits.h"
#include "schedule/scan.h"

#define BLANKS " \t\r\n"
#define WORDS_MAX 4
#define SECOND_US 1000000
#define FRACTION_STEP_MIN_US 10000
#define ALL_HOURS bits_range(0, 23)

static const struct {
    const char *name, *event;
} shorthands[] = {
    {"minutely", "*:*"},       {"hourly", "*:0"},          {"daily", "0:0"},
    {"weekly", "Mon"},         {"monthly", "*-1"},         {"quarterly", "1/3-1"},
    {"semiannually", "1,7-1"}, {"semi-annually", "1,7-1"}, {"biannually", "1,7-1"},
    {"bi-annually", "1,7-1"},  {"yearly", "1-1"},          {"annually", "1-1"},
    {"anually", "1-1"},
};

enum component {
    COMPONENT_YEAR,
    COMPONENT_MONTH,
    COMPONENT_DAY,
    COMPONENT_DAY_FROM_END,
    COMPONENT_HOUR,
    COMPONENT_MINUTE,
    COMPONENT_SECOND,
};

static const struct component_traits {
    const char *name;
    int low, high;
    int unit;      /* values are read in these parts of one */
    size_t offset; /* of its set in struct cron */
} components[] = {
    [COMPONENT_YEAR] = {"year", CALENDAR_FIRST_YEAR, CALENDAR_LAST_YEAR, 1,
                        offsetof(struct cron, years)},
    [COMPONENT_MONTH] = {"month", 1, 12, 1, offsetof(struct cron, months)},
    [COMPONENT_DAY] = {"day", 1, 31, 1, offsetof(struct cron, days)},
    [COMPONENT_DAY_FROM_END] = {"day after \"~\"", 1, 28, 1, offsetof(struct cron, days_from_end)},
    [COMPONENT_HOUR] = {"hour", 0, 23, 1, offsetof(struct cron, hours)},
    [COMPONENT_MINUTE] = {"minute", 0, 59, 1, offsetof(struct cron, minutes)},
    [COMPONENT_SECOND] = {"second", 0, 59, SECOND_US, offsetof(struct cron, seconds)},
};

static const char *find_shorthand(const char *word, size_t len)
{
    for (size_t i = 0; i < ARRAY_SIZE(shorthands); i++) {
        if (strncasecmp(word, shorthands[i].name, len) == 0 && !shorthands[i].name[len])
            return shorthands[i].event;
    }
    return NULL;
}

bool oncalendar_is_likely(const char *text)
{
    int words = 0;

    scan_blanks(&text);
    if (*text == '@')
        return isdigit((unsigned char)text[1]);
    for (const char *at = text; *at; scan_blanks(&at), words++)
        at += strcspn(at, BLANKS);
    size_t first_len = strcspn(text, BLANKS);
    return strchr(text, ':') ||
           (words <= WORDS_MAX &&
            (find_shorthand(text, first_len) || strcspn(text, "-~") < first_len ||
             calendar_find_weekday(text, scan_letters(text)) >= 0));
}

static bool scan_range_mark(const char **at)
{
    bool found = (*at)[0] == '.' && (*at)[1] == '.';

    *at += found ? 2 : 0;
    return found;
}

/* Monday is 1 and Sunday 7, which is the order of a range. */
static bool read_weekday(const char **at, int *weekday, struct error *err)
{
    *weekday = scan_name(at, calendar_find_weekday);
    if (*weekday < 0)
        return error_set(err, "\"%.30s\" is not a weekday such as Mon, or a word such as daily",
                         *at);
    *weekday = *weekday ? *weekday : 7;
    return true;
}

static bool read_weekdays(struct cron *cron, const char *at, struct error *err)
{
    uint64_t weekdays = 0;
    int first, last;

    do {
        if (!read_weekday(&at, &first, err))
            return false;
        last = first;
        if ((scan_range_mark(&at) || scan_mark(&at, "-")) && !read_weekday(&at, &last, err))
            return false;
        if (last < first)
            return error_set(err,
                             "a range of weekdays cannot go past Sun; write two, with a comma");
        weekdays |= bits_range(first, last);
    } while (scan_mark(&at, ",") && *at);
    cron->weekdays = (weekdays | weekdays >> 7) & bits_range(0, 6);
    return !*at || error_set(err, "\"%.30s\" cannot follow a weekday", at);
}

/* A number, in the component's unit. Decimals beyond that unit are rounded. */
static bool read_number(const char **at, enum component id, int *value, struct error *err)
{
    int unit = components[id].unit;
    struct number number;

    if (!scan_number(at, 1, 9, &number))
        return error_set(err, "the %s needs a number%s%.30s%s", components[id].name,
                         **at ? " at \"" : "", *at, **at ? "\"" : "");
    *value = MIN(number.value, INT32_MAX / 2 / unit) * unit;
    if (unit == 1 || **at != '.' || !isdigit((unsigned char)(*at)[1]))
        return true;
    for (++*at; isdigit((unsigned char)**at); ++*at, unit /= 10)
        *value += unit > 1 ? (**at - '0') * (unit / 10) : unit == 1 && **at >= '5';
    return true;
}

static bool read_value(const char **at, enum component id, int *value, struct error *err)
{
    const struct component_traits *traits = &components[id];
    const char *start = *at;

    if (!read_number(at, id, value, err))
        return false;
    if (id == COMPONENT_YEAR && *value < 100)
        *value += *value < 70 ? 2000 : 1900;
    if (*value / traits->unit < traits->low || *value / traits->unit > traits->high)
        return error_set(err, "the %s must be from %d to %d, not %.*s", traits->name, traits->low,
                         traits->high, (int)MIN(*at - start, 30), start);
    return true;
}

/* VALUE, FIRST..LAST, or either with /STEP. */
static bool read_series(const char **at, enum component id, struct cron_series *series,
                        struct error *err)
{
    const struct component_traits *traits = &components[id];

    if (!read_value(at, id, &series->first, err))
        return false;
    bool is_range = scan_range_mark(at);
    series->last = series->first;
    series->step = traits->unit;
    if (is_range && !read_value(at, id, &series->last, err))
        return false;
    if (series->last < series->first)
        return error_set(err, "the range of the %s is reversed; write two, with a comma",
                         traits->name);
    if (!scan_mark(at, "/"))
        return true;
    if (!read_number(at, id, &series->step, err))
        return false;
    if (series->step == 0)
        return error_set(err, "the step of the %s cannot be 0", traits->name);
    if (is_range)
        return true;
    /* Steps go towards the end of the month, which for "~" is downwards. */
    if (id == COMPONENT_DAY_FROM_END)
        series->first = (series->last - 1) % series->step + 1;
    else
        series->last = (traits->high + 1) * traits->unit - 1;
    return series->last - series->first >= series->step ||
           error_set(err, "the step of the %s is too long for it to repeat; use the key every",
                     traits->name);
}

static void add_series(struct cron *cron, enum component id, struct cron_series series)
{
    uint64_t *set = (uint64_t *)((char *)cron + components[id].offset);
    int base = id == COMPONENT_YEAR ? CALENDAR_FIRST_YEAR : 0;

    for (int value = series.first; value <= series.last; value += series.step) {
        int bit = value / components[id].unit - base;
        set[bit / 64] |= bits_one(bit % 64);
    }
}

static bool add_fractions(struct cron *cron, struct cron_series series, struct error *err)
{
    if (cron->fraction_count == CRON_FRACTIONS_MAX)
        return error_set(err, "seconds with fractions take at most %d values or ranges",
                         CRON_FRACTIONS_MAX);
    if (series.step < FRACTION_STEP_MIN_US)
        return error_set(err, "the step of the second is below the minimum of 0.01");
    cron->fractions[cron->fraction_count++] = series;
    cron->seconds = bits_one(0);
    return true;
}

static bool has_fraction(const char *list)
{
    for (const char *dot = list; (dot = strchr(dot, '.')); dot += dot[1] == '.' ? 2 : 1) {
        if (dot[1] != '.' && dot[1 + strspn(dot + 1, "0")] >= '1')
            return true;
    }
    return false;
}

static bool read_component(struct cron *cron, const char **at, enum component id, struct error *err)
{
    bool is_fractional = id == COMPONENT_SECOND && has_fraction(*at);
    struct cron_series series;

    if (scan_mark(at, "*")) {
        const struct component_traits *all =
            &components[id == COMPONENT_DAY_FROM_END ? COMPONENT_DAY : id];
        cron->any_year |= id == COMPONENT_YEAR;
        if (id != COMPONENT_YEAR)
            add_series(cron, (enum component)(all - components),
                       (struct cron_series){all->low, all->high * all->unit, all->unit});
        return **at != '/' || error_set(err, "a step needs a first %s, as in %d/5, and not \"*\"",
                                        all->name, all->low);
    }
    do {
        if (!read_series(at, id, &series, err))
            return false;
        if (!is_fractional)
            add_series(cron, id, series);
        else if (!add_fractions(cron, series, err))
            return false;
    } while (scan_mark(at, ","));
    return true;
}

static bool read_date(struct cron *cron, const char *word, struct error *err)
{
    const char *at = word, *dash = strchr(word, '-');
    bool has_year = dash && strpbrk(dash + 1, "-~");

    cron->any_year = !has_year;
    if (has_year && !read_component(cron, &at, COMPONENT_YEAR, err))
        return false;
    if (!has_year || scan_mark(&at, "-")) {
        if (!read_component(cron, &at, COMPONENT_MONTH, err))
            return false;
        enum component day = *at == '~' ? COMPONENT_DAY_FROM_END : COMPONENT_DAY;
        if (scan_mark(&at, "-~") && !read_component(cron, &at, day, err))
            return false;
    }
    return (!*at && (cron->days || cron->days_from_end)) ||
           error_set(err, "\"%.60s\" is not a date such as *-*-01 or 12-25", word);
}

static bool read_time(struct cron *cron, const char *word, struct error *err)
{
    const char *at = word;

    for (enum component id = COMPONENT_HOUR; id <= COMPONENT_SECOND; id++) {
        if ((id == COMPONENT_HOUR || scan_mark(&at, ":")) && !read_component(cron, &at, id, err))
            return false;
    }
    if (*at || !cron->minutes)
        return error_set(err, "\"%.60s\" is not a time such as 09:30 or *:0/15", word);
    cron->seconds = cron->seconds ? cron->seconds : bits_one(0);
    cron->fixed_time = cron->hours != ALL_HOURS && strchr(word, ':')[1] != '*';
    return true;
}

/* "@1767225600": one instant, in seconds since the epoch. */
static bool read_instant(struct cron *cron, const char *digits, struct error *err)
{
    struct phrase text;
    int64_t second;

    if (!number_parse(digits, 0, CALENDAR_END_S - 1, &second, err))
        return false;
    struct date date = calendar_date(second / DAY_S);
    snprintf(text.text, sizeof(text.text), "%d-%d-%d", date.year, date.month, date.day);
    cron->hours = bits_one((int)(second / HOUR_S % 24));
    cron->minutes = bits_one((int)(second / MINUTE_S % 60));
    cron->seconds = bits_one((int)(second % 60));
    return read_date(cron, text.text, err);
}

static bool read_zone(struct cron *cron, const char *name, struct zones *zones, struct error *err)
{
    struct error ignored;

    if (!zones)
        return true;
    cron->zone = zones_get(zones, strcasecmp(name, "UTC") == 0 ? "UTC" : name, err);
    if (!cron->zone && zones_host_is_called(name))
        cron->zone = zones_get(zones, NULL, &ignored);
    return cron->zone;
}

/* `words` ends with NULL, and has at least one. */
static bool read_words(struct cron *cron, const char **words, struct zones *zones,
                       struct error *err)
{
    const char *shorthand = find_shorthand(words[0], strlen(words[0]));
    const char *date = "*-*", *time = "0:0";

    if (shorthand && words[1] && (words[2] || !isalpha((unsigned char)*words[1])))
        return error_set(err, "only a zone can follow \"%s\"; write \"Mon 09:00\" or \"09:00\"",
                         words[0]);
    words[0] = shorthand ? shorthand : words[0];
    if (isalpha((unsigned char)**words) && !read_weekdays(cron, *words++, err))
        return false;
    if (*words && **words == '@' && (!words[1] || isalpha((unsigned char)*words[1])))
        return read_instant(cron, *words + 1, err) && read_zone(cron, "UTC", zones, err);
    if (*words && !isalpha((unsigned char)**words) && !strchr(*words, ':'))
        date = *words++;
    if (*words && !isalpha((unsigned char)**words))
        time = *words++;
    if (!read_date(cron, date, err) || !read_time(cron, time, err))
        return false;
    if (*words && (words[1] || !isalpha((unsigned char)**words)))
        return error_set(err, "\"%.60s\" is out of place; the order is weekdays, date, time, zone",
                         *words);
    return !*words || read_zone(cron, *words, zones, err);
}

bool oncalendar_parse(struct cron *cron, const char *expression, struct zones *zones,
                      struct error *err)
{
    char *copy = mem_strdup(expression), *rest = copy;
    const char *words[WORDS_MAX + 1];
    int count = 0;

    *cron = (struct cron){.weekdays = bits_range(0, 6)};
    while (count <= WORDS_MAX && (words[count] = strtok_r(rest, BLANKS, &rest)))
        count++;
    bool ok =
        count > 0 && count <= WORDS_MAX
            ? read_words(cron, words, zones, err)
            : error_set(err,
                        "\"%.60s\" is not a calendar event such as \"Mon..Fri 09:00\"; a cron "
                        "expression belongs in the key schedule",
                        expression);
    free(copy);
    return ok;
}
