#include "base/mail.h"

#include <string.h>

#include "base/mem.h"
#include "base/text.h"

#define LINE_MAX_BYTES 998
#define WORD_MAX_BYTES 900
#define SUBJECT_MAX_BYTES 900
#define FOLDED_LINE_BYTES 76
#define ENCODED_LINE_BYTES 72

#define SUBJECT_START "Subject: "
#define ENCODED_WORD_START "=?UTF-8?Q?"
#define ENCODED_WORD_END "?="

static void add_hex_escape(struct buf *message, unsigned char byte)
{
    static const char digits[] = "0123456789ABCDEF";

    buf_add(message, (char[]){'=', digits[byte >> 4], digits[byte & 15]}, 3);
}

/* The size of the spaces at the start of `text` and of the word after them. */
static size_t piece_size(const char *text)
{
    size_t spaces = strspn(text, " ");

    return spaces + strcspn(text + spaces, " ");
}

/* `text` is one escaped line. A line is broken before a space, so unfolding restores the text. */
static void add_folded(struct buf *message, const char *name, const char *text)
{
    size_t line_start = message->len;

    buf_printf(message, "%s: ", name);
    for (const char *at = text; at[strspn(at, " ")]; at += piece_size(at)) {
        if (at > text && message->len - line_start + piece_size(at) > FOLDED_LINE_BYTES) {
            buf_add_char(message, '\n');
            line_start = message->len;
        }
        buf_add(message, at, piece_size(at));
        text_cut(message, line_start + WORD_MAX_BYTES);
    }
    buf_add_char(message, '\n');
}

void mail_add_header(struct buf *message, const char *name, const char *value)
{
    struct buf line = {0};

    if (!value)
        return;
    text_escape_line(&line, value, strlen(value));
    add_folded(message, name, buf_str(&line));
    buf_destroy(&line);
}

/* Text that only looks like an encoded word is encoded too, or a reader would decode it. */
static bool is_plain_subject(const char *text)
{
    for (const char *at = text; *at; at++) {
        if ((unsigned char)*at > 0x7f)
            return false;
    }
    return !strstr(text, "=?");
}

/* `text` is valid UTF-8. Each line is one encoded word, which must hold whole characters. */
static void add_encoded_subject(struct buf *message, const char *text, size_t size)
{
    size_t line_start = message->len;

    buf_add_str(message, SUBJECT_START ENCODED_WORD_START);
    for (const char *at = text, *end = text + size; at < end;) {
        size_t bytes = text_char_size(at, (size_t)(end - at));
        if (message->len - line_start + 3 * bytes + strlen(ENCODED_WORD_END) > FOLDED_LINE_BYTES) {
            buf_add_str(message, ENCODED_WORD_END "\n");
            line_start = message->len;
            buf_add_str(message, " " ENCODED_WORD_START);
        }
        for (; bytes > 0; bytes--, at++) {
            if ((unsigned char)*at > 0x7f || strchr("=?_", *at))
                add_hex_escape(message, (unsigned char)*at);
            else
                buf_add(message, *at == ' ' ? "_" : at, 1);
        }
    }
    buf_add_str(message, ENCODED_WORD_END "\n");
}

void mail_add_subject(struct buf *message, const char *subject)
{
    struct buf line = {0};

    text_escape_line(&line, subject, strlen(subject));
    text_cut(&line, SUBJECT_MAX_BYTES);
    if (is_plain_subject(buf_str(&line)))
        add_folded(message, "Subject", buf_str(&line));
    else
        add_encoded_subject(message, line.data, line.len);
    buf_destroy(&line);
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
            add_hex_escape(message, byte);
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
