/* record.h - a struct as tagged fields under a checksum, which other releases can read.
 *
 * All numbers are little-endian. A record is a checksum (8 bytes), the size of its fields (4), and
 * the fields. A field is an id (2 bytes), the size of its value (4), and the value. A reader skips
 * the fields that it does not know, so a release can add one without a new version of the file.
 *
 * The checksum covers the rest of the record, and is never 0. Where it reads as 0, no record has
 * been written yet. Every function here is safe in a signal handler. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#define RECORD_CHECKSUM_SIZE 8
#define RECORD_PREFIX_SIZE (RECORD_CHECKSUM_SIZE + 4)

/* Every number takes 8 bytes. A NULL pointer is left out. */
enum record_type {
    RECORD_INT, /* or an enum */
    RECORD_UINT32,
    RECORD_INT64,
    RECORD_TEXT,  /* a pointer to a string, stored with its NUL */
    RECORD_ARRAY, /* a string in an array of `extra` bytes, stored without its NUL */
    RECORD_BYTES, /* a pointer, whose size is in the size_t at the offset `extra` */
};

/* A table of these ends with the id 0. */
struct record_field {
    unsigned id;
    enum record_type type;
    size_t offset; /* of the member */
    size_t extra;
};

size_t record_size(const struct record_field *fields, const void *object);

/* `out` has room for record_size() bytes, which is also the result. */
size_t record_write(const struct record_field *fields, const void *object, char *out);

/* The size that a record claims to have, by its prefix. */
int64_t record_claimed_size(const char *prefix);

enum record_state {
    RECORD_EMPTY,
    RECORD_VALID,
    RECORD_DAMAGED, /* or caught in the middle of a write */
};

/* Read the record that starts `room` bytes, at least a prefix. Members whose fields are absent keep
 * their values, and pointers point into `bytes`. */
enum record_state record_read(const struct record_field *fields, const char *bytes, size_t room,
                              void *object);
