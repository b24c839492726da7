/* slab.c - blocks keep their bytes while others come and go, and pages go with their blocks. */
#include "base/slab.h"

#include <string.h>

#include "support/random.h"
#include "support/suite.h"

#define PLACES 2000

static const size_t smallest[] = {1, 60, SLAB_SHARED_MAX - 1, 5000};

static void check_and_give_back(struct slab *slab, uint32_t block, size_t size, char fill)
{
    const char *bytes = slab_at(slab, block);

    if (slab_size(slab, block) != size || bytes[0] != fill ||
        memcmp(bytes, bytes + 1, size - 1) != 0)
        ck_abort_msg("block %u was overwritten", block);
    slab_give_back(slab, block);
}

START_TEST(blocks_keep_their_bytes_and_pages_are_freed)
{
    static uint32_t blocks[PLACES];
    struct random random = {1};
    struct slab slab = {0};

    for (int step = 0; step < 20 * PLACES; step++) {
        size_t i = (size_t)random_between(&random, 0, PLACES - 1), size = smallest[_i] + i % 4;
        if (blocks[i]) {
            check_and_give_back(&slab, blocks[i], size, (char)i);
            blocks[i] = 0;
        } else {
            blocks[i] = slab_take(&slab, size);
            memset(slab_at(&slab, blocks[i]), (char)i, size);
        }
    }
    ck_assert_uint_le(slab.page_count, smallest[_i] + 3 <= SLAB_SHARED_MAX ? PLACES / 64 : PLACES);
    for (size_t i = 0; i < PLACES; i++) {
        if (blocks[i])
            check_and_give_back(&slab, blocks[i], smallest[_i] + i % 4, (char)i);
        blocks[i] = 0;
    }
    ck_assert_uint_eq(slab.vacant_count, slab.page_count);
    slab_destroy(&slab);
}
END_TEST

void suite_fill(Suite *suite)
{
    suite_add_table(suite_case(suite, "slab"), blocks_keep_their_bytes_and_pages_are_freed,
                    smallest);
}
