#include "config/access.h"

#include "base/mem.h"
#include "base/text.h"
#include "config/yaml/node.h"
#include "job/value.h"

#define GROUP_MAX_BYTES 256

const char *const access_level_names[] = {"health", "read", "operate", NULL};

static bool read_group(struct access_rule *rule, const struct node *value,
                       const struct report *report)
{
    if (value->kind != NODE_SCALAR || node_is_null(value))
        return node_mismatch(value, "group", "the name or number of one group", report);
    size_t len = strlen(value->text);
    if (len == 0 || len > GROUP_MAX_BYTES || strcspn(value->text, ":,\n") < len)
        return report_error(report, value->place,
                            "group: give one name, of up to %d bytes, or one gid", GROUP_MAX_BYTES);
    rule->group = mem_strdup(value->text);
    return true;
}

static bool read_allow(struct access_rule *rule, const struct node *value,
                       const struct report *report)
{
    for (int i = 0; access_level_names[i]; i++) {
        if (strcasecmp(value->text, access_level_names[i]) == 0) {
            rule->level = ACCESS_HEALTH + i;
            return true;
        }
    }
    return report_error(report, value->place,
                        "allow: give one of health, read and operate; each includes those before");
}

static bool read_tag(struct access_rule *rule, const struct node *value,
                     const struct report *report)
{
    struct error err;

    if (value->kind != NODE_SCALAR || node_is_null(value))
        return node_mismatch(value, "tags", "a tag or a list of tags", report);
    if (!value_check_name(value->text, &err))
        return report_error(report, value->place, "tags: %s", err.text);
    if (rule->tag_count == ACCESS_MAX_TAGS)
        return report_error(report, value->place, "the number of tags exceeds the maximum of %d",
                            ACCESS_MAX_TAGS);
    rule->tags[rule->tag_count++] = mem_strdup(value->text);
    return true;
}

/* A template that yields no tags must not make the rule cover every job. */
static bool read_tags(struct access_rule *rule, const struct node *value,
                      const struct report *report)
{
    if (node_is_null(value) || (value->kind == NODE_LIST && !value->first))
        return report_error(report, value->place,
                            "tags is empty; to cover all of root's jobs, leave the key out");
    if (value->kind != NODE_LIST)
        return read_tag(rule, value, report);
    for (const struct node *item = value->first; item; item = item->next) {
        if (!read_tag(rule, item, report))
            return false;
    }
    return true;
}

static bool read_key(struct access_rule *rule, const struct node *key, const struct report *report)
{
    static const struct {
        const char *key;
        bool (*read)(struct access_rule *, const struct node *, const struct report *);
    } keys[] = {{"group", read_group}, {"allow", read_allow}, {"tags", read_tags}};
    struct suggestion suggestion = {.typed = key->text};
    struct error err;

    for (size_t i = 0; i < ARRAY_SIZE(keys); i++) {
        if (strcmp(key->text, keys[i].key) == 0)
            return keys[i].read(rule, key->next, report);
        suggestion_offer(&suggestion, keys[i].key);
    }
    suggestion_fail(&suggestion, "key", &err);
    return node_refuse_key(key, err.text, report);
}

static void read_rule(struct access_rule *rule, const struct node *mapping,
                      const struct report *report)
{
    struct map_entries entries;
    bool ok = map_entries_read(&entries, mapping, "a rule of access", report);

    for (size_t i = 0; i < entries.count; i++)
        ok &= read_key(rule, entries.items[i].key, report);
    if (ok && (!rule->group || !rule->level))
        report_add(report, true, mapping->place, "a rule of access needs both group and allow");
    map_entries_destroy(&entries);
}

void access_read(struct access *access, const struct node *list, const struct report *report)
{
    if (list->kind != NODE_LIST) {
        if (!node_is_null(list))
            node_mismatch(list, "access", "a list, as in [{group: nagios, allow: health}]", report);
        return;
    }
    for (const struct node *item = list->first; item; item = item->next) {
        if (access->count == ACCESS_MAX_RULES) {
            report_add(report, true, item->place,
                       "the number of access rules exceeds the maximum of %d", ACCESS_MAX_RULES);
            return;
        }
        struct access_rule *rule = ARRAY_PUSH(access->rules, access->count);
        *rule = (struct access_rule){0};
        read_rule(rule, item, report);
    }
}

void access_destroy(struct access *access)
{
    for (size_t i = 0; i < access->count; i++) {
        struct access_rule *rule = &access->rules[i];
        free(rule->group);
        while (rule->tag_count > 0)
            free(rule->tags[--rule->tag_count]);
    }
    free(access->rules);
    *access = (struct access){0};
}
