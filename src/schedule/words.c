#include "schedule/words.h"

#include "schedule/bits.h"
#include "schedule/match.h"

#define TIMES_LISTED_MAX 6

/* Phrases that become "a, b and c". The last is held back until it is known to be the last. */
struct series {
    struct buf *out;
    struct buf held;
    int count;
};

typedef void value_writer(struct buf *out, int value);

static void series_release(struct series *series, const char *joint)
{
    if (series->count > 1)
        buf_add_str(series->out, joint);
    buf_add_str(series->out, buf_str(&series->held));
    buf_clear(&series->held);
}

/* Where to write the next phrase. */
static struct buf *series_next(struct series *series)
{
    series_release(series, ", ");
    series->count++;
    return &series->held;
}

static void series_end(struct series *series)
{
    series_release(series, " and ");
    buf_destroy(&series->held);
}

static void series_add_run(struct series *series, int low, int high, value_writer *write)
{
    struct buf *phrase = series_next(series);

    write(phrase, low);
    if (high > low + 1) {
        buf_add_str(phrase, " to ");
        write(phrase, high);
    } else if (high > low) {
        write(series_next(series), high);
    }
}

static void series_add_set(struct series *series, uint64_t set, value_writer *write)
{
    /* The members that start a run, and those that end one, pair off in order. */
    uint64_t starts = set & ~(set << 1), ends = set & ~(set >> 1);

    for (; starts; starts &= starts - 1, ends &= ends - 1)
        series_add_run(series, bits_first(starts), bits_first(ends), write);
}

static void add_set(struct buf *out, uint64_t set, value_writer *write)
{
    struct series series = {.out = out};

    series_add_set(&series, set, write);
    series_end(&series);
}

static void write_number(struct buf *out, int value)
{
    buf_add_int(out, value);
}

static void write_ordinal(struct buf *out, int value)
{
    static const char *const endings[] = {"th", "st", "nd", "rd"};

    buf_printf(out, "%d%s", value, endings[value / 10 == 1 || value % 10 > 3 ? 0 : value % 10]);
}

static void write_weekday(struct buf *out, int value)
{
    buf_add_str(out, calendar_weekday_name(value % 7));
}

static void write_month(struct buf *out, int value)
{
    buf_add_str(out, calendar_month_name(value));
}

static void add_time(struct buf *out, int hour, int minute, int second)
{
    buf_printf(out, second ? "%02d:%02d:%02d" : "%02d:%02d", hour, minute, second);
}

/* The distance between the members, if there are several and it is always the same; else 0. */
static int spacing(uint64_t set)
{
    if (bits_count(set) < 2)
        return 0;
    int step = bits_first(set & (set - 1)) - bits_first(set);
    return (set & ~bits_one(bits_last(set))) << step == (set & (set - 1)) ? step : 0;
}

/* The spacing, if the members also start at 0 and keep their distance into the next cycle; else
 * 0. */
static int rhythm(uint64_t set, enum cron_field field)
{
    int step = spacing(set);

    return bits_has(set, 0) && bits_last(set) + step == cron_fields[field].high + 1 ? step : 0;
}

/* "minute 5", "minutes 5 and 20 to 30", "every 5th minute", "every 10th minute from 5 to 55" */
static void add_values(struct buf *out, uint64_t set, enum cron_field field)
{
    const char *unit = field == CRON_DAY ? "day" : cron_fields[field].name;
    int step = spacing(set);

    if (rhythm(set, field) == 1) {
        buf_printf(out, "every %s", unit);
    } else if (step > 1 && (rhythm(set, field) || bits_count(set) > 4)) {
        buf_add_str(out, "every ");
        write_ordinal(out, step);
        buf_printf(out, " %s", unit);
        if (!rhythm(set, field))
            buf_printf(out, " from %d to %d", bits_first(set), bits_last(set));
    } else {
        buf_printf(out, "%s%s ", unit, bits_count(set) > 1 ? "s" : "");
        add_set(out, set, write_number);
    }
}

/* Start with the smallest unit: "every 5 minutes" or "at minute 5". True if the words start with
 * "every". */
static bool add_lead(struct buf *out, uint64_t set, enum cron_field field)
{
    int step = rhythm(set, field);

    if (step > 1) {
        buf_printf(out, "every %d %ss", step, cron_fields[field].name);
    } else {
        buf_add_str(out, step ? "" : "at ");
        add_values(out, set, field);
    }
    return step > 0;
}

static void add_listed_times(struct buf *out, const struct cron *cron)
{
    struct series series = {.out = out};

    buf_add_str(out, "at ");
    for (uint64_t hours = cron->hours; hours; hours &= hours - 1) {
        for (uint64_t minutes = cron->minutes; minutes; minutes &= minutes - 1) {
            for (uint64_t seconds = cron->seconds; seconds; seconds &= seconds - 1)
                add_time(series_next(&series), bits_first(hours), bits_first(minutes),
                         bits_first(seconds));
        }
    }
    series_end(&series);
}

