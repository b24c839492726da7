#include "files/places.h"

#include <inttypes.h>
#include <unistd.h>

#include "base/hash.h"
#include "base/mem.h"
#include "config/crontab/timers.h"
#include "config/directory.h"
#include "config/problem.h"
#include "config/settings_bundle.h"
#include "config/spool.h"
#include "files/stable_read.h"
#include "files/walk.h"
#include "sys/file.h"

/* Of all the settings files together. */
#define SETTINGS_MAX_BYTES MIB

void places_probe(struct file_worker *worker, const struct file_record *request)
{
    struct directory directory;
    struct error ignored;
    struct stat info;
    char start[2];

    watchdog_touch(worker->watchdog, request->name, WATCHDOG_READ_MS);
    if (lstat(request->name, &info) < 0)
        return;
    if (S_ISDIR(info.st_mode) && directory_list(request->name, &directory, &ignored))
        directory_destroy(&directory);
    else if (S_ISREG(info.st_mode))
        file_read_line(request->name, start, sizeof(start));
}

/* A path that gives no answer may well be there. */
void places_check_exists(struct file_worker *worker, const struct file_record *request)
{
    struct error err;
    bool ok = !walk_reach(worker, request->name, (struct walk_interest){0}, &err) ||
              access(request->name, F_OK) == 0 ||
              error_errno(&err, "%s %s", request->data, request->name);

    worker_give_result(worker, ok ? 0 : errno, NULL, &err);
}

static int compare_known(const void *a, const void *b)
{
    uint64_t left = *(const uint64_t *)a, right = *(const uint64_t *)b;

    return (left > right) - (left < right);
}

void places_begin_scan(struct file_worker *worker, const struct file_record *request)
{
    worker->scan.flags = request->flags;
    worker->scan.seed = hash_text(hash_text(0, PACKAGE_VERSION), request->name);
    worker->scan.known = mem_copy(request->data, request->size);
    worker->scan.known_count = request->size / sizeof(uint64_t);
    qsort(worker->scan.known, worker->scan.known_count, sizeof(uint64_t), compare_known);
    if (worker->inotify >= 0)
        walk_watch_zones(worker);
}

static struct walk_interest interest_in(const struct file_worker *worker, uint32_t flags,
                                        uint32_t format)
{
    bool watches = worker->inotify >= 0 && worker->scan.flags & SCAN_AUTO_RELOAD;

    return (struct walk_interest){watches ? flags : 0, format};
}

struct settings_gathering {
    struct buf bundle;
    size_t bytes_left;
};

static bool refuse_settings(struct file_worker *worker, const char *path, int error,
                            const struct error *err)
{
    file_record_put_text(&worker->answers,
                         (struct file_record){TELL_RESULT, .error = error, .name = path},
                         err->text);
    return false;
}

/* This and the next function answer the request if they fail. */
static bool gather_file(struct file_worker *worker, struct settings_gathering *gathering,
                        const char *path, bool is_required)
{
    struct stable_read file = {path, TRUST_ROOT, .limit = gathering->bytes_left};
    int error = walk_reach(worker, path, interest_in(worker, WATCH_ENTRY, 0), &file.err)
                    ? stable_read(worker, &file)
                    : FILES_ERROR_SILENT;

    if (!error) {
        settings_bundle_add(&gathering->bundle, path, file.content.data, file.content.len);
        gathering->bytes_left -= file.content.len;
    }
    buf_destroy(&file.content);
    return !error || (error == ENOENT && !is_required) ||
           refuse_settings(worker, path, error, &file.err);
}

