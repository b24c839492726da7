/* settings_bundle.h - the texts of all the settings files, in the order in which they are merged.
 *
 * A bundle is one run of bytes, so that it can be sent, compared and stored whole. Each file in it
 * is a NUL, the path, a NUL, the size in decimal, a newline and the content. */
#pragma once

#include <stdbool.h>

#include "base/buf.h"

#define SETTINGS_FILE_NAME "aecrond.yaml"
#define SETTINGS_DIRECTORY_NAME "aecrond.d"

struct settings_text {
    const char *path, *content;
    size_t size;
};

/* An empty file is left out. */
void settings_bundle_add(struct buf *bundle, const char *path, const char *content, size_t size);

/* Take the file at `*offset`, and move that past it; false at the end. `text` points into the
 * bundle. */
bool settings_bundle_next(const struct buf *bundle, size_t *offset, struct settings_text *text);

bool settings_bundle_has(const struct buf *bundle, const char *path);

/* The aecrond.d that goes with this settings file, for the caller to free. NULL unless the file is
 * called aecrond.yaml: a second daemon, whose file lies beside the first one's, must not inherit
 * `system_crontabs` and run the crontabs again. */
char *settings_bundle_directory(const char *path);

/* If `path` is an aecrond.yaml, an aecrond.d or a file that is read from one: the path of that
 * aecrond.yaml, for the caller to free. Otherwise NULL. */
char *settings_bundle_main_file(const char *path);
