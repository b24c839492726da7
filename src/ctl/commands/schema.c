/* aectl schema. The schema describes the usual spelling of each value; the readers accept a few
 * more. */
#include "base/mem.h"
#include "config/settings.h"
#include "ctl/commands/cmd.h"
#include "ctl/view/tojson.h"
#include "protocol/post.h"

#define NAME_PATTERN "^[A-Za-z0-9._-]{1,128}$"
#define DURATION_PATTERN "^(0|\\s*([0-9]*\\.?[0-9]+\\s*[A-Za-z]+\\s*)+)$"
#define SIZE_PATTERN "^[0-9]*\\.?[0-9]+\\s*[A-Za-z]*$"

/* Other YAML readers take 5 for a number and true for a boolean, where we accept them as text. */
static json_t *text_schema(void)
{
    return json_pack("{s:[s,s,s,s]}", "type", "string", "number", "boolean", "null");
}

static json_t *number_schema(int64_t low, int64_t high)
{
    return json_pack("{s:[s,s], s:I, s:I}", "type", "integer", "null", "minimum", (json_int_t)low,
                     "maximum", (json_int_t)high);
}

static json_t *boolean_schema(void)
{
    return json_pack("{s:[b,b,s,s,s,s,n]}", "enum", 1, 0, "yes", "no", "on", "off");
}

static json_t *duration_schema(void)
{
    return json_pack("{s:[s,s,s], s:s, s:i, s:i}", "type", "string", "integer", "null", "pattern",
                     DURATION_PATTERN, "minimum", 0, "maximum", 0);
}

static json_t *size_schema(void)
{
    return json_pack("{s:[s,s,s], s:s, s:i}", "type", "string", "integer", "null", "pattern",
                     SIZE_PATTERN, "minimum", 0);
}

static json_t *choice_schema(const char *const *choices)
{
    json_t *all = json_pack("[n]");

    for (; *choices; choices++)
        json_array_append_new(all, json_string(*choices));
    return json_pack("{s:o}", "enum", all);
}

static json_t *scalar_schema(const struct field *field)
{
    switch (field->type) {
    case TYPE_NUMBER:
        return number_schema(field->low, field->high);
    case TYPE_DECIMAL:
        return json_pack("{s:[s,s], s:f, s:f}", "type", "number", "null", "minimum",
                         (double)field->low / 1000, "maximum", (double)field->high / 1000);
    case TYPE_OCTAL:
        return json_pack("{s:[s,s,s], s:s}", "type", "string", "integer", "null", "pattern",
                         "^(0o?)?[0-7]{1,3}$");
    case TYPE_BOOLEAN:
        return boolean_schema();
    case TYPE_DURATION:
        return duration_schema();
    case TYPE_SIZE:
        return size_schema();
    case TYPE_CHOICE:
        return choice_schema(field->choices);
    default:
        return text_schema();
    }
}

static json_t *calendars_schema(void)
{
    return json_pack("{s:[s,s], s:{s:[s,s,s], s:{s:s}}}", "type", "object", "null",
                     "additionalProperties", "type", "string", "array", "null", "items", "type",
                     "string");
}

static json_t *field_schema(enum field_id id)
{
    const struct field *field = &fields[id];
    json_t *schema = id == FIELD_CALENDARS ? calendars_schema() : scalar_schema(field);

    if (((field->flags & FIELD_LIST) && id != FIELD_CALENDARS) || id == FIELD_COMMAND) {
        json_t *forms = json_pack("[o, {s:s, s:O}]", schema, "type", "array", "items", schema);
        if (field->flags & FIELD_PAIRS)
            json_array_append_new(forms, json_pack("{s:s, s:o}", "type", "object",
                                                   "additionalProperties", text_schema()));
        if (field->flags & FIELD_COMMAS)
            json_array_append_new(forms, json_pack("{s:s, s:s}", "type", "string", "pattern", ","));
        schema = json_pack("{s:o}", "anyOf", forms);
    }
    json_object_set_new(
        schema, "description",
        json_string(id == FIELD_COMMAND
                        ? "A line for the shell, or a list of words that runs with none"
                        : field->help));
    if (field_default(id).text[0])
        json_object_set_new(schema, "default", tojson_value(id, field_default(id).text));
    return schema;
}

