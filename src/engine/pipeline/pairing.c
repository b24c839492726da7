#include "engine/pipeline/pairing.h"

/* Slots are counted over the 28 years from 2028, in which each date falls on each weekday equally
 * often. Schedules that differ only in their time or day therefore tie. */
#define COUNTED_FROM_MS INT64_C(1830297600000)
#define COUNTED_SPAN_MS (10227 * DAY_MS)

/* A join with more parents than this keeps a copy of its definition without them. */
#define NARROW_JOIN_MAX 8

static const char *brief_def(struct engine *engine, const struct entry *entry)
{
    struct parent_links *parents = entry->activity ? entry->activity->parents : NULL;
    size_t names = 0;

    if (!parents || parents->count <= NARROW_JOIN_MAX)
        return engine_def(engine, entry);
    if (parents->brief.len > 0 && parents->brief_edition == engine->edition)
        return parents->brief.data;
    buf_destroy(&parents->brief);
    DEF_EACH (item, engine_def(engine, entry)) {
        if (item_field(item) != FIELD_AFTER || names++ == 0)
            buf_add(&parents->brief, item, strlen(item) + 1);
    }
    parents->brief_edition = engine->edition;
    return parents->brief.data;
}

void own_view_init(struct own_view *own, struct engine *engine, const struct entry *entry)
{
    struct buf in_use = engine->merged;

    engine->merged = (struct buf){0};
    engine_view_of(engine, entry, brief_def(engine, entry), &own->view);
    own->room = engine->merged;
    engine->merged = in_use;
}

void own_view_destroy(struct own_view *own)
{
    buf_destroy(&own->room);
}

/* not_before and not_after do not make a job rarer. */
static int64_t count_slots(struct engine *engine, struct step *source)
{
    struct step_layout *layout = &source->layout;
    struct own_view own;

    if (layout->counted_timing == layout->timing)
        return layout->slot_count;
    own_view_init(&own, engine, source->entry);
    struct schedule *schedule = &own.view.schedule;
    struct wall from = {MAX(COUNTED_FROM_MS, schedule->not_before.ms) - 1};
    schedule->not_after.ms = 0;
    layout->slot_count = schedule->kind == SCHEDULE_ONCE
                             ? 1
                             : schedule_count(schedule, from, wall_add(from, COUNTED_SPAN_MS));
    layout->counted_timing = layout->timing;
    own_view_destroy(&own);
    return layout->slot_count;
}

/* A parent that is disabled gives way, so that the step shows as blocked and not as idle. */
static bool leads_instead(struct engine *engine, struct step *parent, struct step *leader)
{
    if (!parent->layout.scheduled || !leader)
        return parent->layout.scheduled;
    if (parent->layout.idle != leader->layout.idle)
        return leader->layout.idle;
    struct step *one = parent->layout.source, *other = leader->layout.source;
    return one->layout.timing != other->layout.timing &&
           count_slots(engine, one) < count_slots(engine, other);
}

static void enter(struct engine *engine, struct step *step)
{
    struct step_layout *layout = &step->layout;
    struct own_view own;

    *layout = (struct step_layout){.entered = engine->pipelines.edition,
                                   .below = engine->pipelines.searching,
                                   .source = step,
                                   .idle = true,
                                   .has_one_source = true,
                                   .counted_timing = layout->counted_timing,
                                   .slot_count = layout->slot_count};
    engine->pipelines.searching = step;
    if (!step->entry)
        return;
    own_view_init(&own, engine, step->entry);
    layout->follows = job_only_follows(&own.view.job);
    layout->scheduled = own.view.schedule.kind >= SCHEDULE_CRON;
    layout->once = own.view.schedule.kind == SCHEDULE_ONCE;
    layout->idle = !own.view.job.enabled;
    layout->timing = def_hash(own.view.def, FIELD_TIMING);
    own_view_destroy(&own);
}