static void add_window(struct buf *out, const struct cron *cron)
{
    buf_add_str(out, " from ");
    add_time(out, bits_first(cron->hours), bits_first(cron->minutes), bits_first(cron->seconds));
    buf_add_str(out, " to ");
    add_time(out, bits_last(cron->hours), bits_last(cron->minutes), bits_last(cron->seconds));
}

/* Describe a schedule that fires once in each of some evenly spaced hours. */
static bool add_hourly(struct buf *out, const struct cron *cron)
{
    int step = spacing(cron->hours);
    bool on_the_hour = cron->seconds == 1 && cron->minutes == 1;

    if (!step || bits_count(cron->seconds) * bits_count(cron->minutes) > 1 ||
        (rhythm(cron->hours, CRON_HOUR) && !on_the_hour))
        return false;
    buf_printf(out, step > 1 ? "every %d hours" : "every hour", step);
    if (!rhythm(cron->hours, CRON_HOUR))
        add_window(out, cron);
    return true;
}

static void add_repeating_times(struct buf *out, const struct cron *cron)
{
    bool by_second = cron->seconds != bits_one(0);
    bool steady = by_second ? add_lead(out, cron->seconds, CRON_SECOND)
                            : add_lead(out, cron->minutes, CRON_MINUTE);

    if (by_second && !(steady && rhythm(cron->minutes, CRON_MINUTE) == 1)) {
        buf_add_str(out, steady ? " during " : " of ");
        add_values(out, cron->minutes, CRON_MINUTE);
        steady = rhythm(cron->minutes, CRON_MINUTE) > 0;
    }
    if (!steady || !bits_are_run(cron->hours)) {
        buf_add_str(out, steady ? " during " : " of ");
        add_values(out, cron->hours, CRON_HOUR);
    } else if (rhythm(cron->hours, CRON_HOUR) != 1) {
        add_window(out, cron);
    }
}

static void add_dates(struct buf *out, const struct cron *cron)
{
    struct series series = {.out = out};

    if (spacing(cron->days) > 1 && bits_count(cron->days) > 4) {
        add_values(series_next(&series), cron->days, CRON_DAY);
    } else if (cron->days) {
        buf_add_str(out, "the ");
        series_add_set(&series, cron->days, write_ordinal);
    }
    for (uint64_t near = cron->near_workdays; near; near &= near - 1) {
        buf_add_str(series_next(&series), "the weekday nearest the ");
        write_ordinal(&series.held, bits_first(near));
    }
    if (cron->last_workday)
        buf_add_str(series_next(&series), "the last weekday");
    for (uint64_t back = cron->days_from_end & ~bits_one(1); back;
         back ^= bits_one(bits_last(back))) {
        buf_add_str(series_next(&series), "the ");
        write_ordinal(&series.held, bits_last(back));
        buf_add_str(&series.held, " last day");
    }
    if (cron->last_day || bits_has(cron->days_from_end, 1))
        buf_add_str(series_next(&series), "the last day");
    series_end(&series);
}

static void add_weekdays(struct buf *out, const struct cron *cron)
{
    struct series series = {.out = out};
    uint64_t weekdays = cron->weekdays;

    /* Sunday goes last, unless it starts a run that does not reach Saturday. */
    if (bits_has(weekdays, 0) && (bits_has(weekdays, 6) || !bits_has(weekdays, 1)))
        weekdays ^= bits_one(0) | bits_one(7);
    series_add_set(&series, weekdays, write_weekday);
    for (uint64_t nth = cron->nth_weekdays; nth; nth &= nth - 1) {
        buf_add_str(series_next(&series), "the ");
        write_ordinal(&series.held, bits_first(nth) / 7 + 1);
        buf_printf(&series.held, " %s", calendar_weekday_name(bits_first(nth) % 7));
    }
    for (uint64_t last = cron->last_weekdays; last; last &= last - 1)
        buf_printf(series_next(&series), "the last %s", calendar_weekday_name(bits_first(last)));
    series_end(&series);
}

/* Days and months. Appends nothing for every day of the year. */
static void add_days(struct buf *out, const struct cron *cron)
{
    bool all_dates = cron->days == bits_range(1, 31);
    bool all_weekdays = cron->weekdays == bits_range(0, 6);
    bool every_day = cron->either_day && (all_dates || all_weekdays);
    bool by_date = !every_day && !all_dates &&
                   (cron->days || cron->days_from_end || cron->near_workdays || cron->last_day ||
                    cron->last_workday);
    bool in_month = !every_day && !all_weekdays && (cron->nth_weekdays || cron->last_weekdays);
    bool by_weekday = in_month || (!every_day && !all_weekdays && cron->weekdays);
    bool all_months = cron->months == bits_range(1, 12);

    if (by_date) {
        buf_add_str(out, " on ");
        add_dates(out, cron);
        buf_add_str(out, all_months || by_weekday ? " of the month" : "");
    }
    if (by_weekday) {
        buf_add_str(out, !by_date ? " on " : cron->either_day ? " and on " : " if it falls on ");
        add_weekdays(out, cron);
        buf_add_str(out, in_month && !by_date && all_months ? " of the month" : "");
    }
    if (!all_months) {
        buf_add_str(out, by_date && by_weekday ? ", in " : by_date ? " of " : " in ");
        add_set(out, cron->months, write_month);
    }
}

