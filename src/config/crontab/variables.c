#include "config/crontab/variables.h"

#include <ctype.h>

#include "base/hash.h"
#include "base/mem.h"
#include "base/text.h"

#define BLANKS " \t"
#define MAILTO_MAX_BYTES 4096

static const struct variable_meaning {
    const char *name;
    enum field_id id;
    const char *if_bad; /* the effect of a bad value, for a warning; NULL makes it an error */
} meanings[] = {
    {"SHELL", FIELD_SHELL, NULL},
    {"CRON_TZ", FIELD_TIMEZONE, NULL},
    {"START_HOURS_RANGE", FIELD_REQUIRE_HOURS, NULL},
    {"RANDOM_DELAY", FIELD_JITTER, "there is no delay"},
    {"MAILTO", FIELD_NOTIFY_MAIL, "no mail is sent"},
    {"MAILFROM", FIELD_NOTIFY_MAIL_FROM, "the sender is the job's user"},
    {"CONTENT_TYPE", FIELD_NOTIFY_CONTENT_TYPE, "mail is plain text"},
};

/* Set a variable, and take ownership of `pair`. False if the variables would be too large. */
static bool set_pair(struct cron_variables *variables, char *pair)
{
    size_t name_size = strcspn(pair, "=") + 1, old_size = 0;
    uint64_t hash = hash_bytes(0, pair, name_size);
    char **old = NULL;

    for (uint32_t probe = 0, at;
         !old && variables->pairs && index_next(&variables->by_name, hash, &probe, &at);) {
        if (strncmp(variables->pairs[at], pair, name_size) == 0) {
            old = &variables->pairs[at];
            old_size = strlen(*old) + 2;
        }
    }
    size_t bytes = variables->bytes - old_size + strlen(pair) + 2;
    if (bytes > DEF_MAX_SIZE / 2) {
        free(pair);
        return false;
    }
    variables->bytes = bytes;
    if (old) {
        free(*old);
        *old = pair;
    } else {
        index_add(&variables->by_name, hash, (uint32_t)variables->count);
        *ARRAY_PUSH(variables->pairs, variables->count) = pair;
    }
    return true;
}

void cron_variables_init(struct cron_variables *variables, enum file_format format,
                         const struct report *report)
{
    *variables = (struct cron_variables){.format = format, .report = report};
}

void cron_variables_destroy(struct cron_variables *variables)
{
    for (size_t i = 0; i < variables->count; i++)
        free(variables->pairs[i]);
    for (size_t i = 0; i < FIELD_COUNT; i++)
        free(variables->keys[i]);
    free(variables->pairs);
    free(variables->unchecked_zone);
    index_destroy(&variables->by_name);
}

/* Append the addresses with commas between, if cron would pass them all to sendmail. */
static bool spell_addresses(struct buf *out, const char *value, enum field_id id)
{
    struct error ignored;
    int64_t number;

    if (strlen(value) > MAILTO_MAX_BYTES)
        return false;
    while (*(value += strspn(value, "," BLANKS))) {
        if (out->len)
            buf_add_char(out, ',');
        size_t start = out->len;
        while (isalnum((unsigned char)*value) || (*value && strchr("@!:%-._+=", *value)))
            buf_add_char(out, *value++);
        value += strspn(value, BLANKS);
        if ((*value && *value != ',') || !field_parse(id, buf_str(out) + start, &number, &ignored))
            return false;
    }
    return true;
}

/* Append a variable's value in the form that its job key takes. Messages never quote the value,
 * since the environment may hold secrets. */
static bool spell(struct buf *out, enum field_id id, const char *value, struct error *err)
{
    int64_t number;

    if (id == FIELD_NOTIFY_MAIL)
        return spell_addresses(out, value, id) ||
               error_set(err, "is not a list of safe addresses with commas between");
    if (id == FIELD_JITTER && *value) {
        if (!number_parse(value, 0, DAY_MS / MINUTE_MS, &number, err))
            return error_set(err, "is not a number of minutes from 0 to 1440");
        buf_add_str(out, number ? duration_text(number * MINUTE_MS).text : "");
        return true;
    }
    /* As in TZ, a colon may come before the name of a zone. */
    value += id == FIELD_TIMEZONE && *value == ':';
    buf_add_str(out, value);
    return field_parse(id, value, &number, err) ||
           error_set(err, "is not a value such as %s", fields[id].example);
}

static void set_key(struct cron_variables *variables, const struct variable_meaning *meaning,
                    const char *value, struct file_position place)
{
    struct buf spelt = {0};
    struct error err;

    if (!spell(&spelt, meaning->id, value, &err)) {
        report_add(variables->report, !meaning->if_bad, place, "%s %s%s%s", meaning->name, err.text,
                   meaning->if_bad ? ", so " : "", meaning->if_bad ? meaning->if_bad : "");
        buf_clear(&spelt);
    }
    free(variables->keys[meaning->id]);
    variables->keys[meaning->id] = mem_strdup(buf_str(&spelt));
    buf_destroy(&spelt);
}

