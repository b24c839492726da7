/* seeds.c - the simulation, for the first $SIMULATION_SEEDS seeds. */
#include <inttypes.h>

#include "base/buf.h"
#include "base/mem.h"
#include "unit/engine/cases.h"
#include "unit/engine/simulation.h"

#define QUICK_SEEDS 60

START_TEST(no_promise_is_broken)
{
    const char *wanted = getenv("SIMULATION_SEEDS");
    uint64_t seeds = wanted ? strtoull(wanted, NULL, 10) : QUICK_SEEDS;
    struct simulation_options options = {.events = 150, .calm_ms = 3 * MINUTE_MS};
    struct zones *zones = zones_new();
    struct simulation_result result;
    struct buf broken = {0};
    int64_t starts = 0;

    for (; options.seed < seeds && broken.len < 1500; options.seed++) {
        simulation_run(&options, zones, &result);
        if (result.broken.text[0])
            buf_printf(&broken, "\nseed %" PRIu64 " broke %s", options.seed, result.broken.text);
        starts += result.starts;
    }
    ck_assert_msg(broken.len == 0, "%s", broken.data);
    ck_assert_int_gt(starts, (int64_t)seeds * 100);
    zones_free(zones);
}
END_TEST

static TCase *seeded_case(Suite *suite, const char *name)
{
    TCase *tcase = suite_case(suite, name);

    if (getenv("SIMULATION_SEEDS"))
        tcase_set_timeout(tcase, 0);
    return tcase;
}

void suite_fill(Suite *suite)
{
    tcase_add_test(seeded_case(suite, "simulation"), no_promise_is_broken);
    graphs_add(seeded_case(suite, "graphs"));
}
