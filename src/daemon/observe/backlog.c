#include "daemon/observe/backlog.h"

/* This much is kept for a reader that may come back, and this much for one that is behind. */
#define KEPT_BYTES (128 * KIB)
#define KEPT_FOR_READER_BYTES (8 * MIB)

#define FIRST_CAPACITY 64

int64_t backlog_last_id(const struct backlog *backlog)
{
    return backlog->database->state.last_event;
}

int64_t backlog_published_id(const struct backlog *backlog)
{
    return backlog_last_id(backlog) - (int64_t)backlog->unpublished;
}

int64_t backlog_first_id(const struct backlog *backlog)
{
    return backlog_last_id(backlog) + 1 - (int64_t)backlog->count;
}

/* Ids are counted back from the last, which may leap while the state is being loaded. */
static struct logged_event **cell(const struct backlog *backlog, int64_t id)
{
    size_t index = backlog->first + (size_t)(id - backlog_first_id(backlog));

    return &backlog->ring[index & (backlog->capacity - 1)];
}

const struct logged_event *backlog_get(const struct backlog *backlog, int64_t id)
{
    return *cell(backlog, id);
}

static void drop_oldest(struct backlog *backlog)
{
    struct logged_event *oldest = *cell(backlog, backlog_first_id(backlog));

    backlog->bytes -= oldest->size;
    backlog->first++;
    backlog->count--;
    backlog->unpublished = MIN(backlog->unpublished, backlog->count);
    free(oldest);
}

static void make_room(struct backlog *backlog)
{
    while (backlog->bytes > KEPT_FOR_READER_BYTES ||
           (backlog->bytes > KEPT_BYTES && backlog_first_id(backlog) < backlog->wanted_from))
        drop_oldest(backlog);
    if (backlog->count < backlog->capacity)
        return;
    struct backlog old = *backlog;
    backlog->capacity = MAX(old.capacity * 2, FIRST_CAPACITY);
    backlog->ring = mem_resize(NULL, backlog->capacity, sizeof(*backlog->ring));
    for (int64_t id = backlog_first_id(&old); id <= backlog_last_id(&old); id++)
        *cell(backlog, id) = *cell(&old, id);
    free(old.ring);
}

static size_t size_of_text(const char *text)
{
    return text ? strlen(text) + 1 : 0;
}

static const char *place_text(char **place, const char *text)
{
    char *placed = *place;

    if (!text)
        return NULL;
    *place = stpcpy(placed, text) + 1;
    return placed;
}

/* In one block, with all that it points to. */
static struct logged_event *copy_of(const struct logged_event *event)
{
    size_t size = sizeof(*event) + size_of_text(event->name) + size_of_text(event->text) +
                  size_of_text(event->job) +
                  (event->row ? sizeof(*event->row) + size_of_text(event->row->reason) : 0);
    struct logged_event *copy = mem_resize(NULL, size, 1);
    char *place = (char *)(copy + 1);

    *copy = *event;
    copy->size = size;
    if (event->row) {
        struct row *row = (struct row *)(copy + 1);
        place += sizeof(*row);
        *row = *event->row;
        row->reason = place_text(&place, row->reason);
        copy->row = row;
    }
    copy->name = place_text(&place, event->name);
    copy->text = place_text(&place, event->text);
    copy->job = place_text(&place, event->job);
    return copy;
}

static const char *name_of(const struct event *event)
{
    switch (event->kind) {
    case EVENT_RUN:
        if (result_is_idle(event->row->result))
            return result_name(event->row->result);
        return event->row->result == RESULT_RUNNING ? "started" : "finished";
    case EVENT_ALERT_QUEUED:
        return "alert";
    case EVENT_DAEMON:
        return "daemon";
    default:
        return event->name;
    }
}

static void on_event(void *context, const struct event *event)
{
    struct backlog *backlog = context;
    bool has_readers = backlog->wanted_from != INT64_MAX;
    struct logged_event logged = {
        .commit = commit_need(backlog->commit, has_readers ? LEDGER_SOON : LEDGER_EVENTUALLY),
        .time = engine_now(backlog->database->engine),
        .owner = event->entry ? event->entry->owner : OWNER_ADMIN,
        .is_provisional = event->provisional,
        .name = name_of(event),
        .text = event->kind == EVENT_JOB ? event->name : event->text,
        .job = event->entry ? entry_name(event->entry) : NULL,
        .row = event->kind == EVENT_RUN ? event->row : NULL,
    };

    make_room(backlog);
    struct logged_event *copy = *cell(backlog, backlog_last_id(backlog) + 1) = copy_of(&logged);
    backlog->database->state.last_event++;
    backlog->count++;
    backlog->unpublished++;
    backlog->bytes += copy->size;
}

static void on_commit(void *context, const struct event *commit)
{
    struct backlog *backlog = context;

    for (; backlog->unpublished > 0; backlog->unpublished--) {
        struct logged_event *event = *cell(backlog, backlog_published_id(backlog) + 1);
        if (event->commit > commit->number)
            return;
        event->is_withdrawn |= event->is_provisional && commit->text;
    }
}

static void on_owner_forgotten(void *context, const struct event *forgotten)
{
    struct backlog *backlog = context;

    for (int64_t id = backlog_first_id(backlog); id <= backlog_last_id(backlog); id++) {
        struct logged_event *event = *cell(backlog, id);
        event->is_withdrawn |= event->owner == forgotten->number;
    }
}

void backlog_init(struct backlog *backlog, struct database *database, struct commit *commit,
                  struct events *events)
{
    *backlog = (struct backlog){.database = database, .commit = commit, .wanted_from = INT64_MAX};
    events_subscribe(events,
                     EVENT_BIT(EVENT_RUN) | EVENT_BIT(EVENT_ALERT_QUEUED) | EVENT_BIT(EVENT_JOB) |
                         EVENT_BIT(EVENT_OVERDUE) | EVENT_BIT(EVENT_DAEMON),
                     on_event, backlog);
    events_subscribe(events, EVENT_BIT(EVENT_COMMIT), on_commit, backlog);
    events_subscribe(events, EVENT_BIT(EVENT_OWNER_FORGOTTEN), on_owner_forgotten, backlog);
}

void backlog_destroy(struct backlog *backlog)
{
    while (backlog->count > 0)
        drop_oldest(backlog);
    free(backlog->ring);
}
