/* Durations and other quantities, time specs, excepted dates, and lists of cron expressions or of
 * calendar events (one a line). */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/hash.h"
#include "base/mem.h"
#include "fuzz/target.h"
#include "schedule/calendar.h"
#include "schedule/lint.h"
#include "schedule/timespec.h"
#include "schedule/words.h"

#define SLOTS_WALKED 8

static void check_other_units(const char *text)
{
    struct phrase exact;
    struct error err;
    int64_t value, again;

    if (size_parse(text, &value, &err)) {
        REQUIRE_ABOUT(size_parse(size_rough(value).text, &again, &err), err.text);
        REQUIRE(again <= value && again >= value - value / 10 - 1);
    }
    if (decimal_parse(text, &value, &err)) {
        snprintf(exact.text, sizeof(exact.text), "%" PRId64 ".%03d", value / 1000,
                 (int)(value % 1000));
        REQUIRE(decimal_parse(exact.text, &again, &err) && again == value);
    }
    if (number_parse(text, INT64_MIN, INT64_MAX, &value, &err))
        REQUIRE(value == strtoll(text, NULL, 10));
}

void check_duration(const struct sample *sample)
{
    struct error err = {""};
    int64_t ms, again;

    check_other_units(sample->text);
    if (!duration_parse(sample->text, &ms, &err)) {
        REQUIRE(err.text[0]);
        return;
    }
    REQUIRE(ms >= 0 && ms <= 100 * (366 * DAY_MS));
    REQUIRE_ABOUT(duration_parse(duration_text(ms).text, &again, &err), err.text);
    REQUIRE(again == ms);
    REQUIRE_ABOUT(duration_parse(duration_rough(ms).text, &again, &err), err.text);
    REQUIRE(again <= ms && again >= ms - ms / 10);
}

/* The daemon keeps an instant as RFC 3339, so whatever was accepted must come back from that. */
static void require_reads_back(const struct zone *zone, struct wall instant)
{
    struct phrase text = zone_rfc3339(zone, instant);
    struct error err;
    struct wall again;

    REQUIRE_ABOUT(timespec_parse_absolute(text.text, zone, &again, &err), err.text);
    REQUIRE_ABOUT(again.ms == instant.ms, text.text);
    REQUIRE(zone_casual(zone, instant, SAMPLE_NOW).text[0]);
}

void check_timespec(const struct sample *sample)
{
    const struct zone *zone = sample_zone(sample);
    struct wall absolute, instant;
    struct error err;
    bool is_absolute = timespec_parse_absolute(sample->text, zone, &absolute, &err);

    if (timespec_parse_any(sample->text, zone, SAMPLE_NOW, &instant, &err)) {
        REQUIRE(!is_absolute || instant.ms == absolute.ms);
        require_reads_back(zone, instant);
    } else {
        REQUIRE_ABOUT(!is_absolute, err.text);
    }
    if (timespec_parse_future(sample->text, zone, SAMPLE_NOW, &instant, &err)) {
        REQUIRE(instant.ms >= SAMPLE_NOW.ms);
        /* As in at(1), a date with no time has the present time of day. */
        REQUIRE(!is_absolute || llabs(instant.ms - absolute.ms) <= DAY_MS + 2 * HOUR_MS);
        require_reads_back(zone, instant);
    } else {
        REQUIRE_ABOUT(!is_absolute || absolute.ms < SAMPLE_NOW.ms, err.text);
    }
    if (timespec_parse_touch(sample->text, zone, SAMPLE_NOW, &instant, &err))
        require_reads_back(zone, instant);
}

