#include "engine/pipeline/rerun.h"

#include "engine/pipeline/lookup.h"
#include "engine/quota.h"
#include "engine/runs.h"
#include "engine/unsaved.h"
#include "job/variables.h"

/* The search for a step's latest trouble gives up after this many that have been mended. */
#define MENDED_MAX 100

/* How many of the steps that share a child's own slots are searched for trouble. */
#define FOLLOWERS_MAX 32

#define GOING_MAX 10000

bool rerun_check_slot(struct engine *engine, struct entry *entry, struct wall slot,
                      struct error *err)
{
    struct step *step = graph_find(engine, entry);
    struct wall next = {0};

    if (!step || !step_is_linked(step))
        return true;
    struct pairing own = pairing_own(engine, step, slot);
    if (own.kind == PAIRING_LATEST || (own.kind == PAIRING_SLOT && own.slot.ms == slot.ms) ||
        lookup_result(engine, entry, slot, wall_add(slot, 1)).slot.ms == slot.ms)
        return true;
    const char *def = engine_def(engine, step->layout.source->entry);
    const struct zone *zone = engine_zone(engine, def_get(def, FIELD_TIMEZONE));
    bool has_before = own.kind == PAIRING_SLOT;
    bool has_next = pairing_next_slot(engine, step, slot, &next);
    return error_set(err, "%s has no slot at %s%s%s%s%s", entry_name(entry),
                     zone_rfc3339(zone, slot).text, has_before ? "; the one before is " : "",
                     has_before ? zone_rfc3339(zone, own.slot).text : "",
                     has_next ? "; the next is " : "",
                     has_next ? zone_rfc3339(zone, next).text : "");
}

bool rerun_check_values(struct engine *engine, struct entry *entry, struct wall slot,
                        const char *env, struct error *err)
{
    const struct step *step = graph_find(engine, entry);
    const struct parent_links *parents = step ? step_parents(step) : NULL;
    struct job job;

    for (const char *pair = def_get(env, FIELD_ENV); pair; pair = values_next(pair)) {
        if (strncmp(pair, VARIABLES_PREFIX, strlen(VARIABLES_PREFIX)) == 0)
            return true;
    }
    job_unpack(&job, engine_def(engine, entry));
    for (size_t i = 0; parents && job.run_if == RUN_IF_SUCCESS && i < parents->count; i++) {
        const struct entry *parent = parents->links[i].parent->entry;
        if (!parent || !entry_record(parent)->has_had_variables)
            continue;
        struct pairing paired = pairing_of(engine, &parents->links[i], slot);
        if (paired.kind == PAIRING_SLOT &&
            lookup_ended(engine, parent, paired.slot, paired.until).result != RESULT_OK)
            return error_set(err,
                             "%s would run without the values of its parent %s, which has no "
                             "success for that slot; run that first, use backfill, or give the "
                             "values with --env " VARIABLES_PREFIX "NAME=VALUE",
                             entry_name(entry), entry_name(parent));
    }
    return true;
}

static int64_t keep_env(struct engine *engine, const struct entry *entry,
                        const struct run_options *options)
{
    struct saved_replay saved = {.id = engine->marks.next_row_id++,
                                 .owner = entry->owner,
                                 .job_id = entry->id,
                                 .caller = options->caller,
                                 .name = entry_name(entry),
                                 .env = options->env};

    quota_spend_definition(engine, entry->owner, options->env);
    return replays_add(engine, &saved)->saved.id;
}

static int64_t run_now(struct engine *engine, struct entry *entry, bool only,
                       const struct plan_request *request)
{
    struct row row = unsaved_new_row(engine, entry, TRIGGER_MANUAL, engine_now(engine));

    row.asked = only ? ASKED_ONLY : ASKED_PLAIN;
    row.caller = request->caller;
    row.replay = request->replay;
    if (request->on_run)
        request->on_run(request->context, entry, &row);
    runs_begin(engine, entry, engine_def(engine, entry), row);
    runs_settle(engine);
    return row.id;
}

int64_t rerun_one(struct engine *engine, struct entry *entry, const struct run_options *options,
                  struct plan_request request)
{
    struct plan plan;

