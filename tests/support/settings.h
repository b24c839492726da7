/* settings.h - read settings from one text, where the daemon reads a bundle of files. */
#pragma once

#include "config/settings.h"

static inline bool settings_read(struct settings *settings, const char *path, const char *content,
                                 size_t size, struct zones *zones, struct problems *problems)
{
    struct buf bundle = {0};

    settings_bundle_add(&bundle, path, content, size);
    bool ok = settings_read_bundle(settings, &bundle, zones, problems);
    buf_destroy(&bundle);
    return ok;
}
