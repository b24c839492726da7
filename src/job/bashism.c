#include "job/bashism.h"

#include <ctype.h>

#include "base/mem.h"
#include "base/text.h"
#include "job/tokens.h"

#define NOT_FOUND "dash has no such command"
#define REJECTED "dash stops with a syntax error"
#define UNSET "in dash it is empty"

/* Each starts where an operator or a redirection does. */
static const struct bashism operators[] = {
    {"&>", "dash puts the command in the background, so its result is lost; write >FILE 2>&1"},
    {"|&", "write 2>&1 |"},
    {"<<<", "write echo TEXT |"},
    {"<(", REJECTED},
    {">(", REJECTED},
    {0},
};

static const struct bashism programs[] = {
    {"source", "write . FILE"},
    {"[[", "write [ ]"},
    {"function", "write NAME() { ...; }"},
    {"declare", NOT_FOUND},
    {"typeset", NOT_FOUND},
    {"let", "write : $((...))"},
    {"shopt", NOT_FOUND},
    {"pushd", "write cd"},
    {"popd", "write cd"},
    {"disown", NOT_FOUND},
    {"mapfile", NOT_FOUND},
    {"readarray", NOT_FOUND},
    {0},
};

static const struct bashism variables[] = {
    {"$RANDOM", UNSET},     {"$SECONDS", UNSET},     {"$EUID", UNSET},
    {"$PIPESTATUS", UNSET}, {"$BASH_SOURCE", UNSET}, {0},
};

static const struct bash_argument {
    const char *program, *argument;
    bool only_first;
    struct bashism bashism;
} arguments[] = {
    {"[", "==", false, {"== in a test", "write ="}},
    {"test", "==", false, {"== in a test", "write ="}},
    {"echo", "-e", true, {"echo -e", "dash prints the -e; write printf"}},
    {"set", "pipefail", false, {"set -o pipefail", "most releases of dash stop there"}},
};

static const struct bashism redirect_both = {">&FILE", "write >FILE 2>&1"},
                            arithmetic = {"((...))", "write [ $((...)) -ne 0 ]"},
                            old_arithmetic = {"$[...]", "write $((...))"},
                            array = {"an array", REJECTED},
                            braces = {"{a,b} or {1..9}", "dash does not expand it"},
                            escapes = {"$'...'", "dash keeps the $; write printf"},
                            edit = {"${NAME/...}, ${NAME:1} or the like", REJECTED};

static bool is_set(const struct job *job, const char *command, const char *name)
{
    const char *found = strstr(command, name);

    return job_getenv(job, name) || (found && found[strlen(name)] == '=');
}

/* `at` is a $ that the shell would expand. */
static const struct bashism *in_expansion(const struct job *job, const char *command,
                                          const char *at)
{
    const char *name = at + 1 + (at[1] == '{');
    size_t len = text_variable_size(name);
    const char *after = name + len;

    if (at[1] == '[')
        return &old_arithmetic;
    for (const struct bashism *known = variables; len && known->syntax; known++) {
        const char *wanted = known->syntax + 1;
        if (strncmp(name, wanted, len) == 0 && !wanted[len] && !is_set(job, command, wanted))
            return known;
    }
    if (at[1] != '{' || !len || !*after)
        return NULL;
    if (*after == '[')
        return &array;
    return strchr("/^,", *after) || (*after == ':' && !strchr("-=?+", after[1])) ? &edit : NULL;
}

/* `at` is an unquoted { within a word. */
static bool is_brace_list(const char *at, const char *end)
{
    size_t len = strcspn(at + 1, "{}'\"\\ \t\n");

    return at + 1 + len < end && at[1 + len] == '}' &&
           (memchr(at + 1, ',', len) || memmem(at + 1, len, "..", 2));
}

/* In arithmetic a variable needs no $. */
static bool names_random(const char *at, const char *end)
{
    const char *name = memmem(at, (size_t)(end - at), "RANDOM", strlen("RANDOM"));

    return name && strchr("( +*", name[-1]) && text_variable_size(name) == strlen("RANDOM");
}

