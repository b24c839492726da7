#include "fuzz/target.h"

#include <stdio.h>
#include <string.h>

#include "base/hash.h"
#include "base/mem.h"

const struct target targets[] = {
    {"crontab", check_crontab},
    {"dates", check_dates},
    {"duration", check_duration},
    {"event", check_event},
    {"expression", check_expression},
    {"post", check_post},
    {"resp", check_resp},
    {"runfile", check_runfile},
    {"timespec", check_timespec},
    {"unitfile", check_unitfile},
    {"variables", check_variables},
    {"yaml", check_yaml},
    {0},
};

void target_run(const struct target *target, struct zones *zones, const void *data, size_t size)
{
    char *exact = memcpy(mem_resize(NULL, size, 1), data, size), *text = mem_copy(data, size);

    target->check(&(struct sample){exact, size, text, zones});
    free(text);
    free(exact);
}

const struct zone *sample_zone(const struct sample *sample)
{
    static const char *const names[] = {
        "UTC",          "Europe/Berlin",    "Australia/Lord_Howe", "America/Santiago",
        "Pacific/Apia", "Antarctica/Troll", "Africa/Monrovia"};
    const char *name = names[hash_text(0, sample->text) % ARRAY_SIZE(names)];
    struct error err;
    const struct zone *zone = zones_get(sample->zones, name, &err);

    REQUIRE_ABOUT(zone, err.text);
    return zone;
}

bool same_bytes(const struct buf *a, const struct buf *b)
{
    return a->len == b->len && memcmp(buf_str(a), buf_str(b), a->len) == 0;
}

void target_fail(const char *file, int line, const char *condition, const char *detail)
{
    fprintf(stderr, "%s:%d: does not hold: %s\n%s\n", file, line, condition, detail);
    abort();
}
