/* upkeep.h - the follower's chores: checking that etcd takes writes, compaction, and the removal of
 * the keys of jobs that are long gone. */
#pragma once

#include "cluster/keys.h"

/* Zeroed, everything is due. */
struct upkeep {
    struct error write_failure, compact_failure; /* empty if there is none */

    struct mono next_check, next_compaction, next_tidy;
    int64_t revision_to_compact; /* at the next compaction */
    int64_t revision_compacted;  /* or tried, at the last one */
};

/* Do what is due. `revision` is etcd's present one. */
void upkeep_work(struct upkeep *upkeep, struct etcd *etcd, int64_t revision);
