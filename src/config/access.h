/* access.h - the setting `access`: what the members of a group may do with the admin's jobs. */
#pragma once

#include "protocol/command.h"

/* A set of rules is a uint64_t, with a bit for each. */
#define ACCESS_MAX_RULES 64
#define ACCESS_MAX_TAGS 16

/* The values of `allow`, from ACCESS_HEALTH on, ended by NULL. */
extern const char *const access_level_names[];

struct access_rule {
    char *group; /* a name or a gid */
    enum access_level level;
    char *tags[ACCESS_MAX_TAGS];
    size_t tag_count; /* 0 for every job */
};

struct access {
    struct access_rule *rules;
    size_t count;
};

struct node;
struct report;

/* Add the rules of one settings file to those of the earlier files. */
void access_read(struct access *access, const struct node *list, const struct report *report);
void access_destroy(struct access *access);
