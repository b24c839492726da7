/* aecron-notify: one HTTP POST. Its stdin is a line with the URL, a line with the content type, and
 * the body. The URL may hold a token, so it is in no argument and no message.
 *
 * A failure is one line for a person. If the server answered, a second line has two numbers for the
 * daemon: the HTTP status, and the seconds of Retry-After or 0. */
#include <curl/curl.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>
#include <sys/prctl.h>
#include <time.h>
#include <unistd.h>

#include "base/mem.h"
#include "base/text.h"
#include "base/units.h"
#include "notify/excerpt.h"
#include "sys/file.h"

#define INPUT_MAX_SIZE (64 * MIB)
#define REPLY_KEPT_BYTES ((size_t)KIB)
#define TIMEOUT_S 20L

struct post {
    const char *url, *type, *body;
    size_t body_size;
};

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

/* Cut the line at `*at` out of `input`; NULL if it has no end or holds a control character. */
static const char *take_line(struct buf *input, size_t *at)
{
    char *line = input->data + *at, *end = line;

    while ((unsigned char)*end >= ' ')
        end++;
    size_t end_size = end[0] == '\n' ? 1 : end[0] == '\r' && end[1] == '\n' ? 2 : 0;
    if (end_size == 0)
        return NULL;
    *end = '\0';
    *at += (size_t)(end - line) + end_size;
    return line;
}

static bool read_post(struct buf *input, struct post *post, struct error *err)
{
    size_t at = 0;

    if (!file_read_fd(STDIN_FILENO, "the request", INPUT_MAX_SIZE, input, err))
        return false;
    if (input->len == 0 || !(post->url = take_line(input, &at)) ||
        !(post->type = take_line(input, &at)))
        return error_set(err, "stdin must hold a URL line, a content type line and the body");
    /* With redirects off, this check alone decides the protocol. */
    if (strncasecmp(post->url, "http://", 7) != 0 && strncasecmp(post->url, "https://", 8) != 0)
        return error_set(err, "the URL must start with http:// or https://");
    post->body = input->data + at;
    post->body_size = input->len - at;
    return true;
}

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
        long seconds = strtol(value, &end, 10);
        if (end == value)
            seconds = curl_getdate(value, NULL) - time(NULL);
        reply->retry_after_s = MIN(MAX(seconds, 0), INT32_MAX);
    }
    free(line);
    return size * count;
}

/* libcurl's detailed messages name the host, so only its fixed ones are used. */
static bool perform(CURL *curl, struct http_reply *reply, struct error *err)
{
    CURLcode code = curl_easy_perform(curl);
    long cause = 0;

    curl_easy_getinfo(curl, CURLINFO_OS_ERRNO, &cause);
    if (code == CURLE_OPERATION_TIMEDOUT)
        return error_set(err, "the server did not answer within %lds", TIMEOUT_S);
    if (code != CURLE_OK) {
        error_format(err, (int)cause, "%s", curl_easy_strerror(code));
        return false;
    }
    curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &reply->status);
    return true;
}

static bool judge_reply(CURL *curl, const char *url, struct http_reply *reply, struct error *err)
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
    /* A server may quote the URL as it was sent, or decoded. */
    char *decoded = curl_easy_unescape(curl, url, 0, NULL);
    char *forms = mem_printf("%s %s", url, decoded ? decoded : "");
    excerpt_add(&text, &reply->body, reply->body.len == REPLY_KEPT_BYTES, forms);
    error_format(err, 0, "the server answered HTTP %ld%s%s", status, text.len ? ": " : "",
                 buf_str(&text));
    buf_destroy(&text);
    free(forms);
    curl_free(decoded);
    return false;
}

static bool send_post(const struct post *post, struct http_reply *reply, struct error *err)
{
    CURL *curl = curl_easy_init();

    if (!curl)
        return error_set(err, "cannot start libcurl");
    char *type = mem_printf("Content-Type: %s", post->type);
    /* Some servers never answer "Expect: 100-continue", which libcurl adds to a large body. */
    struct curl_slist *headers = curl_slist_append(curl_slist_append(NULL, type), "Expect:");
    curl_easy_setopt(curl, CURLOPT_URL, post->url);
    curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers);
    curl_easy_setopt(curl, CURLOPT_USERAGENT, PACKAGE_NAME "/" PACKAGE_VERSION);
    curl_easy_setopt(curl, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)post->body_size);
    curl_easy_setopt(curl, CURLOPT_POSTFIELDS, post->body);
    curl_easy_setopt(curl, CURLOPT_TIMEOUT, TIMEOUT_S);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, keep_body);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, reply);
    curl_easy_setopt(curl, CURLOPT_HEADERFUNCTION, read_header);
    curl_easy_setopt(curl, CURLOPT_HEADERDATA, reply);

    bool ok = perform(curl, reply, err) && judge_reply(curl, post->url, reply, err);
    curl_easy_cleanup(curl);
    curl_slist_free_all(headers);
    free(type);
    return ok;
}

int main(void)
{
    struct buf input = {0};
    struct post post;
    struct http_reply reply = {0};
    struct error err;

    /* Keep the URL out of core dumps, and from other processes of the same user. */
    bool ok = (prctl(PR_SET_DUMPABLE, 0L) == 0 || error_errno(&err, "cannot hide the URL")) &&
              read_post(&input, &post, &err) && send_post(&post, &reply, &err);
    buf_destroy(&reply.body);
    buf_destroy(&input);
    if (!ok)
        fprintf(stderr, "%s\n", err.text);
    if (!ok && reply.status)
        fprintf(stderr, "%ld %ld\n", reply.status, reply.retry_after_s);
    return ok ? EXIT_SUCCESS : EXIT_FAILURE;
}
