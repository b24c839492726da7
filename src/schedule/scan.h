/* scan.h - a cursor over the words and numbers of a time spec.
 * A function that finds nothing leaves the cursor where it was. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct number {
    int value; /* meaningless beyond nine digits */
    int digits;
};

void scan_blanks(const char **at);

/* Consume one of the characters in `marks`, with no blank before it. */
bool scan_mark(const char **at, const char *marks);

/* Consume from `fewest` to `most` digits, with no blank before them and no digit after. */
bool scan_number(const char **at, int fewest, int most, struct number *number);

/* Consume any blanks and a whole word that is among the space-separated `words`, in any case. */
bool scan_word(const char **at, const char *words);

/* Consume any blanks and a word that `find` knows, and give its number; -1 if there is none. */
int scan_name(const char **at, int (*find)(const char *word, size_t len));

/* The length of the word that starts at `text`. */
size_t scan_letters(const char *text);
