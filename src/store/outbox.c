#include "store/outbox.h"

#include "store/sql.h"
#include "store/tables.h"
#include "store/writes.h"

void outbox_each(struct store *store, outbox_visitor *visit, void *context)
{
    sqlite3_stmt *statement =
        sql_query(store, &outbox_table, "SELECT {columns} FROM outbox ORDER BY id", NO_VALUES);
    struct stored_notification stored = {0};
    struct notification *notification = &stored.notification;

    while (sql_next(store, statement, &outbox_table, &stored)) {
        notification->def = stored.def.data;
        notification->input = stored.input.data;
        notification->input_size = stored.input.size;
        if (stored.intact && notification->job && notification->label &&
            def_is_sound(stored.def.data, stored.def.size))
            visit(context, notification);
        else
            sql_fail(store, SQLITE_CORRUPT);
    }
}

void outbox_put(struct batch *batch, const struct notification *notification)
{
    struct stored_notification stored = {
        .notification = *notification,
        .def = {notification->def, def_size(notification->def)},
        .input = {notification->input, notification->input_size},
    };

    batch_add_row(batch, WRITE_NOTIFICATION, &outbox_table, &stored);
}

static bool puts_notification(const struct batch_write *write, int64_t id)
{
    struct stored_notification stored;

    if (write->kind != WRITE_NOTIFICATION)
        return false;
    table_unpack(&outbox_table, write->values, &stored);
    return stored.notification.id == id;
}

/* Taking back the put keeps notifications that come and go from piling up in the batch for as long
 * as the database cannot be written. */
void outbox_drop(struct batch *batch, int64_t id)
{
    size_t size = batch_size(batch);
    struct batch_write write;

    for (size_t start = 0, end = 0; batch_next(batch, &end, &write); start = end) {
        if (puts_notification(&write, id)) {
            batch_cut(batch, start, end);
            end = start;
        }
    }
    if (batch_size(batch) == size)
        batch_add_number(batch, WRITE_DROP_NOTIFICATION, id);
}
