/* The daemon's own events. The functions are declared in history.h. */
#include "store/history.h"
#include "store/sql.h"
#include "store/tables.h"
#include "store/writes.h"

#define EVENTS_KEPT 10000

void history_put_event(struct batch *batch, struct wall time, const char *kind, const char *text)
{
    batch_add_row(batch, WRITE_EVENT, &events_table,
                  &(struct stored_event){.time = time, .kind = kind, .text = text});
    batch_add_number(batch, WRITE_TRIM_EVENTS, EVENTS_KEPT);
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
