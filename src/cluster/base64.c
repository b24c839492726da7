#include "cluster/base64.h"

#include <string.h>

static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

void base64_encode(struct buf *out, const char *data, size_t size)
{
    for (size_t at = 0; at < size; at += 3) {
        uint32_t group = 0;
        for (size_t i = at; i < at + 3; i++)
            group = group << 8 | (i < size ? (unsigned char)data[i] : 0);
        for (size_t i = 0; i < 4; i++)
            buf_add_char(out, at + i <= size ? digits[group >> (18 - 6 * i) & 63] : '=');
    }
}

void base64_decode(struct buf *out, const char *text)
{
    uint32_t group = 0;
    int bits = 0;

    for (const char *digit; *text && (digit = strchr(digits, *text)); text++) {
        group = group << 6 | (uint32_t)(digit - digits);
        if ((bits += 6) >= 8)
            buf_add_char(out, (char)(group >> (bits -= 8)));
    }
}
