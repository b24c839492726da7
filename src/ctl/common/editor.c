#include "ctl/common/editor.h"

#include <signal.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/mem.h"
#include "sys/file.h"

static const char *variable(const char *name, const char *otherwise)
{
    const char *value = getenv(name);

    return value && *value ? value : otherwise;
}

/* While the editor runs, Ctrl-C and Ctrl-\ must reach only the editor. */
static bool run_shell(char *const *argv, int *status)
{
    posix_spawnattr_t attributes;
    sigset_t keyboard;
    pid_t child;

    sigemptyset(&keyboard);
    sigaddset(&keyboard, SIGINT);
    sigaddset(&keyboard, SIGQUIT);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigdefault(&attributes, &keyboard);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGDEF);
    signal(SIGCHLD, SIG_DFL);
    sighandler_t on_interrupt = signal(SIGINT, SIG_IGN), on_quit = signal(SIGQUIT, SIG_IGN);
    errno = posix_spawn(&child, "/bin/sh", NULL, &attributes, argv, environ);
    bool ok = errno == 0 && waitpid(child, status, 0) == child;
    signal(SIGINT, on_interrupt);
    signal(SIGQUIT, on_quit);
    posix_spawnattr_destroy(&attributes);
    return ok;
}

static bool open_editor(const char *path, struct error *err)
{
    const char *fallback = access("/usr/bin/sensible-editor", X_OK) == 0 ? "sensible-editor" : "vi";
    const char *editor = variable("VISUAL", variable("EDITOR", fallback));
    char *line = mem_printf("%s \"$1\"", editor);
    int status = 0;
    bool ran = run_shell((char *[]){"sh", "-c", line, "sh", (char *)path, NULL}, &status) ||
               error_errno(err, "cannot run /bin/sh");

    free(line);
    if (!ran || status == 0)
        return ran;
    if (WIFSIGNALED(status))
        return error_set(err, "\"%.200s\" was killed by signal %d", editor, WTERMSIG(status));
    return error_set(err, "\"%.200s\" exited with status %d", editor, WEXITSTATUS(status));
}

static bool edit_once(struct ctl *ctl, const struct editor *editor, const char *path, bool *changed)
{
    struct buf edit = {0};
    struct error cause;

    /* Disconnect first, or the daemon would drop the connection as idle during the edit. */
    client_close(&ctl->client);
    console_flush(&ctl->console);
    bool edited = open_editor(path, &ctl->err);
    bool ok = file_read(path, editor->limit, &edit, edited ? &ctl->err : &cause);
    *changed =
        !ok || edit.len != editor->size || memcmp(buf_str(&edit), editor->original, edit.len) != 0;
    ok = ok && edited && (!*changed || editor->save(ctl, path, &edit, editor->context));
    buf_destroy(&edit);
    return ok;
}

static bool edit_file(struct ctl *ctl, const struct editor *editor, const char *path, bool *changed)
{
    if (!file_replace(path, editor->original, editor->size,
                      (struct file_owner){0600, (uid_t)-1, (gid_t)-1}, &ctl->err))
        return false;
    while (!edit_once(ctl, editor, path, changed)) {
        if (!*changed)
            return false;
        console_note(&ctl->console, "%s", ctl->err.text);
        if (!isatty(STDIN_FILENO) ||
            !console_confirm(&ctl->console, "Do you want to retry the same edit?"))
            return error_set(&ctl->err, "edits left in %s", path);
    }
    return true;
}

bool editor_run(struct ctl *ctl, const struct editor *editor, bool *changed)
{
    const char *temporary = variable("TMPDIR", "/tmp");
    char *directory = mem_printf("%s/%s.XXXXXX", temporary, ctl->console.program);
    bool ok =
        mkdtemp(directory) || error_errno(&ctl->err, "cannot make a directory in %s", temporary);

    *changed = false;
    if (ok) {
        char *path = mem_printf("%s/%s", directory, editor->file_name);
        ok = edit_file(ctl, editor, path, changed);
        if (ok || !*changed) {
            unlink(path);
            rmdir(directory);
        }
        free(path);
    }
    free(directory);
    return ok;
}
