#include "job/tokens.h"

#include "base/text.h"

#define NESTING_MAX 32
#define WORD_ENDS " \t\n;&|()<>"
#define PIECE_STARTS "\\'\"`$"

/* After these the shell still expects a program. */
static const char *const leading_keywords[] = {"!",  "{",    "do",    "elif",  "else",
                                               "if", "then", "until", "while", NULL};

/* The byte that closes what starts at `at`, or 0. `inside` closes the enclosing piece. */
static char closer_of(const char *at, char inside)
{
    if (inside == '\'' || inside == '`')
        return '\0';
    if (*at == '$' && (at[1] == '(' || at[1] == '{'))
        return at[1] == '(' ? ')' : '}';
    if (*at == '(' && inside == ')')
        return ')';
    if (*at == '"' || *at == '`' || (*at == '\'' && inside != '"'))
        return *at;
    return '\0';
}

const char *shell_skip_piece(const char *at)
{
    char closers[NESTING_MAX] = "";
    size_t depth = 0;

    do {
        char inside = closers[depth], closer = closer_of(at, inside);
        if (!*at || depth == NESTING_MAX - 1)
            return NULL;
        if (*at == inside) {
            depth--;
        } else if (closer) {
            closers[++depth] = closer;
            at += *at == '$';
        } else if (*at == '\\' && inside != '\'' && at[1]) {
            at++;
        }
        at++;
    } while (depth > 0);
    return at;
}

static const char *skip_word(const char *at)
{
    while (at && !strchr(WORD_ENDS, *(at += strcspn(at, WORD_ENDS PIECE_STARTS))))
        at = shell_skip_piece(at);
    return at;
}

static const char *skip_space(const char *at)
{
    while (*at == ' ' || *at == '\t' || (at[0] == '\\' && at[1] == '\n'))
        at += *at == '\\' ? 2 : 1;
    return *at == '#' ? at + strcspn(at, "\n") : at;
}

static struct shell_token cut_token(const char *at, bool is_bash)
{
    struct shell_token token = {.text = at};

    if (!*at)
        return token;
    if (at[0] == '<' && at[1] == '<') {
        token.kind = SHELL_UNKNOWN;
    } else if (*at == '<' || *at == '>' || (is_bash && at[0] == '&' && at[1] == '>')) {
        token.kind = SHELL_REDIRECT;
        token.len = at[1] && strchr(">&|", at[1]) ? 2 : 1;
    } else if (strchr(WORD_ENDS, *at)) {
        token.kind = SHELL_OPERATOR;
        token.len = (*at == '&' || *at == '|') && at[1] == *at ? 2 : 1;
    } else {
        const char *end = skip_word(at);
        token.kind = end ? SHELL_WORD : SHELL_UNKNOWN;
        token.len = end ? (size_t)(end - at) : 0;
    }
    return token;
}

static bool precedes_program(struct shell_token word)
{
    size_t name_len = text_variable_size(word.text);

    return (name_len && word.text[name_len] == '=') ||
           text_is_among(leading_keywords, word.text, word.len);
}

struct shell_token shell_next_token(struct shell_scanner *scanner)
{
    struct shell_token token = cut_token(skip_space(scanner->at), scanner->is_bash);

    scanner->at = token.text + token.len;
    if (token.kind == SHELL_OPERATOR) {
        scanner->in_arguments = false;
    } else if (token.kind == SHELL_WORD && !scanner->in_redirect && !scanner->in_arguments) {
        token.starts_command = true;
        scanner->in_arguments = !precedes_program(token);
    }
    scanner->in_redirect = token.kind == SHELL_REDIRECT;
    return token;
}

bool shell_token_is(struct shell_token token, const char *text)
{
    return *token.text == *text && strncmp(token.text, text, token.len) == 0 && !text[token.len];
}
