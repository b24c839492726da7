/* job.h - read a YAML mapping as the keys of a job. */
#pragma once

#include "config/yaml/node.h"
#include "job/def.h"

struct yamljob {
    const struct report *report;
    struct draft draft;
    struct file_position places[FIELD_COUNT]; /* of the value of each field in the draft */
};

/* Fill the draft afresh with every good value, and report every bad one. */
bool yamljob_read(struct yamljob *job, const struct node *mapping, const char *what);

/* Add one field to the draft. */
bool yamljob_add(struct yamljob *job, enum field_id id, const struct node *value);

/* What follows "GROUP." in `key`, or NULL if it does not start so. */
static inline const char *key_in_group(const char *key, const char *group)
{
    size_t len = strlen(group);

    return strncmp(key, group, len) == 0 && key[len] == '.' ? key + len + 1 : NULL;
}
