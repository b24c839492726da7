#include "engine/pipeline/inherit.h"

#include "engine/pipeline/lookup.h"
#include "engine/quota.h"
#include "engine/unsaved.h"
#include "job/variables.h"

char *inherit_read(struct engine *engine, const struct entry *entry, int64_t id)
{
    if (entry && entry->activity) {
        LIST_EACH (change, &entry->activity->changes, struct change, job_link) {
            if (change->row.id == id && change->variables)
                return mem_strdup(change->variables);
        }
    }
    return engine->host->read_variables ? engine->host->read_variables(engine->context, id) : NULL;
}

/* A run by hand for a slot that its leader never had stands in for the step's latest slot. */
static struct pairing slot_that_counts(struct engine *engine, struct step *step,
                                       const struct row *row)
{
    const struct step *leader = pairing_layout(engine, step)->leader;
    struct pairing own = {PAIRING_SLOT, row->last_slot, wall_add(row->last_slot, 1)};

    if (trigger_traits[row->trigger].by_hand && leader && leader->entry &&
        lookup_ended(engine, leader->entry, own.slot, own.until).result == RESULT_NONE)
        return pairing_own(engine, step, own.slot);
    return own;
}

/* The id of the parent's entry that counts, or 0 if that has no values. */
static int64_t giving_entry(struct engine *engine, const struct parent_link *link,
                            struct pairing own)
{
    const struct entry *parent = link->parent->entry;
    struct pairing paired = own.kind == PAIRING_SLOT ? pairing_of(engine, link, own.slot) : own;

    if (paired.kind != PAIRING_SLOT)
        return paired.kind == PAIRING_LATEST ? entry_record(parent)->variables_id : 0;
    struct slot_result found = lookup_ended(engine, parent, paired.slot, paired.until);
    return found.has_variables ? found.id : 0;
}

/* False, with `set` empty, if the parents' values are gone or too large. A user's share counts all
 * that is read, since reading is what costs the daemon time. */
static bool gather(struct engine *engine, struct step *step, const struct row *row,
                   int64_t admins_most, struct variables *set, struct error *err)
{
    const struct parent_links *parents = step_parents(step);
    bool is_admins = step->owner == OWNER_ADMIN, has_slot = false;
    int64_t most = is_admins ? admins_most : share_rules[SHARE_VALUES].most, read = 0;
    struct pairing own = {0};

    for (size_t i = 0; parents && i < parents->count; i++) {
        const struct step *parent = parents->links[i].parent;
        int64_t id = 0;
        if (parent->entry && entry_record(parent->entry)->has_had_variables) {
            if (!has_slot)
                own = slot_that_counts(engine, step, row);
            has_slot = true;
            id = giving_entry(engine, &parents->links[i], own);
        } else if (!parent->entry && pairing_layout(engine, step)->once) {
            id = lookup_spent(engine, parent).id;
        }
        if (!id)
            continue;
        char *text =
            inherit_read(engine, registry_find(&engine->jobs, parent->owner, parent->name), id);
        if (!text) {
            variables_destroy(set);
            return error_set(
                err, "the values of its parent %s are not stored on this host; run that again",
                parent->name);
        }
        variables_merge(set, text, 1);
        read += (int64_t)strlen(text);
        free(text);
        if ((is_admins ? (int64_t)set->bytes : read) > most) {
            variables_destroy(set);
            return error_set(err, "the values from its parents exceed the maximum of %d KiB",
                             (int)(most / KIB));
        }
    }
    return true;
}

bool inherit_variables(struct engine *engine, struct run *run)
{
    struct step *step =
        run->has_inherited || !run->job.after.count ? NULL : graph_find(engine, run->entry);
    struct variables set = {0};
    struct error err;

    if (step) {
        if (!gather(engine, step, &run->row,
                    run->job.cluster ? VARIABLES_CLUSTER_MAX : VARIABLES_MAX, &set, &err) ||
            !variables_agree(&set, &err))
            run->variables_fault = mem_strdup(err.text);
        run_set_variables(run, variables_take_text(&set));
        run->has_inherited = true;
    }
    return !run->variables_fault;
}

void inherit_add_own(struct engine *engine, struct run *run, const char *own)
{
    struct variables set = {0};

    if (!own)
        return;
    /* A run that this daemon has adopted has inherited nothing yet. */
    inherit_variables(engine, run);
    variables_merge(&set, run->variables, 0);
    variables_merge(&set, own, 0);
    run_set_variables(run, variables_take_text(&set));
}

char *inherit_for_entry(struct engine *engine, struct step *step, const struct row *row,
                        struct run *run)
{
    struct variables set = {0};
    struct error ignored;

    if (!row->started.ms && (!step || step->children.count == 0))
        return NULL;
    if (run) {
        inherit_variables(engine, run);
        return mem_strdup(run->variables);
    }
    if (step)
        gather(engine, step, row, VARIABLES_MAX, &set, &ignored);
    return variables_take_text(&set);
}
