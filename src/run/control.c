#include "run/control.h"

#include <poll.h>

#include "base/mem.h"
#include "run/run.h"

enum verdict control_wait(int interrupt_fd)
{
    struct pollfd fds[] = {
        {.fd = CONTROL_FD, .events = POLLIN},
        {.fd = interrupt_fd, .events = POLLIN},
    };

    while (poll(fds, ARRAY_SIZE(fds), -1) < 0 && errno == EINTR)
        continue;
    if (fds[1].revents)
        return VERDICT_INTERRUPTED;
    return fds[0].revents & POLLIN ? VERDICT_GO : VERDICT_CALLED_OFF;
}
