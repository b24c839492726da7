#include "ctl/common/args.h"

#include <string.h>

#include "base/mem.h"
#include "base/text.h"

void args_destroy(struct args *args)
{
    free(args->given);
    free(args->words);
    *args = (struct args){0};
}

static void refuse_flag(const struct flag *flags, const char *word, struct error *err)
{
    const char *name = word + strspn(word, "-");
    char *typed = mem_copy(name, strcspn(name, "="));
    struct suggestion suggestion = {.typed = typed};
    int size = (int)MIN(strcspn(word, "="), 60);

    for (; flags->name[0]; flags++)
        suggestion_offer(&suggestion, flags->name);
    if (suggestion.best)
        error_format(err, 0, "unknown option \"%.*s\"; did you mean \"--%s\"?", size, word,
                     suggestion.best);
    else
        error_format(err, 0, "unknown option \"%.*s\"", size, word);
    free(typed);
}

/* Find the flag that a word names. `*value` gets a value attached to the word, or NULL. */
static const struct flag *find_flag(const struct flag *flags, const char *word, const char **value)
{
    size_t size = strcspn(word, "=");

    for (; flags->name[0]; flags++) {
        if (word[1] == '-' && strlen(flags->name) == size - 2 &&
            memcmp(flags->name, word + 2, size - 2) == 0) {
            *value = word[size] ? word + size + 1 : NULL;
            return flags;
        }
        if (word[1] == flags->letter && (flags->value || !word[2])) {
            *value = word[2] ? word + 2 + (word[2] == '=') : NULL;
            return flags;
        }
    }
    return NULL;
}

/* Read the flag at `line[*at]`, and step over its value if that is the next word. */
static bool parse_flag(struct args *args, const struct flag *flags, const char *const *line,
                       size_t count, size_t *at, struct error *err)
{
    const char *value = NULL, *next = *at + 1 < count ? line[*at + 1] : NULL;
    const struct flag *flag = find_flag(flags, line[*at], &value);
    bool truth;

    if (!flag) {
        refuse_flag(flags, line[*at], err);
        return false;
    }
    if (value && !flag->value)
        return error_set(err, "--%s takes no value", flag->name);
    if (!value && flag->boolean && !(next && boolean_parse(next, &truth, err)))
        value = "true";
    if (!value && flag->value) {
        if (!next || strcmp(next, "--") == 0) {
            args->lacking = next ? NULL : flag;
            return error_set(err, "--%s needs a value: --%s %s", flag->name, flag->name,
                             flag->value);
        }
        value = line[++*at];
    }
    *ARRAY_PUSH(args->given, args->given_count) = (struct given_flag){flag, value ? value : ""};
    return true;
}

bool args_parse(struct args *args, const struct flag *flags, const char *const *line, size_t count,
                struct error *err)
{
    for (size_t at = 0; at < count; at++) {
        const char *word = line[at];
        if (args->dashes || word[0] != '-' || !word[1]) {
            *ARRAY_PUSH(args->words, args->count) = word;
            args->before_dashes += !args->dashes;
        } else if (strcmp(word, "--") == 0) {
            args->dashes = true;
        } else if (!parse_flag(args, flags, line, count, &at, err)) {
            return false;
        }
    }
    return true;
}

const char *args_get(const struct args *args, const char *name)
{
    for (size_t i = args->given_count; i-- > 0;) {
        if (strcmp(args->given[i].flag->name, name) == 0)
            return args->given[i].value;
    }
    return NULL;
}

char *args_join(const struct args *args, size_t count)
{
    struct buf text = {0};

    buf_add_str(&text, "");
    for (size_t i = 0; i < count; i++)
        buf_printf(&text, "%s%s", i ? " " : "", args->words[i]);
    return buf_take(&text);
}
