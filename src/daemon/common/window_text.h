/* window_text.h - windows in words, for replies and events. */
#pragma once

#include "daemon/common/owners.h"

/* The window's selector as `viewer` would type it. */
void window_text_selector(struct owners *owners, uint32_t viewer, const struct window *window,
                          struct reference *selector);

/* Raise the event that says what state the window has reached. Users' windows raise none, so that
 * no user can push the daemon's own events out of the database. */
void window_text_announce(const struct events *events, struct owners *owners,
                          const struct zone *zone, const struct window *window);
