#include "support/random.h"

#include "base/hash.h"

int64_t random_between(struct random *random, int64_t low, int64_t high)
{
    random->state = hash_number(random->state, 1);
    return low + (int64_t)(random->state % (uint64_t)(high - low + 1));
}

bool random_one_in(struct random *random, int64_t chances)
{
    return random_between(random, 1, chances) == 1;
}
