#include "engine/pipeline/former.h"

#include <inttypes.h>

#include "engine/unsaved.h"

#define KEPT_MS (7 * DAY_MS)

/* Only so many links of a step outlast its next edit, or the daemon. */
#define LINKS_MAX 64

#define FORMERS_EACH(former, step)                                                                 \
    LIST_EACH (former, &(step)->former_parents, struct former_link, child_link)

static void add(struct step *parent, struct step *child, struct wall cursor, struct wall edited_at)
{
    struct former_link *former = mem_zalloc(sizeof(*former));

    *former = (struct former_link){
        .link = {.parent = parent, .child = child}, .cursor = cursor, .edited_at = edited_at};
    parent->references++;
    child->references++;
    list_append(&parent->former_children, &former->link.link);
    list_append(&child->former_parents, &former->child_link);
}

static void discard(struct engine *engine, struct former_link *former)
{
    list_remove(&former->link.child->former_parents, &former->child_link);
    graph_unlink(engine, &former->link, &former->link.parent->former_children);
    graph_release(engine, former->link.child);
    free(former);
}

/* The oldest links go. The step must have another reference than theirs. */
static void trim(struct engine *engine, struct step *step, size_t count)
{
    FORMERS_EACH (former, step) {
        if (step->former_parents.count <= count)
            break;
        discard(engine, former);
    }
}

/* The record has a line for each link: the two instants, and the parent's name. */
static void save(struct engine *engine, const struct step *step)
{
    struct record *record = &step->entry->activity->record;
    size_t left = step->former_parents.count;
    struct buf text = {0};

    FORMERS_EACH (former, step) {
        if (left-- <= LINKS_MAX)
            buf_printf(&text, "%" PRId64 " %" PRId64 " %s\n", former->cursor.ms,
                       former->edited_at.ms, former->link.parent->name);
    }
    free(record->former_parents);
    record->former_parents = text.len > 0 ? buf_take(&text) : NULL;
    unsaved_job(engine, step->entry);
}

void former_restore(struct engine *engine, struct entry *entry)
{
    const char *line = entry_record(entry)->former_parents;

    if (!line || !entry->activity->parents)
        return;
    for (const char *end; (end = strchr(line, '\n')); line = end + 1) {
        char *rest, name[JOB_NAME_MAX + 1];
        struct wall cursor = {strtoll(line, &rest, 10)};
        struct wall edited_at = {strtoll(rest, &rest, 10)};
        if (end - rest < 2 || end - rest > JOB_NAME_MAX + 1 ||
            edited_at.ms < engine_now(engine).ms - KEPT_MS)
            continue;
        *(char *)mempcpy(name, rest + 1, (size_t)(end - rest - 1)) = '\0';
        struct step *parent = graph_take(engine, entry->owner, name);
        add(parent, entry->activity->parents->step, cursor, edited_at);
        graph_release(engine, parent);
    }
}

static bool has_names(const struct parent_links *parents, const char *name)
{
    for (size_t i = 0; i < parents->count; i++, name = values_next(name)) {
        if (!name || strcmp(name, parents->links[i].parent->name) != 0)
            return false;
    }
    return !name;
}

void former_keep(struct engine *engine, struct entry *entry, const char *def)
{
    const struct parent_links *parents = entry->activity ? entry->activity->parents : NULL;
    const char *first_name = def_get(def, FIELD_AFTER);

    if (!parents || has_names(parents, first_name))
        return;
    for (size_t i = 0; i < parents->count; i++)
        add(parents->links[i].parent, parents->step, entry->cursor, engine_now(engine));
    trim(engine, parents->step, first_name ? MAX(parents->count, LINKS_MAX) : 0);
    save(engine, parents->step);
}

static void bypass(const struct parent_links *above, struct step *child, struct wall cursor,
                   struct wall edited_at)
{
    size_t room = LINKS_MAX / 2;

    if (child == above->step)
        return;
    for (size_t i = 0; i < above->count && room > 0; i++, room--)
        add(above->links[i].parent, child, cursor, edited_at);
    FORMERS_EACH (former, above->step) {
        if (room-- == 0)
            break;
        add(former->link.parent, child, cursor, edited_at);
    }
}

/* Each list is only added to while it is walked, and trimmed afterwards. */
void former_bypass(struct engine *engine, const struct entry *entry)
{
    const struct parent_links *parents = entry->activity ? entry->activity->parents : NULL;
    struct step **children = NULL;
    size_t count = 0;

    if (!parents)
        return;
    size_t left = parents->step->former_children.count;
    LIST_EACH (former, &parents->step->former_children, struct former_link, link.link) {
        if (left-- == 0)
            break;
        bypass(parents, former->link.child, former->cursor, former->edited_at);
        *ARRAY_PUSH(children, count) = former->link.child;
    }
    LIST_EACH (link, &parents->step->children, struct parent_link, link) {
        bypass(parents, link->child, link->child->entry->cursor, engine_now(engine));
        *ARRAY_PUSH(children, count) = link->child;
    }
    for (size_t i = 0; i < count; i++) {
        trim(engine, children[i], LINKS_MAX);
        save(engine, children[i]);
    }
    free(children);
}

bool former_expire(struct engine *engine, struct former_link *former, struct wall instant)
{
    struct step *child = former->link.child;

    if (instant.ms - former->edited_at.ms <= KEPT_MS)
        return false;
    discard(engine, former);
    save(engine, child);
    return true;
}

void former_drop(struct engine *engine, struct entry *entry)
{
    if (!entry->activity || !entry->activity->parents)
        return;
    trim(engine, entry->activity->parents->step, 0);
    free(entry->activity->record.former_parents);
    entry->activity->record.former_parents = NULL;
}
