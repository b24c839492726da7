#include "base/hash.h"

#include <endian.h>
#include <string.h>

/* The constants are those of the SplitMix64 generator. */
uint64_t hash_number(uint64_t seed, uint64_t number)
{
    uint64_t mixed = (seed + UINT64_C(0x9e3779b97f4a7c15)) ^ number;

    mixed = (mixed ^ mixed >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    mixed = (mixed ^ mixed >> 27) * UINT64_C(0x94d049bb133111eb);
    return mixed ^ mixed >> 31;
}

uint64_t hash_bytes(uint64_t seed, const void *data, size_t size)
{
    const char *bytes = data;
    uint64_t word;

    seed = hash_number(seed, size);
    for (; size >= sizeof(word); size -= sizeof(word), bytes += sizeof(word)) {
        memcpy(&word, bytes, sizeof(word));
        seed = hash_number(seed, le64toh(word));
    }
    word = 0;
    while (size > 0)
        word = word << 8 | (unsigned char)bytes[--size];
    return hash_number(seed, word);
}

uint64_t hash_text(uint64_t seed, const char *text)
{
    return hash_bytes(seed, text, strlen(text));
}
