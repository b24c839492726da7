/* notices.h - standing problems of the daemon as a whole. The part that finds one posts it here,
 * and takes it down again; `aectl status` and `aectl health` list whatever is posted. */
#pragma once

#include "daemon/common/events.h"

enum notice_kind {
    NOTICE_DISK_STALLED,
    NOTICE_CLUSTER,
    NOTICE_COMPACTION,
    NOTICE_WATCHER,
    NOTICE_TEXTFILE,
    NOTICE_SET_ASIDE,
    NOTICE_JOURNAL,
    NOTICE_REUSED_UID,
    NOTICE_KINDS,
};

struct notices {
    const struct events *events;
    char *texts[NOTICE_KINDS]; /* a sentence with no full stop, or NULL */
};

void notices_destroy(struct notices *notices);

/* NULL takes the notice down. A change raises EVENT_STATUS. */
void notices_set(struct notices *notices, enum notice_kind kind, const char *text);
