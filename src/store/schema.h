/* schema.h - the tables, and the way from each released version of them to the next. */
#pragma once

#include "store/sql.h"

/* These repeat numbers of enum result, since an index is used only by a query that has its very
 * condition. */
#define SQL_IS_OPEN "result <= 3"
#define SQL_IS_PASSED "result > 1 AND trigger <= 1" /* its slot is behind the job's cursor */
#define SQL_IS_TROUBLE "result >= 7"

/* Is it ours, or empty, and no newer than we are? `*current` is false if it needs schema_migrate().
 * One that a daemon has `used`, and that is neither whole, newer nor foreign, is damaged. */
bool schema_check(struct store *store, bool used, bool *current, struct error *err);

/* Within the open transaction. */
void schema_migrate(struct store *store);