    request.trigger = TRIGGER_MANUAL;
    request.caller = options->caller;
    request.replay = options->env ? keep_env(engine, entry, options) : 0;
    if (!options->slot.ms)
        return run_now(engine, entry, options->only, &request);
    plan_init(&plan, engine, entry);
    plan_add(&plan, (struct plan_key){plan.named, options->slot})->skips_parents = true;
    if (!options->only)
        plan_add_descendants(&plan);
    int64_t first_id = engine->marks.next_row_id;
    plan_start(&plan, &request);
    plan_destroy(&plan);
    return first_id;
}

/* Each step of a pipeline once, with a slot of it. */
struct surveyed {
    struct plan_key key;
    UT_hash_handle hh;
};

static void reach(struct surveyed **steps, struct plan_key key)
{
    struct surveyed *found;

    HASH_FIND_PTR(*steps, &key.step, found);
    if (found || !key.step->entry)
        return;
    found = mem_zalloc(sizeof(*found));
    found->key = key;
    HASH_ADD_PTR(*steps, key.step, found);
}

/* The steps that links connect to `origin`, with the slots that go with its own. If it has none,
 * neither have they. The caller releases the table. */
static struct surveyed *survey(struct engine *engine, struct plan_key origin)
{
    struct surveyed *steps = NULL;

    reach(&steps, origin);
    for (struct surveyed *at = steps; at; at = at->hh.next) {
        const struct parent_links *parents = step_parents(at->key.step);
        struct wall slot = at->key.slot;
        quota_spend_slot(engine, at->key.step->entry);
        for (size_t i = 0; parents && i < parents->count; i++) {
            struct plan_key key = {.step = parents->links[i].parent};
            if (!slot.ms || plan_parent_of(engine, &parents->links[i], slot, &key))
                reach(&steps, key);
        }
        LIST_EACH (link, &at->key.step->children, struct parent_link, link) {
            struct plan_key key = {.step = link->child};
            if (!slot.ms || plan_child_of(engine, link, slot, engine_now(engine), &key))
                reach(&steps, key);
        }
    }
    return steps;
}

/* Has the step nothing to do in a slot, and with it all that follows it alone? */
static bool is_needless(struct engine *engine, const struct step *step, enum result result)
{
    struct job job;

    job_unpack(&job, engine_def(engine, step->entry));
    return !job.enabled || (result == RESULT_SKIPPED && job.run_if == RUN_IF_FAILURE);
}

/* Find the step's latest slot between `*latest` and `slot` that is still in trouble. */
static bool find_trouble(struct engine *engine, struct step *step, struct wall slot,
                         struct wall *latest)
{
    for (int mended = 0; mended < MENDED_MAX; mended++) {
        struct wall before = slot;
        if (!plan_previous_slot(engine, step->entry, before, true, &slot))
            return false;
        /* Of an entry for several slots, the later ones have been looked at. */
        if (slot.ms >= before.ms)
            slot = pairing_own(engine, step, wall_add(before, -1)).slot;
        if (slot.ms <= latest->ms)
            return false;
        struct slot_result had = plan_result(engine, (struct plan_key){step, slot});
        if (plan_needs_rerun(&had)) {
            *latest = slot;
            return true;
        }
    }
    return false;
}

/* A child with a schedule of its own and the steps that it leads, if it has several slots for this
 * one of its parent's. `*span` then covers those slots. The caller releases the table. */
static struct surveyed *survey_own_slots(struct engine *engine, const struct parent_link *link,
                                         struct wall slot, struct pairing *span)
{
    struct surveyed *steps = NULL;
    struct wall first, second;

    if (pairing_layout(engine, link->child)->follows)
        return NULL;
    *span = pairing_own(engine, link->parent, slot);
    if (span->kind != PAIRING_SLOT ||
        !pairing_next_slot(engine, link->child, wall_add(span->slot, -1), &first) ||
        !pairing_next_slot(engine, link->child, first, &second) || second.ms >= span->until.ms)
        return NULL;
    reach(&steps, (struct plan_key){.step = link->child});
    for (struct surveyed *at = steps; at; at = at->hh.next) {
        LIST_EACH (below, &at->key.step->children, struct parent_link, link) {
            if (HASH_COUNT(steps) == FOLLOWERS_MAX)
                return steps;
            if (pairing_layout(engine, below->child)->leader == at->key.step)
                reach(&steps, (struct plan_key){.step = below->child});
        }
    }
    return steps;
}

