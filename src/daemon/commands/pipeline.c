/* JOB.SLOTS and JOB.STEP, from which a client draws a pipeline. The client goes from step to step
 * itself, so the daemon holds nothing between two pages, however large the pipeline is. */
#include <inttypes.h>
#include <stdio.h>

#include "daemon/commands/commands.h"
#include "daemon/commands/related.h"
#include "daemon/common/reply_map.h"

#define NO_SLOT "-"

struct step_listing {
    struct call *call;
    struct step *step;
    struct page page;
    struct wall slots[PIPELINE_MAX_SLOTS];
    size_t count;
};

/* After an edit, the layout of a long chain takes several pages to work out. */
static bool lay_out(struct step_listing *listing, struct step *step)
{
    while (!pairing_advance(listing->call->engine, step)) {
        if (page_is_full(listing->call, &listing->page))
            return false;
    }
    return true;
}

/* A wide join is asked about once for each parent, so this must not read all of its definition. */
static const struct zone *zone_of(const struct call *call, const struct step *step)
{
    const struct step *source = step->layout.source->entry ? step->layout.source : step;
    struct own_view own;

    own_view_init(&own, call->engine, source->entry);
    const struct zone *zone = own.view.schedule.zone;
    own_view_destroy(&own);
    return zone;
}

/* A slot shows as soon as the first step of the job's chain of leaders has it. */
static struct wall previous_slot(const struct call *call, struct step *step, struct wall until)
{
    struct step *source = step->layout.source;
    struct wall own = related_previous_slot(call, step, until);

    return source != step && related_is_visible(call, source)
               ? wall_latest(own, related_previous_slot(call, source, until))
               : own;
}

static enum answer list_slots(struct step_listing *listing, struct wall until)
{
    struct call *call = listing->call;
    char next[24];

    for (bool goes_on = lay_out(listing, listing->step); goes_on;) {
        struct wall slot = previous_slot(call, listing->step, until);
        if (!slot.ms)
            return page_end(call, &listing->page, NULL);
        resp_text(call->out, zone_rfc3339(zone_of(call, listing->step), slot).text);
        listing->page.count++;
        until = wall_add(slot, -1);
        goes_on = !page_is_full(call, &listing->page);
    }
    snprintf(next, sizeof(next), "%" PRId64, until.ms);
    return page_end(call, &listing->page, next);
}

enum answer cmd_job_slots(struct call *call)
{
    struct step_listing listing = {.call = call};
    struct call_options options;
    int64_t until_ms;

    if (!call_read_options(call, OPTION(CURSOR) | OPTION(COUNT) | OPTION(UNTIL), &options) ||
        !call_read_cursor(call, &options, INT64_MAX - 1, &until_ms))
        return ANSWER_GIVEN;
    if (!until_ms)
        until_ms =
            options.text[OPTION_UNTIL] ? options.number[OPTION_UNTIL] : engine_now(call->engine).ms;
    listing.page = page_begin(call, &options);
    listing.step = graph_take(call->engine, call->owner, call->name);
    enum answer answer = list_slots(&listing, (struct wall){until_ms});
    graph_release(call->engine, listing.step);
    return answer;
}

/* Begin an item; the caller writes a value for each slot. */
static void begin_item(struct step_listing *listing, const char *relation, const struct step *step,
                       const char *key)
{
    struct call *call = listing->call;
    struct reference reference;

    owners_reference(call->owners, call->client->owner, step->owner, step->name, &reference);
    resp_map(call->out, 3);
    resp_text(call->out, "relation");
    resp_text(call->out, relation);
    resp_text(call->out, "job");
    resp_text(call->out, reference.text);
    resp_text(call->out, key);
    resp_array(call->out, listing->count);
    listing->page.count++;
}

static void write_results(struct step_listing *listing)
{
    struct step *step = listing->step;
    const struct zone *zone = zone_of(listing->call, step);
    struct step_result found;
    const struct row *row = &found.row;

    begin_item(listing, "self", step, "results");
    for (size_t i = 0; i < listing->count; i++) {
        struct reply_map map;
        related_result(listing->call, step, listing->slots[i], &found);
        bool is_due = row->result == RESULT_NONE && !step->layout.idle && !step->entry->done &&
                      step->entry->cursor.ms < listing->slots[i].ms;
        map.count = 0;
        reply_map_time(&map, "slot", zone, listing->slots[i]);
        reply_map_text(&map, "result", result_name(is_due ? RESULT_WAITING : row->result));
        reply_map_number(&map, "run", row->id, row->id);
        reply_map_time(&map, "started", zone, row->started);
        reply_map_time(&map, "finished", zone, row->finished);
        reply_map_number(&map, "duration_ms", row->duration_ms, row->finished.ms);
        reply_map_number(&map, "exit_code", row->exit_code,
                         row->finished.ms && row->exit_code >= 0);
        reply_map_text(&map, "reason", row->reason);
        reply_map_write(&map, 0, listing->call->out);
    }
}

