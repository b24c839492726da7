/* Requests wait in a queue of byte chunks until the socket takes them, and a large batch joins that
 * queue without being copied. Each kind of request that is answered has one slot. An answer, or the
 * process's death, fills the slot, and only deliver() calls the host. It empties the slot first, so
 * that the host may make any request from within an answer. */
#include "store/writer.h"

#include <assert.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/list.h"
#include "base/units.h"
#include "store/lock.h"
#include "store/message.h"
#include "sys/file.h"

/* How much is sent in one turn of the loop. */
#define SEND_MAX_BYTES ((size_t)512 * KIB)

/* A batch up to this size is sent together with its header, so that the process wakes once. */
#define COPY_MAX_BYTES (16 * KIB)

struct writer_chunk {
    struct link link;
    struct buf bytes;
    size_t sent;
};

struct writer_slot {
    enum {
        REQUEST_NONE,
        REQUEST_SENT,
        REQUEST_ANSWERED,
    } state;
    uint32_t serial;
    char *failure;
    bool damaged;
};

struct writer {
    aeEventLoop *loop;
    char *state_dir;
    const struct writer_host *host; /* NULL while it is being freed */
    void *context;
    int fd; /* -1 while there is no process */
    struct list queue;
    struct buf received;
    struct writer_slot slots[MESSAGE_KINDS];
    uint32_t last_serial;
    aeTimeEventId timer; /* to deliver a failure to start the process */
};

struct writer *writer_new(aeEventLoop *loop, const char *state_dir, const struct writer_host *host,
                          void *context)
{
    struct writer *writer = mem_zalloc(sizeof(*writer));

    *writer = (struct writer){loop, mem_strdup(state_dir), host, context, .fd = -1};
    return writer;
}

static void call_host(struct writer *writer, enum message_kind kind, const struct writer_slot *slot)
{
    if (kind == MESSAGE_COMMIT)
        writer->host->committed(writer->context, slot->failure, slot->damaged);
    else if (kind == MESSAGE_STAMP)
        writer->host->stamped(writer->context, slot->failure);
    else if (kind == MESSAGE_PRUNE)
        writer->host->pruned(writer->context, slot->failure);
    else
        writer->host->backed_up(writer->context, slot->failure);
}

/* False if no answer was waiting. */
static bool deliver(struct writer *writer)
{
    bool any = false;

    for (enum message_kind kind = 0; kind < MESSAGE_KINDS; kind++) {
        struct writer_slot slot = writer->slots[kind];
        if (slot.state != REQUEST_ANSWERED)
            continue;
        writer->slots[kind] = (struct writer_slot){0};
        if (writer->host)
            call_host(writer, kind, &slot);
        free(slot.failure);
        any = true;
    }
    return any;
}

static void drop_chunk(struct writer *writer, struct writer_chunk *chunk)
{
    list_remove(&writer->queue, &chunk->link);
    buf_destroy(&chunk->bytes);
    free(chunk);
}

static void drop_queue(struct writer *writer)
{
    LIST_EACH (chunk, &writer->queue, struct writer_chunk, link)
        drop_chunk(writer, chunk);
}

/* Forget the process, and fail the requests that it has not answered. */
static void disconnect(struct writer *writer, const char *why)
{
    for (struct writer_slot *slot = writer->slots; slot < writer->slots + MESSAGE_KINDS; slot++) {
        if (slot->state == REQUEST_SENT)
            *slot = (struct writer_slot){REQUEST_ANSWERED, .failure = mem_strdup(why)};
    }
    if (writer->fd >= 0)
        aeDeleteFileEvent(writer->loop, writer->fd, AE_READABLE | AE_WRITABLE);
    file_close(&writer->fd);
    drop_queue(writer);
    buf_destroy(&writer->received);
}

