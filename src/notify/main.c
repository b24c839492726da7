/* aecron-notify: one HTTP POST. Its stdin is a line with the URL, a line with the content type, and
 * the body. The URL may hold a token, so it is in no argument and no message. */
#include <curl/curl.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "base/mem.h"
#include "base/units.h"
#include "sys/file.h"

#define INPUT_MAX_SIZE (64 * MIB)
#define TIMEOUT_S 20L

struct post {
    const char *url, *type, *body;
    size_t body_size;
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

static size_t discard(const char *data, size_t size, size_t count, void *unused)
{
    (void)data;
    (void)unused;
    return size * count;
}

/* libcurl's detailed messages name the host, so only its fixed ones are used. */
static bool judge(CURL *curl, CURLcode code, struct error *err)
{
    long status = 0, cause = 0;

    curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &status);
    curl_easy_getinfo(curl, CURLINFO_OS_ERRNO, &cause);
    if (code == CURLE_OPERATION_TIMEDOUT)
        return error_set(err, "the server did not answer within %lds", TIMEOUT_S);
    if (code != CURLE_OK) {
        error_format(err, (int)cause, "%s", curl_easy_strerror(code));
        return false;
    }
    if (status / 100 == 3)
        return error_set(err, "the server redirects (HTTP %ld); use the URL that it leads to",
                         status);
    return status / 100 == 2 || error_set(err, "the server answered HTTP %ld", status);
}

static bool send_post(const struct post *post, struct error *err)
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
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, discard);

    bool ok = judge(curl, curl_easy_perform(curl), err);
    curl_easy_cleanup(curl);
    curl_slist_free_all(headers);
    free(type);
    return ok;
}

int main(void)
{
    struct buf input = {0};
    struct post post;
    struct error err;

    /* Keep the URL out of core dumps, and from other processes of the same user. */
    bool ok = (prctl(PR_SET_DUMPABLE, 0L) == 0 || error_errno(&err, "cannot hide the URL")) &&
              read_post(&input, &post, &err) && send_post(&post, &err);
    buf_destroy(&input);
    if (!ok)
        fprintf(stderr, "%s\n", err.text);
    return ok ? EXIT_SUCCESS : EXIT_FAILURE;
}
