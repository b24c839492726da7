#include "ctl/common/usage.h"

#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/mem.h"
#include "base/text.h"
#include "sys/file.h"

/* Fields of /proc/PID/stat, counted from 1. */
enum stat_field {
    STAT_PARENT = 4,
    STAT_USER_TIME = 14,
    STAT_SYSTEM_TIME,
    STAT_REAPED_USER_TIME,
    STAT_REAPED_SYSTEM_TIME,
    STAT_THREADS = 20,
    STAT_RSS_PAGES = 24,
    STAT_FIELDS,
};

struct process_stat {
    char line[1024];
    const char *name; /* from its opening bracket on */
    int64_t fields[STAT_FIELDS];
};

struct pid_list {
    int64_t *items;
    size_t count;
};

static bool read_stat(int64_t pid, struct process_stat *stat)
{
    char path[48];

    snprintf(path, sizeof(path), "/proc/%" PRId64 "/stat", pid);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t got = fd < 0 ? -1 : read(fd, stat->line, sizeof(stat->line) - 1);
    file_close(&fd);
    stat->line[MAX(got, 0)] = '\0';

    char *at = strrchr(stat->line, ')');
    stat->name = strchr(stat->line, '(');
    if (!stat->name || !at || strlen(at) < strlen(") S"))
        return false;
    at += strlen(") S");
    for (int field = STAT_PARENT; field < STAT_FIELDS; field++)
        stat->fields[field] = strtoll(at, &at, 10);
    return true;
}

static void add_children_of_thread(struct pid_list *pids, int64_t pid, int64_t thread)
{
    struct buf text = {0};
    struct error ignored;
    char path[80];

    snprintf(path, sizeof(path), "/proc/%" PRId64 "/task/%" PRId64 "/children", pid, thread);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd >= 0 && file_read_fd(fd, path, SIZE_MAX / 2, &text, &ignored) && text.len > 0) {
        char *at = text.data;
        for (int64_t child; (child = strtoll(at, &at, 10)) > 0;)
            *ARRAY_PUSH(pids->items, pids->count) = child;
    }
    file_close(&fd);
    buf_destroy(&text);
}

static void add_children(struct pid_list *pids, int64_t pid, const struct process_stat *stat)
{
    char path[48];

    snprintf(path, sizeof(path), "/proc/%" PRId64 "/task", pid);
    DIR *threads = stat->fields[STAT_THREADS] > 1 ? opendir(path) : NULL;
    if (!threads) {
        add_children_of_thread(pids, pid, pid);
        return;
    }
    for (const struct dirent *entry; (entry = readdir(threads));) {
        if (entry->d_name[0] != '.')
            add_children_of_thread(pids, pid, strtoll(entry->d_name, NULL, 10));
    }
    closedir(threads);
}

static int64_t reaped_ticks(const struct process_stat *stat)
{
    return stat->fields[STAT_REAPED_USER_TIME] + stat->fields[STAT_REAPED_SYSTEM_TIME];
}

/* A supervisor, the init process of a sandbox, or a job that has yet to exec. */
static bool is_ours(const struct process_stat *stat)
{
    return text_starts_with(stat->name, "(aecron-run)");
}

/* Children are listed in the order of their birth or adoption, so the job's is the first. */
struct run_usage usage_measure(int64_t supervisor)
{
    struct run_usage usage = {0};
    struct pid_list pids = {0};
    struct process_stat stat;

    /* If the daemon is in another pid namespace, this pid is some other process's. */
    if (supervisor <= 0 || !read_stat(supervisor, &stat) || !is_ours(&stat))
        return usage;
    int64_t ticks = reaped_ticks(&stat), pages = 0;
    add_children(&pids, supervisor, &stat);
    for (size_t i = 0; i < pids.count; i++) {
        if (!read_stat(pids.items[i], &stat) || text_starts_with(stat.name, "(aecron-cluster)"))
            continue;
        if (!usage.pid && !is_ours(&stat))
            usage.pid = pids.items[i];
        ticks += stat.fields[STAT_USER_TIME] + stat.fields[STAT_SYSTEM_TIME] + reaped_ticks(&stat);
        pages += stat.fields[STAT_RSS_PAGES];
        add_children(&pids, pids.items[i], &stat);
    }
    free(pids.items);
    usage.cpu_ms = ticks * 1000 / sysconf(_SC_CLK_TCK);
    usage.rss_kb = pages * (sysconf(_SC_PAGESIZE) / 1024);
    return usage;
}
