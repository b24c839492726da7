#include "job/except.h"

#include "base/mem.h"
#include "job/value.h"

#define ITEMS_DESCRIBED 4

static bool check_dates(const char *text, struct error *err)
{
    struct dayset set;

    dayset_init(&set);
    return dayset_add(&set, text, err);
}

bool except_check_item(const char *value, struct error *err)
{
    return dayset_is_date(value) ? check_dates(value, err) : value_check_name(value, err);
}

bool except_check_calendar(const char *value, struct error *err)
{
    size_t len = strcspn(value, "=");
    char *name = mem_copy(value, len);
    bool ok = value_check_name(name, err);

    if (ok && (!value[len] || dayset_is_date(name)))
        ok = error_set(err, "a calendar needs a name and dates, as in holidays=2031-12-25");
    else if (ok && !check_dates(value + len + 1, err))
        ok = error_set(err, "%s: %s", name, err->text);
    free(name);
    return ok;
}

/* The dates that an item of `except` stands for; NULL if it names no calendar. */
static const char *dates_of(const struct job *job, const char *item)
{
    return dayset_is_date(item) ? item : values_find_pair(job->calendars, item);
}

bool except_gather(const struct job *job, struct dayset *set, enum field_id *culprit,
                   struct error *err)
{
    int names = 0;

    *culprit = FIELD_EXCEPT;
    VALUES_EACH (item, job->except) {
        if (!dayset_is_date(item) && ++names > EXCEPT_NAMES_MAX)
            return error_set(err, "a job may name at most %d calendars", EXCEPT_NAMES_MAX);
        const char *dates = dates_of(job, item);
        if (!dates) {
            *culprit = FIELD_CALENDARS;
            return error_set(
                err,
                "except names %s, but neither the job's file nor the settings have that calendar",
                item);
        }
        if (!dayset_add(set, dates, err))
            return false;
    }
    return true;
}

bool except_applies(const struct job *job, const struct schedule *schedule)
{
    return job_has_relative_trigger(job) ||
           (schedule->kind != SCHEDULE_ONCE && schedule->kind != SCHEDULE_MANUAL);
}

void except_describe(struct buf *out, const struct job *job, const struct schedule *schedule)
{
    size_t shown = 0, count = job->except.count;

    if (!count || !except_applies(job, schedule))
        return;
    VALUES_EACH (item, job->except) {
        if (shown == ITEMS_DESCRIBED) {
            buf_printf(out, " and %zu more", count - shown);
            break;
        }
        shown++;
        buf_printf(out, "%s%s",
                   shown == 1       ? ", except on "
                   : shown == count ? " and "
                                    : ", ",
                   item);
    }
    if (schedule->move && schedule->kind >= SCHEDULE_CRON)
        buf_printf(out, ", when it runs on the working day %s",
                   schedule->move > 0 ? "after" : "before");
}

/* Add dates that are known to be good, and give the number of them that are not spans. */
static int add_counting_days(struct dayset *set, const char *dates)
{
    struct error ignored;
    int count = -set->added;

    dayset_add(set, dates, &ignored);
    for (const char *at = dates; (at = strstr(at, "..")); at += 2)
        count--;
    return count + set->added;
}

static void prefer_earlier(struct holidays_end *end, const struct dayset *set, const char *calendar,
                           const struct zone *zone)
{
    struct wall at = zone_instant(zone, (set->spans[set->count - 1].last + 1) * DAY_MS);

    if (!end->at.ms || at.ms < end->at.ms)
        *end = (struct holidays_end){at, calendar};
}

struct holidays_end except_holidays_end(const struct job *job, const struct schedule *schedule)
{
    struct holidays_end end = {0};
    struct dayset own, named;
    int own_days = 0;

    if (!schedule->excepted.count || !except_applies(job, schedule))
        return end;
    dayset_init(&own);
    VALUES_EACH (item, job->except) {
        dayset_init(&named);
        if (dayset_is_date(item))
            own_days += add_counting_days(&own, item);
        else if (add_counting_days(&named, dates_of(job, item)) > 0)
            prefer_earlier(&end, &named, item, schedule->zone);
    }
    if (own_days > 1)
        prefer_earlier(&end, &own, NULL, schedule->zone);
    /* A list that lasts as long as the job does is long enough. */
    if (schedule->not_after.ms && schedule->not_after.ms <= end.at.ms)
        end.at.ms = 0;
    return end;
}

void except_describe_end(struct buf *out, struct holidays_end end, const struct zone *zone)
{
    buf_printf(out, "the %s%s has run out: its last date was %.10s; add the coming ones",
               end.calendar ? "calendar " : "list in except", end.calendar ? end.calendar : "",
               zone_plain(zone, wall_add(end.at, -1)).text);
}
