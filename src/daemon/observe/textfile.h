/* textfile.h - keep the metrics in the file that the settings name, a page at a time. */
#pragma once

#include "daemon/daemon.h"

void textfile_init(struct daemon *daemon);
void textfile_destroy(struct daemon *daemon);

/* Something that the metrics tell of has changed. */
void textfile_outdated(struct daemon *daemon);

/* Why it could not be written, or NULL. */
const char *textfile_trouble(const struct daemon *daemon);
