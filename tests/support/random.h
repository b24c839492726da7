/* random.h - repeatable randomness for property tests. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct random {
    uint64_t state; /* start it with the seed */
};

/* A number from `low` to `high`, both included. */
int64_t random_between(struct random *random, int64_t low, int64_t high);

bool random_one_in(struct random *random, int64_t chances);