/* False if no whole answer has been received. */
static bool take_answer(struct writer *writer)
{
    struct buf *received = &writer->received;
    struct message_header header;

    if (received->len < sizeof(header))
        return false;
    memcpy(&header, received->data, sizeof(header));
    if (received->len - sizeof(header) < header.size)
        return false;
    char *failure = header.size ? mem_copy(received->data + sizeof(header), header.size) : NULL;
    struct writer_slot *slot = header.kind < MESSAGE_KINDS ? &writer->slots[header.kind] : NULL;
    buf_consume(received, sizeof(header) + header.size);
    if (!slot || header.kind == MESSAGE_REFUSAL)
        disconnect(writer, failure ? failure : WRITER_PROGRAM " gave a malformed answer");
    else if (slot->state == REQUEST_SENT && slot->serial == header.serial)
        *slot = (struct writer_slot){REQUEST_ANSWERED, .failure = mem_strdup(failure),
                                     .damaged = header.damaged};
    free(failure);
    return true;
}

static void deliver_received(struct writer *writer)
{
    do
        deliver(writer);
    while (take_answer(writer));
}

static void on_readable(aeEventLoop *loop, int fd, void *data, int mask)
{
    struct writer *writer = data;
    char bytes[4096];
    ssize_t got = read(fd, bytes, sizeof(bytes));

    (void)loop, (void)mask;
    if (got > 0)
        buf_add(&writer->received, bytes, (size_t)got);
    else if (got == 0 || (errno != EAGAIN && errno != EINTR))
        disconnect(writer, WRITER_PROGRAM " ended before it had answered");
    deliver_received(writer);
}

static void send_queue(struct writer *writer)
{
    size_t allowed = SEND_MAX_BYTES;

    LIST_EACH (chunk, &writer->queue, struct writer_chunk, link) {
        ssize_t sent = send(writer->fd, chunk->bytes.data + chunk->sent,
                            MIN(chunk->bytes.len - chunk->sent, allowed), MSG_NOSIGNAL);
        if (sent < 0 && errno != EAGAIN && errno != EINTR) {
            /* The process exits if it has not yet, and on_readable() then fails its requests. */
            shutdown(writer->fd, SHUT_WR);
            drop_queue(writer);
        }
        if (sent <= 0)
            return;
        chunk->sent += (size_t)sent;
        allowed -= (size_t)sent;
        if (chunk->sent < chunk->bytes.len)
            return;
        drop_chunk(writer, chunk);
    }
}

static void on_writable(aeEventLoop *loop, int fd, void *data, int mask)
{
    struct writer *writer = data;

    (void)mask;
    send_queue(writer);
    if (writer->queue.count == 0)
        aeDeleteFileEvent(loop, fd, AE_WRITABLE);
}

static int64_t on_timer(aeEventLoop *loop, aeTimeEventId id, void *data)
{
    struct writer *writer = data;

    (void)loop, (void)id;
    writer->timer = 0;
    deliver(writer);
    return AE_NOMORE;
}

static bool watch(struct writer *writer, int mask, aeFileProc *proc, struct error *err)
{
    return aeCreateFileEvent(writer->loop, writer->fd, mask, proc, writer) == AE_OK ||
           error_errno(err, "cannot watch the socket of " WRITER_PROGRAM);
}

static bool start_process(struct writer *writer, struct error *err)
{
    char pid[16];

    snprintf(pid, sizeof(pid), "%d", (int)getpid());
    writer->fd = writer->host->spawn(
        writer->context, (char *[]){MESSAGE_VERSION, writer->state_dir, pid, NULL}, err);
    if (writer->fd < 0)
        return false;
    fcntl(writer->fd, F_SETFL, O_NONBLOCK);
    return watch(writer, AE_READABLE, on_readable, err);
}

/* Takes the content of `bytes`. */
static void enqueue(struct writer *writer, struct buf *bytes)
{
    if (bytes->len > 0) {
        struct writer_chunk *chunk = mem_zalloc(sizeof(*chunk));
        chunk->bytes = *bytes;
        *bytes = (struct buf){0};
        list_append(&writer->queue, &chunk->link);
    }
}

