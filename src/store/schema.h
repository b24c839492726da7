/* schema.h - the tables, and the way from each released version of them to the next. */
#pragma once

#include "store/sql.h"

/* A new id of a field, result, trigger, file format or notifier kind needs a new version too. */
#define SCHEMA_VERSION 2

/* Is the database ours or blank, and no newer than we are? `*version` is 0 for a blank one. One
 * that a daemon has `used`, and that is neither whole, newer nor foreign, is damaged. */
bool schema_check(struct store *store, bool used, int64_t *version, struct error *err);

/* Bring the database from `version` up to date, in one transaction that the caller commits. */
void schema_migrate(struct store *store, int64_t version);
