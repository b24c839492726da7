/* promises.c - a reply to a change is held back, and so is all that follows it. */
#include "daemon/server/client.h"
#include "unit/core/rig.h"

static void reply(struct client *client, const char *text, int64_t commit, bool is_change)
{
    size_t start = client->out.buf.len;

    resp_simple(&client->out, text);
    if (commit)
        client_promise(client, start, commit, is_change);
}

static void assert_sends(struct client *client, const char *want)
{
    size_t size = client_sendable(client);
    char *sent = mem_copy(buf_str(&client->out.buf), size);

    ck_assert_str_eq(sent, want);
    client_note_sent(client, size);
    free(sent);
}

START_TEST(replies_go_out_in_order_as_their_commits_end)
{
    struct client *client = mem_zalloc(sizeof(*client));

    client->fd = -1;
    reply(client, "read", 0, false);
    reply(client, "first", 1, true);
    reply(client, "between", 0, false);
    reply(client, "refused", 2, true);
    reply(client, "killed", 2, false);
    reply(client, "last", 3, true);
    assert_sends(client, "+read\r\n");
    client_settle_promises(client, 1, NULL);
    assert_sends(client, "+first\r\n+between\r\n");
    client_settle_promises(client, 2, "full");
    assert_sends(client, "-STORE nothing was changed: the database cannot be written: full\r\n"
                         "+killed\r\n");
    client_settle_promises(client, 3, NULL);
    assert_sends(client, "+last\r\n");
    client_free(client);
}
END_TEST

void add_promise_tests(Suite *suite)
{
    tcase_add_test(suite_case(suite, "promises"), replies_go_out_in_order_as_their_commits_end);
}
