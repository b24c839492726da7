#include "daemon/observe/textfile.h"

#include "daemon/common/alarm.h"
#include "sys/clock.h"

/* The file is rewritten after a change, but rests this long, or ten times as long as rendering
 * took. */
#define REST_MS SECOND_MS
#define REST_FACTOR 10

struct textfile {
    struct textfile_parts parts;
    struct alarm alarm;
    bool outdated;
    bool is_posting; /* its own notice */
    struct mono rested;

    /* While the file is being written: */
    struct file_task *task;
    char *path;
    int64_t cursor, render_us;
};

static void schedule(struct textfile *textfile)
{
    if (textfile->outdated && !textfile->task)
        alarm_within(&textfile->alarm, textfile->rested.ms - aeMonoNow(textfile->parts.loop).ms);
}

/* The notice raises EVENT_STATUS, which is no reason to write again. */
static void set_notice(struct textfile *textfile, const char *text)
{
    textfile->is_posting = true;
    notices_set(textfile->parts.notices, NOTICE_TEXTFILE, text);
    textfile->is_posting = false;
}

static void finish(struct textfile *textfile, const struct file_record *result)
{
    int64_t now_ms = aeMonoNow(textfile->parts.loop).ms;
    struct error err;

    if (result->error)
        error_format(&err, 0, "cannot write the metrics to %s: %s", textfile->path, result->data);
    set_notice(textfile, result->error ? err.text : NULL);
    textfile->rested.ms = now_ms + MAX(textfile->render_us / 1000 * REST_FACTOR, REST_MS);
    file_task_free(textfile->task);
    textfile->task = NULL;
    schedule(textfile);
}

static void add_page(struct textfile *textfile)
{
    struct buf page = {0};
    int64_t began_us = clock_mono_us();

    textfile->cursor = textfile->parts.render(textfile->parts.context, textfile->cursor, &page);
    file_task_ask(textfile->task,
                  &(struct file_record){ASK_TEXT_PAGE, .data = page.data, .size = page.len});
    buf_destroy(&page);
    textfile->render_us += clock_mono_us() - began_us;
    if (textfile->cursor == 0) {
        file_task_ask(textfile->task, &(struct file_record){.kind = ASK_TEXT_CLOSE});
        file_task_end_request(textfile->task);
    }
}

static void go_on(void *context)
{
    struct textfile *textfile = context;
    struct file_record result;

    if (file_task_state(textfile->task) == FILE_TASK_RUNNING)
        add_page(textfile);
    if (file_task_next(textfile->task, &result))
        finish(textfile, &result);
}

static void begin(void *context)
{
    struct textfile *textfile = context;
    const char *path = textfile->parts.settings->metrics_textfile;

    textfile->outdated = false;
    if (!path) {
        set_notice(textfile, NULL);
        return;
    }
    free(textfile->path);
    textfile->path = mem_strdup(path);
    textfile->cursor = 0;
    textfile->render_us = 0;
    textfile->task = file_task_start(textfile->parts.file_tasks, -1, go_on, textfile);
    file_task_ask(textfile->task, &(struct file_record){ASK_TEXT_OPEN, .name = path});
    go_on(textfile);
}

static void on_event(void *context, const struct event *event)
{
    struct textfile *textfile = context;
    bool was_in_use = event->kind == EVENT_SETTINGS && textfile->path;

    if (textfile->is_posting || textfile->outdated ||
        !(textfile->parts.settings->metrics_textfile || was_in_use))
        return;
    textfile->outdated = true;
    schedule(textfile);
}

struct textfile *textfile_new(const struct textfile_parts *parts)
{
    struct textfile *textfile = mem_zalloc(sizeof(*textfile));

    *textfile = (struct textfile){
        .parts = *parts, .alarm = {.loop = parts->loop, .ring = begin, .context = textfile}};
    /* A run that begins to wait raises no event of its own, but it is committed. */
    events_subscribe(parts->events,
                     EVENT_BIT(EVENT_RUN) | EVENT_BIT(EVENT_JOB) | EVENT_BIT(EVENT_DAEMON) |
                         EVENT_BIT(EVENT_ALERT_QUEUED) | EVENT_BIT(EVENT_SETTINGS) |
                         EVENT_BIT(EVENT_STATUS) | EVENT_BIT(EVENT_COMMIT),
                     on_event, textfile);
    return textfile;
}

void textfile_free(struct textfile *textfile)
{
    if (!textfile)
        return;
    alarm_cancel(&textfile->alarm);
    file_task_free(textfile->task);
    free(textfile->path);
    free(textfile);
}
