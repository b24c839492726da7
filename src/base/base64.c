#include "base/base64.h"

#include <string.h>

static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

void base64_encode(struct buf *out, const char *data, size_t size)
{
    for (size_t at = 0; at < size; at += 3) {
        uint32_t group = 0;
        for (size_t i = 0; i < 3; i++)
            group = group << 8 | (at + i < size ? (unsigned char)data[at + i] : 0U);
        for (size_t i = 0; i < 4; i++)
            buf_add_char(out, at + i <= size ? digits[group >> (18 - 6 * i) & 63] : '=');
    }
}

bool base64_decode(struct buf *out, const char *text)
{
    uint32_t group = 0;
    int bits = 0;

    for (; *text && *text != '='; text++) {
        if (strchr(" \t\n", *text))
            continue;
        const char *digit = strchr(digits, *text);
        if (!digit)
            return false;
        group = group << 6 | (uint32_t)(digit - digits);
        bits += 6;
        if (bits >= 8) {
            bits -= 8;
            buf_add_char(out, (char)(group >> bits));
        }
    }
    return bits < 6 && !text[strspn(text, "= \t\n")];
}
