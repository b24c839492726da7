#include "cluster/keys.h"

#include <inttypes.h>
#include <poll.h>
#include <stddef.h>

#include "base/mem.h"
#include "sys/clock.h"

#define PAUSE_MS 100

static const struct {
    const char *key;
    size_t offset;
} mark_keys[] = {
    {"slot", offsetof(struct claim_mark, slot)},
    {"before_leap", offsetof(struct claim_mark, before_leap)},
    {"after_leap", offsetof(struct claim_mark, after_leap)},
    {"spent_from", offsetof(struct claim_mark, spent_from)},
    {"spent_until", offsetof(struct claim_mark, spent_until)},
};

void keys_set_number(json_t *object, const char *key, int64_t number)
{
    json_object_set_new(object, key, json_integer(number));
}

/* Takes `name`. */
static struct etcd_pair pair_of(const char *kind, char *name)
{
    struct etcd_pair pair = pair_new(kind, name);

    free(name);
    return pair;
}

/* The zeros make etcd list a job's slots in order. */
struct etcd_pair keys_result(const char *job, int64_t slot_ms)
{
    return pair_of(KEYS_RESULTS, mem_printf("%s/%016" PRId64, job, slot_ms));
}

struct etcd_pair keys_alive(const char *job, const char *token)
{
    return pair_of(KEYS_RUNNING, mem_printf("%s/%s", job, token));
}

int64_t keys_fence(const struct etcd_pair *result)
{
    int64_t fence = json_number_at(result->value, "fence");

    return fence ? fence : result->revision;
}

struct claim_mark keys_read_mark(const json_t *claim)
{
    struct claim_mark mark = {{0}, {0}, {0}, {0}, {0}};

    for (size_t i = 0; i < ARRAY_SIZE(mark_keys); i++)
        ((struct wall *)((char *)&mark + mark_keys[i].offset))->ms =
            json_number_at(claim, mark_keys[i].key);
    return mark;
}

void keys_write_mark(json_t *claim, const struct claim_mark *mark, struct wall now)
{
    for (size_t i = 0; i < ARRAY_SIZE(mark_keys); i++)
        keys_set_number(claim, mark_keys[i].key,
                        ((const struct wall *)((const char *)mark + mark_keys[i].offset))->ms);
    keys_set_number(claim, "changed", wall_latest(now, mark->slot).ms);
}

bool keys_try_again(struct mono deadline)
{
    if (clock_mono().ms >= deadline.ms)
        return false;
    poll(NULL, 0, PAUSE_MS);
    return true;
}

bool keys_update(struct etcd *etcd, struct etcd_pair *pairs, size_t count,
                 bool (*change)(void *context, json_t *value), void *context, struct mono deadline)
{
    for (;;) {
        json_t *value = json_deep_copy(pairs[0].value), *operations = NULL;
        if (change(context, value))
            operations = json_pack("[o]", etcd_put(etcd, &pairs[0], json_incref(value), 0));
        json_decref(value);
        enum etcd_result result = etcd_swap(etcd, pairs, count, operations, NULL);
        if (result == ETCD_DONE)
            return true;
        if (result == ETCD_UNKNOWN && !keys_try_again(deadline))
            return false;
    }
}