/* Add the step's slots in the span that are in trouble, oldest first. */
static void add_bad_slots(struct plan *plan, struct step *step, struct pairing span)
{
    struct wall *slots = NULL, slot = wall_add(span.slot, -1);
    size_t count = 0;

    while (plan->own_slots_left > 0 && find_trouble(plan->engine, step, span.until, &slot)) {
        plan->own_slots_left--;
        *ARRAY_PUSH(slots, count) = span.until = slot;
        slot = wall_add(span.slot, -1);
    }
    while (count > 0)
        plan_add_last(plan, (struct plan_key){step, slots[--count]});
    free(slots);
}

/* Where find_own_trouble() is to add what it finds. */
struct mending {
    struct plan *plan;                  /* NULL to add nothing */
    const struct plan_request *request; /* NULL if any step may run */
};

static bool is_to_mend(struct mending mending, const struct step *step)
{
    return mending.plan && !plan_has_named_slot(mending.plan, step) &&
           (!mending.request || plan_request_allows(mending.request, step));
}

static struct wall find_own_trouble(struct engine *engine, const struct parent_link *link,
                                    struct wall slot, struct mending mending)
{
    struct pairing span;
    struct surveyed *steps = survey_own_slots(engine, link, slot, &span);
    struct wall latest = {0};

    for (struct surveyed *at = steps; at; at = at->hh.next) {
        struct wall found = wall_add(span.slot, -1);
        if (is_needless(engine, at->key.step, RESULT_NONE) ||
            !find_trouble(engine, at->key.step, span.until, &found))
            continue;
        latest = wall_latest(latest, found);
        if (is_to_mend(mending, at->key.step))
            add_bad_slots(mending.plan, at->key.step, span);
    }
    HASH_RELEASE_ALL(steps, free);
    return latest;
}

struct wall rerun_find_own_trouble(struct engine *engine, const struct parent_link *link,
                                   struct wall slot)
{
    return find_own_trouble(engine, link, slot, (struct mending){0});
}

/* A step with no entry is no stop, since its success may have left the history. It may also have
 * been added since, and have blocked the steps after it. */
bool rerun_find_stops(struct engine *engine, struct plan_key origin, bool spends, struct plan *plan)
{
    struct mending mending = {.plan = plan};
    struct surveyed *steps = NULL;
    bool found = false;

    reach(&steps, origin);
    for (struct surveyed *at = steps; at && (plan || !found); at = at->hh.next) {
        struct slot_result had =
            at == steps ? (struct slot_result){.result = RESULT_OK} : plan_result(engine, at->key);
        struct plan_key child;
        if (spends && at != steps)
            quota_spend_slot(engine, at->key.step->entry);
        if (had.result == RESULT_OK || had.result == RESULT_NONE) {
            LIST_EACH (link, &at->key.step->children, struct parent_link, link) {
                found |= find_own_trouble(engine, link, at->key.slot, mending).ms != 0;
                if (plan_child_of(engine, link, at->key.slot, engine_now(engine), &child))
                    reach(&steps, child);
            }
        } else if (had.result != RESULT_WAITING && !reason_is_needless(had.reason) &&
                   !is_needless(engine, at->key.step, had.result)) {
            found = true;
            if (plan)
                plan_add(plan, at->key);
        }
    }
    HASH_RELEASE_ALL(steps, free);
    return found;
}

static bool needs_mending(struct engine *engine, struct plan_key key)
{
    struct slot_result had = plan_result(engine, key);

    return result_needs_mending(had.result, had.reason);
}

