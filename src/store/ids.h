/* ids.h - tell the ids that a newer release stored from damage.
 *
 * Fields, results and so on are stored by number. A number that this release does not know would
 * pass for corruption, and the database would be set aside after a downgrade. So each release
 * records how many ids of each kind it has, and refuses a database that records more, or that has
 * an unknown id in a row whose checksum holds. */
#pragma once

#include "store/sql.h"

enum id_kind {
    ID_FIELD,
    ID_RESULT,
    ID_TRIGGER,
    ID_FILE_FORMAT,
    ID_NOTIFIER_KIND,
    ID_KINDS,
};

/* How many this release has. */
int64_t ids_count(enum id_kind kind);

/* The highest result in a record's `recent`. */
int64_t ids_highest_result(int64_t recent);

/* False if the database has ids from a newer release. Damage is left for later reads to find. */
bool ids_check(struct store *store, struct error *err);

/* Record this release's counts within the open transaction, unless they are there already. */
void ids_record(struct store *store);
