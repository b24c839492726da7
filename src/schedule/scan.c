#include "schedule/scan.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

void scan_blanks(const char **at)
{
    while (isspace((unsigned char)**at))
        (*at)++;
}

size_t scan_letters(const char *text)
{
    size_t len = 0;

    while (isalpha((unsigned char)text[len]))
        len++;
    return len;
}

bool scan_word(const char **at, const char *words)
{
    const char *start = *at;

    scan_blanks(&start);
    for (size_t len = scan_letters(start); len > 0 && *words; scan_blanks(&words)) {
        size_t known_len = scan_letters(words);
        if (known_len == len && strncasecmp(start, words, len) == 0) {
            *at = start + len;
            return true;
        }
        words += known_len;
    }
    return false;
}

int scan_name(const char **at, int (*find)(const char *word, size_t len))
{
    const char *start = *at;

    scan_blanks(&start);
    size_t len = scan_letters(start);
    int found = find(start, len);
    if (found >= 0)
        *at = start + len;
    return found;
}