static bool gather_directory(struct file_worker *worker, struct settings_gathering *gathering,
                             const char *path)
{
    struct directory directory;
    struct error err;
    bool ok = true;

    if (!walk_reach(worker, path, interest_in(worker, WATCH_FORMAT, FORMAT_YAML), &err))
        return refuse_settings(worker, path, FILES_ERROR_SILENT, &err);
    if (!directory_list(path, &directory, &err))
        return errno == ENOENT || refuse_settings(worker, path, errno, &err);
    for (size_t i = 0; ok && i < directory.count; i++) {
        char *file = mem_printf("%s/%s", path, directory.names[i]);
        ok = directory_why_ignored(FORMAT_YAML, directory.names[i]) ||
             gather_file(worker, gathering, file, true);
        free(file);
    }
    directory_destroy(&directory);
    return ok;
}

void places_read_settings(struct file_worker *worker, const struct file_record *request)
{
    struct settings_gathering gathering = {.bytes_left = SETTINGS_MAX_BYTES};
    char *directory = settings_bundle_directory(request->name);

    if (gather_file(worker, &gathering, request->name, request->flags & PLACE_REQUIRED) &&
        (!directory || gather_directory(worker, &gathering, directory)))
        worker_give_result(worker, 0, &gathering.bundle, NULL);
    buf_destroy(&gathering.bundle);
    free(directory);
}

static bool is_spool(const struct file_record *place)
{
    return place->flags & PLACE_SYSTEM && place->format == FORMAT_CRONTAB;
}

static void give_message(struct file_worker *worker, struct file_record answer,
                         enum file_record_kind kind, const char *message)
{
    answer.kind = kind;
    file_record_put_text(&worker->answers, answer, message);
}

/* The fingerprint covers the content, and whatever else decides what jobs are made of it. It is
 * never 0. */
static void give_content(struct file_worker *worker, struct file_record answer,
                         const struct buf *content)
{
    uint64_t hash = hash_bytes(worker->scan.seed, content->data, content->len);

    answer.number = hash_number(hash_number(hash, answer.format), answer.uid) | 1;
    uint64_t known = file_record_known(answer.name, answer.number);
    bool is_known =
        !(answer.flags & PLACE_SURVEY) &&
        bsearch(&known, worker->scan.known, worker->scan.known_count, sizeof(known), compare_known);
    answer.kind = is_known ? TELL_UNCHANGED : TELL_CHANGED;
    answer.data = content->data;
    answer.size = is_known ? 0 : content->len;
    file_record_put(&worker->answers, &answer);
}

/* The watch is for any name but a temporary one, so that enabling a timer starts a new scan. */
static bool reach_and_watch(void *worker, const char *directory)
{
    struct error ignored;

    return walk_reach(worker, directory, interest_in(worker, WATCH_FORMAT, FORMAT_CRONTAB),
                      &ignored);
}

static void give_timers(struct file_worker *worker, struct file_record answer, const char *content)
{
    struct problems problems = {0};

    timers_check(&(struct timer_check){&problems, reach_and_watch, worker}, answer.name,
                 (enum file_format)answer.format, content);
    char *lines = problems_trap_lines(&problems);
    give_message(worker, answer, TELL_TIMERS, lines ? lines : "");
    free(lines);
    problems_destroy(&problems);
}

/* `answer` describes a file that has been reached. A crontab in a spool belongs to the file's
 * owner, and the supervisor checks that owner against the file's name. */
static void read_file(struct file_worker *worker, struct file_record answer, bool is_link)
{
    struct stable_read file = {answer.name, is_spool(&answer) ? TRUST_SPOOL : TRUST_ROOT,
                               .limit = answer.uid == 0 ? JOBFILE_MAX_BYTES : SPOOL_MAX_BYTES};
    int error = stable_read(worker, &file);

    if (!error && is_spool(&answer))
        answer.uid = file.info.st_uid;
    if (!error)
        give_content(worker, answer, &file.content);
    else if (error != ENOENT)
        give_message(worker, answer, TELL_UNREADABLE, file.err.text);
    else if (answer.flags & PLACE_REQUIRED)
        give_message(worker, answer, TELL_MISSING, "it no longer exists, so it has no jobs");
    else if (is_link)
        give_message(worker, answer, TELL_MISSING, "it is a link to nothing, so it has no jobs");
    if (!error && answer.format != FORMAT_YAML && !is_spool(&answer) &&
        !(answer.flags & PLACE_SURVEY))
        give_timers(worker, answer, buf_str(&file.content));
    buf_destroy(&file.content);
}

