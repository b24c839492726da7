/* Matches are counted level by level: days, hours, minutes, seconds. At each level, the values
 * are grouped by the set of expressions that match them. Every value in a group holds equally
 * many matches, so one is counted and the count is multiplied. The counts for a level and a set
 * of expressions are cached. */
#include "schedule/tally.h"

#include <string.h>

#include "schedule/bits.h"
#include "schedule/match.h"

static int64_t count_values(struct match_tally *tally, int level, uint64_t values, uint64_t chosen);

void tally_init(struct match_tally *tally, const struct cron *crons, int count)
{
    tally->crons = crons;
    for (int i = 0; i < count; i++) {
        tally->sets[1][i] = crons[i].hours;
        tally->sets[2][i] = crons[i].minutes;
        tally->sets[3][i] = crons[i].seconds;
    }
    memset(tally->memo, 0, sizeof(tally->memo));
}

/* Count the matches within one value of `level` (a day, hour, minute or second), given that the
 * expressions in `chosen` match that value. */
static int64_t count_within(struct match_tally *tally, int level, uint64_t chosen)
{
    if (!chosen || level == TALLY_LEVELS - 1)
        return chosen != 0;
    uint32_t key = (uint32_t)chosen * TALLY_LEVELS + (uint32_t)level;
    struct tally_memo *memo = &tally->memo[key % TALLY_MEMO_SIZE];

    if (memo->key != key) {
        int64_t count = count_values(tally, level + 1, UINT64_MAX, chosen);
        *memo = (struct tally_memo){key, (uint32_t)count};
    }
    return memo->count;
}

/* The expressions in `chosen` that match `value`. `*alike` is reduced to the values that exactly
 * those expressions match. */
static uint64_t naming(const struct match_tally *tally, int level, int value, uint64_t chosen,
                       uint64_t *alike)
{
    uint64_t found = 0;

    for (; chosen; chosen &= chosen - 1) {
        int i = bits_first(chosen);
        uint64_t set = tally->sets[level][i];
        found |= (uint64_t)bits_has(set, value) << i;
        *alike &= bits_has(set, value) ? set : ~set;
    }
    return found;
}

/* Count the matches within a set of values of `level`, one group of alike values at a time. */
static int64_t count_values(struct match_tally *tally, int level, uint64_t values, uint64_t chosen)
{
    int64_t count = 0;

    while (values) {
        uint64_t alike = values;
        uint64_t named_by = naming(tally, level, bits_first(values), chosen, &alike);
        if (named_by)
            count += bits_count(alike) * count_within(tally, level, named_by);
        values &= ~alike;
    }
    return count;
}

/* The matches in the first `seconds` of the month. */
static int64_t count_before(struct match_tally *tally, uint64_t chosen, int64_t seconds)
{
    const int64_t place[TALLY_LEVELS] = {seconds / DAY_S + 1, seconds / HOUR_S % 24,
                                         seconds / MINUTE_S % 60, seconds % 60};
    int64_t count = 0;
    uint64_t unused = 0;

    for (int level = 0; level < TALLY_LEVELS && chosen && seconds > 0; level++) {
        count += count_values(tally, level, bits_one((int)place[level]) - 1, chosen);
        chosen = naming(tally, level, (int)place[level], chosen, &unused);
    }
    return count;
}

int64_t tally_count(struct match_tally *tally, uint64_t chosen, int64_t from, int64_t to)
{
    int64_t count = 0;

    while (from < to) {
        int64_t day = floor_div(from, DAY_S);
        struct date date = calendar_date(day);
        int64_t start = (day - date.day + 1) * DAY_S;
        int64_t end = start + calendar_month_length(date.year, date.month) * DAY_S;

        for (uint64_t rest = chosen; rest; rest &= rest - 1) {
            int i = bits_first(rest);
            tally->sets[0][i] = match_days(&tally->crons[i], date.year, date.month);
        }
        count += count_before(tally, chosen, (to < end ? to : end) - start) -
                 count_before(tally, chosen, from - start);
        from = end;
    }
    return count;
}
