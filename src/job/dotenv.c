/* Two dialects share these files. Shells write a value as one word, made of quoted pieces and
 * escapes: 'it'\''s'. People and Docker write it bare, where a quote or a backslash is just a
 * character: it's, C:\temp. A value that starts with a quote is read as a shell's. So is one on a
 * line with `export`, if it is a whole word of the shell. Any other value is bare. */
#include "job/dotenv.h"

#include <ctype.h>

#include "base/mem.h"
#include "base/text.h"

#define BLANKS " \t"
#define TWO_EXPORTS "export one variable on each line, or put the whole value in quotes"
#define UNCLOSED "a quote is never closed"

/* Each read_ function moves `at` past what it took, and returns what is wrong, or NULL. */
struct dotenv_reader {
    const char *at;
    struct buf pair;
    size_t name_len;
    size_t dollar; /* an offset in `pair`, or 0 */
};

static const char *after_blanks(const char *at)
{
    return at + strspn(at, BLANKS);
}

static bool skip_export(const char **at)
{
    static const char *const keywords[] = {"export", "declare -x", "typeset -x"};

    for (size_t i = 0; i < ARRAY_SIZE(keywords); i++) {
        size_t len = strlen(keywords[i]);
        if (text_starts_with(*at, keywords[i]) && isblank((unsigned char)(*at)[len])) {
            *at = after_blanks(*at + len);
            return true;
        }
    }
    return false;
}

static bool is_line_end(const char *at)
{
    const char *next = after_blanks(at);

    return !*next || *next == '\n' || *next == '#';
}

/* Is this the "; export NAME;" with which ssh-agent and others end a line? */
static bool is_export_suffix(const struct dotenv_reader *reader, const char *at)
{
    if (*at != ';')
        return false;
    at = after_blanks(at + 1);
    if (!skip_export(&at) || strncmp(at, reader->pair.data, reader->name_len) != 0)
        return false;
    at += reader->name_len;
    return is_line_end(at + (*at == ';'));
}

/* Copy one byte from where a shell expands variables. */
static void copy_expandable(struct dotenv_reader *reader)
{
    const char *at = reader->at++;

    if (*at == '$' && !reader->dollar &&
        (text_variable_size(at + 1) || at[1] == '{' || at[1] == '('))
        reader->dollar = reader->pair.len;
    buf_add_char(&reader->pair, *at);
}

/* Take a backslash and one of `written`, and add the byte at the same place in `meant`. */
static bool take_escape(struct dotenv_reader *reader, const char *written, const char *meant)
{
    const char *found =
        reader->at[0] == '\\' && reader->at[1] ? strchr(written, reader->at[1]) : NULL;

    if (!found)
        return false;
    buf_add_char(&reader->pair, meant[found - written]);
    reader->at += 2;
    return true;
}

/* Take \NNN or \xNN, unless it stands for a NUL. */
static bool take_code(struct dotenv_reader *reader)
{
    if (*reader->at != '\\')
        return false;
    bool is_hex = reader->at[1] == 'x';
    const char *start = reader->at + 1 + is_hex;
    size_t len = strspn(start, is_hex ? "0123456789abcdefABCDEF" : "01234567");
    char digits[4] = "";

    len = MIN(len, is_hex ? 2U : 3U);
    char byte = (char)strtol(memcpy(digits, start, len), NULL, is_hex ? 16 : 8);
    if (!byte)
        return false;
    buf_add_char(&reader->pair, byte);
    reader->at = start + len;
    return true;
}

static bool starts_quote(const char *at)
{
    return *at == '"' || *at == '\'' || (at[0] == '$' && at[1] == '\'');
}

/* Read '...', "..." or $'...'. */
static const char *read_quoted(struct dotenv_reader *reader)
{
    bool has_c_escapes = *reader->at == '$';
    char quote = reader->at[has_c_escapes];

    reader->at += 1 + has_c_escapes;
    while (*reader->at != quote) {
        if (!*reader->at)
            return UNCLOSED;
        if (quote == '"') {
            if (!take_escape(reader, "nrt\"\\$`", "\n\r\t\"\\$`"))
                copy_expandable(reader);
        } else if (!has_c_escapes ||
                   !(take_escape(reader, "abeEfnrtv'\"\\", "\a\b\033\033\f\n\r\t\v'\"\\") ||
                     take_code(reader))) {
            buf_add_char(&reader->pair, *reader->at++);
        }
    }
    reader->at++;
    return NULL;
}

