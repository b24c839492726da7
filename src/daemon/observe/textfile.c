#include "daemon/observe/textfile.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "daemon/observe/metrics.h"
#include "sys/file.h"

/* It is rewritten after a change, but rests this long, or ten times as long as it took. */
#define TEXTFILE_REST_MS SECOND_MS
#define TEXTFILE_REST_FACTOR 10

struct textfile {
    aeTimeEventId timer;
    bool outdated;
    struct mono began, rested;
    int fd; /* of the unfinished textfile, or -1 */
    char *temporary;
    int64_t cursor;
    struct error trouble;
};

void textfile_init(struct daemon *daemon)
{
    daemon->textfile = mem_zalloc(sizeof(*daemon->textfile));
    daemon->textfile->fd = -1;
}

static void drop_temporary(struct textfile *textfile)
{
    if (textfile->fd >= 0)
        unlink(textfile->temporary);
    file_close(&textfile->fd);
    free(textfile->temporary);
    textfile->temporary = NULL;
}

void textfile_destroy(struct daemon *daemon)
{
    drop_temporary(daemon->textfile);
    free(daemon->textfile);
}

/* Anybody may read the file, so it leaves out other users' jobs. */
static bool write_page(struct daemon *daemon, const char *path)
{
    struct textfile *textfile = daemon->textfile;
    struct buf text = {0};

    if (textfile->fd < 0) {
        textfile->outdated = false;
        textfile->cursor = 0;
        textfile->began = aeMonoNow(daemon->loop);
        textfile->temporary = mem_printf("%s.XXXXXX", path);
        textfile->fd = mkostemp(textfile->temporary, O_CLOEXEC);
        if (textfile->fd < 0 || fchmod(textfile->fd, 0644) < 0)
            return false;
    }
    textfile->cursor = metrics_write(daemon, OWNER_ADMIN, false, textfile->cursor, &text);
    bool ok = file_write_fd(textfile->fd, text.data, text.len);
    buf_destroy(&text);
    if (ok && textfile->cursor == 0 && (ok = rename(textfile->temporary, path) == 0))
        file_close(&textfile->fd);
    return ok;
}

static int64_t on_timer(aeEventLoop *loop, aeTimeEventId id, void *data)
{
    struct daemon *daemon = data;
    struct textfile *textfile = daemon->textfile;
    const char *path = daemon->settings.metrics_textfile;

    (void)id;
    if (path && !write_page(daemon, path))
        error_format(&textfile->trouble, errno, "cannot write the metrics to %s", path);
    else if (path && textfile->cursor != 0)
        return 0;
    else
        textfile->trouble.text[0] = '\0';
    drop_temporary(textfile);
    int64_t now_ms = aeMonoNow(loop).ms;
    textfile->rested.ms =
        now_ms + MAX((now_ms - textfile->began.ms) * TEXTFILE_REST_FACTOR, TEXTFILE_REST_MS);
    textfile->timer = 0;
    if (textfile->outdated)
        textfile_outdated(daemon);
    return AE_NOMORE;
}

void textfile_outdated(struct daemon *daemon)
{
    struct textfile *textfile = daemon->textfile;

    textfile->outdated = true;
    if (!textfile->timer && !daemon->options.inspect &&
        (daemon->settings.metrics_textfile || textfile->trouble.text[0]))
        textfile->timer = aeCreateTimeEvent(
            daemon->loop, MAX(textfile->rested.ms - aeMonoNow(daemon->loop).ms, 0), on_timer,
            daemon, NULL);
}

const char *textfile_trouble(const struct daemon *daemon)
{
    return daemon->textfile->trouble.text[0] ? daemon->textfile->trouble.text : NULL;
}
