/* Each sample as a stream of requests and as a stream of replies. */
#include "protocol/resp.h"
#include "base/hash.h"
#include "base/mem.h"
#include "fuzz/target.h"
#include "protocol/reply.h"
#include "protocol/request.h"

/* Read a stream in pieces of `step` bytes, and write again all that was whole. False if it is bad.
 */
typedef bool copier(const char *data, size_t size, size_t step, struct resp *out);

static void write_request(const struct request *request, struct resp *out)
{
    if (request->count > 0)
        resp_array(out, request->count);
    for (size_t i = 0; i < request->count; i++) {
        REQUIRE(request->words[i][request->sizes[i]] == '\0');
        resp_bulk(out, request->words[i], request->sizes[i]);
    }
}

static bool copy_requests(const char *data, size_t size, size_t step, struct resp *out)
{
    enum parse_status status = PARSE_MORE;
    struct request request = {0};
    struct error err;

    for (size_t at = 0, used; at < size && status != PARSE_BAD; at += used) {
        size_t piece = MIN(step, size - at);
        status = request_parse(&request, data + at, piece, &used, &err);
        REQUIRE(status != PARSE_MORE || used == piece);
        if (status == PARSE_DONE) {
            REQUIRE(used > 0 && used <= piece);
            write_request(&request, out);
        }
    }
    request_destroy(&request);
    return status != PARSE_BAD;
}

static void write_reply(const struct reply *reply, struct resp *out)
{
    size_t count = 0;

    REQUIRE(reply->text[reply->size] == '\0');
    if (reply->type == REPLY_NULL)
        resp_null(out);
    else if (reply->type == REPLY_NUMBER)
        resp_int(out, reply->number);
    else if (reply->type == REPLY_BOOLEAN)
        resp_bool(out, reply->number);
    else if (reply->type == REPLY_ARRAY)
        resp_array(out, reply->count);
    else if (reply->type == REPLY_MAP)
        resp_map(out, reply->count / 2);
    else
        resp_bulk(out, reply->text, reply->size);
    REPLY_EACH (item, reply) {
        REQUIRE(reply_item(reply, count++) == item);
        write_reply(item, out);
    }
    REQUIRE(count == reply->count);
}

static bool copy_replies(const char *data, size_t size, size_t step, struct resp *out)
{
    struct reply_reader reader = {0};
    const struct reply *reply;
    struct error err;
    bool ok = true;

    for (size_t at = 0; at < size && ok; at += step) {
        reply_reader_feed(&reader, data + at, MIN(step, size - at));
        while ((ok = reply_reader_next(&reader, &reply, &err)) && reply)
            write_reply(reply, out);
    }
    reply_reader_destroy(&reader);
    return ok;
}

/* However the stream is cut the outcome is the same, and what was written reads back as itself. */
static void check_stream(const struct sample *sample, copier *copy)
{
    const size_t steps[] = {1, 2 + hash_bytes(0, sample->data, sample->size) % 30};
    struct resp whole = {.version = 3}, other = {.version = 3};
    bool ok = copy(sample->data, sample->size, sample->size, &whole);

    for (size_t i = 0; i < ARRAY_SIZE(steps); i++) {
        REQUIRE(copy(sample->data, sample->size, steps[i], &other) == ok);
        REQUIRE(same_bytes(&whole.buf, &other.buf));
        buf_clear(&other.buf);
    }
    REQUIRE(copy(whole.buf.data, whole.buf.len, whole.buf.len, &other));
    REQUIRE(same_bytes(&whole.buf, &other.buf));
    buf_destroy(&whole.buf);
    buf_destroy(&other.buf);
}

void check_resp(const struct sample *sample)
{
    check_stream(sample, copy_requests);
    check_stream(sample, copy_replies);
}
