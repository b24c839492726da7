#include "daemon/exec/spares.h"

#include <unistd.h>

#include "base/mem.h"
#include "run/template.h"

#define LINGER_MS 500

struct spare {
    struct link link;
    int socket;
    struct mono until;
};

static void drop(struct spares *spares, struct spare *spare)
{
    list_remove(&spares->waiting, &spare->link);
    close(spare->socket);
    free(spare);
    if (spares->waiting.count == 0)
        alarm_cancel(&spares->expiry);
}

static void expire(void *context)
{
    struct spares *spares = context;
    aeEventLoop *loop = spares->expiry.loop;

    LIST_EACH (spare, &spares->waiting, struct spare, link) {
        int64_t left_ms = spare->until.ms - aeMonoNow(loop).ms;
        if (left_ms > 0 || aeSliceIsOver(loop)) {
            alarm_within(&spares->expiry, MAX(left_ms, 1));
            return;
        }
        drop(spares, spare);
    }
}

void spares_init(struct spares *spares, aeEventLoop *loop)
{
    *spares = (struct spares){.expiry = {.loop = loop, .ring = expire, .context = spares}};
}

void spares_add(struct spares *spares, int socket)
{
    struct spare *spare = mem_zalloc(sizeof(*spare));

    spare->socket = socket;
    spare->until.ms = aeMonoNow(spares->expiry.loop).ms + LINGER_MS;
    list_append(&spares->waiting, &spare->link);
    alarm_within(&spares->expiry, LINGER_MS);
}

/* The newest is taken, so that those which are not needed run out of time. */
bool spares_send(struct spares *spares, int request_fd, int control_fd)
{
    bool sent = false;

    while (!sent && spares->waiting.last) {
        struct spare *spare = CONTAINER_OF(spares->waiting.last, struct spare, link);
        sent = template_send(spare->socket, request_fd, control_fd);
        drop(spares, spare);
    }
    return sent;
}

void spares_dismiss(struct spares *spares, size_t count)
{
    LIST_EACH (spare, &spares->waiting, struct spare, link) {
        if (count-- == 0)
            return;
        drop(spares, spare);
    }
}