static void weigh_parent(struct engine *engine, struct step *step, struct step *parent)
{
    const struct parent_links *parents = step_parents(step);
    struct step_layout *layout = &step->layout;

    layout->has_one_source &= parent->layout.source == parents->links[0].parent->layout.source;
    if (layout->follows && (parents->count == 1 || leads_instead(engine, parent, layout->leader)))
        layout->leader = parent;
}

static void leave(struct engine *engine, struct step *step)
{
    struct step_layout *layout = &step->layout;

    if (layout->leader) {
        layout->source = layout->leader->layout.source;
        layout->scheduled = layout->leader->layout.scheduled;
        layout->idle |= layout->leader->layout.idle;
    }
    layout->edition = engine->pipelines.edition;
    engine->pipelines.searching = layout->below;
}

/* A search in depth, with its stack in the steps. A search that another caller has left unfinished
 * is finished first. Each step on its stack has a job or a child, or the edition has changed. */
bool pairing_advance(struct engine *engine, struct step *step)
{
    struct pipelines *pipelines = &engine->pipelines;

    if (step->layout.edition == pipelines->edition)
        return true;
    if (pipelines->searching_edition != pipelines->edition)
        pipelines->searching = NULL;
    pipelines->searching_edition = pipelines->edition;
    if (!pipelines->searching)
        enter(engine, step);
    struct step *top = pipelines->searching;
    const struct parent_links *parents = step_parents(top);
    if (!parents || top->layout.looked_at == parents->count) {
        leave(engine, top);
        return top == step;
    }
    struct step *parent = parents->links[top->layout.looked_at].parent;
    if (parent->layout.entered != pipelines->edition) {
        enter(engine, parent);
        return false;
    }
    /* A parent that is still on the stack closes a cycle, as may be for a moment in a reload. */
    if (parent->layout.edition == pipelines->edition)
        weigh_parent(engine, top, parent);
    top->layout.looked_at++;
    return false;
}

const struct step_layout *pairing_layout(struct engine *engine, struct step *step)
{
    while (!pairing_advance(engine, step))
        continue;
    return &step->layout;
}

/* The last slot at or before `instant`. */
static bool slot_by(const struct schedule *schedule, struct wall instant, struct wall *slot)
{
    return (schedule_next(schedule, wall_add(instant, -1), slot) && slot->ms == instant.ms) ||
           schedule_last(schedule, (struct wall){0}, instant, slot);
}

static struct pairing pair(struct engine *engine, struct step *step, struct wall instant,
                           bool is_nearest)
{
    const struct step_layout *layout = pairing_layout(engine, step);
    struct pairing found = {PAIRING_LATEST, .until = {INT64_MAX}};
    struct own_view own;
    struct wall next;

    if (!layout->scheduled)
        return found;
    own_view_init(&own, engine, layout->source->entry);
    const struct schedule *schedule = &own.view.schedule;
    found.kind = slot_by(schedule, instant, &found.slot) ? PAIRING_SLOT : PAIRING_NONE;
    if (is_nearest && schedule_next(schedule, instant, &next) &&
        (found.kind == PAIRING_NONE || next.ms - instant.ms < instant.ms - found.slot.ms)) {
        found.kind = PAIRING_SLOT;
        found.slot = next;
    }
    if (found.kind == PAIRING_SLOT && schedule_next(schedule, found.slot, &next))
        found.until = next;
    own_view_destroy(&own);
    return found;
}

struct pairing pairing_own(struct engine *engine, struct step *step, struct wall instant)
{
    return pair(engine, step, instant, false);
}

struct pairing pairing_nearest(struct engine *engine, struct step *step, struct wall instant)
{
    return pair(engine, step, instant, true);
}

struct wall pairing_nearest_from(struct engine *engine, struct step *step, struct wall slot)
{
    struct step_layout *source = &pairing_layout(engine, step)->source->layout;

