/* base64.h - how etcd's JSON gateway spells keys and values. */
#pragma once

#include "base/buf.h"

void base64_encode(struct buf *out, const char *data, size_t size);

/* Stops at the padding, or at anything else that is not a digit. */
void base64_decode(struct buf *out, const char *text);
