#include "base/json.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"

json_t *json_of_bytes(const char *data, size_t size)
{
    struct buf valid = {0};

    text_repair(&valid, data, size);
    json_t *string = json_stringn_nocheck(buf_str(&valid), valid.len);
    buf_destroy(&valid);
    return string;
}

json_t *json_of_text(const char *text)
{
    return text ? json_of_bytes(text, strlen(text)) : json_null();
}

int64_t json_number_at(const json_t *object, const char *key)
{
    const json_t *value = json_object_get(object, key);

    return json_is_string(value) ? strtoll(json_string_value(value), NULL, 10)
                                 : json_integer_value(value);
}

const char *json_text_at(const json_t *object, const char *key)
{
    const char *text = json_string_value(json_object_get(object, key));

    return text ? text : "";
}
