/* base64.h - the text of YAML's !!binary, which carries values that are not UTF-8. */
#pragma once

#include "base/buf.h"

void base64_encode(struct buf *out, const char *data, size_t size);

/* White space is skipped. False if the text is not base64. */
bool base64_decode(struct buf *out, const char *text);
