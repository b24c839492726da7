/* mail.h - a message for sendmail, in which nothing that a user wrote can become a header. */
#pragma once

#include "base/buf.h"

/* Add a header, unless `value` is NULL. A long value is truncated. */
void mail_add_header(struct buf *message, const char *name, const char *value);

/* End the headers and add the body: unchanged if mail can carry it, or else as quoted-printable. */
void mail_add_body(struct buf *message, const char *body, size_t size);
