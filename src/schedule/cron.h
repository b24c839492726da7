/* cron.h - one cron expression. */
#pragma once

#include <stdint.h>

struct cron {
    uint64_t minutes;
};
