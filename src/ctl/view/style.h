/* style.h - text for people: colour, width and wrapping. Pure. */
#pragma once

#include "base/buf.h"

/* What the reader's terminal can show. */
struct style {
    size_t width;
    bool terminal, colour, utf8;
};

enum colour {
    COLOUR_NONE,
    COLOUR_BOLD,
    COLOUR_DIM,
    COLOUR_RED,
    COLOUR_GREEN,
    COLOUR_YELLOW,
    COLOUR_CYAN,
};

/* Append any text, escaped so that it stays on one line. */
void style_add(struct buf *out, const struct style *style, enum colour colour, const char *text);

/* Give the size in bytes of the character or colour sequence at `text`, and set its width in
 * columns. */
size_t style_measure(const char *text, size_t *columns);

/* How many terminal columns a styled text takes. */
size_t style_width(const char *text);

/* How many bytes of a styled text fit in `width` columns. */
size_t style_fit(const char *text, size_t width);

void style_pad(struct buf *out, size_t spaces);

/* Append any text and a newline, broken between words to fit `width`. The first line starts at
 * `column`, and the others are indented by `indent`. */
void style_wrap(struct buf *out, const char *text, size_t column, size_t indent, size_t width);

/* "s", unless `count` is 1. */
const char *style_plural(int64_t count);
