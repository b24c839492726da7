/* text.h - the raw text of a YAML file, for the checks and hints that libyaml cannot give. */
#pragma once

#include "config/common/report.h"

#define YAMLTEXT_MAX_DIRECTIVES 100

struct yamltext {
    const char *text; /* UTF-8, without a BOM */
    size_t size;
    char *converted;

    size_t screened;
    size_t directives;
    bool has_comments;

    /* The last position that was looked up. The next is nearly always a little further on. */
    struct file_position place;
    size_t offset;
};

/* `content` must outlive the source. Call yamltext_destroy() even after a failure. */
bool yamltext_init(struct yamltext *source, const char *content, size_t size,
                   const struct report *report);
void yamltext_destroy(struct yamltext *source);

/* Search the next part of the text for hidden line breaks and too many %TAG directives, which
 * must not reach libyaml. False if there are any. Repeat until `screened` equals `size`. */
bool yamltext_screen(struct yamltext *source, const struct report *report);

/* Convert between a position and a byte offset. */
size_t yamltext_offset(struct yamltext *source, struct file_position place);
struct file_position yamltext_place(const struct yamltext *source, size_t offset);

/* The byte at an offset, or NUL past the end. */
static inline char yamltext_byte(const struct yamltext *source, size_t offset)
{
    return offset < source->size ? source->text[offset] : '\0';
}