/* Commands within $(...) and `...` are passed over, but the text within $((...)) is not. */
static const struct bashism *in_word(const struct job *job, const char *command,
                                     struct shell_token word)
{
    const char *at = word.text, *end = at + word.len;
    const struct bashism *found = NULL;
    bool quoted = false;

    while (!found && at && at < end) {
        if (!quoted && at[0] == '$' && at[1] == '\'')
            return &escapes;
        if (!quoted && *at == '{' && is_brace_list(at, end))
            return &braces;
        if (text_starts_with(at, "$((") && names_random(at, end) && !is_set(job, command, "RANDOM"))
            return &variables[0];
        found = *at == '$' ? in_expansion(job, command, at) : NULL;
        quoted ^= *at == '"';
        if (*at == '"' || (quoted && *at == '\'') || text_starts_with(at, "$(("))
            at++;
        else
            at = shell_skip_piece(at);
    }
    return found;
}

static const struct bashism *in_operator(struct shell_token token, struct shell_token previous)
{
    bool follows_word = previous.kind == SHELL_WORD;

    for (const struct bashism *known = operators; known->syntax; known++) {
        if (*token.text == *known->syntax && text_starts_with(token.text, known->syntax))
            return known;
    }
    if (shell_token_is(token, ">&")) {
        char target = token.text[2 + strspn(token.text + 2, " \t")];
        return isdigit((unsigned char)target) || strchr("-$\"", target) ? NULL : &redirect_both;
    }
    if (*token.text != '(')
        return NULL;
    if (follows_word && token.text[-1] == '=')
        return &array;
    /* Two subshells may also start together, but then the first ends alone. */
    const char *close = strchr(token.text, ')');
    return token.text[1] == '(' && close && close[1] == ')' ? &arithmetic : NULL;
}

static const struct bashism *as_program(struct shell_token word)
{
    for (const struct bashism *known = programs; known->syntax; known++) {
        if (shell_token_is(word, known->syntax))
            return known;
    }
    return NULL;
}

static const struct bashism *as_argument(struct shell_token word, struct shell_token program,
                                         bool is_first)
{
    for (const struct bash_argument *at = arguments; at < arguments + ARRAY_SIZE(arguments); at++) {
        if (shell_token_is(word, at->argument) && shell_token_is(program, at->program) &&
            (is_first || !at->only_first))
            return &at->bashism;
    }
    return NULL;
}

/* Most commands have nothing that needs a closer look, and this costs far less than their tokens.
 */
static bool is_plain(const char *command)
{
    if (strpbrk(command, "<({$["))
        return false;
    for (const char *at = command; (at = strchr(at, '&')); at++) {
        if (at[1] == '>' ||
            (at > command && strchr("|>", at[-1]) && !isdigit((unsigned char)at[1])))
            return false;
    }
    for (const struct bashism *known = programs; known->syntax; known++) {
        if (strstr(command, known->syntax))
            return false;
    }
    for (size_t i = 0; i < ARRAY_SIZE(arguments); i++) {
        if (strstr(command, arguments[i].argument))
            return false;
    }
    return true;
}

const struct bashism *bashism_find(const struct job *job, const char *command)
{
    struct shell_scanner scanner = {.at = command};
    struct shell_token previous = {.text = ""}, program = previous, token;
    const struct bashism *found = NULL;

    if (is_plain(command))
        return NULL;
    while (!found && previous.kind != SHELL_UNKNOWN &&
           (token = shell_next_token(&scanner)).kind != SHELL_END) {
        if (token.kind != SHELL_WORD)
            found = in_operator(token, previous);
        else if (token.starts_command)
            found = as_program(program = token);
        else
            found = as_argument(token, program, previous.text == program.text);
        if (!found && token.kind == SHELL_WORD && strcspn(token.text, "${ ") < token.len)
            found = in_word(job, command, token);
        previous = token;
    }
    return found;
}
