#include "cluster/etcd.h"

#include <inttypes.h>
#include <string.h>
#include <strings.h>

#include "base/base64.h"
#include "base/mem.h"
#include "base/order.h"
#include "base/units.h"
#include "sys/clock.h"

#define TIMEOUT_MS 1000L
#define CLOCK_TIMEOUT_MS 250L
#define REPLY_MAX_BYTES (64 * MIB)
#define ENDPOINTS_MAX 16
#define PAGE_KEYS 1000

json_t *json_digits(int64_t number)
{
    return json_sprintf("%" PRId64, number);
}

static size_t collect(const char *data, size_t size, size_t count, void *context)
{
    struct buf *body = context;

    buf_add(body, data, size * count);
    return body->len <= REPLY_MAX_BYTES ? size * count : 0;
}

static size_t take_date(const char *data, size_t size, size_t count, void *context)
{
    struct etcd *etcd = context;
    char *header = mem_copy(data, size * count);

    if (strncasecmp(header, "Date:", strlen("Date:")) == 0)
        etcd->date.ms = MAX(curl_getdate(header + strlen("Date:"), NULL), 0) * SECOND_MS;
    free(header);
    return size * count;
}

void etcd_init(struct etcd *etcd, json_t *settings)
{
    static const struct {
        const char *key;
        CURLoption option;
    } files[] = {{"ca", CURLOPT_CAINFO}, {"cert", CURLOPT_SSLCERT}, {"key", CURLOPT_SSLKEY}};

    *etcd = (struct etcd){.settings = settings, .curl = curl_easy_init()};
    etcd->endpoint =
        (size_t)json_number_at(settings, "endpoint") % MAX(etcd_endpoint_count(etcd), 1);
    for (size_t i = 0; i < ARRAY_SIZE(files); i++) {
        if (*json_text_at(settings, files[i].key))
            curl_easy_setopt(etcd->curl, files[i].option, json_text_at(settings, files[i].key));
    }
    /* Only the named CA is trusted, and a web proxy from the environment is ignored. */
    if (*json_text_at(settings, "ca"))
        curl_easy_setopt(etcd->curl, CURLOPT_CAPATH, NULL);
    curl_easy_setopt(etcd->curl, CURLOPT_PROXY, "");
    curl_easy_setopt(etcd->curl, CURLOPT_HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1);
    curl_easy_setopt(etcd->curl, CURLOPT_WRITEFUNCTION, collect);
    curl_easy_setopt(etcd->curl, CURLOPT_HEADERFUNCTION, take_date);
    curl_easy_setopt(etcd->curl, CURLOPT_HEADERDATA, etcd);
}

void etcd_destroy(struct etcd *etcd)
{
    curl_easy_cleanup(etcd->curl);
    free(etcd->token);
}

size_t etcd_endpoint_count(const struct etcd *etcd)
{
    return MIN(json_array_size(json_object_get(etcd->settings, "etcd")), ENDPOINTS_MAX);
}

static const char *endpoint_url(const struct etcd *etcd, size_t endpoint)
{
    return json_string_value(json_array_get(json_object_get(etcd->settings, "etcd"), endpoint));
}

/* A NULL `body` makes it a GET. */
static CURLcode transfer(struct etcd *etcd, size_t endpoint, const char *path, const char *body,
                         struct buf *reply)
{
    char *url = mem_printf("%s%s", endpoint_url(etcd, endpoint), path);
    char *authorization = mem_printf("Authorization: %s", etcd->token ? etcd->token : "");
    struct curl_slist *headers =
        curl_slist_append(curl_slist_append(NULL, "Expect:"), authorization);

    curl_easy_setopt(etcd->curl, CURLOPT_URL, url);
    curl_easy_setopt(etcd->curl, CURLOPT_HTTPHEADER, headers);
    curl_easy_setopt(etcd->curl, CURLOPT_POSTFIELDS, body);
    curl_easy_setopt(etcd->curl, CURLOPT_HTTPGET, body ? 0L : 1L);
    curl_easy_setopt(etcd->curl, CURLOPT_TIMEOUT_MS, body ? TIMEOUT_MS : CLOCK_TIMEOUT_MS);
    curl_easy_setopt(etcd->curl, CURLOPT_WRITEDATA, reply);
    CURLcode code = curl_easy_perform(etcd->curl);
    curl_slist_free_all(headers);
    free(authorization);
    free(url);
    return code;
}

/* A streaming call wraps its reply in "result", and its error in "error". */
static json_t *post(struct etcd *etcd, const char *path, const json_t *request)
{
    const char *url = endpoint_url(etcd, etcd->endpoint);
    char *body = json_dumps(request, JSON_COMPACT);
    struct buf text = {0};
    CURLcode code = transfer(etcd, etcd->endpoint, path, body, &text);
    json_t *whole = json_loadb(buf_str(&text), text.len, JSON_DISABLE_EOF_CHECK, NULL);
    json_t *reply = json_object_get(whole, "result") ? json_object_get(whole, "result") : whole;
    const json_t *error =
        json_is_object(json_object_get(whole, "error")) ? json_object_get(whole, "error") : whole;

    reply = code == CURLE_OK && json_object_get(reply, "header") ? json_incref(reply) : NULL;
    if (code != CURLE_OK)
        error_format(&etcd->failure, 0, "%s: %s", url, curl_easy_strerror(code));
    else if (!reply)
        error_format(&etcd->failure, 0, "%s: %.150s", url,
                     whole ? json_text_at(error, "message") : buf_str(&text));
    json_decref(whole);
    buf_destroy(&text);
    free(body);
    return reply;
}

