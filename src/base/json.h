/* json.h - strings of any bytes, and members that may be absent, as may their object. */
#pragma once

#include <jansson.h>
#include <stdint.h>

/* Each byte that is not UTF-8 becomes U+FFFD. */
json_t *json_of_bytes(const char *data, size_t size);

/* The same, and null for NULL. */
json_t *json_of_text(const char *text);

/* Of an object's member, whether that is a JSON number or a string of digits; 0 if it is absent. */
int64_t json_number_at(const json_t *object, const char *key);

/* "" if it is absent. */
const char *json_text_at(const json_t *object, const char *key);
