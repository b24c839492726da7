#include "daemon/server/client.h"

#include "engine/quota.h"
#include "sys/file.h"

#define ADMIN_STAGED_MAX_BYTES (16 * MIB)

void attachment_release(struct attachment *attachment)
{
    struct attachment released = *attachment;

    *attachment = (struct attachment){0};
    if (released.data)
        released.release(released.data);
}

int64_t client_staging_limit(const struct client *client)
{
    return client->owner == OWNER_ADMIN ? ADMIN_STAGED_MAX_BYTES : share_rules[SHARE_STAGED].most;
}

bool client_may_stage(const struct client *client, int64_t bytes)
{
    return (client->owner == OWNER_ADMIN ? bytes : client->holdings->staged_bytes) <
           client_staging_limit(client);
}

void client_promise(struct client *client, size_t start, int64_t commit,
                    enum promise_failure on_failure)
{
    *ARRAY_PUSH(client->promises, client->promise_count) =
        (struct promise){start, client->out.buf.len, commit, on_failure};
}

/* The later promises move by this much, because output before them has grown or shrunk. */
static void move_promises(struct client *client, size_t added, size_t removed)
{
    for (size_t i = 0; i < client->promise_count; i++) {
        client->promises[i].start += added - removed;
        client->promises[i].end += added - removed;
    }
}

static void turn_into_errors(struct client *client, size_t count, const char *failure)
{
    struct buf old = client->out.buf;
    struct error why, unsaved;
    size_t copied = 0;

    error_format(&why, 0, "nothing was changed: the database cannot be written: %s", failure);
    error_format(&unsaved, 0,
                 "the pause is in force, but not yet saved, so a restart would end it; it will be "
                 "saved once the database can be written: %s",
                 failure);
    client->out.buf = (struct buf){0};
    for (const struct promise *broken = client->promises; broken < client->promises + count;
         broken++) {
        if (broken->on_failure == PROMISE_STANDS)
            continue;
        buf_add(&client->out.buf, old.data + copied, broken->start - copied);
        if (broken->on_failure == PROMISE_UNSAVED)
            resp_error(&client->out, "UNSAVED", unsaved.text);
        else
            resp_error(&client->out, "STORE", why.text);
        copied = broken->end;
    }
    buf_add(&client->out.buf, old.data + copied, old.len - copied);
    move_promises(client, client->out.buf.len, old.len);
    buf_destroy(&old);
}

void client_settle_promises(struct client *client, int64_t commit, const char *failure)
{
    size_t settled = 0;

    while (settled < client->promise_count && client->promises[settled].commit <= commit)
        settled++;
    if (settled == 0)
        return;
    if (failure)
        turn_into_errors(client, settled, failure);
    client->promise_count -= settled;
    memmove(client->promises, client->promises + settled,
            client->promise_count * sizeof(*client->promises));
}

size_t client_sendable(const struct client *client)
{
    return client->promise_count > 0 ? client->promises[0].start : client->out.buf.len;
}

void client_note_sent(struct client *client, size_t size)
{
    buf_consume(&client->out.buf, size);
    move_promises(client, 0, size);
}

void client_end_request(struct client *client)
{
    attachment_release(&client->continuation.work);
    client->continuation = (struct continuation){0};
    if (client->state == CLIENT_ANSWERING)
        client->state = CLIENT_READING;
}

void client_free(struct client *client)
{
    client_end_request(client);
    attachment_release(&client->staged);
    attachment_release(&client->transaction);
    attachment_release(&client->subscription);
    file_close(&client->fd);
    buf_destroy(&client->in);
    buf_destroy(&client->out.buf);
    request_destroy(&client->request);
    free(client->promises);
    free(client->admin_name);
    free(client);
}
