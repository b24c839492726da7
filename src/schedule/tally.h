/* tally.h - how many local times match any of several cron expressions, without visiting each. */
#pragma once

#include "schedule/schedule.h"

#define TALLY_LEVELS 4 /* day, hour, minute, second */
#define TALLY_MEMO_SIZE 127

struct match_tally {
    const struct cron *crons;
    uint64_t sets[TALLY_LEVELS][SCHEDULE_MAX_EXPRESSIONS]; /* the days are of one month */
    struct tally_memo {
        uint32_t key, count;
    } memo[TALLY_MEMO_SIZE];
};

void tally_init(struct match_tally *tally, const struct cron *crons, int count);

/* Count the local times from `from` up to but excluding `to` that match any expression in the
 * set `chosen`. */
int64_t tally_count(struct match_tally *tally, uint64_t chosen, int64_t from, int64_t to);