static const char *read_word(struct dotenv_reader *reader)
{
    const char *fault = NULL;

    while (!fault && *reader->at && !strchr(BLANKS "\n;", *reader->at)) {
        if (starts_quote(reader->at)) {
            fault = read_quoted(reader);
        } else if (*reader->at == '#' && strchr("'\"", reader->at[-1])) {
            break;
        } else if (*reader->at == '\\' && (ispunct((unsigned char)reader->at[1]) ||
                                           isblank((unsigned char)reader->at[1]))) {
            buf_add_char(&reader->pair, reader->at[1]);
            reader->at += 2;
        } else {
            copy_expandable(reader);
        }
    }
    if (fault || is_line_end(reader->at + (*reader->at == ';')) ||
        is_export_suffix(reader, reader->at))
        return fault;
    return "there is text after the closing quote; put the whole value in one pair of quotes";
}

/* Read the value as a word of the shell if it is one that ends on its line; else read nothing. */
static bool try_word(struct dotenv_reader *reader)
{
    const char *start = reader->at;
    char *line = mem_copy(start - 1, strcspn(start, "\n") + 1);

    reader->at = line + 1;
    bool is_word = !read_word(reader);
    reader->at = start;
    free(line);
    if (!is_word) {
        buf_set_len(&reader->pair, reader->name_len + 1);
        reader->dollar = 0;
    }
    return is_word;
}

/* A # starts a comment only after a blank, so that it can be part of a password or a URL. */
static void read_bare(struct dotenv_reader *reader)
{
    size_t len = reader->pair.len;

    while (*reader->at && *reader->at != '\n' && !is_export_suffix(reader, reader->at) &&
           !(*reader->at == '#' && isblank((unsigned char)reader->at[-1]))) {
        copy_expandable(reader);
        if (!isblank((unsigned char)reader->at[-1]))
            len = reader->pair.len;
    }
    buf_set_len(&reader->pair, len);
}

static bool starts_assignment(const char *at)
{
    const char *name = after_blanks(at);
    size_t len = text_variable_size(name);

    return len > 0 && name[len] == '=';
}

/* Does this value run into another NAME=, as the value of G does in `export G=1 H=2`? */
static bool has_second_assignment(const char *at)
{
    for (; *at && *at != '\n'; at++) {
        if (isblank((unsigned char)*at) && at[1] == '#')
            return false;
        if (strchr(BLANKS ";", *at) && starts_assignment(at + 1))
            return true;
    }
    return false;
}

/* `pair` stays empty for `export NAME`, which sets nothing. */
static const char *read_pair(struct dotenv_reader *reader)
{
    bool is_exported = skip_export(&reader->at);
    const char *name = reader->at;
    size_t len = 0;

    while (isalnum((unsigned char)name[len]) || (name[len] && strchr("_.-", name[len])))
        len++;
    reader->at = after_blanks(name + len);
    if (len > 0 && is_exported && is_line_end(reader->at))
        return NULL;
    if (len == 0 || *reader->at != '=')
        return "write NAME=VALUE, or start the line with # to make it a comment";
    buf_add(&reader->pair, name, reader->name_len = len);
    buf_add_char(&reader->pair, '=');
    if (is_exported && isblank((unsigned char)reader->at[1]) && starts_assignment(reader->at + 1))
        return TWO_EXPORTS;
    reader->at = after_blanks(reader->at + 1);
    if (starts_quote(reader->at))
        return read_word(reader);
    if (is_exported && *reader->at != '#') {
        if (try_word(reader))
            return NULL;
        if (has_second_assignment(reader->at))
            return TWO_EXPORTS;
    }
    read_bare(reader);
    return NULL;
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

const char *dotenv_parse(struct buf *file, void (*take)(void *context, struct dotenv_variable),
                         void *context, uint32_t *line)
{
    *line = 0;
    if (strlen(buf_str(file)) < file->len)
        return "it holds NUL bytes; save it as UTF-8";
    unify_line_ends(file);

    const char *counted = buf_str(file), *at = counted + text_bom_size(counted, file->len);
    for (*line = 1; *(at += strspn(at, BLANKS "\n")); at += strcspn(at, "\n")) {
        struct dotenv_reader reader = {.at = at};
        for (; counted < at; counted++)
            *line += *counted == '\n';
        const char *fault = *at == '#' ? NULL : read_pair(&reader);
        if (fault) {
            buf_destroy(&reader.pair);
            return fault;
        }
        char *pair = reader.pair.data;
        if (pair)
            take(context, (struct dotenv_variable){pair, *line,
                                                   reader.dollar ? pair + reader.dollar : NULL});
        at = reader.at;
    }
    return NULL;
}

bool dotenv_load(struct buf *file, const char *path,
                 void (*take)(void *context, struct dotenv_variable), void *context,
                 struct error *err)
{
    uint32_t line = 0;
    const char *fault = dotenv_parse(file, take, context, &line);

    if (fault && !line)
        return error_set(err, "env_file: %s: %s", path, fault);
    return !fault || error_set(err, "env_file: %s:%u: %s", path, (unsigned)line, fault);
}
