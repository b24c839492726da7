#include "cluster/etcd.h"

#include <inttypes.h>
#include <string.h>

#include "base/base64.h"
#include "base/mem.h"
#include "base/text.h"
#include "cluster/login.h"

#define KEY_PREFIX "/aecron/%s/"

/* So many of the largest values fit in one reply. */
#define PAGE_KEYS 200

/* The process's own token may be stale, and so may the shared one that replaces it. */
#define TOKENS_TRIED 3

json_t *json_digits(int64_t number)
{
    return json_sprintf("%" PRId64, number);
}

void etcd_init(struct etcd *etcd, json_t *settings)
{
    *etcd = (struct etcd){.settings = settings};
    gateway_init(&etcd->gateway, settings);
}

void etcd_destroy(struct etcd *etcd)
{
    gateway_destroy(&etcd->gateway);
    free(etcd->token);
}

/* A token expires, and a restarted member forgets it. */
json_t *etcd_call(struct etcd *etcd, const char *path, json_t *request)
{
    bool has_user = *json_text_at(etcd->settings, "user"), needs_token = has_user && !etcd->token;
    json_t *reply = NULL;

    for (int tries = 0; tries < TOKENS_TRIED; tries++) {
        if (needs_token && !login_renew(&etcd->gateway, etcd->settings, &etcd->token))
            break;
        reply = gateway_call(&etcd->gateway, path, request, etcd->token);
        needs_token = !reply && has_user && gateway_wants_token(&etcd->gateway, etcd->token);
        if (!needs_token)
            break;
    }
    json_decref(request);
    return reply;
}

struct etcd_pair pair_new(const char *kind, const char *name)
{
    return (struct etcd_pair){mem_printf("%s/%s", kind, name), 0, json_object()};
}

void pair_destroy(struct etcd_pair *pair)
{
    free(pair->key);
    json_decref(pair->value);
}

const char *pair_name(const struct etcd_pair *pair, const char *kind)
{
    size_t len = strlen(kind);

    return text_starts_with(pair->key, kind) && pair->key[len] == '/' ? pair->key + len + 1 : NULL;
}

static json_t *encoded(char *text)
{
    struct buf digits = {0};

    base64_encode(&digits, text, strlen(text));
    json_t *string = json_string(buf_str(&digits));
    buf_destroy(&digits);
    free(text);
    return string;
}

json_t *etcd_key(const struct etcd *etcd, const char *key, const char *suffix)
{
    return encoded(
        mem_printf(KEY_PREFIX "%s%s", json_text_at(etcd->settings, "name"), key, suffix));
}

/* `stored` is one of the gateway's "kvs", or NULL. */
static void read_pair(struct etcd_pair *pair, const json_t *stored)
{
    struct buf text = {0};

    base64_decode(&text, json_text_at(stored, "value"));
    json_decref(pair->value);
    pair->revision = json_number_at(stored, "mod_revision");
    pair->value = json_loadb(buf_str(&text), text.len, 0, NULL);
    if (!json_is_object(pair->value)) {
        json_decref(pair->value);
        pair->value = json_object();
    }
    buf_destroy(&text);
}

struct etcd_pair etcd_decode(const struct etcd *etcd, const json_t *stored)
{
    char *prefix = mem_printf(KEY_PREFIX, json_text_at(etcd->settings, "name"));
    struct buf key = {0};

    base64_decode(&key, json_text_at(stored, "key"));
    struct etcd_pair pair = {.key = mem_strdup(buf_str(&key) + MIN(strlen(prefix), key.len))};
    read_pair(&pair, stored);
    buf_destroy(&key);
    free(prefix);
    return pair;
}

bool etcd_each(struct etcd *etcd, const char *kind,
               void (*visit)(void *context, const struct etcd_pair *pair), void *context)
{
    struct etcd_pair pair = pair_new(kind, "");
    bool more = true, ok = true;

    /* "\1" sorts before anything else that can follow a key. */
    while (more && ok) {
        json_t *reply =
            etcd_call(etcd, "/v3/kv/range",
                      json_pack("{sososi}", "key", etcd_key(etcd, pair.key, "\1"), "range_end",
                                etcd_key(etcd, kind, ETCD_AFTER_SLASH), "limit", PAGE_KEYS));
        const json_t *stored = json_object_get(reply, "kvs");
        for (size_t i = 0; i < json_array_size(stored); i++) {
            pair_destroy(&pair);
            pair = etcd_decode(etcd, json_array_get(stored, i));
            visit(context, &pair);
        }
        ok = reply != NULL;
        more = json_is_true(json_object_get(reply, "more")) && json_array_size(stored) > 0;
        json_decref(reply);
    }
    pair_destroy(&pair);
    return ok;
}

json_t *etcd_put(const struct etcd *etcd, const struct etcd_pair *pair, json_t *value,
                 int64_t lease)
{
    json_t *put =
        json_pack("{s{sososo}}", "request_put", "key", etcd_key(etcd, pair->key, ""), "value",
                  encoded(json_dumps(value, JSON_COMPACT)), "lease", json_digits(lease));

    json_decref(value);
    return put;
}

json_t *etcd_delete(const struct etcd *etcd, const struct etcd_pair *pair)
{
    return json_pack("{s{so}}", "request_delete_range", "key", etcd_key(etcd, pair->key, ""));
}

json_t *etcd_delete_under(const struct etcd *etcd, const struct etcd_pair *pair)
{
    return json_pack("{s{soso}}", "request_delete_range", "key", etcd_key(etcd, pair->key, "/"),
                     "range_end", etcd_key(etcd, pair->key, ETCD_AFTER_SLASH));
}

enum etcd_result etcd_swap(struct etcd *etcd, struct etcd_pair *pairs, size_t count,
                           json_t *operations, int64_t *revision)
{
    json_t *compares = json_array(), *reads = json_array(), *success = json_array();

    for (size_t i = 0; i < count; i++) {
        json_t *key = etcd_key(etcd, pairs[i].key, "");
        json_array_append_new(compares,
                              json_pack("{sOssssso}", "key", key, "target", "MOD", "result",
                                        "EQUAL", "mod_revision", json_digits(pairs[i].revision)));
        json_array_append_new(reads, json_pack("{s{so}}", "request_range", "key", key));
    }
    json_array_extend(success, operations);
    json_array_extend(success, reads);
    json_decref(operations);
    json_t *reply =
        etcd_call(etcd, "/v3/kv/txn",
                  json_pack("{sososo}", "compare", compares, "success", success, "failure", reads));
    const json_t *responses = json_object_get(reply, "responses");
    bool done = json_is_true(json_object_get(reply, "succeeded")),
         whole = json_array_size(responses) >= count;

    for (size_t i = 0; whole && i < count; i++) {
        const json_t *response = json_array_get(responses, json_array_size(responses) - count + i);
        read_pair(
            &pairs[i],
            json_array_get(json_object_get(json_object_get(response, "response_range"), "kvs"), 0));
    }
    if (revision && reply)
        *revision = json_number_at(json_object_get(reply, "header"), "revision");
    json_decref(reply);
    return !whole ? ETCD_UNKNOWN : done ? ETCD_DONE : ETCD_CONFLICT;
}
