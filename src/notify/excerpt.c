#include "notify/excerpt.h"

#include <ctype.h>
#include <string.h>

#include "base/text.h"

#define EXCERPT_MAX_BYTES 120

/* A word of the URL that is this long is also hidden where it is only a part of a longer word. */
#define TOKEN_MIN_BYTES 6

static size_t word_size(const char *text)
{
    size_t size = 0;

    while (isalnum((unsigned char)text[size]))
        size++;
    return size;
}

static bool is_from_url(const char *word, size_t size, const char *url)
{
    for (size_t part; *url; url += part ? part : 1) {
        part = word_size(url);
        if ((part == size || part >= TOKEN_MIN_BYTES) && memmem(word, size, url, part))
            return true;
    }
    return false;
}

static void add_space(struct buf *line)
{
    if (line->len > 0 && line->data[line->len - 1] != ' ')
        buf_add_char(line, ' ');
}

void excerpt_add(struct buf *out, const struct buf *reply, bool is_cut, const char *url)
{
    const char *at = buf_str(reply);
    bool is_markup = at[strspn(at, " \t\r\n")] == '<';
    struct buf line = {0}, escaped = {0};

    for (size_t size; *at; at += size ? size : 1) {
        size = word_size(at);
        if (is_markup && *at == '<') {
            size = strcspn(at, ">");
            size += at[size] == '>';
            add_space(&line);
        } else if (isspace((unsigned char)*at)) {
            add_space(&line);
        } else if (size > 0 && ((is_cut && !at[size]) || is_from_url(at, size, url))) {
            buf_add_str(&line, "***");
        } else {
            buf_add(&line, at, size ? size : 1);
        }
    }
    text_escape_line(&escaped, buf_str(&line), line.len - text_ends_with(buf_str(&line), " "));
    text_cut(&escaped, EXCERPT_MAX_BYTES);
    buf_add_str(out, buf_str(&escaped));
    buf_destroy(&line);
    buf_destroy(&escaped);
}
