#include "cluster/gateway.h"

#include <inttypes.h>
#include <string.h>
#include <strings.h>

#include "base/mem.h"
#include "base/order.h"
#include "base/units.h"
#include "sys/clock.h"

#define NEXT_TRY_MS SECOND_MS
#define CLOCK_TIMEOUT_MS 250L
#define REPLY_MAX_BYTES (64 * MIB)
#define TRIES_MAX 16
#define HTTP_NOT_FOUND 404

struct gateway_call {
    struct gateway *gateway;
    struct gateway_try tries[TRIES_MAX];
    size_t started, failed;
    bool is_refused; /* for a reason that another member cannot change */
};

static size_t collect(const char *data, size_t size, size_t count, void *context)
{
    struct buf *body = context;

    buf_add(body, data, size * count);
    return body->len <= REPLY_MAX_BYTES ? size * count : 0;
}

void gateway_init(struct gateway *gateway, const json_t *settings)
{
    static const struct {
        const char *key;
        CURLoption option;
    } files[] = {{"ca", CURLOPT_CAINFO}, {"cert", CURLOPT_SSLCERT}, {"key", CURLOPT_SSLKEY}};
    CURL *model = curl_easy_init();

    *gateway = (struct gateway){
        .urls = json_object_get(settings, "etcd"), .model = model, .multi = curl_multi_init()};
    gateway->endpoint =
        (size_t)json_number_at(settings, "endpoint") % MAX(json_array_size(gateway->urls), 1);
    for (size_t i = 0; i < ARRAY_SIZE(files); i++) {
        if (*json_text_at(settings, files[i].key))
            curl_easy_setopt(model, files[i].option, json_text_at(settings, files[i].key));
    }
    /* Only the named CA is trusted, and a web proxy from the environment is ignored. */
    if (*json_text_at(settings, "ca"))
        curl_easy_setopt(model, CURLOPT_CAPATH, NULL);
    curl_easy_setopt(model, CURLOPT_PROXY, "");
    curl_easy_setopt(model, CURLOPT_HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1);
    curl_easy_setopt(model, CURLOPT_TCP_KEEPALIVE, 1L);
    curl_easy_setopt(model, CURLOPT_WRITEFUNCTION, collect);
    curl_multi_setopt(gateway->multi, CURLMOPT_MAXCONNECTS, (long)TRIES_MAX);
}

void gateway_destroy(struct gateway *gateway)
{
    curl_multi_cleanup(gateway->multi);
    curl_easy_cleanup(gateway->model);
}

static const char *url_of(const struct gateway *gateway, size_t endpoint)
{
    return json_string_value(json_array_get(gateway->urls, endpoint));
}

void gateway_try_open(struct gateway_try *try, const struct gateway *gateway, size_t endpoint,
                      const char *path, const json_t *request, const char *token)
{
    char *url = mem_printf("%s%s", url_of(gateway, endpoint), path);
    char *authorization = mem_printf("Authorization: %s", token ? token : "");
    char *body = request ? json_dumps(request, JSON_COMPACT) : NULL;

    *try = (struct gateway_try){
        .curl = curl_easy_duphandle(gateway->model),
        .headers = curl_slist_append(curl_slist_append(NULL, "Expect:"), authorization),
        .endpoint = endpoint};
    curl_easy_setopt(try->curl, CURLOPT_URL, url);
    curl_easy_setopt(try->curl, CURLOPT_HTTPHEADER, try->headers);
    curl_easy_setopt(try->curl, CURLOPT_WRITEDATA, &try->reply);
    if (body)
        curl_easy_setopt(try->curl, CURLOPT_COPYPOSTFIELDS, body);
    free(body);
    free(authorization);
    free(url);
}

void gateway_try_close(struct gateway_try *try, CURLM *multi)
{
    if (multi && try->curl)
        curl_multi_remove_handle(multi, try->curl);
    curl_easy_cleanup(try->curl);
    curl_slist_free_all(try->headers);
    buf_destroy(&try->reply);
    *try = (struct gateway_try){0};
}

/* A streaming call wraps its reply in "result", and its error in "error". */
static json_t *read_reply(struct gateway *gateway, const struct gateway_try *try, CURLcode code)
{
    const char *url = url_of(gateway, try->endpoint);
    json_t *whole = json_loadb(buf_str(&try->reply), try->reply.len, JSON_DISABLE_EOF_CHECK, NULL);
    json_t *reply = json_object_get(whole, "result") ? json_object_get(whole, "result") : whole;
    const json_t *error =
        json_is_object(json_object_get(whole, "error")) ? json_object_get(whole, "error") : whole;
    long status = 0;

    curl_easy_getinfo(try->curl, CURLINFO_RESPONSE_CODE, &status);
    reply = code == CURLE_OK && json_object_get(reply, "header") ? json_incref(reply) : NULL;
    if (code != CURLE_OK)
        error_format(&gateway->failure, 0, "%s: %s", url, curl_easy_strerror(code));
    else if (status == HTTP_NOT_FOUND && !json_is_object(whole))
        error_format(&gateway->failure, 0,
                     "%s: HTTP 404, so etcd's JSON gateway is off or this is not a client URL of "
                     "etcd 3.4 or later; set \"enable-grpc-gateway: true\" in etcd's configuration",
                     url);
    else if (!reply)
        error_format(&gateway->failure, 0, "%s: %.150s", url,
                     json_is_object(whole) ? json_text_at(error, "message") : buf_str(&try->reply));
    json_decref(whole);
    return reply;
}

static bool failure_has_any(const struct gateway *gateway, const char *const *phrases)
{
    while (*phrases && !strstr(gateway->failure.text, *phrases))
        phrases++;
    return *phrases != NULL;
}

