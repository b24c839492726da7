/* The daemon's own events, and the audit trail. The functions are declared in history.h.
 *
 * Each event has an actor, which is an owner or the daemon. An actor's events are numbered, and
 * only its own later ones displace them, so that no user can flush out anybody else's. */
#include "store/history.h"
#include "store/sql.h"
#include "store/tables.h"
#include "store/writes.h"

#define ACTOR_DAEMON (-1)

#define EVENTS_KEPT 10000
#define USER_EVENTS_KEPT 1000

static void put(struct batch *batch, const struct stored_event *event)
{
    batch_add_row(batch, WRITE_EVENT, &events_table, event);
}

/* False unless a sound event is at `*offset`, which is then moved past it. */
static bool take(const struct batch *batch, size_t *offset, struct batch_write *write,
                 int64_t *actor)
{
    struct stored_event event = {0};

    if (!batch_next_is(batch, *offset, WRITE_EVENT) || !batch_next(batch, offset, write) ||
        write->count != events_table.count)
        return false;
    table_unpack(&events_table, write->values, &event);
    *actor = event.actor;
    return true;
}

/* A pipeline of changes makes thousands of events in a row, which share the look-up and the trim.
 */
void events_apply(struct store *store, const struct batch *batch, size_t *offset)
{
    struct batch_write write;
    size_t next = *offset;
    int64_t actor, next_actor;

    if (!take(batch, &next, &write, &actor)) {
        sql_fail(store, SQLITE_MISUSE);
        return;
    }
    int64_t number =
        sql_number(store, "SELECT max(number) FROM events WHERE actor = ?", VALUES(sql_int(actor)));
    do {
        write.values[write.count] = sql_int(++number);
        sql_finish(store, sql_query(store, &events_table,
                                    "INSERT INTO events ({columns}, number) VALUES ({values}, ?)",
                                    write.values, write.count + 1));
        *offset = next;
    } while (take(batch, &next, &write, &next_actor) && next_actor == actor);
    sql_run(store, "DELETE FROM events WHERE actor = ? AND number <= ?",
            VALUES(sql_int(actor), sql_int(number - (actor > 0 ? USER_EVENTS_KEPT : EVENTS_KEPT))));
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
