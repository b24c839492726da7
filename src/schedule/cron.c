#include "schedule/cron.h"

#include "base/hash.h"
#include "base/mem.h"
#include "schedule/bits.h"

static uint64_t item_values(const struct cron_item *item)
{
    uint64_t values = 0;

    if (item->step <= 1)
        return bits_range(item->low, item->high);
    for (int value = item->low; value <= item->high; value += item->step)
        values |= bits_one(value);
    return values;
}

/* The chosen value depends on the item's range and not on its position, so that editing the rest
 * of an expression does not change the value. */
static void pick_hashed(struct cron_item *item, enum cron_field field, uint64_t seed)
{
    int width = item->high - item->low + 1;
    uint64_t hash = hash_number(seed, (uint64_t)field << 16 | (uint64_t)(item->low << 8 | width));

    item->low += (int)(hash % (uint64_t)(item->step ? MIN(item->step, width) : width));
    if (!item->step)
        item->high = item->low;
}

static void add_years(struct cron *cron, const struct cron_item *item)
{
    for (int year = item->low; year <= item->high; year += MAX(item->step, 1)) {
        int place = year - CALENDAR_FIRST_YEAR;
        cron->years[place / 64] |= bits_one(place % 64);
    }
}

/* Returns the plain values; the items that depend on the month go into `cron`. */
static uint64_t add_item(struct cron *cron, const struct cron_item *item)
{
    switch (item->kind) {
    case CRON_ITEM_RANGE:
    case CRON_ITEM_HASHED:
        return item_values(item);
    case CRON_ITEM_LAST_DAY:
        cron->last_day = true;
        break;
    case CRON_ITEM_LAST_WORKDAY:
        cron->last_workday = true;
        break;
    case CRON_ITEM_NEAR_WORKDAY:
        cron->near_workdays |= bits_one(item->low);
        break;
    case CRON_ITEM_LAST_WEEKDAY:
        cron->last_weekdays |= bits_one(item->low % 7);
        break;
    case CRON_ITEM_NTH_WEEKDAY:
        cron->nth_weekdays |= bits_one((item->nth - 1) * 7 + item->low % 7);
        break;
    }
    return 0;
}

static bool is_bare_star(struct cron_text text)
{
    return text.len == 1 && *text.start == '*';
}

bool cron_parse(struct cron *cron, const struct cron_text fields[CRON_FIELDS], uint64_t seed,
                struct error *err)
{
    static const struct cron empty;
    uint64_t *const sets[] = {&cron->seconds, &cron->minutes, &cron->hours,
                              &cron->days,    &cron->months,  &cron->weekdays};
    struct cron_item item;

    *cron = empty;
    cron->seconds = fields[CRON_SECOND].start ? 0 : bits_one(0);
    cron->either_day = !cron_is_starred(fields[CRON_DAY]) && !cron_is_starred(fields[CRON_WEEKDAY]);
    cron->fixed_time = !cron_is_starred(fields[CRON_MINUTE]) && !cron_is_starred(fields[CRON_HOUR]);
    cron->any_year = !fields[CRON_YEAR].start || is_bare_star(fields[CRON_YEAR]);
    for (enum cron_field field = CRON_SECOND; field < CRON_YEAR; field++) {
        if (is_bare_star(fields[field])) {
            *sets[field] = bits_range(cron_fields[field].low, cron_fields[field].high);
            continue;
        }
        for (struct cron_text list = fields[field]; list.start;) {
            if (!cron_take_item(field, &list, &item, err))
                return false;
            if (item.kind == CRON_ITEM_HASHED)
                pick_hashed(&item, field, seed);
            *sets[field] |= add_item(cron, &item);
        }
    }
    cron->weekdays = (cron->weekdays | cron->weekdays >> 7) & bits_range(0, 6);
    for (struct cron_text list = fields[CRON_YEAR]; list.start && !cron->any_year;) {
        if (!cron_take_item(CRON_YEAR, &list, &item, err))
            return false;
        add_years(cron, &item);
    }
    return true;
}

bool cron_has_year(const struct cron *cron, int year)
{
    int place = year - CALENDAR_FIRST_YEAR;

    if (place < 0 || year > CALENDAR_LAST_YEAR)
        return false;
    return cron->any_year || bits_has(cron->years[place / 64], place % 64);
}