static void set_variable(struct cron_variables *variables, const char *name, const char *value,
                         struct file_position place)
{
    bool is_anacron = variables->format == FORMAT_ANACRONTAB;
    struct error err;
    int64_t number;

    if (strcmp(name, "LOGNAME") == 0) {
        if (!is_anacron)
            report_warning(variables->report, place, "LOGNAME cannot be set, and is ignored");
        return;
    }
    char *pair = mem_printf("%s=%s", name, value);
    if (!field_parse(FIELD_ENV, pair, &number, &err)) {
        report_add(variables->report, true, place, "%.60s: %s", name, err.text);
        free(pair);
        return;
    }
    variables->has_path |= strcmp(name, "PATH") == 0;
    if (strcmp(name, "TZ") == 0) {
        free(variables->unchecked_zone);
        variables->unchecked_zone = mem_strdup(value + (*value == ':'));
    }
    if (strcmp(name, "SHELL") == 0)
        free(pair);
    else if (!set_pair(variables, pair))
        report_add(variables->report, true, place, "the variables exceed the maximum of %s",
                   size_rough(DEF_MAX_SIZE / 2).text);
    for (const struct variable_meaning *at = meanings; at < meanings + ARRAY_SIZE(meanings); at++) {
        if (strcmp(at->name, name) == 0 && (is_anacron || at->id != FIELD_REQUIRE_HOURS))
            set_key(variables, at, value, place);
    }
}

static void warn_of_traps(const struct report *report, const char *name, const char *value,
                          bool quoted, struct file_position place)
{
    const char *dollar = strchr(value, '$');

    if ((dollar && (isalpha((unsigned char)dollar[1]) || dollar[1] == '{' || dollar[1] == '(')) ||
        text_starts_with(value, "~/") || strstr(value, ":~/") || strcmp(value, "~") == 0)
        report_warning(report, place,
                       "%.60s: cron does not expand $NAME or ~ in a setting; write the value out",
                       name);
    if (!quoted && (strstr(value, " #") || strstr(value, "\t#")))
        report_warning(report, place,
                       "%.60s: a setting has no trailing comment, so the # and what follows are "
                       "part of the value; move the comment to a line of its own",
                       name);
}

static bool is_quote(char character)
{
    return character == '"' || character == '\'';
}

static void read_value(struct cron_variables *variables, const char *name, const char *text,
                       struct file_position place)
{
    size_t len = strlen(text);
    bool quoted = is_quote(text[0]);

    while (len > 0 && isblank((unsigned char)text[len - 1]))
        len--;
    if (quoted && strchr(text + 1, text[0]) != text + len - 1) {
        report_add(variables->report, true, place,
                   "%.60s: a quoted value must end the line with its closing quote", name);
        return;
    }
    char *value = quoted ? mem_copy(text + 1, len - 2) : mem_copy(text, len);
    warn_of_traps(variables->report, name, value, quoted, place);
    set_variable(variables, name, value, place);
    free(value);
}

bool cron_variables_read(struct cron_variables *variables, const char *line,
                         struct file_position place)
{
    bool quoted = is_quote(line[0]);
    const char *start = line + quoted;
    size_t len = strcspn(start, quoted ? (char[]){line[0], '=', '\0'} : "=" BLANKS);

    if (quoted && start[len] != line[0])
        return false;
    const char *equals = start + len + quoted;
    equals += strspn(equals, BLANKS);
    if (*equals != '=')
        return false;

    char *name = mem_copy(start, len);
    read_value(variables, name, equals + 1 + strspn(equals + 1, BLANKS), place);
    free(name);
    return true;
}

void cron_variables_apply(const struct cron_variables *variables, struct draft *draft,
                          const char *user, const char *when)
{
    const char *mailto = variables->keys[FIELD_NOTIFY_MAIL];
    const char *mail = mailto ? mailto : user;
    struct error ignored;

    if (mail && *mail && draft_add(draft, FIELD_NOTIFY_MAIL, mail, &ignored))
        draft_put(draft, FIELD_NOTIFY_WHEN, when);
    for (const struct variable_meaning *at = meanings; at < meanings + ARRAY_SIZE(meanings); at++) {
        const char *value = variables->keys[at->id];
        if (value && *value && at->id != FIELD_NOTIFY_MAIL)
            draft_put(draft, at->id, value);
    }
    for (size_t i = 0; i < variables->count; i++)
        draft_put(draft, FIELD_ENV, variables->pairs[i]);
    if (!variables->has_path)
        draft_put(draft, FIELD_DEFAULT_PATH, CRON_DEFAULT_PATH);
}
