#include "cluster/watch.h"

#include <string.h>

#include "sys/clock.h"

void etcd_watch_init(struct etcd_watch *watch)
{
    watch->multi = curl_multi_init();
}

void etcd_watch_destroy(struct etcd_watch *watch)
{
    etcd_watch_close(watch);
    curl_multi_cleanup(watch->multi);
}

void etcd_watch_close(struct etcd_watch *watch)
{
    gateway_try_close(&watch->stream, watch->multi);
    watch->state = ETCD_WATCH_CLOSED;
}

void etcd_watch_open(struct etcd_watch *watch, const char *first, const char *last,
                     int64_t revision)
{
    const struct etcd *etcd = watch->etcd;
    json_t *request = json_pack("{s{sososo}}", "create_request", "key", etcd_key(etcd, first, "/"),
                                "range_end", etcd_key(etcd, last, ETCD_AFTER_SLASH),
                                "start_revision", json_digits(revision + 1));

    etcd_watch_close(watch);
    gateway_try_open(&watch->stream, &etcd->gateway, etcd->gateway.endpoint, "/v3/watch", request,
                     etcd->token);
    curl_multi_add_handle(watch->multi, watch->stream.curl);
    watch->state = ETCD_WATCH_ASKED;
    watch->give_up.ms = clock_mono().ms + GATEWAY_PATIENCE_MS;
    json_decref(request);
}

/* False if the message ends the watch: an error, or a compaction of changes not yet sent. */
static bool take_message(struct etcd_watch *watch, const char *line, size_t len)
{
    json_t *message = json_loadb(line, len, 0, NULL);
    const json_t *result = json_object_get(message, "result");
    const json_t *events = json_object_get(result, "events");
    bool goes_on = result && !json_is_true(json_object_get(result, "canceled"));

    for (size_t i = 0; i < json_array_size(events); i++) {
        const json_t *event = json_array_get(events, i);
        struct etcd_pair pair = etcd_decode(watch->etcd, json_object_get(event, "kv"));
        if (strcmp(json_text_at(event, "type"), "DELETE") == 0)
            pair.revision = 0;
        watch->changed(watch->context, &pair);
        pair_destroy(&pair);
    }
    watch->state = ETCD_WATCH_LIVE;
    json_decref(message);
    return goes_on;
}

/* The stream has one message on each line. */
static bool take_messages(struct etcd_watch *watch)
{
    struct buf *text = &watch->stream.reply;
    size_t taken = 0;

    for (const char *end; (end = memchr(buf_str(text) + taken, '\n', text->len - taken));) {
        size_t len = (size_t)(end - text->data) - taken;
        if (len > 0 && !take_message(watch, text->data + taken, len))
            return false;
        taken += len + 1;
    }
    if (taken > 0)
        buf_consume(text, taken);
    return true;
}

void etcd_watch_wait(struct etcd_watch *watch, int fd, int64_t wait_ms)
{
    struct curl_waitfd input = {.fd = fd, .events = CURL_WAIT_POLLIN};
    int open = 0;

    curl_multi_wait(watch->multi, &input, 1, (int)wait_ms, NULL);
    curl_multi_perform(watch->multi, &open);
    if (!take_messages(watch) || !open ||
        (watch->state == ETCD_WATCH_ASKED && clock_mono().ms >= watch->give_up.ms))
        etcd_watch_close(watch);
}
