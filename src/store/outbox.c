#include "store/outbox.h"

#include "job/def.h"
#include "store/sql.h"

static const char put_letter[] = "REPLACE INTO outbox VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)";

void outbox_each(struct store *store, outbox_visitor *visit, void *context)
{
    sqlite3_stmt *statement = sql_query(store, "SELECT * FROM outbox ORDER BY id", NO_VALUES);

    while (sql_next(store, statement)) {
        struct columns row = {statement, 0};
        struct notification letter;
        size_t size;
        letter.id = columns_int(&row);
        letter.owner = (uint32_t)columns_int(&row);
        letter.job = columns_text(&row);
        letter.label = columns_text(&row);
        letter.channel = (uint64_t)columns_int(&row);
        letter.created = columns_wall(&row);
        letter.def = columns_blob(&row, &size);
        letter.input = columns_blob(&row, &letter.input_size);
        if (sql_seal_holds(statement, 0, row.next) && letter.job && letter.label &&
            def_is_sound(letter.def, size))
            visit(context, &letter);
        else
            sql_fail(store, SQLITE_CORRUPT);
    }
}

void outbox_put(struct store *store, const struct notification *letter)
{
    sql_defer(
        store, put_letter,
        VALUES(SEALED(sql_int(letter->id), sql_int(letter->owner), sql_text(letter->job),
                      sql_text(letter->label), sql_int((int64_t)letter->channel),
                      sql_int(letter->created.ms), sql_blob(letter->def, def_size(letter->def)),
                      sql_blob(letter->input, letter->input_size))));
}

void outbox_drop(struct store *store, int64_t id)
{
    /* Or letters that come and go would pile up for as long as the store cannot be written. */
    if (!sql_undefer(store, put_letter, id))
        sql_defer(store, "DELETE FROM outbox WHERE id = ?", VALUES(sql_int(id)));
}
