#include "config/crontab/anacrontab.h"

#include <inttypes.h>
#include <stdio.h>
#include <strings.h>

#include "base/mem.h"
#include "config/crontab/naming.h"
#include "job/value.h"

#define DAY_MINUTES (DAY_MS / MINUTE_MS)
#define MAX_PERIOD_DAYS 36500
#define IDENTIFIER_MAX_CHARS 100

/* When Debian first starts anacron each day. */
#define DEFAULT_START_MINUTE (7 * 60 + 30)

static const struct anacron_period {
    const char *name;
    int64_t days; /* the period in days that means the same, or 0 */
    const char *date_fields;
} periods[] = {
    {"@daily", 1, "* * *"},  {"@weekly", 7, "* * 0"},   {"@monthly", 0, "1 * *"},
    {"@yearly", 0, "1 1 *"}, {"@annually", 0, "1 1 *"},
};

static int64_t start_minute(const struct crontab_line *line)
{
    const char *hours = line->variables->keys[FIELD_REQUIRE_HOURS];
    struct error ignored;
    int from, until;

    return hours && value_parse_hours(hours, &from, &until, &ignored) ? from * 60
                                                                      : DEFAULT_START_MINUTE;
}

static bool add_schedule(struct crontab_line *line, const char *period, int64_t minute)
{
    struct phrase value;
    struct error ignored;
    int64_t days = -1;
    bool is_number = number_parse(period, 0, MAX_PERIOD_DAYS, &days, &ignored);

    for (const struct anacron_period *at = periods; at < periods + ARRAY_SIZE(periods); at++) {
        if (is_number ? MAX(days, 1) == at->days : strcasecmp(period, at->name) == 0) {
            snprintf(value.text, sizeof(value.text), "%" PRId64 " %" PRId64 " %s", minute % 60,
                     minute / 60, at->date_fields);
            draft_put(&line->draft, FIELD_SCHEDULE, value.text);
            return true;
        }
    }
    if (!is_number)
        return report_error(line->report, line->place,
                            "the period must be a number of days, @daily, @weekly, @monthly or "
                            "@yearly");
    draft_put(&line->draft, FIELD_EVERY, duration_text(days * DAY_MS).text);
    /* An interval counts from not_before, so this sets the job's time of day. */
    snprintf(value.text, sizeof(value.text), "2000-01-01 %02" PRId64 ":%02" PRId64, minute / 60,
             minute % 60);
    draft_put(&line->draft, FIELD_NOT_BEFORE, value.text);
    return true;
}

static bool add_timing(struct crontab_line *line, const char *period, const char *delay)
{
    struct error ignored;
    int64_t minutes;

    if (!number_parse(delay, 0, INT32_MAX, &minutes, &ignored))
        return report_error(line->report, line->place,
                            "a job is a period, a delay in minutes, an identifier and a command");
    return add_schedule(line, period, (start_minute(line) + minutes) % DAY_MINUTES);
}

void anacrontab_add_name(struct buf *name, const char *identifier)
{
    buf_add_str(name, "anacron.");
    naming_add_legal(name, identifier, strlen(identifier), IDENTIFIER_MAX_CHARS, "job");
}

bool anacrontab_read_line(struct crontab_line *line)
{
    const char *at = line->text;
    char *period = line_take_word(&at);
    char *delay = line_take_word(&at);
    char *identifier = line_take_word(&at);
    bool ok = add_timing(line, period, delay) && line_add_command(line, at, at);

    anacrontab_add_name(&line->name, identifier);
    if (ok) {
        draft_put(&line->draft, FIELD_CATCHUP, "once");
        draft_put(&line->draft, FIELD_OVERLAP, "skip");
        draft_put(&line->draft, FIELD_LOCK, "anacron");
        line_add_context(line, NULL, "output");
    }
    free(period);
    free(delay);
    free(identifier);
    return ok;
}
