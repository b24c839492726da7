/* base64.h - bytes as text, for YAML's !!binary and for etcd's keys and values. */
#pragma once

#include "base/buf.h"

void base64_encode(struct buf *out, const char *data, size_t size);

/* White space is skipped. False if the text is not base64. */
bool base64_decode(struct buf *out, const char *text);
