/* source.h - the text of a YAML file, for what libyaml does not tell. */
#pragma once

#include "config/report.h"

#define SOURCE_MAX_DIRECTIVES 100

struct source {
    const char *text; /* UTF-8, without a BOM */
    size_t size;
    char *converted;

    size_t screened;
    size_t directives;
    bool has_comments;

    /* The last place that was looked at: the next is nearly always a little further on. */
    struct place place;
    size_t offset;
};

/* `content` must outlive the source. Destroy it after a failure too. */
bool source_init(struct source *source, const char *content, size_t size,
                 const struct report *report);
void source_destroy(struct source *source);

/* Search some more of the text for what must not reach libyaml; false if it is found.
 * Repeat until `screened` is `size`. */
bool source_screen(struct source *source, const struct report *report);

/* The offset of a place, and the place of an offset. */
size_t source_offset(struct source *source, struct place place);
struct place source_place(const struct source *source, size_t offset);

/* The byte at an offset, or NUL past the end. */
static inline char source_byte(const struct source *source, size_t offset)
{
    return offset < source->size ? source->text[offset] : '\0';
}