/* A mapping with only the keys that add_property() gives it. */
static json_t *closed_schema(void)
{
    return json_pack("{s:[s,s], s:{s:b}, s:b}", "type", "object", "null", "properties", "<<", 1,
                     "additionalProperties", 0);
}

/* A mapping whose keys are names, and whose values match `each`. */
static json_t *named_schema(json_t *each)
{
    return json_pack("{s:[s,s], s:{s:b}, s:{s:o}, s:b}", "type", "object", "null", "properties",
                     "<<", 1, "patternProperties", NAME_PATTERN, each, "additionalProperties", 0);
}

/* "retry.attempts" goes under `retry`. */
static void add_property(json_t *mapping, const char *key, json_t *schema)
{
    json_t *properties = json_object_get(mapping, "properties");
    const char *dot = strchr(key, '.');

    if (!dot) {
        json_object_set_new(properties, key, schema);
        return;
    }
    char *group = mem_copy(key, (size_t)(dot - key));
    if (!json_object_get(properties, group))
        json_object_set_new(properties, group, closed_schema());
    add_property(json_object_get(properties, group), dot + 1, schema);
    free(group);
}

/* No key is required, since `defaults` or `<<` may supply it. Most pairs of triggers are an error.
 */
static json_t *keys_schema(void)
{
    json_t *keys = closed_schema(), *clashes = json_array();

    for (enum field_id id = 1; id < FIELD_COUNT; id++) {
        if (id != FIELD_ARGV)
            add_property(keys, fields[id].key, field_schema(id));
        for (enum field_id other = 1; other < id; other++) {
            if (fields[id].flags & FIELD_TRIGGER && fields_clash(id, other))
                json_array_append_new(clashes,
                                      json_pack("{s:s, s:[s,s]}", "type", "object", "required",
                                                fields[other].key, fields[id].key));
        }
    }
    json_t *sandbox = json_object_get(json_object_get(keys, "properties"), "sandbox");
    json_array_append_new(json_object_get(sandbox, "type"), json_string("boolean"));
    json_object_set_new(keys, "not", json_pack("{s:o}", "anyOf", clashes));
    return keys;
}

static json_t *keys_reference(void)
{
    return json_pack("{s:[{s:s}]}", "allOf", "$ref", "#/definitions/job");
}

static json_t *file_schema(const char *title)
{
    json_t *file = json_pack("{s:s, s:s}", "$schema", "http://json-schema.org/draft-07/schema#",
                             "title", title);
    json_t *closed = closed_schema();

    json_object_update(file, closed);
    json_decref(closed);
    json_object_set_new(file, "patternProperties", json_pack("{s:b}", "^x-", 1));
    json_object_set_new(file, "definitions", json_pack("{s:o}", "job", keys_schema()));
    return file;
}

/* In a file with no `defaults`, a job that merges nothing must have a command and a trigger. */
static json_t *complete_jobs_schema(void)
{
    json_t *programs = json_pack("[{s:[s]}, {s:[s]}]", "required", "command", "required", "unit");
    json_t *triggers = json_array();

    for (enum field_id id = 1; id < FIELD_COUNT; id++) {
        if (fields[id].flags & FIELD_TRIGGER || id == FIELD_AFTER_BOOT)
            json_array_append_new(triggers, json_pack("{s:[s]}", "required", fields[id].key));
    }
    json_t *job = json_pack("{s:s, s:[{s:[s]}, {s:o, s:o}]}", "type", "object", "anyOf", "required",
                            "<<", "oneOf", programs, "anyOf", triggers);
    return json_pack("{s:{s:o}}", "properties", "jobs", named_schema(job));
}

static json_t *jobs_schema(void)
{
    json_t *file = file_schema("aecron jobs");

    add_property(file, "defaults", keys_reference());
    add_property(file, "owner",
                 json_pack("{s:[s,s], s:s}", "type", "string", "integer", "description",
                           "The user whose jobs these are"));
    add_property(file, "calendars", calendars_schema());
    add_property(file, "jobs", named_schema(keys_reference()));
    json_object_set_new(file, "if", json_pack("{s:[s]}", "required", "defaults"));
    json_object_set_new(file, "else", complete_jobs_schema());
    return file;
}

