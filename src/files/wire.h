/* wire.h - what the daemon and aecron-files say to each other over a stream socket.
 *
 * The daemon sends requests, the last of which is ASK_END. The helper carries them out in order,
 * and then sends one record: TELL_ALL, whose data is all the other answers. If a path holds the
 * helper up, it sends TELL_SILENT first, and whatever follows that is void. */
#pragma once

#include <stdbool.h>

#include "base/buf.h"

#define FILES_PROGRAM "aecron-files"

/* Where the kernel will not say whether a file is open for writing, as for another user's, it must
 * have been unchanged for this long. */
#define FILES_STILL_MS 1000

/* Each comment names the members that a kind uses. */
enum file_record_kind {
    ASK_AVOID,  /* `name`: a path without links that is not to be touched */
    ASK_PROBE,  /* `name`: touch this path and nothing more */
    ASK_EXISTS, /* `name`, and its option as `data`. Gives TELL_RESULT */

    /* The start of a scan: SCAN_ `flags`, `name` (who gets a crontab's mail by default), and `data`
     * (file_record_known() of each file whose content is not wanted again). If an inotify
     * descriptor has come with the first byte, the zones are watched. */
    ASK_SCAN,

    /* `name` and PLACE_ `flags`: the settings file, and with it aecrond.d. Gives TELL_RESULT with a
     * settings bundle, or with the `name` of the file that cannot be read. */
    ASK_SETTINGS,
    ASK_PLACE, /* `name`, `format` and PLACE_ `flags`: a file or directory of jobs */

    /* `name`: anacron's spool, and as `data` its program, whose coming or going is watched for. */
    ASK_STAMPS,

    /* Each of these three has the user's `name`, and gives TELL_RESULT. A change follows
     * ASK_BACKUPS, whose `name` is the directory for replaced crontabs. */
    ASK_CRONTAB_READ,
    ASK_CRONTAB_INSTALL, /* `uid` and `data` */
    ASK_CRONTAB_REMOVE,
    ASK_BACKUPS,

    ASK_TEXT_OPEN,  /* `name`: a file to replace, which anybody may read */
    ASK_TEXT_PAGE,  /* `data` */
    ASK_TEXT_CLOSE, /* gives TELL_RESULT */

    ASK_END,

    TELL_ALL,
    TELL_SILENT, /* `name`: the path, without links */
    TELL_RESULT, /* `data`, which is a message if there is an `error` */

    /* A file of jobs: `name`, `format`, PLACE_ `flags` and its owner's `uid`. */
    TELL_CHANGED, /* with its fingerprint as `number`, and its content as `data` */
    TELL_UNCHANGED,
    TELL_UNREADABLE, /* with a message as `data` */

    /* It follows each crontab that is not in a spool: its `name`, and as `data` the lines about
     * work that it leaves to timers which are not enabled. */
    TELL_TIMERS,

    TELL_STAMP, /* a file of anacron's spool: its `name` there, and its first line as `data` */

    /* A place that is or may be a directory: `name`, `format` and `flags`. The first comes before
     * the directory's files. Its `number` is for the device and inode, and is never 0. If there
     * are no such files, `data` is the time of the directory's last change. */
    TELL_DIRECTORY,
    TELL_ABSENT,

    /* These two have a `name`, and a message as `data`. */
    TELL_MISSING,  /* a file that should be there */
    TELL_UNLISTED, /* a place, with `format`, `flags` and `error`; its files may well be there */

    /* The inotify watch `number` is needed. With WATCH_ENTRY in `flags`, events matter that concern
     * the entry `name`. With WATCH_FORMAT, those do that concern a file which `format` would read.
     */
    TELL_WATCH,
    TELL_UNWATCHED, /* `name` and `error` */
    TELL_UNSETTLED, /* a file is still being written, so scan again in FILES_STILL_MS */
};

enum {
    SCAN_AUTO_RELOAD = 1 << 0, /* watch the way to every file, and not only the zones */
    SCAN_HURRIED = 1 << 1,     /* take a file that may be too new, and do not wait for it */

    PLACE_SYSTEM = 1 << 0, /* one of cron's or anacron's own */
    PLACE_REQUIRED = 1 << 1,
    PLACE_SURVEY = 1 << 2, /* its jobs are not loaded; the daemon only asks whether there are any */

    WATCH_ENTRY = 1 << 0,
    WATCH_FORMAT = 1 << 1,
    WATCH_ALL = 1 << 2,
};

/* The `error` for a path that is to be avoided. */
#define FILES_ERROR_SILENT ETIMEDOUT

/* The message about such a path, which is its argument. */
#define FILES_SILENT_FORMAT "%s gives no answer; check its disk or mount"

struct file_record {
    enum file_record_kind kind;
    uint32_t flags, format, uid;
    int error; /* an errno, or 0 */
    uint64_t number;
    const char *name; /* NULL is sent as "" */
    const char *data; /* a NUL follows it once it has been received */
    size_t size;
};

void file_record_put(struct buf *out, const struct file_record *record);

/* The same, with `text` as the data. */
void file_record_put_text(struct buf *out, struct file_record record, const char *text);

/* Write it to a blocking descriptor, without making a copy of its data. */
bool file_record_send(int fd, const struct file_record *record);

/* Take the record at `*offset`, and move that past it. False if it is not all there. The record
 * points into `bytes`. */
bool file_record_take(const char *bytes, size_t size, size_t *offset, struct file_record *record);

/* Stands for the file at `path` with this fingerprint. */
uint64_t file_record_known(const char *path, uint64_t fingerprint);
