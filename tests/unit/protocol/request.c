/* request.c - streams of requests, cut at random, and written back as RESP. */
#include "protocol/request.h"
#include "base/mem.h"
#include "protocol/resp.h"
#include "support/random.h"
#include "support/suite.h"

static const struct {
    const char *stream, *want;
} streams[] = {
    {"*2\r\n$2\r\n\r\n\r\n$0\r\n\r\nPING\n", "*2\r\n$2\r\n\r\n\r\n$0\r\n\r\n*1\r\n$4\r\nPING\r\n"},
    {" \r\n*0\r\n", "*0\r\n*0\r\n"},
    {"a \"\\x41\\t \" '\\'\\n'\r\n", "*3\r\n$1\r\na\r\n$3\r\nA\t \r\n$3\r\n'\\n\r\n"},
    {"\"a\n", "-ERR the quote \" is not closed\r\n"},
    {"*65537", "-ERR a request exceeds the maximum of 65536 words\r\n"},
    {"*2\r\n$1\r\na\r\n$1048576", "-ERR a request exceeds the maximum of 1M\r\n"},
    {"*1\r\n$-1\r\n", "-ERR expected a length and CRLF, but got '-'\r\n"},
};

static void echo(const char *stream, struct random *random, struct resp *out)
{
    struct request request = {0};
    struct error err;
    enum parse_status status = PARSE_MORE;

    for (size_t used; *stream && status != PARSE_BAD; stream += used) {
        size_t size = (size_t)random_between(random, 1, (int64_t)strlen(stream));
        status = request_parse(&request, stream, size, &used, &err);
        if (status != PARSE_DONE)
            continue;
        size_t start = out->buf.len;
        for (size_t i = 0; i < request.count; i++)
            resp_text(out, request.words[i]);
        resp_array_at(out, start, request.count);
    }
    if (status == PARSE_BAD)
        resp_error(out, "ERR", err.text);
    request_destroy(&request);
}

START_TEST(reads_the_same_however_it_is_cut)
{
    struct random random = {1};

    for (int i = 0; i < 500; i++) {
        struct resp out = {0};
        echo(streams[_i].stream, &random, &out);
        ck_assert_str_eq(buf_str(&out.buf), streams[_i].want);
        buf_destroy(&out.buf);
    }
}
END_TEST

void suite_fill(Suite *suite)
{
    suite_add_table(suite_case(suite, "request"), reads_the_same_however_it_is_cut, streams);
}
