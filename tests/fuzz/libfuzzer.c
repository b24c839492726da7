/* The entry that libFuzzer calls. $FUZZ_TARGET names the target. */
#include <stdlib.h>
#include <string.h>

#include "fuzz/target.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static const struct target *chosen_target(void)
{
    const char *name = getenv("FUZZ_TARGET");
    const struct target *target = targets;

    REQUIRE_ABOUT(name, "set FUZZ_TARGET");
    while (target->name && strcmp(target->name, name) != 0)
        target++;
    REQUIRE_ABOUT(target->name, "FUZZ_TARGET names no target");
    return target;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    /* libFuzzer passes no context, and reading a zone takes longer than a thousand samples. */
    static const struct target *target;
    static struct zones *zones;

    if (!target) {
        target = chosen_target();
        zones = zones_new();
    }
    target_run(target, zones, data, size);
    return 0;
}
