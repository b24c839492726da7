#include "config/yaml/text.h"

#include <iconv.h>
#include <string.h>

#include "base/mem.h"
#include "base/text.h"

#define SCREEN_STEP_BYTES 65536

static bool has_at(const struct yamltext *source, size_t offset, const char *bytes)
{
    size_t len = strlen(bytes);

    return source->size - offset >= len && memcmp(source->text + offset, bytes, len) == 0;
}

/* libyaml reads UTF-16 itself, but screening and hints need to see the same text as it does. */
static bool convert(struct yamltext *source, const struct report *report)
{
    iconv_t converter = iconv_open("UTF-8", source->text[0] == '\xff' ? "UTF-16LE" : "UTF-16BE");
    size_t left = source->size, room = 2 * source->size;
    char *in = (char *)source->text, *out = source->converted = mem_resize(NULL, room, 1);
    bool ok = converter != (iconv_t)-1;

    if (ok) {
        ok = iconv(converter, &in, &left, &out, &room) != (size_t)-1;
        iconv_close(converter);
    }
    source->text = source->converted;
    source->size = (size_t)(out - source->converted);
    return ok || report_error(report, (struct file_position){0},
                              "cannot read the file as UTF-16; save it as UTF-8");
}

bool yamltext_init(struct yamltext *source, const char *content, size_t size,
                   const struct report *report)
{
    *source = (struct yamltext){.text = size ? content : "", .size = size, .place = {1, 1}};
    if ((has_at(source, 0, "\xff\xfe") || has_at(source, 0, "\xfe\xff")) &&
        !convert(source, report))
        return false;
    for (size_t mark; (mark = text_bom_size(source->text, source->size)); source->size -= mark)
        source->text += mark;
    return true;
}

void yamltext_destroy(struct yamltext *source)
{
    free(source->converted);
}

/* The name of the line break at `at`, if it is one that ends a YAML comment but that most
 * editors and `cat` do not show; else NULL. */
static const char *hidden_break(const struct yamltext *source, size_t at)
{
    if (source->text[at] == '\r')
        return at + 1 < source->size && source->text[at + 1] != '\n' ? "a lone carriage return"
                                                                     : NULL;
    if (has_at(source, at, "\xc2\x85"))
        return "U+0085";
    if (has_at(source, at, "\xe2\x80\xa8"))
        return "U+2028";
    return has_at(source, at, "\xe2\x80\xa9") ? "U+2029" : NULL;
}

static bool screen_byte(struct yamltext *source, size_t at, const struct report *report)
{
    const char *name = hidden_break(source, at);

    source->has_comments |= source->text[at] == '#';
    if (name)
        return report_error(report, yamltext_place(source, at),
                            "%s is a hidden line break, which can make a key look like part of a "
                            "comment; remove it, or end lines with LF or CRLF",
                            name);
    /* libyaml takes quadratic time over %TAG directives, all in one call. */
    if (has_at(source, at, "%TAG") && (at == 0 || source->text[at - 1] == '\n') &&
        ++source->directives > YAMLTEXT_MAX_DIRECTIVES)
        return report_error(report, yamltext_place(source, at),
                            "more than %d %%TAG directives; tags are not used, so remove them",
                            YAMLTEXT_MAX_DIRECTIVES);
    return true;
}

bool yamltext_screen(struct yamltext *source, const struct report *report)
{
    static const bool suspect[256] = {['\r'] = 1, ['#'] = 1, ['%'] = 1, [0xc2] = 1, [0xe2] = 1};
    size_t end = MIN(source->size, source->screened + SCREEN_STEP_BYTES);

    for (size_t at = source->screened; at < end; at++) {
        if (suspect[(unsigned char)source->text[at]] && !screen_byte(source, at, report))
            return false;
    }
    source->screened = end;
    return true;
}

static bool starts_character(char byte)
{
    return ((unsigned char)byte & 0xc0) != 0x80;
}

size_t yamltext_offset(struct yamltext *source, struct file_position place)
{
    struct file_position *now = &source->place;

    if (place.line < now->line || (place.line == now->line && place.column < now->column)) {
        *now = (struct file_position){1, 1};
        source->offset = 0;
    }
    while (now->line < place.line) {
        const char *end =
            memchr(source->text + source->offset, '\n', source->size - source->offset);
        source->offset = end ? (size_t)(end - source->text) + 1 : source->size;
        *now = (struct file_position){now->line + 1, 1};
    }
    while (now->column < place.column && source->offset < source->size)
        now->column += starts_character(yamltext_byte(source, ++source->offset));
    return source->offset;
}

struct file_position yamltext_place(const struct yamltext *source, size_t offset)
{
    struct file_position place = {1, 1};

    for (size_t at = 0; at < MIN(offset, source->size); at++) {
        if (source->text[at] == '\n')
            place = (struct file_position){place.line + 1, 1};
        else
            place.column += starts_character(source->text[at]);
    }
    return place;
}
