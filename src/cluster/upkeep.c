#include "cluster/upkeep.h"

#include <string.h>

#include "base/mem.h"
#include "sys/clock.h"

#define CHECK_MS (5 * SECOND_MS)
#define TIDY_MS HOUR_MS

struct tidying {
    struct etcd *etcd;
    struct wall trusted_now;
};

/* etcd goes on answering reads when it has raised an alarm, or when the user may only read. Its
 * list of alarms can be closed to all but root. So the check is a write on a condition that is
 * never true: etcd refuses it as it would a claim, and otherwise stores nothing. */
static void check_writes(struct upkeep *upkeep, struct etcd *etcd)
{
    struct etcd_pair pair = pair_new(KEYS_CLAIMS, "");

    pair.revision = -1;
    json_t *operations = json_pack("[o]", etcd_put(etcd, &pair, json_object(), 0));
    bool ok = etcd_swap(etcd, &pair, 1, operations, NULL) != ETCD_UNKNOWN;
    const char *failure = ok ? "" : etcd->gateway.failure.text;
    error_format(&upkeep->write_failure, 0, "%s%s", failure,
                 strstr(failure, "database space exceeded")
                     ? "; etcd has the alarm NOSPACE: compact and defragment it, and then run "
                       "\"etcdctl alarm disarm\""
                     : "");
    pair_destroy(&pair);
}

/* Another host may have compacted first, and a restore may have taken the revision back. */
static void request_compaction(struct upkeep *upkeep, struct etcd *etcd)
{
    json_t *reply =
        etcd_call(etcd, "/v3/kv/compaction",
                  json_pack("{so}", "revision", json_digits(upkeep->revision_compacted)));
    const char *failure = etcd->gateway.failure.text;
    bool ok = reply || strstr(failure, "has been compacted") || strstr(failure, "future revision");

    error_format(&upkeep->compact_failure, 0, "%s", ok ? "" : failure);
    json_decref(reply);
}

/* etcd keeps every old value until it is told otherwise. The first compaction is to revision 1,
 * which discards nothing but shows at once whether the user may compact. */
static void compact(struct upkeep *upkeep, struct etcd *etcd, int64_t revision)
{
    int64_t every_ms = json_number_at(etcd->settings, "compact");

    if (every_ms == 0 || clock_mono().ms < upkeep->next_compaction.ms)
        return;
    upkeep->revision_compacted = MAX(upkeep->revision_to_compact, 1);
    upkeep->revision_to_compact = revision;
    upkeep->next_compaction.ms = clock_mono().ms + every_ms;
    request_compaction(upkeep, etcd);
}

static void remove_if_old(void *context, const struct etcd_pair *claim)
{
    const struct tidying *tidying = context;
    struct etcd *etcd = tidying->etcd;
    const char *name = pair_name(claim, KEYS_CLAIMS);

    if (!name || tidying->trusted_now.ms - json_number_at(claim->value, "changed") < MARK_KEPT_MS)
        return;
    struct etcd_pair same = pair_new(KEYS_CLAIMS, name), record = pair_new(KEYS_RECORDS, name);
    struct etcd_pair results = pair_new(KEYS_RESULTS, name);
    same.revision = claim->revision;
    etcd_swap(etcd, &same, 1,
              json_pack("[ooo]", etcd_delete(etcd, &same), etcd_delete(etcd, &record),
                        etcd_delete_under(etcd, &results)),
              NULL);
    pair_destroy(&results);
    pair_destroy(&same);
    pair_destroy(&record);
}

static void tidy(struct upkeep *upkeep, struct etcd *etcd)
{
    int64_t offset_ms;

    if (clock_mono().ms < upkeep->next_tidy.ms || !gateway_clock_offset(&etcd->gateway, &offset_ms))
        return;
    upkeep->next_tidy.ms = clock_mono().ms + TIDY_MS;
    /* Both clocks have to say that a key is old. */
    etcd_each(etcd, KEYS_CLAIMS, remove_if_old,
              &(struct tidying){etcd, wall_add(clock_wall(), MIN(offset_ms, 0))});
}

void upkeep_work(struct upkeep *upkeep, struct etcd *etcd, int64_t revision)
{
    if (clock_mono().ms >= upkeep->next_check.ms) {
        check_writes(upkeep, etcd);
        if (*upkeep->compact_failure.text)
            request_compaction(upkeep, etcd);
        upkeep->next_check.ms = clock_mono().ms + CHECK_MS;
    }
    compact(upkeep, etcd, revision);
    tidy(upkeep, etcd);
}
