/* Building a schedule from text. slots.c answers the questions about it. */
#include "schedule/schedule.h"

#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "base/mem.h"
#include "base/text.h"
#include "schedule/bits.h"
#include "schedule/oncalendar.h"
#include "schedule/pattern.h"

#define BLANKS " \t\r\n"

static const struct macro {
    const char *name;
    enum schedule_kind kind;
    const char *expression;
} macros[] = {
    {"@daily", SCHEDULE_CRON, "0 0 * * *"},    {"@hourly", SCHEDULE_CRON, "0 * * * *"},
    {"@weekly", SCHEDULE_CRON, "0 0 * * 0"},   {"@monthly", SCHEDULE_CRON, "0 0 1 * *"},
    {"@yearly", SCHEDULE_CRON, "0 0 1 1 *"},   {"@annually", SCHEDULE_CRON, "0 0 1 1 *"},
    {"@midnight", SCHEDULE_CRON, "0 0 * * *"}, {"@every", SCHEDULE_EVERY, NULL},
    {"@reboot", SCHEDULE_BOOT, NULL},          {"@manual", SCHEDULE_MANUAL, NULL},
};

void schedule_init(struct schedule *schedule, const struct zone *zone)
{
    memset(schedule, 0, offsetof(struct schedule, crons));
    schedule->zone = zone;
    dayset_init(&schedule->excepted);
}

static bool fail_not_alone(struct error *err)
{
    return error_set(err, "@reboot, @manual and @every cannot be in a list of schedules; "
                          "give each a job of its own");
}

static bool check_room(const struct schedule *schedule, struct error *err)
{
    if (schedule->closed)
        return fail_not_alone(err);
    if (schedule->cron_count == SCHEDULE_MAX_EXPRESSIONS)
        return error_set(err, "a schedule has at most %d expressions; merge some, or use two jobs",
                         SCHEDULE_MAX_EXPRESSIONS);
    return true;
}

static bool add_cron(struct schedule *schedule, const char *expression, uint64_t seed,
                     struct error *err)
{
    struct cron_text fields[CRON_FIELDS];

    if (!check_room(schedule, err) || !cron_split(expression, fields, err) ||
        !cron_parse(&schedule->crons[schedule->cron_count], fields, seed, err))
        return false;
    schedule->kind = SCHEDULE_CRON;
    schedule->cron_count++;
    return true;
}

static bool read_interval(const char *text, int64_t *every_ms, struct error *err)
{
    struct phrase trimmed = {0};
    size_t len = strlen(text);

    while (len > 0 && cron_is_blank(text[len - 1]))
        len--;
    if (len == 0 || len >= sizeof(trimmed.text))
        return error_set(err, "@every needs a duration, as in \"@every 90s\"");
    memcpy(trimmed.text, text, len);
    if (!duration_parse(trimmed.text, every_ms, err))
        return false;
    if (*every_ms < SCHEDULE_MIN_EVERY_MS)
        return error_set(err, "\"@every %s\" is too often; use %dms or more", trimmed.text,
                         SCHEDULE_MIN_EVERY_MS);
    return true;
}

static bool add_macro(struct schedule *schedule, const struct macro *macro, const char *rest,
                      struct error *err)
{
    if (*rest && macro->kind != SCHEDULE_EVERY)
        return error_set(err, "%s takes nothing after it; remove \"%.60s\" or use five fields",
                         macro->name, rest);
    if (macro->expression)
        return add_cron(schedule, macro->expression, 0, err);
    if (schedule->closed || schedule->cron_count > 0)
        return fail_not_alone(err);
    if (macro->kind == SCHEDULE_EVERY && !read_interval(rest, &schedule->every_ms, err))
        return false;
    schedule->kind = macro->kind;
    schedule->closed = true;
    return true;
}

static bool fail_unknown_macro(const char *name, size_t len, struct error *err)
{
    struct phrase typed;
    struct suggestion suggestion = {.typed = typed.text};

    snprintf(typed.text, sizeof(typed.text), "%.*s", (int)MIN(len, sizeof(typed.text) - 1), name);
    for (size_t i = 0; i < ARRAY_SIZE(macros); i++)
        suggestion_offer(&suggestion, macros[i].name);
    if (suggestion.best)
        return suggestion_fail(&suggestion, "macro", err);
    return error_set(err,
                     "unknown macro \"%s\"; use @hourly, @daily, @weekly, @monthly, @yearly, "
                     "@every DURATION, @reboot or @manual",
                     typed.text);
}

