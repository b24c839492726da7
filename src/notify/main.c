/* aecron-notify: one HTTP POST. Its stdin is the request of protocol/post.h. The URL, the headers
 * and the proxy may hold tokens, so they are in no argument and no message.
 *
 * A failure is one line for a person. If the server answered, a second line has two numbers for the
 * daemon: the HTTP status, and the seconds of Retry-After or 0. */
#include <curl/curl.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "base/mem.h"
#include "base/text.h"
#include "base/units.h"
#include "notify/excerpt.h"
#include "notify/request.h"
#include "sys/clock.h"
#include "sys/file.h"

#define INPUT_MAX_SIZE (64 * MIB)
#define REPLY_KEPT_BYTES ((size_t)KIB)
#define TIMEOUT_S 20L

struct http_reply {
    long status; /* 0 unless the server has answered */
    long retry_after_s;
    struct buf body; /* its start */
};

/* healthchecks.io answers these with status 200 when it has ignored a ping. */
static const struct {
    const char *body;
    long status;
} disguised_failures[] = {
    {"OK (not found)", 404},
    {"OK (rate limited)", 429},
};

static size_t keep_body(const char *data, size_t size, size_t count, void *context)
{
    struct http_reply *reply = context;

    buf_add(&reply->body, data, MIN(size * count, REPLY_KEPT_BYTES - reply->body.len));
    return size * count;
}

/* Retry-After is a number of seconds, or a date. */
static size_t read_header(const char *data, size_t size, size_t count, void *context)
{
    static const char name[] = "Retry-After:";
    struct http_reply *reply = context;
    char *line = mem_copy(data, size * count), *end;

    if (strncasecmp(line, name, strlen(name)) == 0) {
        const char *value = line + strlen(name);
        int64_t seconds = strtoll(value, &end, 10);
        if (end == value)
            seconds = (clock_parse_http(value).ms - clock_wall().ms + SECOND_MS - 1) / SECOND_MS;
        reply->retry_after_s = (long)MIN(MAX(seconds, 0), INT32_MAX);
    }
    free(line);
    return size * count;
}

/* libcurl's detailed messages name the host, so only its fixed ones are used. */
static bool perform(CURL *curl, bool has_proxy, struct http_reply *reply, struct error *err)
{
    CURLcode code = curl_easy_perform(curl);
    long cause = 0, proxy_status = 0;

    curl_easy_getinfo(curl, CURLINFO_OS_ERRNO, &cause);
    curl_easy_getinfo(curl, CURLINFO_HTTP_CONNECTCODE, &proxy_status);
    if (proxy_status >= 300)
        return error_set(err, "the proxy answered HTTP %ld", proxy_status);
    if (code == CURLE_PEER_FAILED_VERIFICATION)
        return error_set(err, "the server's certificate has expired, is for another host, or is "
                              "from a private CA that needs the notifier's ca_file");
    if (code == CURLE_OPERATION_TIMEDOUT)
        return error_set(err, "the server did not answer within %lds", TIMEOUT_S);
    if (code != CURLE_OK) {
        error_format(err, (int)cause, "%s%s", has_proxy ? "through the proxy: " : "",
                     curl_easy_strerror(code));
        return false;
    }
    curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &reply->status);
    return true;
}

static bool judge_reply(CURL *curl, const char *secrets, struct http_reply *reply,
                        struct error *err)
{
    long status = reply->status;
    struct buf text = {0};

    for (size_t i = 0; status == 200 && i < ARRAY_SIZE(disguised_failures); i++) {
        if (text_starts_with(buf_str(&reply->body), disguised_failures[i].body))
            reply->status = disguised_failures[i].status;
    }
    if (reply->status / 100 == 2)
        return true;
    if (status / 100 == 3)
        return error_set(err, "the server redirects (HTTP %ld); use the URL that it leads to",
                         status);
    /* A server may quote the URL or a header as it was sent, or decoded. */
    char *decoded = curl_easy_unescape(curl, secrets, 0, NULL);
    char *forms = mem_printf("%s %s", secrets, decoded ? decoded : "");
    excerpt_add(&text, &reply->body, reply->body.len == REPLY_KEPT_BYTES, forms);
    error_format(err, 0, "the server answered HTTP %ld%s%s", status, text.len ? ": " : "",
                 buf_str(&text));
    buf_destroy(&text);
    free(forms);
    curl_free(decoded);
    return false;
}

