#include "protocol/post.h"
#include "support/suite.h"

static const struct {
    const char *url;
    enum post_format format;
} urls[] = {
    {"https://hooks.slack.com/services/T0/B0/x", POST_SLACK},
    {"https://hooks.slack.com/triggers/T0/1/x", POST_JSON},
    {"https://Discord.com/api/webhooks/1/x?thread_id=2", POST_DISCORD},
    {"https://discordapp.com/api/webhooks/1/x", POST_DISCORD},
    {"https://discord.com/api/webhooks/1/x/slack", POST_SLACK},
    {"https://shop.webhook.office.com/webhookb2/x", POST_TEAMS},
    {"https://example.org/a.webhook.office.com/x", POST_JSON},
    {"https://ntfy.sh/topic", POST_NTFY},
    {"https://ntfy.sh.example.org/topic", POST_JSON},
};

START_TEST(a_known_service_is_told_by_its_url)
{
    ck_assert_int_eq(post_format_of_url(urls[_i].url), urls[_i].format);
}
END_TEST

static const struct {
    const char *url, *path, *want;
} extensions[] = {
    {"http://a/b", NULL, "http://a/b?rid=1"},
    {"http://a/b/", NULL, "http://a/b/?rid=1"},
    {"http://a/b/?id=2#top", "/fail", "http://a/b/fail?id=2&rid=1"},
    {"http://a/b?rid=mine", "/start", "http://a/b/start?rid=mine"},
    {"http://a/b?x&rid=mine", NULL, "http://a/b?x&rid=mine"},
    {"http://a/b?grid=2#&rid=3", NULL, "http://a/b?grid=2&rid=1"},
};

START_TEST(a_url_gets_more_path_and_a_parameter_that_it_lacks)
{
    struct buf url = {0};

    post_extend_url(&url, extensions[_i].url, extensions[_i].path, "rid=1");
    ck_assert_str_eq(url.data, extensions[_i].want);
    buf_destroy(&url);
}
END_TEST

START_TEST(the_last_value_fills_a_name_and_is_not_filled_in_turn)
{
    char *const pairs[] = {"A=1", "AB=${A}", "A=2"};
    struct buf text = {0};
    struct error err;

    ck_assert(post_fill(&text, "${A}${AB} $A ${1} ${${A}} ${A", pairs, 3, &err));
    ck_assert_str_eq(text.data, "2${A} $A ${1} ${2} ${A");
    buf_destroy(&text);
}
END_TEST

void suite_fill(Suite *suite)
{
    TCase *tcase = suite_case(suite, "post");

    suite_add_table(tcase, a_known_service_is_told_by_its_url, urls);
    suite_add_table(tcase, a_url_gets_more_path_and_a_parameter_that_it_lacks, extensions);
    tcase_add_test(tcase, the_last_value_fills_a_name_and_is_not_filled_in_turn);
}
