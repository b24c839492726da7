#include "job/result.h"

#include <stdio.h>
#include <string.h>

#include "base/mem.h"

#define FAILURE .letter = 'F', .failure = true, .trouble = true

const struct result_traits result_traits[RESULT_COUNT] = {
    [RESULT_NONE] = {.letter = '.', .open = true},
    [RESULT_CLAIMED] = {.name = "waiting", .letter = 'N', .open = true},
    [RESULT_WAITING] = {.name = "waiting", .letter = 'N', .open = true},
    [RESULT_RUNNING] = {.name = "running", .letter = 'R', .open = true},
    [RESULT_OK] = {.name = "ok", .letter = 'O'},
    [RESULT_KILLED] = {.name = "killed", .letter = 'S'},
    [RESULT_SKIPPED] = {.name = "skipped", .letter = 'S', .idle = true},
    [RESULT_MISSED] = {.name = "missed", .letter = 'M', .idle = true, .trouble = true},
    [RESULT_FAILED] = {.name = "failed", FAILURE, .retried = true},
    [RESULT_TIMEOUT] = {.name = "timeout", FAILURE, .retried = true},
    [RESULT_INTERRUPTED] = {.name = "interrupted", FAILURE},
    [RESULT_ERROR] = {.name = "error", FAILURE, .retried = true},
    /* A lost run may have done its work, or may still be doing it, so it is not retried. */
    [RESULT_LOST] = {.name = "lost", FAILURE},
    [RESULT_BLOCKED] = {.name = "blocked", .letter = 'B', .idle = true, .trouble = true},
};

const struct trigger_traits trigger_traits[TRIGGER_COUNT] = {
    [TRIGGER_SCHEDULE] = {.name = "schedule", .scheduled = true, .recurring = true, .shared = true},
    [TRIGGER_CATCHUP] = {.name = "catch-up", .scheduled = true, .recurring = true, .shared = true},
    [TRIGGER_MANUAL] = {.name = "manual", .by_hand = true},
    [TRIGGER_AFTER] = {.name = "after", .recurring = true, .shared = true},
    [TRIGGER_BOOT] = {.name = "boot"},
    [TRIGGER_REPEAT] = {.name = "repeat", .recurring = true},
    [TRIGGER_RERUN] = {.name = "rerun", .by_hand = true},
    [TRIGGER_BACKFILL] = {.name = "backfill", .by_hand = true},
    [TRIGGER_TAKEOVER] = {.name = "takeover"},
};

enum result result_find(const char *name)
{
    for (enum result result = 0; result < RESULT_COUNT; result++) {
        const char *known = result_name(result);
        if (result != RESULT_CLAIMED && known && strcmp(known, name) == 0)
            return result;
    }
    return RESULT_NONE;
}

bool row_overrides_pause(const struct row *row)
{
    return trigger_traits[row->trigger].by_hand && row->asked != ASKED_STEP;
}

bool reason_is_needless(const char *reason)
{
    return reason && (strcmp(reason, REASON_NEEDLESS) == 0 || strstr(reason, WAS_NEEDLESS));
}

bool result_needs_mending(enum result result, const char *reason)
{
    return result_is_trouble(result) && !(result == RESULT_BLOCKED && reason_is_needless(reason));
}

bool row_is_trouble_or_killed(const struct row *row)
{
    return result_is_trouble(row->result) ||
           (row->result == RESULT_KILLED &&
            !(row->reason && strcmp(row->reason, REASON_REPLACED) == 0));
}

void slot_result_offer(struct slot_result *found, const struct row *row)
{
    bool has_started = row->started.ms != 0;
    bool was_won = row->fence && row->attempt == 1 && trigger_traits[row->trigger].shared;
    bool is_decisive = has_started || was_won || row_is_planned(row);
    bool is_older = row->fence && found->fence && row->fence != found->fence
                        ? row->fence < found->fence
                        : row->id < found->id;

    if (result_is_open(row->result))
        return;
    if (has_started)
        found->attempts = MAX(found->attempts, row_attempt_number(row));
    found->is_off_schedule |= !trigger_is_scheduled(row->trigger) && !row_is_planned(row);
    if (is_decisive == found->is_decisive ? is_older : found->is_decisive)
        return;
    *found = (struct slot_result){.result = row->result,
                                  .trigger = row->trigger,
                                  .id = row->id,
                                  .fence = row->fence,
                                  .slot = row->slot,
                                  .has_started = has_started,
                                  .is_decisive = is_decisive,
                                  .has_variables = row->variables_bytes > 0,
                                  .is_off_schedule = found->is_off_schedule,
                                  .attempts = found->attempts};
    if ((row->result == RESULT_BLOCKED || row->result == RESULT_SKIPPED) && row->reason)
        snprintf(found->reason, sizeof(found->reason), "%s", row->reason);
}
