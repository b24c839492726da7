#include "job/field.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "base/mem.h"
#include "base/text.h"
#include "job/job.h"

/* What other schedulers call our keys, and keys that people put one level too high. */
static const struct {
    const char *typed;
    enum field_id meant;
} synonyms[] = {
    {"cron", FIELD_SCHEDULE},
    {"interval", FIELD_EVERY},
    {"OnCalendar", FIELD_ON_CALENDAR},
    {"OnBootSec", FIELD_AFTER_BOOT},
    {"holidays", FIELD_EXCEPT},
    {"cmd", FIELD_COMMAND},
    {"run", FIELD_COMMAND},
    {"script", FIELD_COMMAND},
    {"tz", FIELD_TIMEZONE},
    {"cwd", FIELD_WORKDIR},
    {"working_dir", FIELD_WORKDIR},
    {"environment", FIELD_ENV},
    {"depends_on", FIELD_AFTER},
    {"retries", FIELD_RETRY_ATTEMPTS},
    {"retry", FIELD_RETRY_ATTEMPTS},
    {"attempts", FIELD_RETRY_ATTEMPTS},
    {"mailto", FIELD_NOTIFY_MAIL},
    {"mail", FIELD_NOTIFY_MAIL},
    {"webhook", FIELD_NOTIFY_WEBHOOK},
    {"after_failures", FIELD_NOTIFY_AFTER_FAILURES},
};

enum field_id field_set_next(const struct field_set *set, enum field_id id)
{
    for (size_t at = id + 1; at < FIELD_COUNT; at += 64 - at % 64) {
        uint64_t rest = set->words[at / 64] >> at % 64;
        if (rest)
            return (enum field_id)(at + (size_t)__builtin_ctzll(rest));
    }
    return FIELD_NONE;
}

enum field_id field_find(const char *key, struct error *err)
{
    struct suggestion suggestion = {.typed = key};

    for (enum field_id id = 1; id < FIELD_COUNT; id++) {
        if (fields[id].key[0] == key[0] && strcmp(fields[id].key, key) == 0)
            return id;
    }
    if (strcmp(key, fields[FIELD_SANDBOX].flag) == 0)
        return FIELD_SANDBOX;
    for (enum field_id id = 1; id < FIELD_COUNT; id++)
        suggestion_offer(&suggestion, fields[id].key);
    for (size_t i = 0; i < ARRAY_SIZE(synonyms); i++) {
        if (strcasecmp(synonyms[i].typed, key) == 0)
            suggestion.best = fields[synonyms[i].meant].key;
    }
    suggestion_fail(&suggestion, "key", err);
    return FIELD_NONE;
}

bool fields_clash(enum field_id a, enum field_id b)
{
    static const enum field_id companions[][2] = {
        {FIELD_ON_CALENDAR, FIELD_REPEAT_AFTER},
        {FIELD_AFTER, FIELD_SCHEDULE},
        {FIELD_AFTER, FIELD_ON_CALENDAR},
        {FIELD_AFTER, FIELD_EVERY},
        {FIELD_AFTER, FIELD_AT},
    };

    for (size_t i = 0; i < ARRAY_SIZE(companions); i++) {
        if ((companions[i][0] == a && companions[i][1] == b) ||
            (companions[i][0] == b && companions[i][1] == a))
            return false;
    }
    return fields[a].flags & fields[b].flags & (FIELD_TRIGGER | FIELD_PROGRAM);
}

struct phrase field_flag(enum field_id id)
{
    struct phrase flag;

    snprintf(flag.text, sizeof(flag.text), "%s",
             fields[id].flag ? fields[id].flag : fields[id].key);
    for (char *at = flag.text; (at = strpbrk(at, "._"));)
        *at = '-';
    return flag;
}

static struct phrase spell(const struct field *field, int64_t number)
{
    struct phrase out;

    if (field->type == TYPE_DURATION)
        return duration_text(number);
    if (field->type == TYPE_SIZE)
        return size_rough(number);
    if (field->type == TYPE_CHOICE)
        snprintf(out.text, sizeof(out.text), "%s", field->choices[number]);
    else if (field->type == TYPE_BOOLEAN)
        snprintf(out.text, sizeof(out.text), "%s", number ? "true" : "false");
    else if (field->type == TYPE_OCTAL)
        snprintf(out.text, sizeof(out.text), "%03" PRIo64, number);
    else
        snprintf(out.text, sizeof(out.text), "%.10g",
                 (double)number / (field->type == TYPE_DECIMAL ? 1000 : 1));
    return out;
}

