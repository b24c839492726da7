#include "ctl/common/analyze.h"

#include <fcntl.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "base/mem.h"
#include "base/text.h"
#include "job/job.h"
#include "sys/file.h"

#define SLOTS 100
#define NEAR_CHANGE_MS (3 * HOUR_MS)

/* On a 32-bit system, systemd may know no slot after January 2038. */
#define COMPARED_UNTIL_MS (sizeof(long) < 8 ? INT32_MAX * SECOND_MS : INT64_MAX)

/* In whole seconds, since systemd-analyze prints no fractions. */
struct slot_list {
    struct wall slots[SLOTS];
    size_t count;
};

static bool capture(char **argv, struct buf *out, struct error *err)
{
    posix_spawn_file_actions_t actions;
    int ends[2], status = 0;
    pid_t child;

    if (pipe2(ends, O_CLOEXEC) < 0)
        return error_errno(err, "cannot make a pipe");
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDERR_FILENO);
    int failure = posix_spawnp(&child, argv[0], &actions, NULL, argv, environ);
    posix_spawn_file_actions_destroy(&actions);
    close(ends[1]);
    bool ok = !failure && file_read_fd(ends[0], argv[0], MIB, out, err);
    close(ends[0]);
    if (failure)
        error_format(err, failure, "cannot run %s", argv[0]);
    else
        waitpid(child, &status, 0);
    return ok && (status == 0 || error_set(err, "%s failed: %.*s", argv[0],
                                           (int)strcspn(buf_str(out), "\n"), buf_str(out)));
}

/* A time as systemd prints it, taken for UTC. */
static bool read_time(const char *text, struct wall *instant)
{
    struct tm time = {0};

    if (!strptime(text, " %a %Y-%m-%d %H:%M:%S", &time))
        return false;
    instant->ms = timegm(&time) * SECOND_MS;
    return true;
}

/* Each slot has a line in local time, and then one in UTC unless the two are the same. */
static void read_line(const char *line, struct slot_list *list)
{
    bool is_next = strstr(line, "Next elapse:") || strstr(line, " #");
    const char *colon = strchr(line, ':');
    struct wall slot;

    if (!(is_next || strstr(line, "(in UTC):")) || !colon || !read_time(colon + 1, &slot))
        return;
    list->count += is_next && list->count < SLOTS;
    if (list->count > 0)
        list->slots[list->count - 1] = slot;
}

static bool ask_systemd(const char *expression, struct wall now, struct slot_list *list,
                        struct error *err)
{
    struct phrase iterations, base;
    struct buf out = {0};

    snprintf(iterations.text, sizeof(iterations.text), "--iterations=%d", SLOTS);
    snprintf(base.text, sizeof(base.text), "--base-time=@%lld", (long long)(now.ms / SECOND_MS));
    setenv("SYSTEMD_COLORS", "0", 1);
    bool ok = capture((char *[]){"systemd-analyze", "calendar", iterations.text, base.text, "--",
                                 (char *)expression, NULL},
                      &out, err);
    for (char *rest = out.data; ok && rest;)
        read_line(strsep(&rest, "\n"), list);
    buf_destroy(&out);
    return ok;
}

static bool is_near_change(const struct schedule *schedule, struct wall slot)
{
    for (int i = -1; i < schedule->cron_count; i++) {
        const struct zone *zone = i < 0 ? schedule->zone : schedule->crons[i].zone;
        if (zone && zone_offset(zone, wall_add(slot, -NEAR_CHANGE_MS)) !=
                        zone_offset(zone, wall_add(slot, NEAR_CHANGE_MS)))
            return true;
    }
    return false;
}

/* Walk both lists as far as systemd's goes. The first slot that only one side has is an error. */
static bool compare(const struct schedule *schedule, struct wall after,
                    const struct slot_list *theirs, size_t *compared, struct error *err)
{
    struct wall next;
    bool has_next = schedule_next(schedule, after, &next);

    for (size_t i = 0; i < theirs->count || (has_next && theirs->count < SLOTS);) {
        int64_t ours = has_next ? wall_floor(next, SECOND_MS).ms : INT64_MAX;
        int64_t other = i < theirs->count ? theirs->slots[i].ms : INT64_MAX;
        struct wall first = {MIN(ours, other)};
        if (first.ms > COMPARED_UNTIL_MS)
            break;
        if (ours != other && !is_near_change(schedule, first))
            return error_set(err, "only %s has a slot at %s", ours < other ? "aecron" : "systemd",
                             zone_rfc3339(schedule->zone, first).text);
        *compared += ours == other;
        i += other <= ours;
        if (ours <= other)
            has_next = schedule_next(schedule, next, &next);
    }
    return true;
}

bool analyze_compare(const char *def, struct zones *zones, struct wall now, size_t *compared,
                     struct error *err)
{
    struct wall after = wall_floor(now, SECOND_MS);
    struct job job;

    job_unpack(&job, def);
    VALUES_EACH (expression, job.on_calendar) {
        const struct zone *zone = zones_get(zones, job.timezone, err);
        struct slot_list theirs = {0};
        struct schedule schedule;
        schedule_init(&schedule, zone);
        if (!zone || !schedule_add_event(&schedule, expression, zones, err) ||
            !ask_systemd(expression, after, &theirs, err) ||
            !compare(&schedule, after, &theirs, compared, err))
            return error_set(err, "\"%s\": %s", expression, err->text);
    }
    return true;
}

bool analyze_last_trigger(bool system, const char *timer, struct wall *last, struct error *err)
{
    struct buf out = {0};
    bool ok = capture((char *[]){"systemctl", system ? "--system" : "--user", "show", "--value",
                                 "--timestamp=utc", "--property=LastTriggerUSec", "--",
                                 (char *)timer, NULL},
                      &out, err);

    if (!ok || !read_time(buf_str(&out), last))
        last->ms = 0;
    buf_destroy(&out);
    return ok;
}