static bool check_spaces(const char *expression, struct error *err)
{
    return !strstr(expression, u8"\u00a0") ||
           error_set(err, "\"%.60s\" has a no-break space (U+00A0); retype the spaces", expression);
}

bool schedule_add(struct schedule *schedule, const char *expression, uint64_t seed,
                  struct error *err)
{
    if (!check_spaces(expression, err))
        return false;
    while (cron_is_blank(*expression))
        expression++;
    if (*expression != '@')
        return add_cron(schedule, expression, seed, err);
    size_t len = strcspn(expression, BLANKS);
    const char *rest = expression + len + strspn(expression + len, BLANKS);

    for (size_t i = 0; i < ARRAY_SIZE(macros); i++) {
        if (strncasecmp(expression, macros[i].name, len) == 0 && macros[i].name[len] == '\0')
            return add_macro(schedule, &macros[i], rest, err);
    }
    return fail_unknown_macro(expression, len, err);
}

bool schedule_add_event(struct schedule *schedule, const char *expression, struct zones *zones,
                        struct error *err)
{
    if (!check_spaces(expression, err) || !check_room(schedule, err) ||
        !oncalendar_parse(&schedule->crons[schedule->cron_count], expression, zones, err))
        return false;
    schedule->kind = SCHEDULE_CRON;
    schedule->cron_count++;
    return true;
}

void schedule_adopt_zone(struct schedule *schedule)
{
    for (int i = 0; i < schedule->cron_count; i++) {
        if (!schedule->crons[i].zone || schedule->crons[i].zone != schedule->crons[0].zone)
            return;
    }
    if (schedule->cron_count > 0)
        schedule->zone = schedule->crons[0].zone;
}

/* Each excepted day that a search passes costs it up to N steps, and each year a count. */
static bool check_nth_exceptions(const struct schedule *schedule, struct error *err)
{
    const struct dayset *excepted = &schedule->excepted;
    int times = 0;

    if (!excepted->count)
        return true;
    for (const struct cron *cron = schedule->crons; cron < schedule->crons + schedule->cron_count;
         cron++)
        times += bits_count(cron->hours) * bits_count(cron->minutes) * bits_count(cron->seconds);
    if (schedule->move && times > SCHEDULE_MAX_NTH_MOVED_TIMES)
        return error_set(err, "with except_move it allows at most %d times of day; use every",
                         SCHEDULE_MAX_NTH_MOVED_TIMES);
    int64_t days = excepted->spans[excepted->count - 1].last - schedule->not_before.ms / DAY_MS;
    return days / 366 < SCHEDULE_MAX_NTH_YEARS ||
           error_set(err, "it allows excepted dates only within %d years of not_before",
                     SCHEDULE_MAX_NTH_YEARS);
}

bool schedule_keep_nth(struct schedule *schedule, int nth, struct error *err)
{
    if (schedule->kind != SCHEDULE_CRON && schedule->kind != SCHEDULE_EVERY)
        return error_set(err, "it needs slots to count, from schedule, on_calendar or every");
    if (schedule->cron_count > SCHEDULE_MAX_NTH_EXPRESSIONS || !pattern_is_uniform(schedule))
        return error_set(err,
                         "it can count at most %d expressions, in one zone and on whole seconds",
                         SCHEDULE_MAX_NTH_EXPRESSIONS);
    if (schedule->kind == SCHEDULE_EVERY)
        schedule->every_ms *= nth;
    else
        schedule->nth = nth;
    return schedule->kind == SCHEDULE_EVERY || check_nth_exceptions(schedule, err);
}

bool schedule_is_fixed_time(const struct schedule *schedule)
{
    for (int i = 0; i < schedule->cron_count; i++) {
        if (!schedule->crons[i].fixed_time)
            return false;
    }
    return schedule->kind == SCHEDULE_CRON;
}
