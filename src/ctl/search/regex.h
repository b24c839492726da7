/* regex.h - find the lines that match a Perl-compatible regular expression.
 *
 * A match never spans two lines. A byte that is not UTF-8 counts as the character U+FFFD. */
#pragma once

#include <stddef.h>

#include "base/error.h"

enum regex_result {
    REGEX_NO_MATCH,
    REGEX_MATCH,
    REGEX_FAILED, /* the pattern backtracked past PCRE2's limits */
};

struct regex;

/* NULL if the pattern is wrong. */
struct regex *regex_new(const char *pattern, bool ignore_case, struct error *err);

/* `regex` may be NULL. */
void regex_free(struct regex *regex);

/* The line comes without its LF or CRLF. */
enum regex_result regex_match_line(const struct regex *regex, const char *line, size_t size,
                                   struct error *err);

/* Whole lines. Set `line` and `end`, and zero the rest. */
struct regex_block {
    const char *line, *end;
    bool is_utf8;    /* PCRE2 has checked it */
    bool has_failed; /* so its lines are matched one by one */
};

/* Move `line` past lines that cannot match. */
void regex_skip_lines(const struct regex *regex, struct regex_block *block);
