/* textfile.h - keep the metrics in the file that the settings name. The daemon renders them a page
 * at a time, and a helper writes them. A failure is posted as NOTICE_TEXTFILE. */
#pragma once

#include "config/settings.h"
#include "daemon/common/file_tasks.h"
#include "daemon/common/notices.h"

/* Append the page at `cursor`, which starts at 0. Gives the next cursor, or 0 at the end. Anybody
 * may read the file, so the pages must leave out other users' jobs. */
typedef int64_t textfile_render(void *context, int64_t cursor, struct buf *out);

struct textfile_parts {
    aeEventLoop *loop;
    const struct settings *settings;
    struct events *events;
    struct notices *notices;
    struct file_tasks *file_tasks;
    textfile_render *render;
    void *context;
};

struct textfile;

struct textfile *textfile_new(const struct textfile_parts *parts);
void textfile_free(struct textfile *textfile);
