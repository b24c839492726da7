#include "job/guard.h"

#include "base/mem.h"
#include "base/text.h"
#include "job/tokens.h"

static const char *const bourne_shells[] = {"ash", "bash", "dash", "ksh", "sh", "zsh", NULL};
static const char *const openers[] = {"{", "for", "if", "until", "while", NULL};
static const char *const closers[] = {"}", "done", "fi", NULL};

static const struct guard_test {
    const char *program;
    const char *first, *last; /* the arguments that it must have there, or NULL */
    bool false_is_127, may_be_missing;
} tests[] = {
    {.program = "test"},
    {.program = "/usr/bin/test"},
    {.program = "[", .last = "]"},
    {.program = "[[", .last = "]]", .may_be_missing = true},
    {.program = "command", .first = "-v", .false_is_127 = true},
    {.program = "which", .may_be_missing = true},
};

/* Read a test and the && after it. NULL if something else is there. */
static const struct guard_test *read_test(struct shell_scanner *scanner)
{
    struct shell_token token = shell_next_token(scanner);
    const struct guard_test *test = tests;

    while (shell_token_is(token, "!") || shell_token_is(token, "\n"))
        token = shell_next_token(scanner);
    while (!shell_token_is(token, test->program)) {
        if (++test == tests + ARRAY_SIZE(tests))
            return NULL;
    }
    bool is_closed = !test->last;
    token = shell_next_token(scanner);
    if (test->first && !shell_token_is(token, test->first))
        return NULL;
    for (; token.kind == SHELL_WORD || token.kind == SHELL_REDIRECT;
         token = shell_next_token(scanner))
        is_closed = is_closed || shell_token_is(token, test->last);
    return is_closed && shell_token_is(token, "&&") ? test : NULL;
}

/* Is the rest one chain of && and |, so that none of it runs after a false guard? */
static bool is_one_chain(struct shell_scanner scanner)
{
    bool has_ended = false, needs_command = true;
    int depth = 0;

    for (struct shell_token token; (token = shell_next_token(&scanner)).kind != SHELL_END;) {
        bool is_newline = shell_token_is(token, "\n");
        if (is_newline && (needs_command || has_ended))
            continue;
        /* The patterns of `case` have unpaired brackets. */
        if (has_ended || token.kind == SHELL_UNKNOWN ||
            (token.starts_command && shell_token_is(token, "case")))
            return false;
        needs_command = shell_token_is(token, "&&") || shell_token_is(token, "|");
        if (token.starts_command)
            depth += text_is_among(openers, token.text, token.len) -
                     text_is_among(closers, token.text, token.len);
        else if (shell_token_is(token, "(") || shell_token_is(token, ")"))
            depth += *token.text == '(' ? 1 : -1;
        else if (depth == 0 && (is_newline || shell_token_is(token, ";")))
            has_ended = true;
        else if (depth == 0 && (shell_token_is(token, "||") || shell_token_is(token, "&")))
            return false;
    }
    return depth == 0 && !needs_command;
}

/* A command made of tests alone is a check, and a false test is its failure. */
static bool is_final_test(struct shell_scanner scanner)
{
    char *chained = mem_printf("%.*s &&", (int)strcspn(scanner.at, ";\n"), scanner.at);

    scanner.at = chained;
    bool is_test = read_test(&scanner);
    free(chained);
    return is_test;
}

bool guard_find(const struct job *job, struct command_guard *guard)
{
    const char *path = job->shell ? job->shell : JOB_DEFAULT_SHELL, *slash = strrchr(path, '/');
    const char *shell = slash ? slash + 1 : path;
    struct shell_scanner scanner = {.at = job->command, .is_bash = strcmp(shell, "bash") == 0};
    bool may_be_missing = false;

    *guard = (struct command_guard){0};
    if (!job->command || !text_is_among(bourne_shells, shell, strlen(shell)))
        return false;
    for (const struct guard_test *test; (test = read_test(&scanner));) {
        guard->rest = scanner.at;
        guard->len = (size_t)(scanner.at - job->command) - strlen("&&");
        guard->false_is_127 |= test->false_is_127;
        may_be_missing |= test->may_be_missing;
    }
    guard->false_is_127 &= !may_be_missing;
    scanner = (struct shell_scanner){.at = guard->rest, .is_bash = scanner.is_bash};
    return guard->rest && is_one_chain(scanner) && !is_final_test(scanner);
}
