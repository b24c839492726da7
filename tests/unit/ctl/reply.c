#include "protocol/reply.h"

#include "base/mem.h"
#include "cases.h"
#include "ctl/view/tojson.h"
#include "protocol/resp.h"
#include "support/random.h"

static const struct {
    const char *wire, *json;
} good[] = {
    {"+OK\r\n", "\"OK\""},
    {"-ERR no\r\n", "\"ERR no\""},
    {":-9223372036854775808\r\n", "-9223372036854775808"},
    {"$4\r\na\r\nb\r\n", "\"a\\r\\nb\""},
    {"$0\r\n\r\n", "\"\""},
    {"$2\r\na\xff\r\n", "\"a\xef\xbf\xbd\""},
    {"+\x7f\xc2\x9b\xc2\xa0\r\n", "\"\\u007F\\u009B\xc2\xa0\""},
    {"$-1\r\n", "null"},
    {"*-1\r\n", "null"},
    {"_\r\n", "null"},
    {"#t\r\n", "true"},
    {"*0\r\n", "[]"},
    {">2\r\n+a\r\n*1\r\n#f\r\n", "[\"a\", [false]]"},
    {"%2\r\n+a\r\n%0\r\n+b\r\n:1\r\n", "{\"a\": {}, \"b\": 1}"},
};

START_TEST(reads_each_type)
{
    struct reply_reader reader = {0};
    const struct reply *reply;
    struct buf json = {0};
    struct error err;

    reply_reader_feed(&reader, good[_i].wire, strlen(good[_i].wire));
    ck_assert(reply_reader_next(&reader, &reply, &err) && reply);
    tojson_add(&json, tojson_reply(reply));
    ck_assert_str_eq(buf_str(&json), good[_i].json);
    ck_assert(reply_reader_next(&reader, &reply, &err) && !reply);
    buf_destroy(&json);
    reply_reader_destroy(&reader);
}
END_TEST

#define NESTED_4 "*1\r\n*1\r\n*1\r\n*1\r\n"

static const char *const bad[] = {
    "HTTP/1.1 200\r\n",
    "\r\n",
    "\n",
    "+OK\n",
    ":\r\n",
    ":-\r\n",
    ":1x\r\n",
    ":9223372036854775808\r\n",
    "$1\r\nabc\r\n",
    "$-2\r\n",
    "$999999999999\r\n",
    "#x\r\n",
    "_x\r\n",
    (NESTED_4 NESTED_4 NESTED_4 NESTED_4 "*1\r\n"),
};

START_TEST(refuses_what_is_not_resp)
{
    struct reply_reader reader = {0};
    const struct reply *reply;
    struct error err;

    reply_reader_feed(&reader, bad[_i], strlen(bad[_i]));
    ck_assert(!reply_reader_next(&reader, &reply, &err));
    reply_reader_destroy(&reader);
}
END_TEST

START_TEST(what_is_absent_reads_as_null)
{
    static const char wire[] = "%2\r\n+list\r\n*2\r\n+id\r\n:2\r\n+id\r\n:7\r\n";
    struct reply_reader reader = {0};
    const struct reply *map;
    struct error err;

    reply_reader_feed(&reader, wire, strlen(wire));
    ck_assert(reply_reader_next(&reader, &map, &err) && map);
    ck_assert_int_eq(reply_member(map, "id")->number, 7);
    ck_assert_int_eq(reply_item(reply_member(map, "list"), 1)->number, 2);
    ck_assert_int_eq(reply_item(reply_member(map, "list"), 2)->type, REPLY_NULL);
    ck_assert_str_eq(reply_member(reply_member(map, "none"), "deeper")->text, "");
    reply_reader_destroy(&reader);
}
END_TEST

static void write_random(struct resp *out, struct random *random, int depth)
{
    int64_t kind = random_between(random, 0, depth < 4 ? 5 : 3);
    size_t count = (size_t)random_between(random, 0, 4);
    char text[12];

    for (size_t i = 0; i < sizeof(text); i++)
        text[i] = "a\r\n\0$*1"[random_between(random, 0, 6)];
    if (kind == 0)
        resp_null(out);
    else if (kind == 1)
        resp_bool(out, count & 1);
    else if (kind == 2)
        resp_int(out, random_between(random, -100000, 100000));
    else if (kind == 3)
        resp_bulk(out, text, 3 * count);
    else
        (kind == 4 ? resp_array : resp_map)(out, count);
    for (size_t i = 0; kind > 3 && i < count * (size_t)(kind - 3); i++)
        write_random(out, random, depth + 1);
}

static void write_back(struct resp *out, const struct reply *reply)
{
    if (reply->type == REPLY_NULL)
        resp_null(out);
    else if (reply->type == REPLY_BOOLEAN)
        resp_bool(out, reply->number);
    else if (reply->type == REPLY_NUMBER)
        resp_int(out, reply->number);
    else if (reply->type == REPLY_TEXT)
        resp_bulk(out, reply->text, reply->size);
    else if (reply->type == REPLY_ARRAY)
        resp_array(out, reply->count);
    else
        resp_map(out, reply->count / 2);
    REPLY_EACH (item, reply)
        write_back(out, item);
}

START_TEST(any_way_of_cutting_gives_the_same_replies)
{
    struct random random = {(uint64_t)_i + 1};
    struct resp sent = {.version = 2 + _i % 2}, received = {.version = sent.version};
    struct reply_reader reader = {0};
    const struct reply *reply;
    struct error err;
    int count = 0;
    bool ok = true;

    for (int i = 0; i < 300; i++)
        write_random(&sent, &random, 0);
    for (size_t at = 0, size; at < sent.buf.len; at += size) {
        size = (size_t)random_between(&random, 1, 1 + _i * _i);
        size = MIN(size, sent.buf.len - at);
        reply_reader_feed(&reader, sent.buf.data + at, size);
        for (; (ok &= reply_reader_next(&reader, &reply, &err)) && reply; count++)
            write_back(&received, reply);
    }
    ck_assert(ok);
    ck_assert_int_eq(count, 300);
    ck_assert_uint_eq(received.buf.len, sent.buf.len);
    ck_assert_mem_eq(buf_str(&received.buf), buf_str(&sent.buf), sent.buf.len);
    buf_destroy(&sent.buf);
    buf_destroy(&received.buf);
    reply_reader_destroy(&reader);
}
END_TEST

void reply_tests(TCase *tcase)
{
    suite_add_table(tcase, reads_each_type, good);
    suite_add_table(tcase, refuses_what_is_not_resp, bad);
    tcase_add_test(tcase, what_is_absent_reads_as_null);
    tcase_add_loop_test(tcase, any_way_of_cutting_gives_the_same_replies, 0, 20);
}
