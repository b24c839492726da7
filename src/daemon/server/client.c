#include "daemon/server/client.h"

#include "daemon/common/owners.h"
#include "sys/file.h"

void client_promise(struct client *client, size_t start)
{
    *ARRAY_PUSH(client->promises, client->promise_count) =
        (struct span){start, client->out.buf.len};
}

void client_settle_promises(struct client *client, const char *failure)
{
    if (failure && client->promise_count > 0) {
        struct buf old = client->out.buf;
        struct error why;
        size_t copied = 0;
        error_format(&why, 0, "nothing was changed: the database cannot be written: %s", failure);
        client->out.buf = (struct buf){0};
        for (size_t i = 0; i < client->promise_count; i++) {
            buf_add(&client->out.buf, old.data + copied, client->promises[i].start - copied);
            resp_error(&client->out, "STORE", why.text);
            copied = client->promises[i].end;
        }
        buf_add(&client->out.buf, old.data + copied, old.len - copied);
        buf_destroy(&old);
    }
    client->promise_count = 0;
}

void client_drop_staged(struct client *client)
{
    while (client->staged_count > 0)
        free(client->staged[--client->staged_count].named);
    free(client->staged);
    client->staged = NULL;
    owners_usage(client->daemon, client->owner)->staged_bytes -= (int64_t)client->staged_bytes;
    client->staged_bytes = 0;
    client->staging_failed = false;
}

void client_free(struct client *client)
{
    client_drop_staged(client);
    file_close(&client->fd);
    buf_destroy(&client->in);
    buf_destroy(&client->out.buf);
    request_destroy(&client->request);
    free(client->promises);
    free(client);
}
