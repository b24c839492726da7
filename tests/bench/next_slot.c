/* What parsing an expression and asking about its slots costs: one JSON object a line. */
#include <stdio.h>
#include <time.h>

#include "base/mem.h"
#include "schedule/schedule.h"

#define START_MS INT64_C(1798761600000) /* 2027 */
#define BATCHES 5

static const struct {
    const char *kind, *expression;
} cases[] = {
    {"typical", "*/5 * * * *"},  {"typical", "30 2 * * *"},    {"typical", "0 9 * * mon-fri"},
    {"typical", "* * * * * *"},  {"worst", "0 0 30 2 *"},      {"worst", "0 0 * 2 1#5"},
    {"worst", "0 0 */20 * 1#2"}, {"worst", "* 2 25-31 3 */7"},
};

typedef void operation(struct schedule *schedule, const char *expression, struct wall after);

static void parse(struct schedule *schedule, const char *expression, struct wall after)
{
    struct error err;

    schedule_init(schedule, schedule->zone);
    if (!schedule_add(schedule, expression, (uint64_t)after.ms, &err))
        abort();
}

static void find_next(struct schedule *schedule, const char *expression, struct wall after)
{
    (void)expression;
    schedule_next(schedule, after, &after);
}

static void count_century(struct schedule *schedule, const char *expression, struct wall after)
{
    (void)expression;
    schedule_count(schedule, after, wall_add(after, 36525 * DAY_MS));
}

static int64_t cpu_ns(void)
{
    struct timespec now;

    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * INT64_C(1000000000) + now.tv_nsec;
}

/* The best batch's mean, so the zone's years are already loaded. */
static long long measure(operation *run, int rounds, struct schedule *schedule, const char *text)
{
    int64_t best = INT64_MAX;

    for (int batch = 0; batch < BATCHES; batch++) {
        int64_t start = cpu_ns();
        for (int i = 0; i < rounds; i++)
            run(schedule, text, (struct wall){START_MS + i * 263 * MINUTE_MS});
        int64_t spent = cpu_ns() - start;
        best = MIN(best, spent);
    }
    return best / rounds;
}

int main(void)
{
    struct zones *zones = zones_new();
    struct error err;
    int64_t start = cpu_ns();
    struct schedule schedule = {.zone = zones_get(zones, "Europe/Berlin", &err)};

    if (!schedule.zone) {
        fprintf(stderr, "%s\n", err.text);
        return EXIT_FAILURE;
    }
    zone_offset(schedule.zone, (struct wall){START_MS});
    long long load_ns = cpu_ns() - start;
    zone_offset(schedule.zone, (struct wall){2 * START_MS});
    printf("{\"kind\": \"zone\", \"load_ns\": %lld, \"far_year_ns\": %lld}\n", load_ns,
           cpu_ns() - start - load_ns);
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        const char *text = cases[i].expression;
        long long parse_ns = measure(parse, 2000, &schedule, text);
        long long next_ns = measure(find_next, 2000, &schedule, text);
        printf("{\"kind\": \"%s\", \"expression\": \"%s\", \"parse_ns\": %lld, \"next_ns\": %lld, "
               "\"count_century_ns\": %lld}\n",
               cases[i].kind, text, parse_ns, next_ns, measure(count_century, 2, &schedule, text));
    }
    zones_free(zones);
    return EXIT_SUCCESS;
}
