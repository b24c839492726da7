/* text.h - the text of a YAML file, for what libyaml does not tell. */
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

    /* The last place that was looked at: the next is nearly always a little further on. */
    struct file_position place;
    size_t offset;
};

/* `content` must outlive the source. Destroy it after a failure too. */
bool yamltext_init(struct yamltext *source, const char *content, size_t size,
                   const struct report *report);
void yamltext_destroy(struct yamltext *source);

/* Search some more of the text for what must not reach libyaml; false if it is found.
 * Repeat until `screened` is `size`. */
bool yamltext_screen(struct yamltext *source, const struct report *report);

/* The offset of a place, and the place of an offset. */
size_t yamltext_offset(struct yamltext *source, struct file_position place);
struct file_position yamltext_place(const struct yamltext *source, size_t offset);

/* The byte at an offset, or NUL past the end. */
static inline char yamltext_byte(const struct yamltext *source, size_t offset)
{
    return offset < source->size ? source->text[offset] : '\0';
}
