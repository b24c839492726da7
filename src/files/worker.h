/* worker.h - what aecron-files keeps between one request and the next. */
#pragma once

#include "files/watchdog.h"
#include "files/wire.h"

struct file_worker {
    struct watchdog *watchdog;
    struct buf answers;
    char **avoided;
    size_t avoided_count;
    int inotify; /* or -1 */

    struct {
        uint32_t flags;
        uint64_t seed;   /* of fingerprints */
        uint64_t *known; /* sorted */
        size_t known_count;
        bool has_waited; /* for a file that was too new */
    } scan;

    char *backups;

    struct {
        char *path, *resolved, *temporary;
        int fd; /* of `temporary`, or -1 */
        int error;
        struct error why;
    } text;
};

/* Answer with `content` if `error` is 0, and else with `err`. `content` may be NULL. */
static inline void worker_give_result(struct file_worker *worker, int error,
                                      const struct buf *content, const struct error *err)
{
    struct file_record result = {.kind = TELL_RESULT, .error = error};

    if (error) {
        file_record_put_text(&worker->answers, result, err->text);
        return;
    }
    result.data = content ? content->data : NULL;
    result.size = content ? content->len : 0;
    file_record_put(&worker->answers, &result);
}
