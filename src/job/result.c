#include "job/result.h"

#include <string.h>

static const char *const result_names[RESULT_COUNT] = {
    [RESULT_CLAIMED] = "waiting", [RESULT_WAITING] = "waiting",
    [RESULT_RUNNING] = "running", [RESULT_OK] = "ok",
    [RESULT_KILLED] = "killed",   [RESULT_SKIPPED] = "skipped",
    [RESULT_MISSED] = "missed",   [RESULT_FAILED] = "failed",
    [RESULT_TIMEOUT] = "timeout", [RESULT_INTERRUPTED] = "interrupted",
    [RESULT_ERROR] = "error",     [RESULT_LOST] = "lost",
};

static const char *const trigger_names[] = {
    [TRIGGER_SCHEDULE] = "schedule", [TRIGGER_CATCHUP] = "catch-up", [TRIGGER_MANUAL] = "manual",
    [TRIGGER_AFTER] = "after",       [TRIGGER_BOOT] = "boot",
};

const char *result_name(enum result result)
{
    return result_names[result];
}

char result_letter(enum result result)
{
    static const char letters[RESULT_COUNT] = {
        [RESULT_NONE] = '.', [RESULT_CLAIMED] = 'N', [RESULT_WAITING] = 'N', [RESULT_RUNNING] = 'R',
        [RESULT_OK] = 'O',   [RESULT_KILLED] = 'S',  [RESULT_SKIPPED] = 'S', [RESULT_MISSED] = 'M',
    };

    return result_is_failure(result) ? 'F' : letters[result];
}

enum result result_find(const char *name)
{
    for (enum result result = RESULT_WAITING; result < RESULT_COUNT; result++) {
        if (strcmp(result_names[result], name) == 0)
            return result;
    }
    return RESULT_NONE;
}

const char *trigger_name(enum trigger trigger)
{
    return trigger_names[trigger];
}
