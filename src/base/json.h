/* json.h - JSON strings from arbitrary bytes, and look-ups that accept a missing member or
 * object. */
#pragma once

#include <jansson.h>
#include <stdint.h>

/* Each byte that is not UTF-8 becomes U+FFFD. */
json_t *json_of_bytes(const char *data, size_t size);

/* Like json_of_bytes(), but NULL gives a JSON null. */
json_t *json_of_text(const char *text);

/* The value of a member that is a JSON number or a string of digits; 0 if the member is absent. */
int64_t json_number_at(const json_t *object, const char *key);

/* The value of a member that is a string; "" if the member is absent. */
const char *json_text_at(const json_t *object, const char *key);
