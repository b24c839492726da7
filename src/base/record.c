#include "base/record.h"

#include <limits.h>
#include <string.h>

#include "base/hash.h"
#include "base/mem.h"

#define ID_SIZE 2
#define LENGTH_SIZE 4
#define TAG_SIZE (ID_SIZE + LENGTH_SIZE)
#define NUMBER_SIZE 8

static void put_number(char *out, uint64_t number, size_t size)
{
    for (size_t i = 0; i < size; i++)
        out[i] = (char)(number >> (CHAR_BIT * i));
}

static uint64_t get_number(const char *bytes, size_t size)
{
    uint64_t number = 0;

    for (size_t i = 0; i < size; i++)
        number |= (uint64_t)(unsigned char)bytes[i] << (CHAR_BIT * i);
    return number;
}

static uint64_t checksum_of(const char *record, size_t size)
{
    return hash_bytes(0, record + RECORD_CHECKSUM_SIZE, size - RECORD_CHECKSUM_SIZE) | 1;
}

/* The bytes that stand for a member, or NULL to leave it out. A number is put in `scratch`. */
static const char *value_of(const struct record_field *field, const char *object,
                            char scratch[NUMBER_SIZE], size_t *size)
{
    const void *member = object + field->offset;
    const char *const *pointer = member;
    int64_t number = 0;

    switch (field->type) {
    case RECORD_TEXT:
        *size = *pointer ? strlen(*pointer) + 1 : 0;
        return *pointer;
    case RECORD_ARRAY:
        *size = strnlen(member, field->extra - 1);
        return member;
    case RECORD_BYTES:
        memcpy(size, object + field->extra, sizeof(*size));
        return *pointer;
    case RECORD_INT:
        number = *(const int *)member;
        break;
    case RECORD_UINT32:
        number = *(const uint32_t *)member;
        break;
    case RECORD_INT64:
        number = *(const int64_t *)member;
        break;
    }
    *size = NUMBER_SIZE;
    put_number(scratch, (uint64_t)number, NUMBER_SIZE);
    return scratch;
}

/* With no `out`, only measures. */
static size_t put_fields(const struct record_field *fields, const void *object, char *out)
{
    size_t at = RECORD_PREFIX_SIZE;

    for (const struct record_field *field = fields; field->id; field++) {
        char scratch[NUMBER_SIZE];
        size_t size;
        const char *value = value_of(field, object, scratch, &size);

        if (!value)
            continue;
        if (out) {
            put_number(out + at, field->id, ID_SIZE);
            put_number(out + at + ID_SIZE, size, LENGTH_SIZE);
            memcpy(out + at + TAG_SIZE, value, size);
        }
        at += TAG_SIZE + size;
    }
    return at;
}

size_t record_size(const struct record_field *fields, const void *object)
{
    return put_fields(fields, object, NULL);
}

size_t record_write(const struct record_field *fields, const void *object, char *out)
{
    size_t size = put_fields(fields, object, out);

    put_number(out + RECORD_CHECKSUM_SIZE, size - RECORD_PREFIX_SIZE, LENGTH_SIZE);
    put_number(out, checksum_of(out, size), RECORD_CHECKSUM_SIZE);
    return size;
}

int64_t record_claimed_size(const char *prefix)
{
    return RECORD_PREFIX_SIZE + (int64_t)get_number(prefix + RECORD_CHECKSUM_SIZE, LENGTH_SIZE);
}

/* False if the value does not fit the member. */
static bool set_member(const struct record_field *field, char *object, const char *value,
                       size_t size)
{
    void *member = object + field->offset;
    bool is_number = size == NUMBER_SIZE;
    int64_t number = is_number ? (int64_t)get_number(value, size) : 0;

    switch (field->type) {
    case RECORD_TEXT:
        *(const char **)member = value;
        return size > 0 && !value[size - 1];
    case RECORD_ARRAY:
        size = MIN(size, field->extra - 1);
        memcpy(member, value, size);
        ((char *)member)[size] = '\0';
        return true;
    case RECORD_BYTES:
        *(const char **)member = value;
        memcpy(object + field->extra, &size, sizeof(size));
        return true;
    case RECORD_INT:
        *(int *)member = (int)number;
        return is_number && number >= INT_MIN && number <= INT_MAX;
    case RECORD_UINT32:
        *(uint32_t *)member = (uint32_t)number;
        return is_number && number >= 0 && number <= UINT32_MAX;
    case RECORD_INT64:
        *(int64_t *)member = number;
        return is_number;
    }
    return false;
}

static bool read_fields(const struct record_field *fields, const char *at, const char *end,
                        void *object)
{
    while (end - at >= TAG_SIZE) {
        uint64_t id = get_number(at, ID_SIZE), size = get_number(at + ID_SIZE, LENGTH_SIZE);
        const struct record_field *field = fields;

        at += TAG_SIZE;
        while (field->id && field->id != id)
            field++;
        if (size > (uint64_t)(end - at) ||
            (field->id && !set_member(field, object, at, (size_t)size)))
            return false;
        at += size;
    }
    return at == end;
}

enum record_state record_read(const struct record_field *fields, const char *bytes, size_t room,
                              void *object)
{
    uint64_t checksum = get_number(bytes, RECORD_CHECKSUM_SIZE);
    int64_t size = record_claimed_size(bytes);

    if (checksum == 0)
        return RECORD_EMPTY;
    if ((uint64_t)size > room || checksum != checksum_of(bytes, (size_t)size) ||
        !read_fields(fields, bytes + RECORD_PREFIX_SIZE, bytes + size, object))
        return RECORD_DAMAGED;
    return RECORD_VALID;
}
