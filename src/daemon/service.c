#include "daemon/service.h"

#include <string.h>
#include <unistd.h>

#include "base/mem.h"
#include "base/units.h"
#include "sys/file.h"
#include "sys/unix.h"

static int64_t take_number(const char *name)
{
    const char *text = getenv(name);
    struct error ignored;
    int64_t number;

    if (!text || !number_parse(text, 1, INT64_MAX, &number, &ignored))
        number = 0;
    unsetenv(name);
    return number;
}

void service_init(struct service *service)
{
    int64_t watchdog_us = take_number("WATCHDOG_USEC"), watched = take_number("WATCHDOG_PID");

    *service = (struct service){.socket = mem_strdup(getenv("NOTIFY_SOCKET"))};
    unsetenv("NOTIFY_SOCKET");
    if (watchdog_us && (!watched || watched == getpid()))
        service->watchdog_ms = MAX(watchdog_us / 1000, 2);
}

void service_destroy(struct service *service)
{
    free(service->socket);
}

static void tell_manager(const char *path, const char *message, int flags)
{
    struct sockaddr_un address;
    struct error ignored;
    int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);

    if (fd >= 0 && unix_address(&address, path, &ignored)) {
        if (path[0] == '@')
            address.sun_path[0] = '\0';
        sendto(fd, message, strlen(message), flags, (struct sockaddr *)&address,
               (socklen_t)(offsetof(struct sockaddr_un, sun_path) + strlen(path)));
    }
    file_close(&fd);
}

static int64_t feed_watchdog(aeEventLoop *loop, aeTimeEventId id, void *data)
{
    const struct service *service = data;

    (void)loop, (void)id;
    tell_manager(service->socket, "WATCHDOG=1", MSG_DONTWAIT);
    return service->watchdog_ms / 2;
}

void service_ready(struct service *service, aeEventLoop *loop)
{
    if (!service->socket)
        return;
    tell_manager(service->socket, "READY=1", 0);
    if (service->watchdog_ms)
        aeCreateTimeEvent(loop, service->watchdog_ms / 2, feed_watchdog, service, NULL);
}
