/* tokens.h - cut a command into the words and operators of the POSIX shell, expanding nothing. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

enum shell_token_kind {
    SHELL_END,
    SHELL_WORD,     /* with its quotes and substitutions */
    SHELL_OPERATOR, /* && || | ; & ( ) or a newline */
    SHELL_REDIRECT, /* such as > or <&; a descriptor's number before it is a word */
    SHELL_UNKNOWN,  /* a here-document or an unclosed quote; nothing after it is read */
};

struct shell_token {
    enum shell_token_kind kind;
    const char *text;
    size_t len;
    bool starts_command; /* a word where the shell expects a program or a keyword */
};

/* Set `at` to the command, and `is_bash` if it applies; zero the rest. */
struct shell_scanner {
    const char *at;
    bool is_bash; /* &> is a redirection, where other shells see & and then > */
    bool in_arguments;
    bool in_redirect; /* the next word is the target of a redirection */
};

struct shell_token shell_next_token(struct shell_scanner *scanner);

bool shell_token_is(struct shell_token token, const char *text);

/* The end of the quoted string, substitution, escape or single byte that starts at `at`. NULL if
 * it is never closed, or is nested too deeply. */
const char *shell_skip_piece(const char *at);
