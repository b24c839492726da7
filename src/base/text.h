/* text.h - keeping users' text harmless, and guessing what a misspelt word meant. */
#pragma once

#include <stdbool.h>

#include "base/buf.h"

/* Bytes in the well-formed UTF-8 character at `text`, or 0 if there is none within `size`. */
size_t text_char_size(const char *text, size_t size);
bool text_is_utf8(const char *text, size_t size);

/* Append for a terminal: control characters but LF and tab, and broken UTF-8, become \xNN.
 * Unicode's bidirectional controls count as control characters. */
void text_escape(struct buf *out, const char *text, size_t size);

/* The same for a log line, a table cell or a header: LF and tab become \n and \t. */
void text_escape_line(struct buf *out, const char *text, size_t size);

/* Append JSON or double-quoted YAML for a terminal. Both let controls from DEL up stand as they
 * are, and these become \uNNNN. */
void text_escape_unicode(struct buf *out, const char *text, size_t size);
bool text_needs_unicode_escape(const char *text, size_t size);

/* Shorten valid UTF-8 to about `size` bytes, between characters, and end it with "...". */
void text_cut(struct buf *text, size_t size);

/* Append valid UTF-8, for JSON: each broken byte becomes U+FFFD. */
void text_repair(struct buf *out, const char *text, size_t size);

/* Append as one word of the shell, in quotes if it needs them. */
void text_shell_quote(struct buf *out, const char *word);

/* The size of the byte order mark at the start of `text`; 0 if there is none. */
size_t text_bom_size(const char *text, size_t size);

/* The length of the shell variable name at the start of `text`; 0 if there is none. */
size_t text_variable_size(const char *text);

/* Are these `size` bytes one of the `words`, which end with NULL? */
bool text_is_among(const char *const *words, const char *text, size_t size);

bool text_starts_with(const char *text, const char *prefix);
bool text_ends_with(const char *text, const char *suffix);

/* Set `typed`, offer each known word, then read `best`: the nearest, or NULL if none is near. */
struct suggestion {
    const char *typed;
    const char *best;
    size_t distance;
};

void suggestion_offer(struct suggestion *suggestion, const char *known);

/* Fail with `unknown KIND "typed"`, and `did you mean "best"?` if there is one. */
bool suggestion_fail(const struct suggestion *suggestion, const char *kind, struct error *err);

/* Does the text have any of the characters that are special in a shell pattern? */
static inline bool text_is_glob(const char *text)
{
    return strpbrk(text, "*?[") != NULL;
}
