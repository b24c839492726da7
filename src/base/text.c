#include "base/text.h"

#include <ctype.h>
#include <string.h>

#include "base/mem.h"

#define WORD_MAX 64

static uint32_t code_point(const char *text, size_t len)
{
    const unsigned char *bytes = (const unsigned char *)text;
    uint32_t code = len == 1 ? bytes[0] : bytes[0] & (0x7fU >> len);

    for (size_t i = 1; i < len; i++)
        code = code << 6 | (bytes[i] & 0x3fU);
    return code;
}

size_t text_char_size(const char *text, size_t size)
{
    static const uint32_t least[] = {[2] = 0x80, [3] = 0x800, [4] = 0x10000};
    const unsigned char *bytes = (const unsigned char *)text;

    if (size == 0 || bytes[0] < 0x80)
        return size > 0;
    size_t len = bytes[0] >= 0xf0 ? 4 : bytes[0] >= 0xe0 ? 3 : 2;
    if (bytes[0] < 0xc0 || bytes[0] > 0xf4 || len > size)
        return 0;
    for (size_t i = 1; i < len; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return 0;
    }
    uint32_t code = code_point(text, len);
    return code < least[len] || code > 0x10ffff || (code >= 0xd800 && code < 0xe000) ? 0 : len;
}

/* The size of the longest prefix that is valid UTF-8. */
static size_t valid_size(const char *text, size_t size)
{
    size_t at = 0;

    for (size_t len; at < size && (len = text_char_size(text + at, size - at));)
        at += len;
    return at;
}

bool text_is_utf8(const char *text, size_t size)
{
    return valid_size(text, size) == size;
}

static bool is_control(uint32_t code)
{
    if (code < 0xa0)
        return code < ' ' || code >= 0x7f;
    /* These reorder the text around them; Unicode gives them the property Bidi_Control. */
    return code == 0x61c || code == 0x200e || code == 0x200f ||
           (code >= 0x202a && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
}

static void escape(struct buf *out, const char *text, size_t size, bool one_line)
{
    size_t plain = 0;

    for (size_t at = 0; at < size;) {
        if (text[at] >= ' ' && text[at] <= '~') {
            at++;
            continue;
        }
        size_t len = text_char_size(text + at, size - at);
        bool layout = text[at] == '\n' || text[at] == '\t';
        if (len > 0 && (layout ? !one_line : !is_control(code_point(text + at, len)))) {
            at += len;
            continue;
        }
        buf_add(out, text + plain, at - plain);
        if (layout)
            buf_add_str(out, text[at] == '\n' ? "\\n" : "\\t");
        else
            buf_printf(out, "\\x%02x", (unsigned char)text[at]);
        plain = ++at;
    }
    buf_add(out, size ? text + plain : "", size - plain);
}

void text_escape(struct buf *out, const char *text, size_t size)
{
    escape(out, text, size, false);
}

void text_escape_line(struct buf *out, const char *text, size_t size)
{
    escape(out, text, size, true);
}

/* The offset of the first control from DEL up, or `size`. */
static size_t find_high_control(const char *text, size_t size)
{
    for (size_t at = 0; at < size; at++) {
        size_t len = (unsigned char)text[at] < 0x7f ? 0 : text_char_size(text + at, size - at);
        if (len > 0 && is_control(code_point(text + at, len)))
            return at;
    }
    return size;
}

bool text_needs_unicode_escape(const char *text, size_t size)
{
    return find_high_control(text, size) < size;
}

void text_escape_unicode(struct buf *out, const char *text, size_t size)
{
    for (size_t plain; (plain = find_high_control(text, size)) < size;) {
        size_t len = text_char_size(text + plain, size - plain);
        buf_add(out, text, plain);
        buf_printf(out, "\\u%04X", (unsigned)code_point(text + plain, len));
        text += plain + len;
        size -= plain + len;
    }
    buf_add(out, text, size);
}

void text_cut(struct buf *text, size_t size)
{
    if (text->len <= size)
        return;
    while (size > 0 && text_char_size(text->data + size, text->len - size) == 0)
        size--;
    buf_set_len(text, size);
    buf_add_str(text, "...");
}

void text_repair(struct buf *out, const char *text, size_t size)
{
    for (size_t at = 0; at < size; at++) {
        size_t valid = valid_size(text + at, size - at);

        buf_add(out, text + at, valid);
        if ((at += valid) < size)
            buf_add_str(out, "\xef\xbf\xbd");
    }
}

void text_shell_quote(struct buf *out, const char *word)
{
    bool plain = *word != '\0';

    for (const char *at = word; *at && plain; at++)
        plain = isalnum((unsigned char)*at) || strchr("%+,-./:@_", *at);
    if (plain) {
        buf_add_str(out, word);
        return;
    }
    buf_add_char(out, '\'');
    for (; *word; word++) {
        if (*word == '\'')
            buf_add_str(out, "'\\''");
        else
            buf_add_char(out, *word);
    }
    buf_add_char(out, '\'');
}

size_t text_bom_size(const char *text, size_t size)
{
    return size >= 3 && memcmp(text, "\xef\xbb\xbf", 3) == 0 ? 3 : 0;
}

size_t text_variable_size(const char *text)
{
    size_t len = 0;

    while (isalnum((unsigned char)text[len]) || text[len] == '_')
        len++;
    return isdigit((unsigned char)text[0]) ? 0 : len;
}

bool text_is_among(const char *const *words, const char *text, size_t size)
{
    while (*words && (strncmp(*words, text, size) != 0 || (*words)[size]))
        words++;
    return *words;
}

bool text_starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

bool text_ends_with(const char *text, const char *suffix)
{
    size_t len = strlen(text), suffix_len = strlen(suffix);

    return len >= suffix_len && strcmp(text + len - suffix_len, suffix) == 0;
}

/* The number of insertions, deletions, changes and swaps of neighbours between two words,
 * ignoring case. */
static size_t edit_distance(const char *a, size_t a_len, const char *b, size_t b_len)
{
    unsigned char cost[WORD_MAX + 1][WORD_MAX + 1] = {{0}};

    for (size_t i = 0; i <= a_len; i++) {
        for (size_t j = 0; j <= b_len; j++) {
            int best = (int)(i + j);
            if (i > 0 && j > 0) {
                bool differ = tolower((unsigned char)a[i - 1]) != tolower((unsigned char)b[j - 1]);
                best = MIN(MIN(cost[i - 1][j], cost[i][j - 1]) + 1, cost[i - 1][j - 1] + differ);
            }
            if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
                best = MIN(best, cost[i - 2][j - 2] + 1);
            cost[i][j] = (unsigned char)best;
        }
    }
    return cost[a_len][b_len];
}

void suggestion_offer(struct suggestion *suggestion, const char *known)
{
    size_t typed_len = strlen(suggestion->typed), known_len = strlen(known);
    size_t reach = MIN(MAX(typed_len, known_len) / 3, 3);

    if (MAX(typed_len, known_len) > MIN(MIN(typed_len, known_len) + reach, WORD_MAX))
        return;
    size_t distance = edit_distance(suggestion->typed, typed_len, known, known_len);
    if (distance <= reach && (!suggestion->best || distance < suggestion->distance)) {
        suggestion->best = known;
        suggestion->distance = distance;
    }
}

bool suggestion_fail(const struct suggestion *suggestion, const char *kind, struct error *err)
{
    if (!suggestion->best)
        return error_set(err, "unknown %s \"%.128s\"", kind, suggestion->typed);
    return error_set(err, "unknown %s \"%.128s\"; did you mean \"%s\"?", kind, suggestion->typed,
                     suggestion->best);
}