bool gateway_wants_token(const struct gateway *gateway, const char *token)
{
    static const char *const refusals[] = {"invalid auth token", "user name is empty",
                                           "revision of auth store is old",
                                           "revision in header is old", NULL};

    return failure_has_any(gateway, refusals) ||
           (!(token && *token) && strstr(gateway->failure.text, "permission denied"));
}

/* Callers act on these answers, so the failure of a member that is down must not replace them. */
static bool is_final_refusal(const struct gateway *gateway, const char *token)
{
    static const char *const refusals[] = {"authentication is not enabled",
                                           "authentication failed",
                                           "permission denied",
                                           "database space exceeded",
                                           "has been compacted",
                                           "future revision",
                                           "lease not found",
                                           NULL};

    return gateway_wants_token(gateway, token) || failure_has_any(gateway, refusals);
}

/* Close the tries that have ended, up to the first that settles the call. */
static json_t *take_replies(struct gateway_call *call, const char *token)
{
    struct gateway *gateway = call->gateway;
    json_t *reply = NULL;
    const CURLMsg *ended;
    int count;

    curl_multi_perform(gateway->multi, &count);
    while (!reply && !call->is_refused && (ended = curl_multi_info_read(gateway->multi, &count))) {
        struct gateway_try *try = call->tries;
        while (try->curl != ended->easy_handle)
            try++;
        reply = read_reply(gateway, try, ended->data.result);
        call->is_refused = !reply && is_final_refusal(gateway, token);
        call->failed += !reply;
        if (reply || call->is_refused)
            gateway->endpoint = try->endpoint;
        gateway_try_close(try, gateway->multi);
    }
    return reply;
}

static void end_call(struct gateway_call *call, bool has_reply)
{
    struct gateway *gateway = call->gateway;

    for (size_t i = 0; i < call->started; i++) {
        if (call->tries[i].curl && !has_reply && !call->is_refused)
            error_format(&gateway->failure, 0, "%s: no answer in time",
                         url_of(gateway, call->tries[i].endpoint));
        gateway_try_close(&call->tries[i], gateway->multi);
    }
    gateway->unanswered += call->started - (has_reply || call->is_refused);
}

json_t *gateway_call(struct gateway *gateway, const char *path, const json_t *request,
                     const char *token)
{
    struct gateway_call call = {.gateway = gateway};
    size_t members = MIN(json_array_size(gateway->urls), TRIES_MAX);
    int64_t now_ms = clock_mono().ms, next_ms = now_ms, end_ms = now_ms + GATEWAY_PATIENCE_MS;
    json_t *reply = NULL;

    for (size_t failed_before = 0; !reply && !call.is_refused; now_ms = clock_mono().ms) {
        bool tried_all = call.started >= members, is_due = now_ms >= next_ms;
        if (tried_all && (call.failed == call.started || (is_due && now_ms >= end_ms)))
            break;
        if (is_due || (!tried_all && call.failed > failed_before)) {
            if (call.started == TRIES_MAX)
                break;
            struct gateway_try *try = &call.tries[call.started];
            gateway_try_open(try, gateway, (gateway->endpoint + call.started++) % members, path,
                             request, token);
            curl_multi_add_handle(gateway->multi, try->curl);
            next_ms = now_ms + NEXT_TRY_MS;
        } else {
            curl_multi_wait(gateway->multi, NULL, 0, (int)(next_ms - now_ms), NULL);
        }
        failed_before = call.failed;
        reply = take_replies(&call, token);
    }
    end_call(&call, reply != NULL);
    return reply;
}

static size_t take_date(const char *data, size_t size, size_t count, void *context)
{
    struct wall *date = context;
    char *header = mem_copy(data, size * count);

    if (strncasecmp(header, "Date:", strlen("Date:")) == 0)
        *date = clock_parse_http(header + strlen("Date:"));
    free(header);
    return size * count;
}

/* The time by one member's clock, or 0. */
static struct wall ask_time(const struct gateway *gateway, size_t endpoint, long timeout_ms)
{
    struct gateway_try try;
    struct wall date = {0};
    int open = 1;

    gateway_try_open(&try, gateway, endpoint, "/version", NULL, NULL);
    curl_easy_setopt(try.curl, CURLOPT_TIMEOUT_MS, timeout_ms);
    curl_easy_setopt(try.curl, CURLOPT_HEADERFUNCTION, take_date);
    curl_easy_setopt(try.curl, CURLOPT_HEADERDATA, &date);
    curl_multi_add_handle(gateway->multi, try.curl);
    while (curl_multi_perform(gateway->multi, &open) == CURLM_OK && open)
        curl_multi_wait(gateway->multi, NULL, 0, (int)timeout_ms, NULL);
    gateway_try_close(&try, gateway->multi);
    return date;
}

/* The member that answered last is waited for longer, in case the whole network is slow. */
bool gateway_clock_offset(struct gateway *gateway, int64_t *offset_ms)
{
    size_t members = MIN(json_array_size(gateway->urls), TRIES_MAX), count = 0;
    int64_t offsets[TRIES_MAX];

    for (size_t i = 1; i <= members; i++) {
        bool is_last_hope = i == members && count == 0;
        struct wall date = ask_time(gateway, (gateway->endpoint + i) % members,
                                    is_last_hope ? GATEWAY_PATIENCE_MS : CLOCK_TIMEOUT_MS);
        if (date.ms)
            offsets[count++] = date.ms - clock_wall().ms;
    }
    if (count == 0)
        return false;
    qsort(offsets, count, sizeof(*offsets), order_numbers);
    int64_t low = offsets[(count - 1) / 2], high = offsets[count / 2];
    *offset_ms = imaxabs(low) < imaxabs(high) ? low : high;
    return true;
}
