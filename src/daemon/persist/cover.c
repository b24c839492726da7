#include "daemon/persist/cover.h"

#include "engine/ledger.h"

#define PAUSE_AFTER_FAILURE_MS 100

/* Runs that are made while a stamp is being written may start under it too. */
#define SPARE_ROW_IDS 1000

static void on_answer(void *context, const char *failure)
{
    struct cover *cover = context;
    struct wall until = cover->asked;

    cover->asked.ms = 0;
    if (failure)
        alarm_within(&cover->pause, PAUSE_AFTER_FAILURE_MS);
    else
        ledger_stamped(cover->database->engine, until);
    events_raise(cover->database->events,
                 &(struct event){.kind = EVENT_STAMP, .until = until, .text = failure});
}

void cover_init(struct cover *cover, struct database *database, struct store_process *process,
                struct state_lock *lock)
{
    *cover = (struct cover){.database = database,
                            .process = process,
                            .lock = lock,
                            .pause.loop = database->engine->loop};
    process->listeners[STORE_ANSWER_STAMP] = (struct store_listener){on_answer, cover};
}

/* The new time differs from the one in the database, and from the previous one, which a commit in
 * flight may be copying there. A time that still counts never goes back, even if the clock does. */
static void advance_stamp(struct database *database, struct wall now)
{
    struct wall *unrecorded = &database->stamp.unrecorded, cancelled = database->state.marker;

    *unrecorded = unrecorded->ms == cancelled.ms ? now : wall_latest(now, wall_add(*unrecorded, 1));
    unrecorded->ms += unrecorded->ms == cancelled.ms;
    database->stamp.next_row_id = database->engine->marks.next_row_id + SPARE_ROW_IDS;
}

void cover_request(struct cover *cover)
{
    if (cover->asked.ms || alarm_is_set(&cover->pause) || !state_lock_holds(cover->lock))
        return;
    cover->asked = engine_now(cover->database->engine);
    advance_stamp(cover->database, cover->asked);
    writer_stamp(cover->process->writer, &cover->database->stamp);
}

bool cover_at_once(struct cover *cover, struct error *err)
{
    /* The store process must not write an older stamp over this one. */
    writer_finish(cover->process->writer);
    advance_stamp(cover->database, engine_now(cover->database->engine));
    return database_write_stamp(cover->database, true, err);
}

bool cover_may_be_cancelled(const struct cover *cover)
{
    return !cover->asked.ms && cover->runs_without_files == 0;
}
