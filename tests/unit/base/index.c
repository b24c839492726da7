/* index.c - the hash index against an array of flags. */
#include "base/index.h"
#include "base/hash.h"
#include "support/random.h"
#include "support/suite.h"

#define ITEMS 200

/* Several items share each hash. */
static uint64_t hash_of(uint32_t item)
{
    return hash_number(0, item / 3);
}

static bool holds(const struct index *index, uint32_t item)
{
    for (uint32_t probe = 0, position; index_next(index, hash_of(item), &probe, &position);) {
        if (position == item)
            return true;
    }
    return false;
}

START_TEST(finds_exactly_what_was_added_and_not_removed)
{
    struct random random = {1};
    struct index index = {0};
    bool present[ITEMS] = {0};

    for (int i = 0; i < 5000; i++) {
        uint32_t item = (uint32_t)random_between(&random, 0, ITEMS - 1);
        ck_assert_int_eq(holds(&index, item), present[item]);
        (present[item] ? index_remove : index_add)(&index, hash_of(item), item);
        present[item] = !present[item];
    }
    index_destroy(&index);
}
END_TEST

void suite_fill(Suite *suite)
{
    tcase_add_test(suite_case(suite, "index"), finds_exactly_what_was_added_and_not_removed);
}
