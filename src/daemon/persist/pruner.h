/* pruner.h - decide when the store process is to prune the history. Nothing wakes while no history
 * is written, except once more when its newest entry has grown old.
 *
 * A sweep also empties a journal that has grown too large. If several in a row cannot, an outside
 * reader is in the way, and the pruner posts a notice. */
#pragma once

#include "config/settings.h"
#include "daemon/persist/commit.h"

/* A clock that has leapt this far may be wrong, and must not take the history with it. It is
 * believed after a day. */
#define SUSPECT_LEAP_MS (30 * DAY_MS)

struct pruner;

struct pruner *pruner_new(const struct commit_parts *parts, const struct commit *commit,
                          const struct settings *settings, struct events *events);
void pruner_free(struct pruner *pruner);
