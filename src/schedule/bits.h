/* bits.h - sets of the numbers 0 to 63. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

static inline uint64_t bits_one(int value)
{
    return UINT64_C(1) << value;
}

/* The set of the numbers from `low` to `high`; empty if `low` is above `high`. */
static inline uint64_t bits_range(int low, int high)
{
    return (UINT64_MAX << low) & (UINT64_MAX >> (63 - high));
}

static inline bool bits_has(uint64_t set, int value)
{
    return set >> value & 1;
}

static inline int bits_count(uint64_t set)
{
    return __builtin_popcountll(set);
}

/* These two need a set that is not empty. */
static inline int bits_first(uint64_t set)
{
    return __builtin_ctzll(set);
}

static inline int bits_last(uint64_t set)
{
    return 63 - __builtin_clzll(set);
}

/* The least member that is `value` or more; -1 if there is none. */
static inline int bits_from(uint64_t set, int value)
{
    return set >> value ? value + bits_first(set >> value) : -1;
}

/* Is the set one unbroken, non-empty run of numbers? */
static inline bool bits_are_run(uint64_t set)
{
    return set && set == bits_range(bits_first(set), bits_last(set));
}