/* Searching forward, searching back and counting are three algorithms, which must agree. */
static void walk(const struct schedule *schedule, const struct schedule *twin, struct wall from)
{
    struct wall at = from, next, other;

    for (int count = 1; count <= SLOTS_WALKED; count++, at = next) {
        bool found = schedule_next(schedule, at, &next);
        REQUIRE(found == schedule_next(twin, at, &other));
        if (!found) {
            REQUIRE(schedule_count(schedule, at, wall_add(at, 400 * DAY_MS)) == 0);
            return;
        }
        REQUIRE(next.ms > at.ms && next.ms == other.ms);
        REQUIRE(schedule_next(schedule, wall_add(next, -1), &other) && other.ms == next.ms);
        REQUIRE(!schedule_last(schedule, at, wall_add(next, -1), &other));
        REQUIRE(schedule_last(schedule, from, next, &other) && other.ms == next.ms);
        REQUIRE(schedule_count(schedule, from, next) == count);
    }
}

static void require_message(void *context, enum lint_kind kind, const char *message)
{
    (void)context;
    (void)kind;
    REQUIRE(message[0]);
}

/* Add an expression to `schedule`, and the same without its reversed ranges to `twin`. */
static bool add_to_both(struct schedule *schedule, struct schedule *twin, const char *expression)
{
    struct error err = {""};
    struct buf tidy = {0};

    lint_expression(expression, require_message, NULL);
    if (!schedule_add(schedule, expression, 0, &err)) {
        REQUIRE(err.text[0]);
        return false;
    }
    lint_drop_reversed(&tidy, expression);
    if (strcmp(buf_str(&tidy), "@manual") != 0)
        REQUIRE_ABOUT(schedule_add(twin, buf_str(&tidy), 0, &err), err.text);
    buf_destroy(&tidy);
    return true;
}

void check_expression(const struct sample *sample)
{
    char *lines = mem_strdup(sample->text), *rest = lines;
    uint64_t any_ms = hash_text(1, lines) % (uint64_t)(CALENDAR_END_S * SECOND_MS);
    struct schedule schedule, twin;
    struct buf words = {0};
    bool valid = true;

    schedule_init(&schedule, sample_zone(sample));
    schedule_init(&twin, schedule.zone);
    for (char *line; valid && (line = strtok_r(rest, "\n", &rest));)
        valid = add_to_both(&schedule, &twin, line);
    if (valid) {
        words_describe(&words, &schedule);
        REQUIRE(words.len > 0);
        walk(&schedule, &twin, wall_add(SAMPLE_NOW, 13 * HOUR_MS - 2 * MINUTE_MS));
        walk(&schedule, &twin, (struct wall){(int64_t)any_ms});
    }
    buf_destroy(&words);
    free(lines);
}

void check_event(const struct sample *sample)
{
    char *lines = mem_strdup(sample->text), *rest = lines;
    struct schedule schedule;
    struct error err = {""};
    struct buf words = {0};
    bool valid = true;

    schedule_init(&schedule, sample_zone(sample));
    for (char *line; valid && (line = strtok_r(rest, "\n", &rest));)
        valid = schedule_add_event(&schedule, line, sample->zones, &err);
    REQUIRE(valid || err.text[0]);
    if (valid) {
        words_describe(&words, &schedule);
        walk(&schedule, &schedule, wall_add(SAMPLE_NOW, 13 * HOUR_MS - 2 * MINUTE_MS));
    }
    buf_destroy(&words);
    free(lines);
}

void check_dates(const struct sample *sample)
{
    struct schedule schedule;
    const struct day_span *spans = schedule.excepted.spans;
    struct error err = {""};

    schedule_init(&schedule, sample_zone(sample));
    if (!dayset_add(&schedule.excepted, sample->text, &err)) {
        REQUIRE(err.text[0]);
        return;
    }
    for (int i = 0; i < schedule.excepted.count; i++)
        REQUIRE(spans[i].first <= spans[i].last &&
                (i == 0 || spans[i - 1].last + 1 < spans[i].first));
    REQUIRE(schedule_add(&schedule, "0 12 * * *", 0, &err));
    for (schedule.move = -1; schedule.move <= 1; schedule.move++)
        walk(&schedule, &schedule, SAMPLE_NOW);
}
