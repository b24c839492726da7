/* simulation.c - the pace of the seeded simulation, with all its checks, by CPU time. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "unit/engine/simulation.h"

#define SEEDS 300

int main(void)
{
    struct simulation_options options = {.events = 150, .calm_ms = 30 * MINUTE_MS};
    struct zones *zones = zones_new();
    struct simulation_result result;
    int64_t firings = 0, starts = 0;

    for (; options.seed < SEEDS; options.seed++) {
        simulation_run(&options, zones, &result);
        if (result.broken.text[0]) {
            fprintf(stderr, "seed %" PRIu64 " broke %s\n", options.seed, result.broken.text);
            return EXIT_FAILURE;
        }
        firings += result.firings;
        starts += result.starts;
    }
    double seconds = (double)clock() / CLOCKS_PER_SEC;
    printf("{\"firings\": %" PRId64 ", \"starts\": %" PRId64 ", \"cpu_seconds\": %.2f, "
           "\"firings_per_second\": %.0f, \"starts_per_second\": %.0f}\n",
           firings, starts, seconds, (double)firings / seconds, (double)starts / seconds);
    zones_free(zones);
    return EXIT_SUCCESS;
}
