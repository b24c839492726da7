#include "daemon/common/notices.h"

void notices_destroy(struct notices *notices)
{
    for (enum notice_kind kind = 0; kind < NOTICE_KINDS; kind++)
        free(notices->texts[kind]);
}

void notices_set(struct notices *notices, enum notice_kind kind, const char *text)
{
    char *old = notices->texts[kind];

    if (old && text ? strcmp(old, text) == 0 : old == text)
        return;
    notices->texts[kind] = mem_strdup(text);
    free(old);
    events_raise_bare(notices->events, EVENT_STATUS);
}