static void write_link(struct step_listing *listing, const struct parent_link *link, bool is_upward)
{
    struct call *call = listing->call;
    const struct step *other = is_upward ? link->parent : link->child;

    if (!related_is_visible(call, other))
        return;
    begin_item(listing, is_upward ? "parent" : "child", other, "slots");
    for (size_t i = 0; i < listing->count; i++) {
        struct wall slot =
            (is_upward ? related_parent_slot : related_child_slot)(call, link, listing->slots[i]);
        resp_text(call->out, slot.ms ? zone_rfc3339(zone_of(call, other), slot).text : NULL);
    }
}

/* A cursor is "s" for the step itself, "p" with the index of a parent, or "c" with the id of the
 * job that is the next child. */
static enum answer end_at(struct step_listing *listing, char part, size_t place)
{
    char next[24];

    snprintf(next, sizeof(next), "%c%zu", part, place);
    return page_end(listing->call, &listing->page, next);
}

/* The list starts over if that child has gone. */
static struct link *find_child(const struct step *step, size_t job_id)
{
    LIST_EACH (link, &step->children, struct parent_link, link) {
        if (!job_id || link->child->entry->id == job_id)
            return &link->link;
    }
    return step->children.first;
}

static enum answer list_step(struct step_listing *listing, char part, size_t place)
{
    const struct parent_links *parents = step_parents(listing->step);

    if (!lay_out(listing, listing->step))
        return end_at(listing, part, place);
    if (part == 's')
        write_results(listing);
    for (size_t i = place; part != 'c' && parents && i < parents->count; i++) {
        if (i > place && page_is_full(listing->call, &listing->page))
            return end_at(listing, 'p', i);
        write_link(listing, &parents->links[i], true);
    }
    struct link *first = find_child(listing->step, part == 'c' ? place : 0);
    for (struct link *at = first; at; at = at->next) {
        const struct parent_link *link = CONTAINER_OF(at, struct parent_link, link);
        if ((at != first && page_is_full(listing->call, &listing->page)) ||
            !lay_out(listing, link->child))
            return end_at(listing, 'c', link->child->entry->id);
        write_link(listing, link, false);
    }
    return page_end(listing->call, &listing->page, NULL);
}

static bool read_slots(struct step_listing *listing, const char *text)
{
    for (size_t size; *text; text += size + (text[size] == ',')) {
        char word[64];
        size = strcspn(text, ",");
        snprintf(word, sizeof(word), "%.*s", (int)size, text);
        if (listing->count == PIPELINE_MAX_SLOTS) {
            call_fail(listing->call, "INVALID", "there may be at most %d slots",
                      PIPELINE_MAX_SLOTS);
            return false;
        }
        struct wall *slot = &listing->slots[listing->count++];
        if (strcmp(word, NO_SLOT) != 0 && !call_read_time(listing->call, word, slot))
            return false;
    }
    return true;
}

enum answer cmd_job_step(struct call *call)
{
    struct step_listing listing = {.call = call};
    struct call_options options;
    struct error err;
    int64_t place;

    if (!read_slots(&listing, call->args[0]))
        return ANSWER_GIVEN;
    call->args++;
    call->count--;
    if (!call_read_options(call, OPTION(CURSOR), &options))
        return ANSWER_GIVEN;
    const char *cursor = options.text[OPTION_CURSOR];
    if (!cursor || strcmp(cursor, "0") == 0)
        cursor = "s0";
    if (!*cursor || !strchr("spc", *cursor) ||
        !number_parse(cursor + 1, 0, UINT32_MAX, &place, &err))
        return call_fail(call, "INVALID", "the cursor is not one that this command gave");
    listing.page = page_begin(call, &options);
    listing.step = graph_take(call->engine, call->owner, call->name);
    enum answer answer = list_step(&listing, *cursor, (size_t)place);
    graph_release(call->engine, listing.step);
    return answer;
}
