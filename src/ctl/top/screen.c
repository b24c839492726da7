#include "ctl/top/screen.h"

#define NCURSES_WIDECHAR 1
#include <curses.h>
#include <stdlib.h>
#include <string.h>
#include <term.h>
#include <unistd.h>
#include <wchar.h>
#include <wctype.h>

#include "base/mem.h"

#define LEAST_TEXT_WIDTH 40
#define ESCAPE_DELAY_MS 25
#define FIRST_COLOUR_CODE 30
#define CONTROL_L '\f'

/* newterm() would find out too, but leaks memory if the terminal is unknown. */
static bool is_known_terminal(void)
{
    int status;

    return setupterm(NULL, STDOUT_FILENO, &status) == OK && del_curterm(cur_term) == OK;
}

static bool has_cursor_addressing(void)
{
    return tigetstr("cup") != NULL;
}

bool screen_open(struct style *style, struct error *err)
{
    const char *term = getenv("TERM");

    /* These would fix the size, so that the view could not follow the window. */
    unsetenv("COLUMNS");
    unsetenv("LINES");
    if (!is_known_terminal() || !newterm(NULL, stdout, stdin))
        return error_set(err, "the terminal \"%.40s\" is unknown; try TERM=xterm",
                         term ? term : "");
    if (!has_cursor_addressing()) {
        endwin();
        return error_set(err, "this terminal cannot move its cursor; use aectl ps or watch");
    }
    cbreak();
    noecho();
    nodelay(stdscr, TRUE);
    keypad(stdscr, TRUE);
    set_escdelay(ESCAPE_DELAY_MS);
    curs_set(0);
    style->colour =
        style->colour && has_colors() && start_color() == OK && use_default_colors() == OK;
    for (short colour = COLOR_RED; style->colour && colour <= COLOR_WHITE; colour++)
        init_pair(colour, colour, -1);
    return true;
}

void screen_close(void)
{
    endwin();
}

size_t screen_width(void)
{
    return (size_t)COLS;
}

size_t screen_height(void)
{
    return (size_t)LINES;
}

size_t screen_text_width(void)
{
    return MAX(screen_width(), LEAST_TEXT_WIDTH);
}

size_t screen_body_height(void)
{
    return MAX(screen_height(), 3) - 2;
}

void screen_begin(void)
{
    erase();
}

void screen_show(void)
{
    refresh();
}

/* `code` is the number in one of the sequences of style.c. */
static attr_t attributes_of(long code)
{
    if (code > FIRST_COLOUR_CODE && code <= FIRST_COLOUR_CODE + COLOR_WHITE)
        return COLOR_PAIR(code - FIRST_COLOUR_CODE);
    return code == 1 ? A_BOLD : code == 2 ? A_DIM : A_NORMAL;
}

/* A character that the locale cannot show becomes "?". */
static void put_piece(const char *text, size_t size)
{
    mbstate_t state = {0};
    wchar_t wide;

    if (mbrtowc(&wide, text, size, &state) != size || !iswprint((wint_t)wide))
        wide = L'?';
    addnwstr(&wide, 1);
}

void screen_put(size_t line, const char *text, bool is_reversed)
{
    size_t used = 0;

    attrset(is_reversed ? A_REVERSE : A_NORMAL);
    if (move((int)line, 0) == ERR)
        return;
    for (size_t size, width; *text && *text != '\n'; text += size, used += width) {
        size = style_measure(text, &width);
        if (used + width > screen_width())
            break;
        if (*text != '\033')
            put_piece(text, size);
        else if (!is_reversed && text[1])
            attrset(attributes_of(strtol(text + 2, NULL, 10)));
    }
    for (; is_reversed && used < screen_width(); used++)
        addch(' ');
}

int screen_key(void)
{
    static const struct {
        wint_t code;
        int key;
    } keys[] = {
        {KEY_RESIZE, SCREEN_RESIZED}, {KEY_UP, SCREEN_UP},           {KEY_DOWN, SCREEN_DOWN},
        {KEY_PPAGE, SCREEN_PAGE_UP},  {KEY_NPAGE, SCREEN_PAGE_DOWN}, {KEY_HOME, SCREEN_HOME},
        {KEY_END, SCREEN_END},        {KEY_BACKSPACE, SCREEN_ERASE}, {KEY_ENTER, '\n'},
    };
    wint_t code;
    int kind = get_wch(&code);

    if (kind == ERR)
        return SCREEN_NO_KEY;
    if (kind == OK && code == CONTROL_L)
        clearok(curscr, TRUE);
    if (kind == OK)
        return code == '\b' || code == '\177' ? SCREEN_ERASE : (int)code;
    for (size_t i = 0; i < ARRAY_SIZE(keys); i++) {
        if (keys[i].code == code)
            return keys[i].key;
    }
    return SCREEN_OTHER_KEY;
}
