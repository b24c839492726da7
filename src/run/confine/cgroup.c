#include "run/confine/cgroup.h"

#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/mem.h"
#include "base/text.h"
#include "job/value.h"
#include "run/confine/control_file.h"
#include "run/confine/delegation.h"
#include "sys/file.h"

/* A run's cgroup is named by this, its supervisor's pid, and the run's id. */
#define PREFIX "aecron-run-"

#define CPU_PERIOD_US 100000

/* How long killed processes get to go. One that is stuck in the kernel may take for ever. */
#define DYING_MS 1000

struct run_cgroup {
    int parent, directory;
    struct phrase name;
    int64_t memory_max; /* or 0 */
    bool was_killed;
};

static bool refuse(enum field_id id, struct error *err)
{
    return error_set(err, "%s needs a cgroup, but %s; see CGROUPS in aecrond(8)", fields[id].key,
                     err->text);
}

static bool enable(int parent, enum field_id id, const char *controller, struct error *err)
{
    return (parent >= 0 && delegation_enable(parent, controller, err)) || refuse(id, err);
}

static bool make_directory(struct run_cgroup *cgroup, int64_t run_id, struct error *err)
{
    const char *name = cgroup->name.text;

    snprintf(cgroup->name.text, sizeof(cgroup->name.text), PREFIX "%d-%" PRId64, getpid(), run_id);
    if (mkdirat(cgroup->parent, name, 0755) == 0)
        cgroup->directory = openat(cgroup->parent, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return cgroup->directory >= 0 || error_errno(err, "cannot make the run's cgroup");
}

/* With swap, the run could hold more than its limit. A kernel that does not account for swap lacks
 * that file. The run is killed whole, since a script that loses one step may still exit with 0. */
static bool limit_memory(int directory, int64_t bytes, struct error *err)
{
    return (control_file_write(directory, "memory.max", "%" PRId64, bytes) &&
            (control_file_write(directory, "memory.swap.max", "0") || errno == ENOENT) &&
            control_file_write(directory, "memory.oom.group", "1")) ||
           error_errno(err, "cannot set limits.memory");
}

static bool limit_cpu(int directory, const char *share, struct error *err)
{
    int64_t millipercent;

    return value_parse_share(share, &millipercent, err) &&
           (control_file_write(directory, "cpu.max", "%" PRId64 " %d",
                               millipercent * CPU_PERIOD_US / 100000, CPU_PERIOD_US) ||
            error_errno(err, "cannot set limits.cpu"));
}

static bool limit_tasks(int directory, int64_t count, struct error *err)
{
    return control_file_write(directory, "pids.max", "%" PRId64, count) ||
           error_errno(err, "cannot set limits.tasks");
}

bool cgroup_open(struct job *job, int64_t run_id, struct run_cgroup **cgroup, struct error *err)
{
    int parent = delegation_open(err);
    bool enabled = (!job->limits.cpu || enable(parent, FIELD_LIMITS_CPU, "cpu", err)) &&
                   (!job->limits.tasks || enable(parent, FIELD_LIMITS_TASKS, "pids", err));
    /* This controller also measures the peak, so it is wanted with any limit. */
    bool has_memory = enabled && enable(parent, FIELD_LIMITS_MEMORY, "memory", err);

    if (!enabled || !(has_memory || job->limits.cpu || job->limits.tasks)) {
        file_close(&parent);
        return enabled;
    }
    struct run_cgroup *made = *cgroup = mem_zalloc(sizeof(*made));
    *made = (struct run_cgroup){.parent = parent, .directory = -1};
    if (has_memory) {
        made->memory_max = job->limits.memory;
        job->limits.memory = 0;
    }
    return make_directory(made, run_id, err) &&
           (!made->memory_max || limit_memory(made->directory, made->memory_max, err)) &&
           (!job->limits.cpu || limit_cpu(made->directory, job->limits.cpu, err)) &&
           (!job->limits.tasks || limit_tasks(made->directory, job->limits.tasks, err));
}

bool cgroup_join(struct run_cgroup *cgroup, struct error *err)
{
    bool joined = control_file_write(cgroup->directory, "cgroup.procs", "0");

    file_close(&cgroup->directory);
    file_close(&cgroup->parent);
    return joined || error_errno(err, "cannot join the run's cgroup");
}

void cgroup_kill(struct run_cgroup *cgroup)
{
    cgroup->was_killed = control_file_write(cgroup->directory, "cgroup.kill", "1");
}

static bool is_oom_killed(const struct run_cgroup *cgroup)
{
    return control_file_number(cgroup->directory, "memory.events", "oom_kill") > 0;
}

void cgroup_read_usage(const struct run_cgroup *cgroup, struct cgroup_usage *usage)
{
    int directory = cgroup->directory;
    bool was_oom_killed = is_oom_killed(cgroup);

    *usage = (struct cgroup_usage){
        .cpu_us = control_file_number(directory, "cpu.stat", "usage_usec"),
        .peak_kb = control_file_number(directory, "memory.peak", NULL) / KIB,
    };
    if (was_oom_killed && control_file_number(directory, "memory.events", "oom") > 0)
        error_format(&usage->limit_hit, 0, "out of memory: OOM-killed at its limits.memory of %s",
                     size_rough(cgroup->memory_max).text);
    else if (was_oom_killed)
        error_format(&usage->limit_hit, 0,
                     "out of memory: OOM-killed because the host or an outer cgroup ran short");
    else if (control_file_number(directory, "pids.events", "max") > 0)
        error_format(&usage->limit_hit, 0,
                     "limits.tasks kept it from starting a process or thread");
}

/* The kernel refuses to remove a cgroup that has processes. The test of the pid protects one that
 * its run has yet to join. */
static void remove_abandoned(int parent)
{
    DIR *children = fdopendir(parent);

    if (!children) {
        close(parent);
        return;
    }
    for (const struct dirent *entry; (entry = readdir(children));) {
        if (!text_starts_with(entry->d_name, PREFIX))
            continue;
        pid_t supervisor = (pid_t)strtol(entry->d_name + strlen(PREFIX), NULL, 10);
        if (supervisor == getpid() || (kill(supervisor, 0) < 0 && errno == ESRCH))
            unlinkat(parent, entry->d_name, AT_REMOVEDIR);
    }
    closedir(children);
}

/* poll() tells of a change since the last read, so no change is missed. The only one that can come
 * is that the cgroup is empty. */
static void wait_until_empty(int directory)
{
    int events = openat(directory, "cgroup.events", O_RDONLY | O_CLOEXEC);
    char text[128] = "";

    if (events >= 0 && read(events, text, sizeof(text) - 1) > 0 && strstr(text, "populated 1"))
        poll(&(struct pollfd){.fd = events, .events = POLLPRI}, 1, DYING_MS);
    file_close(&events);
}

void cgroup_close(struct run_cgroup *cgroup)
{
    if (cgroup->was_killed || (cgroup->memory_max && is_oom_killed(cgroup)))
        wait_until_empty(cgroup->directory);
    file_close(&cgroup->directory);
    remove_abandoned(cgroup->parent);
    free(cgroup);
}