static bool find_origin(struct engine *engine, enum rerun_scope scope, struct plan_key *origin)
{
    if (scope == RERUN_SLOT)
        return true;
    origin->slot.ms = 0;
    if (scope == RERUN_IF_FAILING)
        return plan_previous_slot(engine, origin->step->entry, (struct wall){INT64_MAX}, false,
                                  &origin->slot) &&
               needs_mending(engine, *origin);
    struct surveyed *steps = survey(engine, *origin);
    for (struct surveyed *at = steps; at; at = at->hh.next) {
        if (find_trouble(engine, at->key.step, (struct wall){INT64_MAX}, &origin->slot))
            origin->step = at->key.step;
    }
    HASH_RELEASE_ALL(steps, free);
    return origin->slot.ms != 0;
}

/* A skip is no trouble, but a user who names the step and the slot wants the run that it lost. */
static bool is_named_skip(const struct plan *plan, struct plan_key key,
                          const struct slot_result *had)
{
    return key.step == plan->named && step_parents(key.step) && had->result == RESULT_SKIPPED &&
           !had->has_started && !is_needless(plan->engine, key.step, had->result);
}

/* A step that started has had its parents' verdict, and they may have left the history since. */
static void add_troubled(struct plan *plan, struct plan_key origin, enum rerun_scope scope,
                         const struct plan_request *request)
{
    struct surveyed *steps = survey(plan->engine, origin);
    struct mending mending = {plan, request};

    for (struct surveyed *at = steps; at; at = at->hh.next) {
        struct slot_result had = plan_result(plan->engine, at->key);
        bool is_lost = scope == RERUN_SLOT && is_named_skip(plan, at->key, &had);
        bool is_wanted =
            (plan_needs_rerun(&had) || is_lost) && plan_request_allows(request, at->key.step);
        struct plan_node *node = is_wanted ? plan_add(plan, at->key) : NULL;
        if (node)
            node->skips_parents = node->had.has_started;
        LIST_EACH (link, &at->key.step->children, struct parent_link, link) {
            if (!plan_has_named_slot(plan, link->child))
                find_own_trouble(plan->engine, link, at->key.slot, mending);
        }
    }
    HASH_RELEASE_ALL(steps, free);
}

static void report_step(struct plan_key key, const struct plan_request *request, size_t *left)
{
    struct entry *entry = key.step->entry;

    if (!entry->activity)
        return;
    LIST_EACH (run, &entry->activity->runs, struct run, job_link) {
        const struct row *row = &run->row;
        bool is_meant = key.slot.ms ? row->slot.ms == key.slot.ms
                                    : row->trigger == TRIGGER_RERUN || row_attempt_number(row) > 1;
        if (is_meant && *left > 0) {
            --*left;
            request->on_going(request->context, entry, row);
        }
    }
}

/* A slot that has a run going is not in trouble, but neither is it mended yet. */
static void report_going(const struct plan *plan, enum rerun_scope scope, struct wall slot,
                         const struct plan_request *request)
{
    struct plan_key origin = {plan->named, scope == RERUN_SLOT ? slot : (struct wall){0}};
    size_t left = GOING_MAX;

    if (scope == RERUN_IF_FAILING) {
        report_step(origin, request, &left);
        return;
    }
    struct surveyed *steps = survey(plan->engine, origin);
    for (struct surveyed *at = steps; at; at = at->hh.next)
        report_step(at->key, request, &left);
    HASH_RELEASE_ALL(steps, free);
}

void rerun_troubled(struct engine *engine, struct entry *entry, enum rerun_scope scope,
                    struct wall slot, struct plan_request request)
{
    struct plan plan;

    plan_init(&plan, engine, entry);
    struct plan_key origin = {plan.named, slot};
    if (find_origin(engine, scope, &origin)) {
        if (scope != RERUN_LAST_TROUBLE)
            plan.named_slot = origin.slot;
        add_troubled(&plan, origin, scope, &request);
        plan_add_descendants(&plan);
        plan_add_needs(&plan, &request);
        request.trigger = TRIGGER_RERUN;
        plan_start(&plan, &request);
    }
    if (!plan.nodes && request.on_going)
        report_going(&plan, scope, slot, &request);
    plan_destroy(&plan);
}