static bool authenticate(struct etcd *etcd)
{
    if (etcd->token || !*json_text_at(etcd->settings, "user"))
        return true;
    json_t *request = json_pack("{ssss}", "name", json_text_at(etcd->settings, "user"), "password",
                                json_text_at(etcd->settings, "password"));
    json_t *reply = post(etcd, "/v3/auth/authenticate", request);
    etcd->token = reply ? mem_strdup(json_text_at(reply, "token")) : NULL;
    json_decref(request);
    json_decref(reply);
    return etcd->token != NULL;
}

json_t *etcd_call(struct etcd *etcd, const char *path, json_t *request)
{
    json_t *reply = NULL;

    /* A token expires, and a restarted member forgets it. A call that was refused for its token had
     * no effect, so it is safe to repeat. */
    for (int tries = 0; tries < 2 && !reply && authenticate(etcd); tries++) {
        reply = post(etcd, path, request);
        if (reply || !etcd->token || !strstr(etcd->failure.text, "auth"))
            break;
        free(etcd->token);
        etcd->token = NULL;
    }
    if (!reply)
        etcd->endpoint = (etcd->endpoint + 1) % etcd_endpoint_count(etcd);
    json_decref(request);
    return reply;
}

bool etcd_clock_offset(struct etcd *etcd, int64_t *offset_ms)
{
    int64_t offsets[ENDPOINTS_MAX];
    size_t count = 0;

    for (size_t i = 0; i < etcd_endpoint_count(etcd); i++) {
        struct buf ignored = {0};
        etcd->date.ms = 0;
        if (transfer(etcd, i, "/version", NULL, &ignored) == CURLE_OK && etcd->date.ms)
            offsets[count++] = etcd->date.ms - clock_wall().ms;
        buf_destroy(&ignored);
    }
    if (count == 0)
        return false;
    qsort(offsets, count, sizeof(*offsets), order_numbers);
    int64_t low = offsets[(count - 1) / 2], high = offsets[count / 2];
    *offset_ms = imaxabs(low) < imaxabs(high) ? low : high;
    return true;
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

static json_t *encoded(char *text)
{
    struct buf digits = {0};

    base64_encode(&digits, text, strlen(text));
    json_t *string = json_string(buf_str(&digits));
    buf_destroy(&digits);
    free(text);
    return string;
}

static json_t *whole_key(const struct etcd *etcd, const char *key, const char *suffix)
{
    return encoded(
        mem_printf("/aecron/%s/%s%s", json_text_at(etcd->settings, "name"), key, suffix));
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

bool etcd_each(struct etcd *etcd, const char *kind, int64_t revision,
               void (*visit)(void *context, const char *name, const struct etcd_pair *pair),
               void *context)
{
    struct etcd_pair pair = pair_new(kind, "");
    struct buf key = {0};
    bool more = true, ok = true;

    /* "\1" sorts before anything else that can follow a key, and "0" comes just after "/". */
    while (more && ok) {
        json_t *reply =
            etcd_call(etcd, "/v3/kv/range",
                      json_pack("{sosososi}", "key", whole_key(etcd, pair.key, "\1"), "range_end",
                                whole_key(etcd, kind, "0"), "min_mod_revision",
                                json_digits(revision + 1), "limit", PAGE_KEYS));
        const json_t *stored = json_object_get(reply, "kvs");
        for (size_t i = 0; i < json_array_size(stored); i++) {
            buf_clear(&key);
            base64_decode(&key, json_text_at(json_array_get(stored, i), "key"));
            const char *slash = strrchr(buf_str(&key), '/'), *name = slash ? slash + 1 : "";
            pair_destroy(&pair);
            pair = pair_new(kind, name);
            read_pair(&pair, json_array_get(stored, i));
            visit(context, name, &pair);
        }
        ok = reply != NULL;
        more = json_is_true(json_object_get(reply, "more")) && json_array_size(stored) > 0;
        json_decref(reply);
    }
    pair_destroy(&pair);
    buf_destroy(&key);
    return ok;
}

json_t *etcd_put(const struct etcd *etcd, const struct etcd_pair *pair, json_t *value,
                 int64_t lease)
{
    json_t *put =
        json_pack("{s{sososo}}", "request_put", "key", whole_key(etcd, pair->key, ""), "value",
                  encoded(json_dumps(value, JSON_COMPACT)), "lease", json_digits(lease));

    json_decref(value);
    return put;
}

json_t *etcd_delete(const struct etcd *etcd, const struct etcd_pair *pair)
{
    return json_pack("{s{so}}", "request_delete_range", "key", whole_key(etcd, pair->key, ""));
}

enum etcd_result etcd_swap(struct etcd *etcd, struct etcd_pair *pairs, size_t count,
                           json_t *operations, int64_t *revision)
{
    json_t *compares = json_array(), *reads = json_array(), *success = json_array();

    for (size_t i = 0; i < count; i++) {
        json_t *key = whole_key(etcd, pairs[i].key, "");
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
