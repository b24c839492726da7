/* The daemon's own events, and the audit trail. The functions are declared in history.h.
 *
 * Each event has an actor, which is an owner or the daemon. An actor's events are numbered, and
 * only its own later ones displace them, so that no user can flush out anybody else's. */
#include "store/history.h"
#include "store/sql.h"
#include "store/tables.h"
#include "store/writes.h"

#define ACTOR_DAEMON (-1)

static void put(struct batch *batch, const struct stored_event *event)
{
    batch_add_row(batch, WRITE_EVENT, &events_table, event);
    batch_add_number(batch, WRITE_TRIM_EVENTS, event->actor);
}

void history_put_event(struct batch *batch, struct wall time, const char *kind, const char *text)
{
    put(batch,
        &(struct stored_event){.time = time, .kind = kind, .text = text, .actor = ACTOR_DAEMON});
}

void history_put_audit(struct batch *batch, struct wall time, uint32_t owner, const char *text)
{
    put(batch, &(struct stored_event){.time = time, .kind = "audit", .text = text, .actor = owner});
}

bool history_each_event(struct store *store, int64_t before_id, history_event_visitor *visit,
                        void *context)
{
    sqlite3_stmt *statement = sql_query(
        store, &events_with_ids, "SELECT {columns} FROM events WHERE id < ? ORDER BY id DESC",
        VALUES(sql_int(before_id)));
    bool going = true;

    for (struct stored_event event = {0};
         going && sql_next(store, statement, &events_with_ids, &event);
         event = (struct stored_event){0})
        going = visit(context, event.id, event.time, event.kind, event.text);
    sql_done(statement);
    return going;
}
