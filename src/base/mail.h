/* mail.h - a message for sendmail, in which nothing that a user wrote can become a header. */
#pragma once

#include "base/buf.h"

/* Add a header, unless `value` is NULL. A long value is folded at its spaces, and a word that no
 * line of mail can hold is truncated. */
void mail_add_header(struct buf *message, const char *name, const char *value);

/* Add the Subject header, truncated if it is very long. Unless it is plain ASCII,
 * it is encoded as RFC 2047 says. */
void mail_add_subject(struct buf *message, const char *subject);

/* End the headers and add the body: unchanged if mail can carry it, or else as quoted-printable. */
void mail_add_body(struct buf *message, const char *body, size_t size);
