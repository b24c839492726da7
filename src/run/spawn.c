#include "run/spawn.h"

#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <stddef.h>

#include "base/mem.h"

/* execvp() also copies the list of arguments to the stack, for a script that has no #! line. */
#define STACK_BYTES (64 * KIB)

static void wait_for_event(const struct supervised_run *run)
{
    struct pollfd fds[] = {
        {.fd = run->output[0], .events = POLLIN},
        {.fd = run->errors[0], .events = POLLIN},
        {.fd = run->signals, .events = POLLIN},
        {.fd = run->timer, .events = POLLIN},
    };

    while (poll(fds, ARRAY_SIZE(fds), -1) < 0)
        continue;
}

pid_t spawn_in_own_memory(struct supervised_run *run, int (*body)(void *), void *argument)
{
    size_t count = (STACK_BYTES + run->job.argv.count * sizeof(char *)) / sizeof(max_align_t);
    max_align_t *stack = run->child_stack = mem_resize(NULL, count, sizeof(*stack));
    pid_t child = clone(body, stack + count, CLONE_VM | SIGCHLD, argument);

    if (child > 0)
        wait_for_event(run);
    return child;
}
