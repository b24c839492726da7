#include "daemon/server/viewer.h"

#include "daemon/server/selector.h"

struct viewer viewer_of(struct owners *owners, uint32_t caller, enum access_level level)
{
    struct viewer viewer = {.owner = caller, .everybody = true, .access = owners_access(owners)};

    for (size_t i = 0; level != ACCESS_NONE && i < viewer.access->count; i++) {
        const struct access_rule *rule = &viewer.access->rules[i];
        if (rule->level >= level && owners_is_in_group(owners, caller, rule->group))
            viewer.rules |= UINT64_C(1) << i;
    }
    return viewer;
}

/* Step through the viewer's rules for this owner's jobs, from a `*place` of 0. */
static const struct access_rule *next_rule(const struct viewer *viewer, uint32_t owner,
                                           size_t *place)
{
    while (owner == OWNER_ADMIN && *place < ACCESS_MAX_RULES && viewer->rules >> *place) {
        if (viewer->rules >> (*place)++ & 1)
            return &viewer->access->rules[*place - 1];
    }
    return NULL;
}

bool viewer_sees_tag(const struct viewer *viewer, uint32_t owner, const char *tag)
{
    const struct access_rule *rule;

    for (size_t place = 0; (rule = next_rule(viewer, owner, &place));) {
        if (rule->tag_count == 0)
            return true;
        for (size_t i = 0; tag && i < rule->tag_count; i++) {
            if (strcmp(rule->tags[i], tag) == 0)
                return true;
        }
    }
    return owners_may_see(viewer->owner, viewer->everybody, owner);
}

bool viewer_sees_owner(const struct viewer *viewer, uint32_t owner)
{
    return viewer_sees_tag(viewer, owner, NULL);
}

static bool sees_definition(const void *viewer, const char *def, const char *defaults)
{
    const struct access_rule *rule;

    for (size_t place = 0; (rule = next_rule(viewer, OWNER_ADMIN, &place));) {
        for (size_t i = 0; i < rule->tag_count; i++) {
            if (def_has_value(def, defaults, FIELD_TAGS, rule->tags[i]))
                return true;
        }
    }
    return false;
}

bool viewer_sees_job(const struct viewer *viewer, const struct entry *entry)
{
    return viewer_sees_owner(viewer, entry->owner) ||
           (viewer->rules && entry->owner == OWNER_ADMIN &&
            sees_definition(viewer, entry_def(entry), entry_defaults(entry)));
}

bool viewer_sees_past_job(const struct viewer *viewer, struct database *database, uint32_t owner,
                          const char *name)
{
    return viewer_sees_owner(viewer, owner) ||
           (viewer->rules && owner == OWNER_ADMIN && name &&
            selector_test_last_definition(database, owner, name, sees_definition, viewer));
}
