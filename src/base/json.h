/* json.h - members of a JSON object that may be absent, as may the object. */
#pragma once

#include <jansson.h>
#include <stdint.h>

/* Of an object's member, whether that is a JSON number or a string of digits; 0 if it is absent. */
int64_t json_number_at(const json_t *object, const char *key);

/* "" if it is absent. */
const char *json_text_at(const json_t *object, const char *key);
