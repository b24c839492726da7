/* mail.h - a message for sendmail, in which nothing that a user wrote can become a header. */
#pragma once

#include "base/buf.h"

/* A NULL value adds nothing. A long one is cut. */
void mail_add_header(struct buf *message, const char *name, const char *value);

/* End the headers and add the body: as it is if mail can carry that, else as quoted-printable. */
void mail_add_body(struct buf *message, const char *body, size_t size);
