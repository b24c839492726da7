/* The descendants are found by following the kernel's lists of children, so the work depends on the
 * size of the run and not on that of the host. Only a kernel without CONFIG_PROC_CHILDREN needs a
 * scan of all of /proc. Either way a process that forks or exits meanwhile can hide another, which
 * is why the caller repeats SIGKILL until no child is left. */
#include "run/tree.h"

#include <ctype.h>
#include <dirent.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/mem.h"
#include "sys/file.h"

/* Fields of /proc/PID/stat, counted from 1. */
#define STAT_STATE 3
#define STAT_PARENT 4
#define STAT_GROUP 5
#define STAT_START_TIME 22

struct tree_process {
    long long pid, parent, group;
    long long born; /* with the pid, this identifies a process */
    bool taken;
};

struct tree_processes {
    struct tree_process *items;
    size_t count;
};

/* `name` is the process's directory in /proc. */
static bool read_process(const char *name, struct tree_process *process)
{
    char path[300], line[1024];
    long long numbers[STAT_START_TIME + 1];

    snprintf(path, sizeof(path), "/proc/%s/stat", name);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t got = fd < 0 ? -1 : read(fd, line, sizeof(line) - 1);
    file_close(&fd);
    line[MAX(got, 0)] = '\0';

    /* The command's name, in brackets, may hold anything: line breaks and brackets too. */
    char *at = strrchr(line, ')');
    if (!at || strlen(at) < strlen(") S"))
        return false;
    at += strlen(") S");
    for (int field = STAT_STATE + 1; field <= STAT_START_TIME; field++)
        numbers[field] = strtoll(at, &at, 10);
    *process = (struct tree_process){
        .pid = strtoll(line, NULL, 10),
        .parent = numbers[STAT_PARENT],
        .group = numbers[STAT_GROUP],
        .born = numbers[STAT_START_TIME],
    };
    return true;
}

static int by_parent(const void *left, const void *right)
{
    const struct tree_process *a = left, *b = right;

    return (a->parent > b->parent) - (a->parent < b->parent);
}

/* Every process of the host, in the order of their parents. */
static struct tree_processes list_processes(void)
{
    struct tree_processes all = {0};
    struct tree_process process;
    DIR *directory = opendir("/proc");

    if (!directory)
        return all;
    for (const struct dirent *entry; (entry = readdir(directory));) {
        if (isdigit((unsigned char)entry->d_name[0]) && read_process(entry->d_name, &process))
            *ARRAY_PUSH(all.items, all.count) = process;
    }
    closedir(directory);
    if (all.count > 0)
        qsort(all.items, all.count, sizeof(*all.items), by_parent);
    return all;
}

static void take_children(struct tree_processes *all, struct tree_process parent,
                          struct tree_processes *tree)
{
    struct tree_process key = {.parent = parent.pid}, *end = all->items + all->count;
    struct tree_process *child = bsearch(&key, all->items, all->count, sizeof(key), by_parent);

    while (child && child > all->items && child[-1].parent == parent.pid)
        child--;
    for (; child && child < end && child->parent == parent.pid; child++) {
        /* A child that is older than its parent belongs to an earlier holder of that pid. */
        if (!child->taken && child->born >= parent.born)
            *ARRAY_PUSH(tree->items, tree->count) = *child;
        child->taken = true;
    }
}

static void read_children_of_thread(struct tree_process parent, const char *thread,
                                    struct tree_processes *tree)
{
    char path[320], pid[24];
    struct tree_process child;

    snprintf(path, sizeof(path), "/proc/%lld/task/%s/children", parent.pid, thread);
    FILE *file = fopen(path, "re");
    if (!file)
        return;
    while (fscanf(file, "%23s", pid) == 1) {
        /* The pid may have changed hands. The child of a parent that has just died is ours. */
        if (read_process(pid, &child) &&
            (child.parent == parent.pid || child.parent == tree->items[0].pid))
            *ARRAY_PUSH(tree->items, tree->count) = child;
    }
    fclose(file);
}

static void read_children(struct tree_process parent, struct tree_processes *tree)
{
    char path[48];
    size_t known = tree->count;
    struct tree_process now;

    snprintf(path, sizeof(path), "/proc/%lld/task", parent.pid);
    DIR *threads = opendir(path);
    if (!threads)
        return;
    for (const struct dirent *entry; (entry = readdir(threads));) {
        if (isdigit((unsigned char)entry->d_name[0]))
            read_children_of_thread(parent, entry->d_name, tree);
    }
    closedir(threads);
    /* If the parent's pid has passed to another process, these may be that one's children. */
    snprintf(path, sizeof(path), "%lld", parent.pid);
    if (tree->count > known && read_process(path, &now) && now.born != parent.born)
        tree->count = known;
}

/* This process first, and then its descendants. */
static struct tree_processes list_tree(void)
{
    bool kernel_lists_children = access("/proc/thread-self/children", R_OK) == 0;
    struct tree_processes all = {0}, tree = {0};
    struct tree_process self;

    if (!kernel_lists_children)
        all = list_processes();
    if (read_process("self", &self))
        *ARRAY_PUSH(tree.items, tree.count) = self;
    for (size_t i = 0; i < tree.count; i++) {
        if (kernel_lists_children)
            read_children(tree.items[i], &tree);
        else if (all.count > 0)
            take_children(&all, tree.items[i], &tree);
    }
    free(all.items);
    return tree;
}

/* An open directory of /proc stays with its process, so the pid cannot change hands after the
 * check. */
static void signal_process(const struct tree_process *process, int signal)
{
    char path[40];
    struct tree_process now;

    snprintf(path, sizeof(path), "/proc/%lld", process->pid);
    int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd >= 0 && read_process(path + strlen("/proc/"), &now) && now.born == process->born) {
        syscall(SYS_pidfd_send_signal, fd, signal, NULL, 0);
        syscall(SYS_pidfd_send_signal, fd, SIGCONT, NULL, 0);
    }
    file_close(&fd);
}

void tree_signal(pid_t leader, int signal)
{
    /* The list is made before any signal, to spare processes that the job then starts to clean up.
     */
    struct tree_processes tree = list_tree();

    if (leader) {
        /* A child that has only just been forked has no group of its own yet. */
        pid_t target = getpgid(leader) == leader ? -leader : leader;
        kill(target, signal);
        kill(target, SIGCONT);
    }
    for (size_t i = 1; i < tree.count; i++) {
        if (!leader || tree.items[i].group != leader)
            signal_process(&tree.items[i], signal);
    }
    free(tree.items);
}
