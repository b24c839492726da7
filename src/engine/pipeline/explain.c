#include "engine/pipeline/explain.h"

#include "engine/pipeline/lookup.h"
#include "engine/pipeline/waits.h"

#define BLOCKED_SHOWN 20
#define LINKS_FOLLOWED 200

struct blocked_step {
    struct step *step;
    struct wall slot;
};

static bool needs_success(struct engine *engine, const struct step *step)
{
    struct own_view own;

    own_view_init(&own, engine, step->entry);
    bool needs = own.view.job.enabled && own.view.job.run_if == RUN_IF_SUCCESS;
    own_view_destroy(&own);
    return needs;
}

/* Is a slot of the child paired with the parent's? If so, `*slot` becomes the child's. */
static bool blocks(struct engine *engine, const struct parent_link *link, struct wall *slot)
{
    if (!needs_success(engine, link->child))
        return false;
    const struct step_layout *layout = &link->child->layout;
    bool is_only_parent = step_parents(link->child)->count == 1;
    /* The layout of a large pipeline is not worked out in one go for the sake of a list. */
    for (int i = 0; i < LINKS_FOLLOWED && !pairing_advance(engine, link->child); i++)
        continue;
    if (layout->edition != engine->pipelines.edition)
        return is_only_parent;
    return (layout->follows && (is_only_parent || !layout->leader)) ||
           pairing_child_slot(engine, link, *slot, (struct wall){INT64_MAX}, slot);
}

static bool is_listed(const struct blocked_step *list, size_t count, const struct step *step)
{
    while (count > 0 && list[count - 1].step != step)
        count--;
    return count > 0;
}

void explain_blocked(struct buf *out, struct engine *engine, const struct entry *entry,
                     const struct row *row)
{
    struct blocked_step list[BLOCKED_SHOWN + 1] = {{graph_find(engine, entry), row->last_slot}};
    size_t count = list[0].step ? 1 : 0, links = 0;

    for (size_t i = 0; i < count; i++) {
        LIST_EACH (link, &list[i].step->children, struct parent_link, link) {
            struct wall slot = list[i].slot;
            bool is_blocked = !is_listed(list, count, link->child) && blocks(engine, link, &slot);
            if (++links > LINKS_FOLLOWED || (is_blocked && count == ARRAY_SIZE(list))) {
                buf_add_str(out, count > 1 ? " and more" : "");
                return;
            }
            if (!is_blocked)
                continue;
            buf_printf(out, "%s%s", count > 1 ? ", " : "", link->child->name);
            list[count++] = (struct blocked_step){link->child, slot};
        }
    }
}

const struct parent_link *explain_awaited(const struct run *run)
{
    const struct step_run *state = run->step_run;
    const struct parent_links *parents = step_parents(state->step);

    return parents && state->edition == engine_of(run->entry)->pipelines.edition
               ? &parents->links[state->at]
               : NULL;
}

void explain_parent(struct buf *out, struct engine *engine, const struct parent_link *link)
{
    const struct step_layout *layout = pairing_layout(engine, link->child);
    const char *name = link->parent->name;

    pairing_layout(engine, link->parent);
    enum result spent =
        link->parent->entry ? RESULT_NONE : lookup_parent(engine, link, (struct pairing){0}).result;
    if (spent == RESULT_OK) {
        buf_printf(out, "%s has succeeded.", name);
    } else if (!result_is_open(spent)) {
        buf_printf(out, "%s did not succeed, and is gone. To do without it: aectl run %s", name,
                   link->child->name);
    } else if (!link->parent->entry) {
        buf_printf(out, "It waits for %s, but there is no such job. Add it, or correct `after`.",
                   name);
    } else if (link->parent == layout->leader && link->parent->layout.idle) {
        buf_printf(out,
                   "It gets no slots, because %s or a step before it is disabled or absent. See: "
                   "aectl why %s",
                   name, name);
    } else if (link->parent == layout->leader) {
        buf_printf(out, "It has a slot for each slot of %s. See: aectl why %s", name, name);
    } else if (layout->once && link->parent->layout.once) {
        buf_printf(out, "It follows the run of %s. See: aectl why %s", name, name);
    } else if (link->parent->layout.scheduled) {
        buf_printf(out, "Each slot also needs the %s slot of %s. See: aectl why %s",
                   layout->follows ? "nearest" : "latest", name, name);
    } else if (lookup_parent(engine, link, (struct pairing){.kind = PAIRING_LATEST}).result ==
               RESULT_OK) {
        buf_printf(out, "%s has succeeded since it last ran.", name);
    } else {
        buf_printf(out, "It waits for %s to succeed. See: aectl why %s", name, name);
    }
}