static json_t *lock_schema(void)
{
    json_t *long_form = closed_schema();

    add_property(long_form, "capacity", number_schema(1, SETTING_NUMBER_MAX));
    return json_pack("{s:[o,o]}", "anyOf", number_schema(1, SETTING_NUMBER_MAX), long_form);
}

static json_t *path_schema(void)
{
    return json_pack("{s:[s,s], s:s}", "type", "string", "null", "pattern", "^/");
}

static json_t *notifier_schema(void)
{
    json_t *notifier = closed_schema();

    for (enum notifier_kind kind = 0; kind < NOTIFIER_KINDS; kind++)
        add_property(notifier, notifier_kind_name(kind), field_schema(notifier_kind_field(kind)));
    add_property(notifier, "shared", boolean_schema());
    add_property(notifier, post_option_names[POST_FORMAT], choice_schema(post_format_names));
    add_property(notifier, post_option_names[POST_HEADERS],
                 json_pack("{s:[s,s], s:o}", "type", "object", "null", "additionalProperties",
                           text_schema()));
    add_property(notifier, post_option_names[POST_PROXY], text_schema());
    add_property(notifier, post_option_names[POST_CA_FILE], path_schema());
    add_property(notifier, post_option_names[POST_ENV_FILE], path_schema());
    return notifier;
}

static json_t *access_schema(void)
{
    json_t *rule = closed_schema();

    add_property(rule, "group", json_pack("{s:[s,s]}", "type", "string", "integer"));
    add_property(rule, "allow", choice_schema(access_level_names));
    add_property(rule, "tags",
                 json_pack("{s:[s,s,s], s:i, s:i}", "type", "string", "number", "array", "minItems",
                           1, "maxItems", ACCESS_MAX_TAGS));
    json_object_set_new(rule, "required", json_pack("[s,s]", "group", "allow"));
    return json_pack("{s:[s,s], s:o}", "type", "array", "null", "items", rule);
}

static json_t *setting_schema(const struct setting *setting)
{
    switch (setting->type) {
    case SETTING_NUMBER:
        return number_schema(setting->low, setting->high);
    case SETTING_DURATION:
        return duration_schema();
    case SETTING_SIZE:
        return size_schema();
    case SETTING_BOOLEAN:
        return boolean_schema();
    case SETTING_PATH:
        return path_schema();
    case SETTING_NAME:
    case SETTING_TEXT:
        return json_pack("{s:[s,s,s]}", "type", "string", "number", "null");
    case SETTING_URLS:
        return json_pack("{s:[s,s], s:s, s:{s:s, s:s}}", "type", "string", "array", "pattern",
                         "^https?://", "items", "type", "string", "pattern", "^https?://");
    case SETTING_NAMES:
        return json_pack("{s:[o, {s:s, s:o}]}", "anyOf", text_schema(), "type", "array", "items",
                         text_schema());
    case SETTING_DEFAULTS:
        return keys_reference();
    case SETTING_CALENDARS:
        return calendars_schema();
    case SETTING_ACCESS:
        return access_schema();
    case SETTING_LOCKS:
        return named_schema(lock_schema());
    default:
        return named_schema(notifier_schema());
    }
}

static json_t *settings_schema(void)
{
    json_t *file = file_schema("aecron settings");

    for (const struct setting *setting = setting_keys; setting->key; setting++) {
        json_t *schema = setting_schema(setting);
        json_object_set_new(schema, "description",
                            setting->initial
                                ? json_sprintf("%s (%s)", setting->help, setting->initial)
                                : json_string(setting->help));
        add_property(file, setting->key, schema);
    }
    return file;
}

static bool run_schema(struct ctl *ctl)
{
    tojson_print(&ctl->console.out, ctl_flag(ctl, "settings") ? settings_schema() : jobs_schema());
    return true;
}

const struct cmd cmd_schema = {
    .name = "schema",
    .usage = "[--settings]",
    .summary = "Print the JSON Schema of job files, for editors",
    .example = "aectl schema >aecron.schema.json",
    .flags = CMD_FLAGS({.name = "settings", .help = "Print the schema of aecrond.yaml instead"}),
    .run = run_schema,
};