static struct curl_slist *list_headers(const struct buf *lines)
{
    struct curl_slist *headers = NULL;
    char *copy = mem_strdup(buf_str(lines)), *rest = copy;

    for (const char *line; (line = strtok_r(rest, "\n", &rest));) {
        if (!(headers = curl_slist_append(headers, line)))
            abort();
    }
    free(copy);
    return headers;
}

/* Trust these certificates and no others, for the server and for a proxy that speaks HTTPS. */
static bool trust_only(CURL *curl, const struct buf *ca, struct error *err)
{
#if CURL_AT_LEAST_VERSION(7, 77, 0)
    struct curl_blob blob = {ca->data, ca->len, CURL_BLOB_NOCOPY};

    curl_easy_setopt(curl, CURLOPT_CAPATH, NULL);
    curl_easy_setopt(curl, CURLOPT_PROXY_CAPATH, NULL);
    curl_easy_setopt(curl, CURLOPT_PROXY_CAINFO_BLOB, &blob);
    if (curl_easy_setopt(curl, CURLOPT_CAINFO_BLOB, &blob) == CURLE_OK)
        return true;
#else
    (void)curl, (void)ca;
#endif
    return error_set(err, "ca_file needs libcurl 7.77 or later, built with OpenSSL");
}

static bool send_request(const struct http_request *request, struct http_reply *reply,
                         struct error *err)
{
    CURL *curl = curl_easy_init();

    if (!curl)
        return error_set(err, "cannot start libcurl");
    struct curl_slist *headers = list_headers(&request->headers);
    curl_easy_setopt(curl, CURLOPT_URL, request->url.data);
    curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers);
    curl_easy_setopt(curl, CURLOPT_USERAGENT, PACKAGE_NAME "/" PACKAGE_VERSION);
    curl_easy_setopt(curl, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)request->message.body.len);
    curl_easy_setopt(curl, CURLOPT_POSTFIELDS, buf_str(&request->message.body));
    curl_easy_setopt(curl, CURLOPT_TIMEOUT, TIMEOUT_S);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, keep_body);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, reply);
    curl_easy_setopt(curl, CURLOPT_HEADERFUNCTION, read_header);
    curl_easy_setopt(curl, CURLOPT_HEADERDATA, reply);
    if (request->proxy.len > 0) {
        curl_easy_setopt(curl, CURLOPT_PROXY, request->proxy.data);
        /* A container's no_proxy must not send the request around the notifier's own proxy. */
        curl_easy_setopt(curl, CURLOPT_NOPROXY, "");
    }
    bool ok = (request->ca.len == 0 || trust_only(curl, &request->ca, err)) &&
              perform(curl, request->proxy.len > 0, reply, err) &&
              judge_reply(curl, request->secrets.data, reply, err);
    curl_easy_cleanup(curl);
    curl_slist_free_all(headers);
    return ok;
}

int main(void)
{
    struct buf input = {0};
    struct post post;
    struct http_request request = {0};
    struct http_reply reply = {0};
    struct error err;

    /* Keep the URL out of core dumps, and from other processes of the same user. */
    bool ok = (prctl(PR_SET_DUMPABLE, 0L) == 0 || error_errno(&err, "cannot hide the URL")) &&
              file_read_fd(STDIN_FILENO, "the request", INPUT_MAX_SIZE, &input, &err) &&
              post_parse(&input, &post, &err) && request_prepare(&request, &post, &err) &&
              send_request(&request, &reply, &err);
    request_destroy(&request);
    buf_destroy(&reply.body);
    buf_destroy(&input);
    if (!ok)
        fprintf(stderr, "%s\n", err.text);
    if (!ok && reply.status)
        fprintf(stderr, "%ld %ld\n", reply.status, reply.retry_after_s);
    return ok ? EXIT_SUCCESS : EXIT_FAILURE;
}