/* `directory` is where the place leads, without links. */
static void read_entry(struct file_worker *worker, const struct file_record *place,
                       const char *directory, const char *name)
{
    char *path = mem_printf("%s/%s", place->name, name);
    char *resolved = mem_printf("%s/%s", directory, name);
    struct file_record answer = {
        .name = path, .format = place->format, .flags = place->flags & ~PLACE_REQUIRED};
    struct stat info = {0};
    struct error err;
    bool ok = walk_enter(worker, resolved, &err);

    if (ok && lstat(path, &info) == 0 && S_ISLNK(info.st_mode) && !is_spool(place))
        ok = walk_reach(worker, path, interest_in(worker, WATCH_ENTRY, 0), &err);
    answer.uid = is_spool(place) ? info.st_uid : 0;
    if (!ok)
        give_message(worker, answer, TELL_UNREADABLE, err.text);
    else if (!S_ISDIR(info.st_mode))
        read_file(worker, answer, S_ISLNK(info.st_mode));
    free(resolved);
    free(path);
}

static void give_directory(struct file_worker *worker, struct file_record answer,
                           const struct directory *directory)
{
    struct stat info = {0};
    bool has_files = false;

    for (size_t i = 0; i < directory->count && !has_files; i++)
        has_files = !directory_why_ignored((enum file_format)answer.format, directory->names[i]);
    stat(answer.name, &info);
    answer.number = hash_number(hash_number(0, info.st_dev), info.st_ino) | 1;
    char *changed =
        mem_printf("%" PRId64 ".%09ld", (int64_t)info.st_mtim.tv_sec, (long)info.st_mtim.tv_nsec);
    give_message(worker, answer, TELL_DIRECTORY, has_files ? "" : changed);
    free(changed);
}

void places_read(struct file_worker *worker, const struct file_record *request)
{
    bool may_be_directory = request->flags & PLACE_SYSTEM || request->format == FORMAT_YAML;
    struct file_record answer = *request;
    struct directory directory = {0};
    struct error err;
    char *resolved =
        walk_path(worker, request->name, interest_in(worker, WATCH_FORMAT, request->format), &err);

    if (resolved && may_be_directory && directory_list(request->name, &directory, &err)) {
        give_directory(worker, answer, &directory);
        for (size_t i = 0; i < directory.count; i++) {
            if (!directory_why_ignored((enum file_format)request->format, directory.names[i]))
                read_entry(worker, request, resolved, directory.names[i]);
        }
    } else if (!resolved || (may_be_directory && errno != ENOENT && errno != ENOTDIR)) {
        answer.error = errno;
        give_message(worker, answer, TELL_UNLISTED, err.text);
    } else {
        if (may_be_directory && errno == ENOENT)
            give_message(worker, answer, TELL_ABSENT, "");
        if (!is_spool(request))
            read_file(worker, answer, false);
    }
    directory_destroy(&directory);
    free(resolved);
}

void places_read_stamps(struct file_worker *worker, const struct file_record *request)
{
    struct directory directory;
    struct error ignored;
    struct stat info;
    char line[32];

    walk_reach(worker, request->data, interest_in(worker, WATCH_ENTRY, 0), &ignored);
    if (!reach_and_watch(worker, request->name) ||
        !directory_list(request->name, &directory, &ignored))
        return;
    for (size_t i = 0; i < directory.count; i++) {
        char *path = mem_printf("%s/%s", request->name, directory.names[i]);
        if (lstat(path, &info) == 0 && S_ISREG(info.st_mode) &&
            file_read_line(path, line, sizeof(line)))
            give_message(worker, (struct file_record){.name = directory.names[i]}, TELL_STAMP,
                         line);
        free(path);
    }
    directory_destroy(&directory);
}
