/* tojson.h - replies and definitions as JSON. Broken UTF-8 is repaired. Pure. */
#pragma once

#include <jansson.h>

#include "base/json.h"
#include "config/problem.h"
#include "job/def.h"
#include "protocol/reply.h"

json_t *tojson_reply(const struct reply *reply);

/* A definition with its keys nested as in YAML, and with "name" first unless `name` is NULL. */
json_t *tojson_definition(const char *name, const char *def, bool hide_secrets);

json_t *tojson_problems(const struct problems *problems);

/* One value of a job key, as the JSON type that suits the key. */
json_t *tojson_value(enum field_id id, const char *value);

/* Append a value and release it. tojson_add() writes one line with no newline, and
 * tojson_print() a whole document. */
void tojson_add(struct buf *out, json_t *value);
void tojson_print(struct buf *out, json_t *value);

/* An array that is printed as it grows, an item on each line: call this before each item, and
 * tojson_end() after the last. Start `*count` at 0. */
void tojson_item(struct buf *out, size_t *count);
void tojson_end(struct buf *out, size_t count);