/* The message's bytes are `data`, and then the content of `taken`, which may be NULL. */
static void send_message(struct writer *writer, enum message_kind kind, const void *data,
                         size_t size, struct buf *taken)
{
    struct message_header header = {.kind = kind,
                                    .serial = writer->slots[kind].serial,
                                    .size = size + (taken ? taken->len : 0)};
    struct buf head = {0};
    struct error err;

    buf_add(&head, &header, sizeof(header));
    buf_add(&head, data, size);
    if (taken && taken->len <= COPY_MAX_BYTES) {
        buf_add(&head, taken->data, taken->len);
        buf_destroy(taken);
    }
    enqueue(writer, &head);
    if (taken)
        enqueue(writer, taken);
    if (writer->fd >= 0 || start_process(writer, &err)) {
        send_queue(writer);
        if (writer->queue.count == 0 || watch(writer, AE_WRITABLE, on_writable, &err))
            return;
    }
    disconnect(writer, err.text);
    if (!writer->timer)
        writer->timer = aeCreateTimeEvent(writer->loop, 0, on_timer, writer, NULL);
}

static void request(struct writer *writer, enum message_kind kind, const void *data, size_t size,
                    struct buf *taken)
{
    assert(writer->slots[kind].state == REQUEST_NONE);
    writer->slots[kind] = (struct writer_slot){REQUEST_SENT, .serial = ++writer->last_serial};
    send_message(writer, kind, data, size, taken);
}

static void withdraw(struct writer *writer, enum message_kind kind, enum message_kind stop)
{
    struct writer_slot slot = writer->slots[kind];

    writer->slots[kind] = (struct writer_slot){0};
    free(slot.failure);
    if (slot.state == REQUEST_SENT)
        send_message(writer, stop, NULL, 0, NULL);
}

void writer_commit(struct writer *writer, struct batch *taken, const struct stamp *stamp)
{
    request(writer, MESSAGE_COMMIT, stamp, sizeof(*stamp), &taken->bytes);
}

void writer_stamp(struct writer *writer, const struct stamp *stamp)
{
    request(writer, MESSAGE_STAMP, stamp, sizeof(*stamp), NULL);
}

void writer_prune(struct writer *writer, struct wall horizon, int64_t max_bytes)
{
    struct message_limits limits = {horizon, max_bytes};

    request(writer, MESSAGE_PRUNE, &limits, sizeof(limits), NULL);
}

void writer_backup(struct writer *writer, const char *path)
{
    request(writer, MESSAGE_BACKUP, path, strlen(path), NULL);
}

void writer_stop_pruning(struct writer *writer)
{
    withdraw(writer, MESSAGE_PRUNE, MESSAGE_STOP_PRUNING);
}

void writer_stop_backup(struct writer *writer)
{
    withdraw(writer, MESSAGE_BACKUP, MESSAGE_STOP_BACKUP);
}

void writer_remove(struct writer *writer, const char *path)
{
    send_message(writer, MESSAGE_REMOVE, path, strlen(path), NULL);
}

static void wait_for_socket(struct writer *writer)
{
    struct pollfd watched = {writer->fd, POLLIN | (writer->queue.count ? POLLOUT : 0), 0};

    /* The process exits at the end of its input. Until then an answer may lead to a request. */
    if (writer->queue.count == 0 && writer->slots[MESSAGE_COMMIT].state != REQUEST_SENT &&
        writer->slots[MESSAGE_STAMP].state != REQUEST_SENT)
        shutdown(writer->fd, SHUT_WR);
    poll(&watched, 1, -1);
    send_queue(writer);
    on_readable(writer->loop, writer->fd, writer, AE_READABLE);
}

void writer_finish(struct writer *writer)
{
    deliver_received(writer);
    do {
        while (writer->fd >= 0)
            wait_for_socket(writer);
    } while (deliver(writer));
}

void writer_free(struct writer *writer)
{
    if (!writer)
        return;
    writer->host = NULL;
    writer_finish(writer);
    aeDeleteTimeEvent(writer->loop, writer->timer);
    free(writer->state_dir);
    free(writer);
}

void writer_wait_gone(const char *state_dir)
{
    char *path = mem_printf("%s/" WRITER_LOCK_FILE, state_dir);

    store_lock_wait(path);
    free(path);
}
