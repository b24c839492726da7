/* hash.h - a 64-bit hash that is the same on every host and in every release.
 * Jitter and `H` derive from it, so a change would move users' jobs. Not cryptographic. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* Each mixes its input into `seed`, which may be an earlier result. */
uint64_t hash_number(uint64_t seed, uint64_t number);
uint64_t hash_bytes(uint64_t seed, const void *data, size_t size);
uint64_t hash_text(uint64_t seed, const char *text);
