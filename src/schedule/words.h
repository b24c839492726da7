/* words.h - a schedule in plain English. */
#pragma once

#include "schedule/schedule.h"

/* Append, for example, "at 02:30 every day, Europe/Berlin" or "every 15s". */
void words_describe(struct buf *out, const struct schedule *schedule);