static void add_years(struct buf *out, const struct cron *cron)
{
    struct series series = {.out = out};
    int count = 0, first = 0, last = 0, step = 0;

    for (int year = CALENDAR_FIRST_YEAR; year <= CALENDAR_LAST_YEAR; year++) {
        if (!cron_has_year(cron, year))
            continue;
        step = ++count == 2 || step == year - last ? year - last : 0;
        first = first ? first : year;
        last = year;
    }
    if (count > 4 && step > 1) {
        buf_printf(out, " in one year of every %d from %d to %d", step, first, last);
        return;
    }
    buf_add_str(out, " in ");
    for (int year = first; year <= last; year++) {
        int low = year;
        while (cron_has_year(cron, year))
            year++;
        if (year > low)
            series_add_run(&series, low, year - 1, write_number);
    }
    series_end(&series);
}

/* Describe one expression. True if the words name hours or days, so that the zone must be named
 * too. */
static bool add_cron(struct buf *out, const struct cron *cron)
{
    int times = bits_count(cron->hours) * bits_count(cron->minutes) * bits_count(cron->seconds);
    bool listed = times <= (rhythm(cron->hours, CRON_HOUR) ? 4 : TIMES_LISTED_MAX);

    if (match_next(cron, 0) == MATCH_NONE) {
        buf_add_str(out, "never");
        return false;
    }
    if (listed)
        add_listed_times(out, cron);
    else if (!add_hourly(out, cron))
        add_repeating_times(out, cron);
    size_t before_days = out->len;
    add_days(out, cron);
    if (listed && out->len == before_days)
        buf_add_str(out, " every day");
    if (!cron->any_year)
        add_years(out, cron);
    return out->len > before_days || rhythm(cron->hours, CRON_HOUR) != 1;
}

static void add_fractions(struct buf *out, const struct cron *cron)
{
    struct series series = {.out = out};

    buf_add_str(out, ", at second ");
    for (int i = 0; i < cron->fraction_count; i++) {
        const struct cron_series *fraction = &cron->fractions[i];
        buf_printf(series_next(&series), "%.8g", fraction->first / 1e6);
        if (fraction->last > fraction->first)
            buf_printf(&series.held, " then every %.8gs to %.8g", fraction->step / 1e6,
                       (fraction->last - (fraction->last - fraction->first) % fraction->step) /
                           1e6);
    }
    series_end(&series);
}

/* True if the schedule's own zone must be named. */
static bool add_crons(struct buf *out, const struct schedule *schedule)
{
    bool needs_zone = false;

    for (int i = 0; i < schedule->cron_count; i++) {
        const struct cron *cron = &schedule->crons[i];
        buf_add_str(out, i > 0 ? "; and " : "");
        bool is_local = add_cron(out, cron);
        if (cron->fraction_count)
            add_fractions(out, cron);
        if (is_local && cron->zone && cron->zone != schedule->zone)
            buf_printf(out, " (%s)", zone_name(cron->zone));
        else
            needs_zone |= is_local;
    }
    if (schedule->nth > 1) {
        buf_add_str(out, ", but only every ");
        write_ordinal(out, schedule->nth);
        buf_add_str(out, " time");
    }
    return needs_zone;
}

static void add_instant(struct buf *out, const char *before, const struct schedule *schedule,
                        struct wall instant)
{
    if (instant.ms)
        buf_printf(out, "%s %s", before, zone_plain(schedule->zone, instant).text);
}

void words_describe(struct buf *out, const struct schedule *schedule)
{
    bool needs_zone = schedule->not_before.ms || schedule->not_after.ms;

    switch (schedule->kind) {
    case SCHEDULE_MANUAL:
        buf_add_str(out, "only when started by hand");
        break;
    case SCHEDULE_BOOT:
        buf_add_str(out, "at each boot");
        break;
    case SCHEDULE_EVERY:
        buf_printf(out, "every %s", duration_text(schedule->every_ms).text);
        break;
    case SCHEDULE_ONCE:
        add_instant(out, "once, at", schedule, schedule->at);
        needs_zone = true;
        break;
    case SCHEDULE_CRON:
        needs_zone |= add_crons(out, schedule);
        break;
    }
    add_instant(out, ", starting", schedule, schedule->not_before);
    add_instant(out, ", until", schedule, schedule->not_after);
    if (needs_zone)
        buf_printf(out, ", %s", zone_name(schedule->zone));
}