    if (source->approached_slot.ms != slot.ms) {
        struct pairing before = pairing_own(engine, step, wall_add(slot, -1));
        bool are_slots = before.kind == PAIRING_SLOT && before.until.ms == slot.ms;
        source->approached_slot = slot;
        source->nearest_from.ms = are_slots ? (before.slot.ms + slot.ms) / 2 + 1 : 0;
    }
    return source->nearest_from;
}

struct pairing pairing_of(struct engine *engine, const struct parent_link *link, struct wall slot)
{
    const struct step_layout *child = pairing_layout(engine, link->child);
    /* A one-shot follows another even if that has the later time. */
    bool are_one_shots = child->once && pairing_layout(engine, link->parent)->source->layout.once;
    struct pairing found = pair(engine, link->parent, slot, child->follows || are_one_shots);
    bool is_on_schedule = found.kind == PAIRING_SLOT && found.slot.ms == slot.ms;

    /* The slot of a run by hand goes through the steps as it is. */
    if (child->leader && link->parent->layout.source == child->source && !is_on_schedule)
        return (struct pairing){PAIRING_SLOT, slot, wall_add(slot, 1)};
    return found;
}

static bool drops_slot(struct engine *engine, const struct step *step, struct wall slot)
{
    struct own_view own;

    own_view_init(&own, engine, step->entry);
    const struct schedule *schedule = &own.view.schedule;
    bool drops = slot.ms < schedule->not_before.ms ||
                 (schedule->not_after.ms && slot.ms > schedule->not_after.ms) ||
                 schedule_skip_excepted(schedule, slot).ms > slot.ms;
    own_view_destroy(&own);
    return drops;
}

bool pairing_has_slot(struct engine *engine, struct step *step, struct wall slot)
{
    struct step *top = step;

    pairing_layout(engine, step);
    while (top->layout.leader && top->layout.tested_slot.ms != slot.ms &&
           !drops_slot(engine, top, slot))
        top = top->layout.leader;
    bool has = !top->layout.leader ||
               (top->layout.tested_slot.ms == slot.ms && top->layout.has_tested_slot);
    for (; step != top->layout.leader; step = step->layout.leader) {
        step->layout.tested_slot = slot;
        step->layout.has_tested_slot = has;
    }
    return has;
}

bool pairing_next_slot(struct engine *engine, struct step *step, struct wall after,
                       struct wall *next)
{
    const struct step_layout *layout = pairing_layout(engine, step);
    struct own_view own;

    if (!layout->scheduled)
        return false;
    own_view_init(&own, engine, layout->source->entry);
    bool found = schedule_next(&own.view.schedule, after, next);
    own_view_destroy(&own);
    return found;
}

static bool is_paired(struct engine *engine, const struct parent_link *link, struct wall slot,
                      struct wall instant)
{
    struct pairing paired = pairing_of(engine, link, slot);

    return paired.kind == PAIRING_LATEST ||
           (paired.kind == PAIRING_SLOT && paired.slot.ms <= instant.ms &&
            instant.ms < paired.until.ms);
}

bool pairing_child_slot(struct engine *engine, const struct parent_link *link, struct wall instant,
                        struct wall limit, struct wall *slot)
{
    struct pairing stood_for = pairing_own(engine, link->parent, instant);
    struct wall anchor = stood_for.kind == PAIRING_SLOT ? stood_for.slot : instant;
    struct pairing latest = pairing_own(engine, link->child, engine_now(engine));
    struct pairing before = pairing_own(engine, link->child, anchor);
    struct wall after = {0};

    pairing_next_slot(engine, link->child, anchor, &after);
    const struct wall candidates[] = {latest.kind == PAIRING_SLOT ? latest.slot : (struct wall){0},
                                      before.kind == PAIRING_SLOT ? before.slot : (struct wall){0},
                                      after};
    for (size_t i = 0; i < ARRAY_SIZE(candidates); i++) {
        *slot = candidates[i];
        if (slot->ms && slot->ms <= limit.ms && is_paired(engine, link, *slot, instant))
            return true;
    }
    return false;
}
