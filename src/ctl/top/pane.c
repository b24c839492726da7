#include "ctl/top/pane.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/mem.h"
#include "ctl/dispatch.h"
#include "sys/file.h"
#include "sys/process.h"

#define TEXT_MAX_BYTES (256 * KIB)
#define TAB "    "

static void reap(struct pane *pane)
{
    int status = 0;

    file_close(&pane->fd);
    waitpid(pane->pid, &status, 0);
    pane->has_failed = status != 0;
}

static void stop(struct pane *pane)
{
    if (pane->fd >= 0) {
        kill(pane->pid, SIGKILL);
        reap(pane);
    }
}

static _Noreturn void run_command(const struct ctl *ctl, const char *const *words, int output)
{
    const char *line[PANE_MAX_WORDS + 2] = {"--socket", ctl->client.path};
    size_t count = 2;

    prctl(PR_SET_PDEATHSIG, (long)SIGKILL);
    process_reset_signals();
    dup2(output, STDOUT_FILENO);
    dup2(output, STDERR_FILENO);
    process_silence(STDIN_FILENO);
    process_close_from(STDERR_FILENO + 1);
    while (*words)
        line[count++] = *words++;
    _exit(dispatch_styled(line, count, &ctl->console.style));
}

void pane_start(struct pane *pane, const struct ctl *ctl, const char *const *words)
{
    int ends[2] = {-1, -1};

    stop(pane);
    pane->is_previous = true;
    pane->has_failed = pipe2(ends, O_CLOEXEC) < 0 || (pane->pid = fork()) < 0;
    if (pane->has_failed) {
        buf_clear(&pane->text);
        buf_printf(&pane->text, "cannot start aectl %s: %s\n", words[0], strerror(errno));
        pane->is_previous = false;
        file_close(&ends[0]);
    } else if (pane->pid == 0) {
        run_command(ctl, words, ends[1]);
    }
    file_close(&ends[1]);
    pane->fd = ends[0];
}

static void drop_oldest(struct buf *text)
{
    const char *half = text->data + text->len - TEXT_MAX_BYTES / 2, *newline = strchr(half, '\n');
    const char *kept = newline && newline[1] ? newline + 1 : half;
    size_t size = strlen(kept);

    memmove(text->data, kept, size);
    buf_set_len(text, size);
}

void pane_read(struct pane *pane)
{
    char data[64 * KIB];
    ssize_t got = read(pane->fd, data, sizeof(data));

    if (got < 0 && errno == EINTR)
        return;
    if (pane->is_previous)
        buf_clear(&pane->text);
    pane->is_previous = false;
    for (ssize_t i = 0; i < got; i++) {
        if (data[i] == '\t')
            buf_add_str(&pane->text, TAB);
        else if (data[i] && data[i] != '\r')
            buf_add_char(&pane->text, data[i]);
    }
    if (pane->text.len > TEXT_MAX_BYTES)
        drop_oldest(&pane->text);
    if (got <= 0)
        reap(pane);
}

void pane_close(struct pane *pane)
{
    stop(pane);
    buf_destroy(&pane->text);
}