static bool is_text(const struct field *field)
{
    return field->type == TYPE_TEXT || field->type == TYPE_INSTANT;
}

static int64_t default_number(const struct field *field)
{
    if (is_text(field) || (field->flags & FIELD_LIST))
        return 0;
    return *(const int64_t *)((const char *)&job_defaults + field->offset);
}

struct phrase field_default(enum field_id id)
{
    const struct field *field = &fields[id];
    bool zero_counts = field->type == TYPE_CHOICE || field->type == TYPE_BOOLEAN;
    int64_t number = default_number(field);

    if ((field->flags & FIELD_LIST) || number < field->low || (number == 0 && !zero_counts))
        return (struct phrase){""};
    return spell(field, number);
}

static bool parse_choice(const struct field *field, const char *value, int64_t *number,
                         struct error *err)
{
    struct buf known = {0};

    for (*number = 0; field->choices[*number]; ++*number) {
        if (strcasecmp(field->choices[*number], value) == 0)
            return true;
    }
    for (const char *const *choice = field->choices; *choice; choice++)
        buf_printf(&known, "%s%s", !known.len ? "" : choice[1] ? ", " : " or ", *choice);
    error_format(err, 0, "\"%.60s\" is not %s", value, known.data);
    buf_destroy(&known);
    return false;
}

static bool parse_octal(const char *value, int64_t *number, struct error *err)
{
    const char *digits = text_starts_with(value, "0o") ? value + 2 : value;

    *number = strtoll(digits, NULL, 8);
    if (!*digits || digits[strspn(digits, "01234567")])
        return error_set(err, "\"%.60s\" is not an octal number such as 022", value);
    return true;
}

static bool parse_number(const struct field *field, const char *value, int64_t *number,
                         struct error *err)
{
    bool truth = false;

    switch (field->type) {
    case TYPE_DECIMAL:
        return decimal_parse(value, number, err);
    case TYPE_OCTAL:
        return parse_octal(value, number, err);
    case TYPE_DURATION:
        return duration_parse(value, number, err);
    case TYPE_SIZE:
        return size_parse(value, number, err);
    case TYPE_CHOICE:
        return parse_choice(field, value, number, err);
    case TYPE_BOOLEAN:
        if (!boolean_parse(value, &truth, err))
            return false;
        *number = truth;
        return true;
    default:
        return number_parse(value, field->low, field->high, number, err);
    }
}

static bool check_text(const struct field *field, const char *value, struct error *err)
{
    size_t len = strlen(value);

    if (len > (size_t)field->high && field->high > 1)
        return error_set(err, "%zu bytes exceeds the maximum of %" PRId64, len, field->high);
    for (size_t i = 0; i < len && !(field->flags & FIELD_MULTILINE); i++) {
        if ((unsigned char)value[i] < ' ' && value[i] != '\t')
            return error_set(err, "the value holds a line break or another control character");
    }
    return !field->check || field->check(value, err);
}

bool field_parse(enum field_id id, const char *value, int64_t *number, struct error *err)
{
    const struct field *field = &fields[id];

    *number = default_number(field);
    if (!value[0]) {
        bool needed = id != FIELD_ARGV && (field->flags & (FIELD_TRIGGER | FIELD_PROGRAM));
        return !needed || error_set(err, "the value is empty");
    }
    if (is_text(field))
        return check_text(field, value, err);
    if (!parse_number(field, value, number, err))
        return false;
    if (*number < field->low)
        return error_set(err, "%.60s is below the minimum of %s", value,
                         spell(field, field->low).text);
    if (*number > field->high)
        return error_set(err, "%.60s exceeds the maximum of %s", value,
                         spell(field, field->high).text);
    return true;
}

int64_t field_number(enum field_id id, const char *value)
{
    struct error ignored;
    int64_t number;

    return field_parse(id, value, &number, &ignored) ? number : default_number(&fields[id]);
}
