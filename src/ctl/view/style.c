#include "ctl/view/style.h"

#include <string.h>
#include <wchar.h>

#include "base/mem.h"
#include "base/text.h"

static const char *const sequences[] = {
    [COLOUR_NONE] = "\033[0m",  [COLOUR_BOLD] = "\033[1m",   [COLOUR_DIM] = "\033[2m",
    [COLOUR_RED] = "\033[31m",  [COLOUR_GREEN] = "\033[32m", [COLOUR_YELLOW] = "\033[33m",
    [COLOUR_CYAN] = "\033[36m",
};

void style_add(struct buf *out, const struct style *style, enum colour colour, const char *text)
{
    bool coloured = style->colour && colour != COLOUR_NONE && *text;

    if (coloured)
        buf_add_str(out, sequences[colour]);
    text_escape_line(out, text, strlen(text));
    if (coloured)
        buf_add_str(out, sequences[COLOUR_NONE]);
}

size_t style_measure(const char *text, size_t *columns)
{
    mbstate_t state = {0};
    wchar_t wide;

    *columns = *text != '\033';
    if (*text == '\033')
        return strnlen(text, strcspn(text, "m") + 1);
    if ((unsigned char)*text < 0x80)
        return 1;
    size_t size = MAX(text_char_size(text, strnlen(text, 4)), 1);
    if (mbrtowc(&wide, text, size, &state) == size && wcwidth(wide) >= 0)
        *columns = (size_t)wcwidth(wide);
    return size;
}

size_t style_width(const char *text)
{
    size_t width = 0;

    for (size_t columns; *text; width += columns)
        text += style_measure(text, &columns);
    return width;
}

size_t style_fit(const char *text, size_t width)
{
    size_t size = 0;

    for (size_t columns; text[size]; width -= columns) {
        size_t step = style_measure(text + size, &columns);
        if (columns > width)
            break;
        size += step;
    }
    return size;
}

void style_pad(struct buf *out, size_t spaces)
{
    memset(buf_reserve(out, spaces), ' ', spaces);
    buf_set_len(out, out->len + spaces);
}

void style_wrap(struct buf *out, const char *text, size_t column, size_t indent, size_t width)
{
    struct buf safe = {0};

    text_escape_line(&safe, text, strlen(text));
    for (const char *rest = buf_str(&safe);; column = indent) {
        size_t size = style_fit(rest, width - MIN(column, width));
        if (rest[size]) {
            const char *gap = memrchr(rest, ' ', size + 1);
            size = gap && gap > rest ? (size_t)(gap - rest) : strcspn(rest + 1, " ") + 1;
        }
        buf_add(out, rest, size);
        buf_add_char(out, '\n');
        rest += size + strspn(rest + size, " ");
        if (!*rest)
            break;
        style_pad(out, indent);
    }
    buf_destroy(&safe);
}

const char *style_plural(int64_t count)
{
    return count == 1 ? "" : "s";
}
