/* vfs.h - SQLite's ordinary file layer, changed so that a small commit writes one block of 4 kB.
 *
 * journal.h says how the journal is written, and shared_index.h how its index stays off the disk.
 * The files keep SQLite's formats and locks, so sqlite3(1) can use a database that is open here. */
#pragma once

#include <sqlite3.h>

/* For sqlite3_open_v2(). */
const char *vfs_name(void);

/* Step a COMMIT statement, and write its frames together. `synchronous` must be FULL. */
int vfs_commit(sqlite3_stmt *commit);
