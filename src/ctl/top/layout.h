/* layout.h - draw top's state: a summary line, the overview or a pane, and a line of keys. */
#pragma once

#include "ctl/top/top.h"

/* It also brings the scroll positions within bounds. */
void layout_draw(struct top *top);
