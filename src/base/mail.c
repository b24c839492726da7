#include "base/mail.h"

#include <string.h>

#include "base/mem.h"
#include "base/text.h"

#define LINE_MAX_BYTES 998
#define HEADER_MAX_BYTES 900
#define ENCODED_LINE_BYTES 72

void mail_add_header(struct buf *message, const char *name, const char *value)
{
    if (!value)
        return;
    buf_printf(message, "%s: ", name);
    size_t start = message->len;
    text_escape_line(message, value, strlen(value));
    text_cut(message, start + HEADER_MAX_BYTES);
    buf_add_char(message, '\n');
}

static bool needs_encoding(const char *body, size_t size)
{
    for (size_t i = 0, line = 0; i < size; i++) {
        line = body[i] == '\n' ? 0 : line + 1;
        if (line > LINE_MAX_BYTES || body[i] == '\0' || body[i] == '\r')
            return true;
    }
    return false;
}

static void add_quoted_printable(struct buf *message, const char *body, size_t size)
{
    static const char digits[] = "0123456789ABCDEF";
    size_t line_start = message->len;

    for (size_t i = 0; i < size; i++) {
        unsigned char byte = (unsigned char)body[i];
        bool ends_line = i + 1 == size || body[i + 1] == '\n';
        if (byte != '\n' && message->len - line_start >= ENCODED_LINE_BYTES) {
            buf_add_str(message, "=\n");
            line_start = message->len;
        }
        if (byte == '\n' || (byte > ' ' && byte < 0x7f && byte != '=') ||
            (byte == ' ' && !ends_line))
            buf_add_char(message, (char)byte);
        else
            buf_add(message, (char[]){'=', digits[byte >> 4], digits[byte & 15]}, 3);
        if (byte == '\n')
            line_start = message->len;
    }
}

void mail_add_body(struct buf *message, const char *body, size_t size)
{
    bool encode = needs_encoding(body, size);

    mail_add_header(message, "MIME-Version", "1.0");
    mail_add_header(message, "Content-Transfer-Encoding", encode ? "quoted-printable" : "8bit");
    buf_add_char(message, '\n');
    if (encode)
        add_quoted_printable(message, body, size);
    else
        buf_add(message, body, size);
}
