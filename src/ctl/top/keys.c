#include "ctl/top/keys.h"

#include <ctype.h>
#include <stdio.h>

#include "base/mem.h"
#include "ctl/top/screen.h"

#define FILTER_MAX_BYTES 128
#define CONTROL_U 0x15

static const struct top_binding bindings[] = {
    {.key = '\n', .command = "why"},
    {.key = 'w', .command = "why"},
    {.key = 'h', .command = "history"},
    {.key = 't', .command = "timeline"},
    {.key = 'v', .command = "pipeline", .shows_others = true},
    {.key = 'd', .command = "show"},
    {.key = 'o', .command = "logs", .flag = "-f", .takes_run = true, .follows = true},
    {.key = 'r', .command = "run", .question = "Run"},
    {.key = 'R', .command = "rerun", .question = "Rerun the failed steps of"},
    {.key = 'p', .command = "pause", .question = "Pause"},
    {.key = 'u', .command = "resume", .question = "Resume"},
    {.key = 'k', .command = "kill", .question = "Kill", .takes_run = true},
};

const char keys_help[] = "Up Down PgUp PgDn Home End   Move, or scroll\n"
                         "/      Filter by a part of the name, or by a glob; Ctrl-U erases it\n"
                         "Esc    Go back, or clear the filter\n"
                         "q      Go back, or quit\n"
                         "\n"
                         "Enter  Why: what the job is doing, and what went wrong\n"
                         "o      Live output\n"
                         "h      History\n"
                         "t      Timeline\n"
                         "v      Pipeline\n"
                         "d      Definition\n"
                         "\n"
                         "r      Run now\n"
                         "R      Rerun the failed steps of the job's pipeline\n"
                         "p u    Pause, resume\n"
                         "k      Kill the selected run, or all runs of the selected job\n";

void keys_start(const struct top *top, const struct top_request *request, struct pane *pane)
{
    const struct top_binding *binding = request->binding;
    const char *words[PANE_MAX_WORDS + 1] = {binding->command};
    bool is_for_run = binding->takes_run && request->run;
    size_t count = 1;
    char run[32];

    snprintf(run, sizeof(run), "--run=%lld", (long long)request->run);
    if (binding->flag)
        words[count++] = binding->flag;
    if (is_for_run)
        words[count++] = run;
    /* `logs` takes either a run or a job. */
    if (!is_for_run || !binding->follows)
        words[count] = request->job;
    pane_start(pane, top->ctl, words);
}

static void set_request(struct top_request *request, const struct top_binding *binding,
                        const char *job, int64_t run)
{
    char *copy = mem_strdup(job);

    free(request->job);
    *request = (struct top_request){binding, copy, run};
}

static void follow_binding(struct top *top, const struct top_binding *binding)
{
    struct top_request *request = binding->question ? &top->asked : &top->shown;

    if (top->shown.binding) {
        set_request(request, binding, top->shown.job, top->shown.run);
    } else if (top->selected < top->overview.count) {
        const struct overview_item *item = &top->overview.items[top->selected];
        set_request(request, binding, item->name, item->run ? item->run->id : 0);
        top->has_moved = true;
    }
    if (!request->binding || binding->question)
        return;
    pane_close(&top->pane);
    top->pane_scroll = binding->follows ? SIZE_MAX : 0;
    top->is_pane_stale = false;
    keys_start(top, request, &top->pane);
}

static size_t moved(size_t at, size_t last, int key)
{
    size_t step = key == SCREEN_UP || key == SCREEN_DOWN    ? 1
                  : key == SCREEN_HOME || key == SCREEN_END ? last
                                                            : screen_body_height();

    at = MIN(at, last);
    if (key == SCREEN_UP || key == SCREEN_PAGE_UP || key == SCREEN_HOME)
        return at - MIN(at, step);
    return MIN(at + step, last);
}

static void move(struct top *top, int key)
{
    if (top->shown.binding) {
        size_t at = moved(top->pane_scroll, top->pane_last_scroll, key);
        top->pane_scroll =
            top->shown.binding->follows && at == top->pane_last_scroll ? SIZE_MAX : at;
    } else if (top->overview.count > 0) {
        top->selected = moved(top->selected, top->overview.count - 1, key);
        top->has_moved = true;
    }
}

static void edit_filter(struct top *top, int key)
{
    struct buf *filter = &top->filter;

    top->is_filtering = key != '\n' && key != SCREEN_ESCAPE;
    if (key == SCREEN_ESCAPE || key == CONTROL_U)
        buf_clear(filter);
    else if (key == SCREEN_ERASE && filter->len > 0)
        buf_set_len(filter, filter->len - 1);
    else if (key > 0 && isascii(key) && isgraph(key) && filter->len < FILTER_MAX_BYTES)
        buf_add_char(filter, (char)key);
    else
        return;
    top->needs_fetch = true;
    top->has_moved = false;
}

static void go_back(struct top *top, int key)
{
    if (top->shown.binding) {
        top->shown.binding = NULL;
        pane_close(&top->pane);
    } else if (key == 'q') {
        top->is_done = true;
    } else if (top->filter.len > 0) {
        edit_filter(top, SCREEN_ESCAPE);
    }
}

static void press_plainly(struct top *top, int key)
{
    if (top->action.fd < 0)
        pane_close(&top->action);
    top->shows_help = key == '?';
    top->is_filtering = key == '/' && !top->shown.binding;
    if (key == 'q' || key == SCREEN_ESCAPE)
        go_back(top, key);
    if (key <= SCREEN_UP && key >= SCREEN_END)
        move(top, key);
    for (size_t i = 0; i < ARRAY_SIZE(bindings); i++) {
        /* One change at a time, so that the result of each is seen. */
        if (bindings[i].key == key && (!bindings[i].question || top->action.fd < 0))
            follow_binding(top, &bindings[i]);
    }
}

void keys_press(struct top *top, int key)
{
    if (key == SCREEN_RESIZED) {
        top->ctl->console.style.width = screen_text_width();
        top->is_pane_stale |= top->shown.binding && !top->shown.binding->follows;
    } else if (top->asked.binding) {
        if (key == 'y' || key == 'Y')
            keys_start(top, &top->asked, &top->action);
        top->asked.binding = NULL;
    } else if (top->shows_help) {
        top->shows_help = false;
    } else if (top->is_filtering) {
        edit_filter(top, key);
    } else {
        press_plainly(top, key);
    }
}
