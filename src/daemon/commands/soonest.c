/* JOB.SOONEST: the jobs that start next, without working out the next start of every job.
 *
 * A job's timer is set for no later than its next start, and usually for a few seconds before it at
 * most. So only a job whose timer is earlier than that of the last job chosen so far is unpacked.
 * Each page chooses among the jobs that it has time for, and its cursor tells the next page which
 * rank a job has to beat. */
#include <inttypes.h>
#include <stdio.h>

#include "daemon/commands/commands.h"
#include "daemon/commands/list.h"
#include "engine/jobs.h"
#include "engine/slots.h"

#define SOONEST_DEFAULT 20
#define SOONEST_MAX 200

/* A timer that is further ahead of the start than this is set for something else. */
#define USUAL_LEAD_MS (5 * SECOND_MS)
#define RANK_NEVER (INT64_MAX - 1)
#define JOBS_PER_CLOCK_READ 64

struct soonest {
    struct ranked_job {
        int64_t rank;
        const struct entry *entry;
    } jobs[SOONEST_MAX]; /* in order of rank */
    size_t count, wanted;
    int64_t to_beat;
};

/* No more than the job's rank. */
static int64_t least_rank(struct engine *engine, const struct entry *entry)
{
    /* The timer of a job with a claim is set for the slot after that one. */
    if (entry->activity && entry->activity->claims.count)
        return 0;
    return entry->timer && !entry_has_own_pause(entry) ? slots_wake(engine, entry).ms : RANK_NEVER;
}

static void offer(struct soonest *soonest, struct engine *engine, const struct entry *entry,
                  int64_t least)
{
    struct wall next = {0};
    struct view view;

    if (least != RANK_NEVER) {
        engine_view(engine, entry, &view);
        jobs_state(engine, entry, &view, &next);
    }
    int64_t rank = next.ms ? MAX(least, next.ms - USUAL_LEAD_MS) : RANK_NEVER;
    if (rank >= soonest->to_beat)
        return;
    soonest->count += soonest->count < soonest->wanted;
    size_t at = soonest->count - 1;
    for (; at > 0 && soonest->jobs[at - 1].rank > rank; at--)
        soonest->jobs[at] = soonest->jobs[at - 1];
    soonest->jobs[at] = (struct ranked_job){rank, entry};
    if (soonest->count == soonest->wanted)
        soonest->to_beat = soonest->jobs[soonest->count - 1].rank;
}

/* A cursor is "0", or a position and a rank with a colon between. */
static bool read_cursor(const char *cursor, uint32_t *position, int64_t *to_beat)
{
    char *end;

    *position = (uint32_t)strtoul(cursor ? cursor : "0", &end, 10);
    *to_beat = *end == ':' ? strtoll(end + 1, &end, 10) : INT64_MAX;
    return !*end;
}

enum answer cmd_job_soonest(struct call *call)
{
    struct soonest soonest = {.wanted = SOONEST_DEFAULT};
    struct call_options options;
    const struct entry *entry;
    uint32_t position;
    char cursor[40];

    if (!call_read_options(call, OPTION(CURSOR) | OPTION(COUNT) | SELECTOR_OPTIONS, &options))
        return ANSWER_GIVEN;
    if (!read_cursor(options.text[OPTION_CURSOR], &position, &soonest.to_beat))
        return call_fail(call, "INVALID", "the cursor is not one that JOB.SOONEST gave");
    if (options.text[OPTION_COUNT])
        soonest.wanted = (size_t)MIN(options.number[OPTION_COUNT], SOONEST_MAX);
    struct page page = page_begin(call, &options);
    for (size_t seen = 1; (entry = call_next_job(call, &position)); seen++) {
        int64_t least = least_rank(call->engine, entry);
        bool may_beat = least < soonest.to_beat;
        if (may_beat && selector_has_job(&options.selector, entry))
            offer(&soonest, call->engine, entry, least);
        if ((may_beat || seen % JOBS_PER_CLOCK_READ == 0) && page_is_full(call, &page))
            break;
    }
    for (size_t i = 0; i < soonest.count; i++, page.count++)
        list_write_job(call, soonest.jobs[i].entry);
    snprintf(cursor, sizeof(cursor), "%" PRIu32 ":%" PRId64, position, soonest.to_beat);
    return page_end(call, &page, entry ? cursor : NULL);
}
