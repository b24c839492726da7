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

/* Consume one of the characters in `marks`, with no blank before it. This and scan_number() are
 * inline because a job's calendars are read each time that it is unpacked. */
static inline bool scan_mark(const char **at, const char *marks)
{
    while (*marks && *marks != **at)
        marks++;
    *at += *marks != '\0';
    return *marks;
}

/* Consume from `fewest` to `most` digits, with no blank before them and no digit after. */
static inline bool scan_number(const char **at, int fewest, int most, struct number *number)
{
    struct number found = {0};

    for (const char *digit = *at; *digit >= '0' && *digit <= '9'; digit++) {
        if (found.digits++ < 9)
            found.value = found.value * 10 + (*digit - '0');
    }
    if (found.digits < fewest || found.digits > most)
        return false;
    *number = found;
    *at += found.digits;
    return true;
}

/* Consume any blanks and a whole word that is among the space-separated `words`, in any case. */
bool scan_word(const char **at, const char *words);

/* Consume any blanks and a word that `find` knows, and give its number; -1 if there is none. */
int scan_name(const char **at, int (*find)(const char *word, size_t len));

/* The length of the word that starts at `text`. */
size_t scan_letters(const char *text);
