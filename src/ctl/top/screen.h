/* screen.h - the terminal, on ncursesw. It shows the styled text that the other commands print. */
#pragma once

#include "ctl/view/style.h"

/* Keys other than characters, which are their code points. */
enum screen_key {
    SCREEN_NO_KEY = -1,
    SCREEN_OTHER_KEY = -2,
    SCREEN_RESIZED = -3,
    SCREEN_UP = -4,
    SCREEN_DOWN = -5,
    SCREEN_PAGE_UP = -6,
    SCREEN_PAGE_DOWN = -7,
    SCREEN_HOME = -8,
    SCREEN_END = -9,
    SCREEN_ERASE = -10,
    SCREEN_ESCAPE = 27,
};

/* Take over the terminal. Colour is turned off in `style` if the terminal has none. */
bool screen_open(struct style *style, struct error *err);
void screen_close(void);

size_t screen_width(void);
size_t screen_height(void);

/* The width to lay text out for, and the lines between the first and the last. */
size_t screen_text_width(void);
size_t screen_body_height(void);

/* A frame is screen_begin(), any number of screen_put(), and screen_show(). */
void screen_begin(void);
void screen_show(void);

/* Draw styled text, up to its first newline or the edge of the screen. */
void screen_put(size_t line, const char *text, bool is_reversed);

/* The next key, without waiting. */
int screen_key(void);
