#include "ctl/view/console.h"

#include <ctype.h>
#include <fcntl.h>
#include <langinfo.h>
#include <locale.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/mem.h"
#include "base/text.h"
#include "base/units.h"
#include "sys/file.h"

#define DEFAULT_WIDTH 80
#define LEAST_WIDTH 40
#define SPILL_BYTES (64 * KIB)

/* Declares `name`, a buffer with the text of the function's own format and arguments. */
#define FORMATTED(name)                                                                            \
    struct buf name = {0};                                                                         \
    va_list args;                                                                                  \
    va_start(args, format);                                                                        \
    buf_vprintf(&name, format, args);                                                              \
    va_end(args)

static size_t width_of(int fd)
{
    const char *columns = getenv("COLUMNS");
    struct winsize size;
    struct error ignored;
    int64_t width;

    if (columns && number_parse(columns, 1, 10000, &width, &ignored))
        return (size_t)MAX(width, LEAST_WIDTH);
    if (ioctl(fd, TIOCGWINSZ, &size) == 0 && size.ws_col > 0)
        return MAX(size.ws_col, LEAST_WIDTH);
    return DEFAULT_WIDTH;
}

static bool is_capable_terminal(int fd)
{
    const char *term = getenv("TERM");

    return isatty(fd) && !(term && strcmp(term, "dumb") == 0);
}

void console_init(struct console *console, const char *program)
{
    const char *no_color = getenv("NO_COLOR");

    /* Fill any closed standard descriptor, or the socket could become standard output. The
     * filler is read-only, so that writes to it still fail. */
    for (int fd = 0; fd <= STDERR_FILENO; fd++) {
        if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", O_RDONLY) < 0)
            exit(EXIT_FAILURE);
    }
    signal(SIGPIPE, SIG_DFL);
    *console = (struct console){
        .program = program,
        .style = {.width = width_of(STDOUT_FILENO),
                  .terminal = isatty(STDOUT_FILENO),
                  .colour = is_capable_terminal(STDOUT_FILENO) && !(no_color && *no_color)},
    };
    if (console->style.terminal)
        console_load_locale(console);
}

void console_load_locale(struct console *console)
{
    setlocale(LC_CTYPE, "");
    console->style.utf8 = strcmp(nl_langinfo(CODESET), "UTF-8") == 0;
}

static void erase_progress(struct console *console)
{
    if (console->has_progress)
        fputs("\r\033[K", stderr);
    console->has_progress = false;
}

bool console_flush(struct console *console)
{
    struct buf *out = &console->out;

    if (out->len > 0 && !console->write_error) {
        erase_progress(console);
        if (!file_write_fd(STDOUT_FILENO, out->data, out->len))
            console->write_error = errno;
        console->mid_line = console->style.terminal && out->data[out->len - 1] != '\n';
    }
    console->flushed += out->len;
    buf_clear(out);
    return !console->write_error;
}

bool console_spill(struct console *console)
{
    return console->out.len < SPILL_BYTES ? !console->write_error : console_flush(console);
}

int console_finish(struct console *console, int status)
{
    if (!console_flush(console)) {
        if (console->write_error != EPIPE)
            console_note(console, "cannot write the output: %s", strerror(console->write_error));
        status = status ? status : EXIT_FAILURE;
    }
    erase_progress(console);
    buf_destroy(&console->out);
    return status;
}

void console_line(struct console *console, const char *format, ...)
{
    FORMATTED(text);

    text_escape_line(&console->out, buf_str(&text), text.len);
    buf_add_char(&console->out, '\n');
    buf_destroy(&text);
}

void console_sentence(struct console *console, const char *format, ...)
{
    const struct style *style = &console->style;
    FORMATTED(text);

    style_wrap(&console->out, buf_str(&text), 0, 2, style->terminal ? style->width : SIZE_MAX);
    buf_destroy(&text);
}

void console_data(struct console *console, const char *data, size_t size)
{
    if (console->style.terminal)
        text_escape(&console->out, data, size);
    else
        buf_add(&console->out, data, size);
}

/* Print `text` on standard error and free it. Standard output is flushed first, so that the two
 * streams keep their order. */
static void tell(struct console *console, const char *program, struct buf *text)
{
    bool terminal = isatty(STDERR_FILENO);
    struct buf line = {0};

    console_flush(console);
    erase_progress(console);
    if (console->mid_line && terminal)
        fputc('\n', stderr);
    console->mid_line = false;
    if (program)
        buf_printf(&line, "%s: ", program);
    style_wrap(&line, buf_str(text), line.len, 2, terminal ? width_of(STDERR_FILENO) : SIZE_MAX);
    fputs(line.data, stderr);
    buf_destroy(&line);
    buf_destroy(text);
}

void console_note(struct console *console, const char *format, ...)
{
    FORMATTED(text);

    tell(console, console->program, &text);
}

void console_aside(struct console *console, const char *format, ...)
{
    FORMATTED(text);

    tell(console, NULL, &text);
}

bool console_shows_progress(void)
{
    return is_capable_terminal(STDERR_FILENO);
}

void console_progress(struct console *console, const char *format, ...)
{
    struct buf safe = {0};

    if (!console_flush(console) || console->mid_line || !console_shows_progress())
        return;
    FORMATTED(text);
    text_escape_line(&safe, buf_str(&text), text.len);
    fprintf(stderr, "\r%.*s\033[K", (int)style_fit(buf_str(&safe), width_of(STDERR_FILENO) - 1),
            buf_str(&safe));
    console->has_progress = true;
    buf_destroy(&safe);
    buf_destroy(&text);
}

bool console_confirm(struct console *console, const char *question)
{
    char answer[128];

    console_flush(console);
    fprintf(stderr, "%s (y/n) ", question);
    while (fgets(answer, sizeof(answer), stdin)) {
        int letter = tolower((unsigned char)answer[0]);
        if (letter == 'y' || letter == 'n')
            return letter == 'y';
        fputs("Please enter Y or N: ", stderr);
    }
    fputc('\n', stderr);
    return false;
}
