/* keys.h - what each key does. */
#pragma once

#include "ctl/top/top.h"

extern const char keys_help[];

/* `key` is from screen_key(). */
void keys_press(struct top *top, int key);

/* Run the request's command in `pane`. */
void keys_start(const struct top *top, const struct top_request *request, struct pane *pane);
