/* excerpt.h - the start of a server's reply, fit for a log line. */
#pragma once

#include "base/buf.h"

/* Append one short line, without markup. Servers often quote the URL, which may hold a token, so
 * each word of `url` that occurs in the reply becomes "***". With `is_cut`, the reply is incomplete
 * and its last word is hidden too. */
void excerpt_add(struct buf *out, const struct buf *reply, bool is_cut, const char *url);
