/* console.h - a tool's standard output and error. Users' text reaches a terminal escaped. */
#pragma once

#include "base/instant.h"
#include "ctl/view/style.h"

struct console {
    const char *program;
    struct buf out; /* not yet written; anything may append to it */
    struct style style;
    int write_error;   /* the errno of the first write that failed */
    size_t flushed;    /* how many bytes have left `out` */
    bool mid_line;     /* the last byte written was not a newline */
    bool has_progress; /* a progress line is on show */
};

/* Also makes descriptors 0 to 2 safe to use, and lets a closed pipe end the process. */
void console_init(struct console *console, const char *program);

/* Tables and pictures need the locale, and so does any text on a terminal, for which console_init()
 * calls this. It costs about 7% of a short command's time. */
void console_load_locale(struct console *console);

/* Flush the output, and give `status`, or 1 with a message if any output was lost. */
int console_finish(struct console *console, int status);

/* Write the buffered output. False once a write has failed, which console_finish() reports. */
bool console_flush(struct console *console);

/* Flush only if much output is buffered. */
bool console_spill(struct console *console);

/* Print one line, escaped. */
void console_line(struct console *console, const char *format, ...) PRINTF_LIKE(2, 3);

/* Print one sentence, escaped, and wrapped on a terminal. */
void console_sentence(struct console *console, const char *format, ...) PRINTF_LIKE(2, 3);

/* Print bytes: exactly to a pipe or a file, and escaped to a terminal. */
void console_data(struct console *console, const char *data, size_t size);

/* Print an escaped line on standard error. A note starts with the program's name, and an aside
 * does not. */
void console_note(struct console *console, const char *format, ...) PRINTF_LIKE(2, 3);
void console_aside(struct console *console, const char *format, ...) PRINTF_LIKE(2, 3);

/* If standard error is a terminal, show a progress line there until the next output. */
void console_progress(struct console *console, const char *format, ...) PRINTF_LIKE(2, 3);

/* Is standard error a terminal that can show a progress line? */
bool console_shows_progress(void);

/* Ask on standard error until standard input gives a yes or a no. End of input means no. */
bool console_confirm(struct console *console, const char *question);
