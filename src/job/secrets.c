#include "job/secrets.h"

#include "base/mem.h"
#include "base/text.h"

static bool is_secret(const char *pair, size_t name_size)
{
    static const char *const ordinary[] = {"PATH", "HOME", "TZ", "LANG", "LANGUAGE", NULL};

    return !text_is_among(ordinary, pair, name_size) && !text_starts_with(pair, "LC_");
}

static void add(struct secret_list *secrets, const char *pair, size_t name_size, const char *value,
                size_t size)
{
    if (size < MASK_MIN_BYTES || name_size + size + 2 > secrets->room - secrets->size)
        return;
    char *end = mempcpy(mempcpy(secrets->pairs + secrets->size, pair, name_size + 1), value, size);
    *end++ = '\0';
    secrets->size = (size_t)(end - secrets->pairs);
}

static void add_value(struct secret_list *secrets, const char *pair, size_t name_size)
{
    add(secrets, pair, name_size, pair + name_size + 1, strlen(pair + name_size + 1));
}

/* The `set -x` of bash prints a quote as '\''. */
static void add_quoted(struct secret_list *secrets, const char *pair, size_t name_size)
{
    struct buf word = {0};

    if (!strchr(pair, '\''))
        return;
    text_shell_quote(&word, pair + name_size + 1);
    add(secrets, pair, name_size, word.data + 1, word.len - 2);
    buf_destroy(&word);
}

/* The lines of a key in PEM are often printed with something else between them. */
static void add_lines(struct secret_list *secrets, const char *pair, size_t name_size)
{
    if (!strchr(pair, '\n'))
        return;
    for (const char *line = pair + name_size + 1; *line; line += strspn(line, "\n")) {
        size_t size = strcspn(line, "\n");
        add(secrets, pair, name_size, line, size);
        line += size;
    }
}

void secrets_list(struct secret_list *secrets, size_t file_limit, const char *const *pairs,
                  size_t count)
{
    /* The values themselves come first, so that they always have room. */
    static void (*const forms[])(struct secret_list *, const char *,
                                 size_t) = {add_value, add_quoted, add_lines};

    secrets->room = SECRETS_ROOM(file_limit);
    for (size_t form = 0; form < ARRAY_SIZE(forms); form++) {
        for (size_t i = 0; i < count; i++) {
            size_t name_size = strcspn(pairs[i], "=");
            if (is_secret(pairs[i], name_size))
                forms[form](secrets, pairs[i], name_size);
        }
    }
}

struct mask *secrets_mask(const struct secret_list *secrets, size_t file_limit)
{
    size_t size = secrets->size;

    return size ? mask_new(secrets->pairs, MIN(size, SECRETS_ROOM(file_limit))) : NULL;
}
