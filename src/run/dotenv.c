#include "run/dotenv.h"

#include <ctype.h>

#include "base/text.h"
#include "base/units.h"
#include "sys/file.h"

#define DOTENV_MAX_SIZE MIB
#define BLANKS " \t"

/* Each reader moves `*at` past what it took, and returns what is wrong, or NULL. */

static void skip_blanks(const char **at)
{
    *at += strspn(*at, BLANKS);
}

static const char *read_name(const char **at, struct buf *pair)
{
    size_t len = 0;

    if (text_starts_with(*at, "export ") || text_starts_with(*at, "export\t")) {
        *at += strlen("export");
        skip_blanks(at);
    }
    while (isalnum((unsigned char)(*at)[len]) || ((*at)[len] && strchr("_.-", (*at)[len])))
        len++;
    buf_add(pair, *at, len);
    buf_add_char(pair, '=');
    *at += len;
    skip_blanks(at);
    if (len == 0 || **at != '=')
        return "write NAME=VALUE, or start the line with # to make it a comment";
    ++*at;
    return NULL;
}

/* What a backslash before `byte` stands for in double quotes; 0 if it is just a backslash. */
static char unescape(char byte)
{
    static const char written[] = "nrt\"\\$`", meant[] = "\n\r\t\"\\$`";
    const char *found = strchr(written, byte);

    return found ? meant[found - written] : '\0';
}

static const char *read_quoted(const char **at, struct buf *pair)
{
    char quote = **at;
    const char *next = *at + 1;

    for (; *next != quote; next++) {
        if (!*next)
            return "a quote is never closed";
        if (quote == '"' && *next == '\\' && unescape(next[1]))
            buf_add_char(pair, unescape(*++next));
        else
            buf_add_char(pair, *next);
    }
    *at = next + 1;
    skip_blanks(at);
    if (**at && !strchr("#\n", **at))
        return "there is text after the closing quote; put the whole value in one pair of quotes";
    return NULL;
}

/* A # starts a comment only after a blank, so that it can be part of a password or a URL. */
static void read_bare(const char **at, struct buf *pair)
{
    const char *start = *at, *end = start;

    for (; **at && **at != '\n' && !(**at == '#' && strchr(BLANKS, (*at)[-1])); ++*at) {
        if (!strchr(BLANKS, **at))
            end = *at + 1;
    }
    buf_add(pair, start, (size_t)(end - start));
}

static const char *read_pair(const char **at, struct env *env)
{
    struct buf pair = {0};
    const char *fault = read_name(at, &pair);

    skip_blanks(at);
    if (!fault && (**at == '"' || **at == '\''))
        fault = read_quoted(at, &pair);
    else if (!fault)
        read_bare(at, &pair);
    if (!fault)
        env_add(env, buf_take(&pair));
    buf_destroy(&pair);
    return fault;
}

static void unify_line_ends(struct buf *text)
{
    size_t len = 0;

    for (size_t i = 0; i < text->len; i++) {
        if (text->data[i] != '\r')
            text->data[len++] = text->data[i];
        else if (text->data[i + 1] != '\n')
            text->data[len++] = '\n';
    }
    buf_set_len(text, len);
}

static int line_number(const char *text, const char *at)
{
    int line = 1;

    for (; text < at; text++)
        line += *text == '\n';
    return line;
}

static bool parse(const char *path, struct buf *file, struct env *env, struct error *err)
{
    if (strlen(buf_str(file)) < file->len)
        return error_set(err, "%s holds NUL bytes; save it as UTF-8", path);
    unify_line_ends(file);

    const char *text = buf_str(file);
    const char *at = text + text_bom_size(text, file->len);
    while (*(at += strspn(at, BLANKS "\n"))) {
        const char *start = at, *fault = *at == '#' ? NULL : read_pair(&at, env);
        if (fault)
            return error_set(err, "%s:%d: %s", path, line_number(text, start), fault);
        at += strcspn(at, "\n");
    }
    return true;
}

bool dotenv_load(const char *path, struct env *env, struct error *err)
{
    struct buf file = {0};
    bool ok = file_read(path, DOTENV_MAX_SIZE, &file, err) && parse(path, &file, env, err);

    buf_destroy(&file);
    return ok || error_set(err, "env_file: %s", err->text);
}
