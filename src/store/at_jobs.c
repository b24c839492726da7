#include "store/at_jobs.h"

#include "base/text.h"
#include "job/def.h"
#include "store/sql.h"

/* A script that was imported from atd's spool begins so, and sets the environment itself. */
#define ATD_SCRIPT_START "#!/bin/sh\n# atrun "

static void add_without_environment(struct buf *out, const char *def)
{
    DEF_EACH (item, def) {
        enum field_id id = item_field(item);
        if (id == FIELD_COMMAND && text_starts_with(item_value(item), ATD_SCRIPT_START))
            buf_add(out, (char[]){FIELD_COMMAND, ':', '\0'}, 3);
        else if (id != FIELD_ENV)
            buf_add(out, item, strlen(item) + 1);
    }
    buf_add_char(out, '\0');
}

bool at_jobs_pack(struct buf *out, const char *def, bool is_gone)
{
    if (!def_get(def, FIELD_QUEUE))
        return false;
    if (is_gone) {
        add_without_environment(out, def);
        return true;
    }
    memset(buf_reserve(out, SQL_PAGE_BYTES), 0, SQL_PAGE_BYTES);
    buf_set_len(out, out->len + SQL_PAGE_BYTES);
    buf_add(out, def, def_size(def));
    return true;
}

size_t at_jobs_padding(const char *stored, size_t size)
{
    size_t zeros = 0;

    while (zeros + 1 < size && !stored[zeros])
        zeros++;
    return zeros;
}
