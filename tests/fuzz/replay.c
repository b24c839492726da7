/* Each target on its seeds and on every prefix of them, with the ordinary compiler. */
#include <glob.h>

#include "base/mem.h"
#include "fuzz/target.h"
#include "support/suite.h"
#include "sys/file.h"

START_TEST(properties_hold_for_the_seeds)
{
    const struct target *target = &targets[_i];
    char *pattern = mem_printf("%s/tests/fuzz/seeds/%s/*", getenv("AECRON_SOURCE"), target->name);
    struct zones *zones = zones_new();
    glob_t seeds;

    ck_assert_msg(glob(pattern, 0, NULL, &seeds) == 0, "nothing matches %s", pattern);
    for (size_t i = 0; i < seeds.gl_pathc; i++) {
        struct buf seed = {0};
        struct error err;
        ck_assert_msg(file_read(seeds.gl_pathv[i], MIB, &seed, &err), "%s", err.text);
        for (size_t size = 0; size <= seed.len; size++)
            target_run(target, zones, buf_str(&seed), size);
        buf_destroy(&seed);
    }
    globfree(&seeds);
    zones_free(zones);
    free(pattern);
}
END_TEST

void suite_fill(Suite *suite)
{
    int count = 0;

    while (targets[count].name)
        count++;
    tcase_add_loop_test(suite_case(suite, "seeds"), properties_hold_for_the_seeds, 0, count);
}
