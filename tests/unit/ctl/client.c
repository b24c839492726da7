#include <sys/socket.h>
#include <unistd.h>

#include "base/mem.h"
#include "cases.h"
#include "ctl/client/pager.h"
#include "sys/file.h"

/* A client whose daemon has already sent all its replies, and then ended its side. */
struct scripted {
    struct ctl_client client;
    struct error err;
    int daemon;
};

static void script(struct scripted *scripted, const char *replies)
{
    int ends[2];

    ck_assert_int_eq(socketpair(AF_UNIX, SOCK_STREAM, 0, ends), 0);
    ck_assert(file_write_fd(ends[1], replies, strlen(replies)));
    ck_assert_int_eq(shutdown(ends[1], SHUT_WR), 0);
    client_init(&scripted->client, NULL, &scripted->err);
    scripted->client.fd = ends[0];
    scripted->client.path = mem_strdup("the.sock");
    scripted->daemon = ends[1];
}

static void finish(struct scripted *scripted)
{
    client_destroy(&scripted->client);
    close(scripted->daemon);
}

static const struct {
    const char *replies;
    enum client_failure failure;
    const char *message;
} failures[] = {
    {"%0\r\n-NOTFOUND no such job\r\n", CLIENT_REFUSED, "no such job"},
    {"-LIMIT too many connections\r\n", CLIENT_BROKEN, "too many connections"},
    {"%0\r\n$5\r\nPO", CLIENT_DOWN, "the daemon at the.sock closed the connection"},
    {"HTTP/1.1 400\r\n", CLIENT_BROKEN, "is not aecrond"},
};

START_TEST(tells_failures_apart)
{
    struct scripted scripted;

    script(&scripted, failures[_i].replies);
    ck_assert_ptr_null(client_call(&scripted.client, COMMAND_PING, NULL));
    ck_assert_int_eq(scripted.client.failure, failures[_i].failure);
    ck_assert_msg(strstr(scripted.err.text, failures[_i].message), "%s", scripted.err.text);
    finish(&scripted);
}
END_TEST

static const struct {
    const char *replies;
    int64_t limit;
    const char *items;
    bool ok;
} pagings[] = {
    {"%0\r\n*2\r\n+7\r\n*1\r\n+a\r\n*2\r\n+8\r\n*0\r\n*2\r\n+0\r\n*2\r\n+b\r\n+c\r\n", 0, "abc",
     true},
    {"%0\r\n*2\r\n+7\r\n*2\r\n+a\r\n+b\r\n", 2, "ab", true},
    {"%0\r\n*2\r\n+7\r\n+text \r\n*2\r\n+0\r\n+pages\r\n", 0, "text pages", true},
    {"%0\r\n*2\r\n+7\r\n*1\r\n+a\r\n", 0, "a", false},
};

START_TEST(pages_end_at_the_cursor_the_limit_or_a_failure)
{
    struct scripted scripted;
    struct pager pager = {.client = &scripted.client,
                          .query = query_start(COMMAND_HISTORY),
                          .limit = pagings[_i].limit};
    struct buf items = {0};

    script(&scripted, pagings[_i].replies);
    for (const struct reply *item; (item = pager_next(&pager));)
        buf_add_str(&items, item->text);
    ck_assert_int_eq(pager_finish(&pager), pagings[_i].ok);
    ck_assert_str_eq(buf_str(&items), pagings[_i].items);
    buf_destroy(&items);
    finish(&scripted);
}
END_TEST

void client_tests(TCase *tcase)
{
    suite_add_table(tcase, tells_failures_apart, failures);
    suite_add_table(tcase, pages_end_at_the_cursor_the_limit_or_a_failure, pagings);
}
