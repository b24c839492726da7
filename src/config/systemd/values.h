/* values.h - time spans and specifiers in the values of a unit file. */
#pragma once

#include "base/buf.h"

/* A time span of systemd.time(7), such as "90", "1h 30min" or "2 months"; at most 100 years. */
bool unit_parse_span(const char *text, int64_t *ms, struct error *err);

bool unit_parse_boolean(const char *text, bool *value);

/* Append `text` with the specifiers that follow from the unit's name, such as %i, filled in. The
 * others stay. With `for_systemd`, the result is to be read for specifiers once more. */
void unit_expand(struct buf *out, const char *text, const char *unit, bool for_systemd);
