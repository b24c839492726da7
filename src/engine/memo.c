#include "engine/memo.h"

/* Point the job's texts and lists into another copy of its definition. */
static void repoint(struct job *job, const char *def)
{
    enum field_id previous = FIELD_NONE;

    DEF_EACH (item, def) {
        const struct field *field = &fields[item_field(item)];
        void *member = (char *)job + field->offset;
        if (field->flags & FIELD_LIST) {
            if (item_field(item) != previous)
                ((struct values *)member)->first = item;
        } else if ((field->type == TYPE_TEXT || field->type == TYPE_INSTANT) && *item_value(item)) {
            *(const char **)member = item_value(item);
        }
        previous = item_field(item);
    }
}

void memo_unpack(struct memo *memo, uint32_t job_id, struct job *job, const char *def, size_t size)
{
    struct memo_place *place = &memo->places[job_id % MEMO_PLACES];

    if (size == place->size && memcmp(def, place->def, size) == 0) {
        *job = place->job;
        repoint(job, def);
        return;
    }
    job_unpack(job, def);
    if (size <= sizeof(place->def)) {
        place->size = size;
        place->job = *job;
        memcpy(place->def, def, size);
    }
}
