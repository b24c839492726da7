/* text.c - users' text in buffers, on terminals and in mail; lists; and the hash that never
 * changes. */
#include "base/text.h"
#include "base/base64.h"
#include "base/hash.h"
#include "base/list.h"
#include "base/mail.h"
#include "support/suite.h"

static const struct {
    void (*convert)(struct buf *out, const char *text, size_t size);
    const char *text, *want;
} conversions[] = {
    {text_escape, "", ""},
    {text_escape, "a\tb\n\xc3\xa9\xf0\x9f\x98\x80", "a\tb\n\xc3\xa9\xf0\x9f\x98\x80"},
    {text_escape, "\x1b[2J\r\x7f\xc2\x9b", "\\x1b[2J\\x0d\\x7f\\xc2\\x9b"},
    {text_escape, "\xc0\xaf\xed\xa0\x80", "\\xc0\\xaf\\xed\\xa0\\x80"},
    {text_escape, "\xf4\x90\x80\x80\xe2\x82", "\\xf4\\x90\\x80\\x80\\xe2\\x82"},
    {text_escape_line, "a\tb\n", "a\\tb\\n"},
    {text_repair, "\xc3(\xc3\xa9", "\xef\xbf\xbd(\xc3\xa9"},
    {mail_add_body, "a=b \n", "MIME-Version: 1.0\nContent-Transfer-Encoding: 8bit\n\na=b \n"},
    {mail_add_body, "a=b c \n\r",
     "MIME-Version: 1.0\nContent-Transfer-Encoding: quoted-printable\n\na=3Db c=20\n=0D"},
};

START_TEST(text_is_made_harmless)
{
    struct buf out = {0};

    conversions[_i].convert(&out, conversions[_i].text, strlen(conversions[_i].text));
    ck_assert_str_eq(buf_str(&out), conversions[_i].want);
    ck_assert(text_is_utf8(out.data, out.len));
    buf_destroy(&out);
}
END_TEST

START_TEST(a_cut_falls_between_characters)
{
    struct buf text = {0};

    buf_add_str(&text, "a\xe2\x82\xac");
    ck_assert(!text_is_utf8(text.data, 3));
    text_cut(&text, 4);
    ck_assert_uint_eq(text.len, 4);
    text_cut(&text, 3);
    ck_assert_str_eq(text.data, "a...");
    ck_assert(text_starts_with(text.data, "a.") && !text_starts_with("a", "a."));
    ck_assert(text_ends_with(text.data, "..") && !text_ends_with(".", ".."));
    buf_destroy(&text);
}
END_TEST

static const char *const words[][2] = {
    {"a/b.c", "a/b.c"}, {"", "''"}, {"A=b", "'A=b'"}, {"it's $x", "'it'\\''s $x'"}};

START_TEST(a_word_stays_one_word_of_the_shell)
{
    struct buf out = {0};

    text_shell_quote(&out, words[_i][0]);
    ck_assert_str_eq(out.data, words[_i][1]);
    buf_destroy(&out);
}
END_TEST

static const char *const typos[][2] = {
    {"Shcedule", "unknown key \"Shcedule\"; did you mean \"schedule\"?"},
    {"shel", "unknown key \"shel\"; did you mean \"shell\"?"},
    {"banana", "unknown key \"banana\""},
};

START_TEST(only_a_near_word_is_suggested)
{
    struct suggestion suggestion = {.typed = typos[_i][0]};
    struct error err;

    suggestion_offer(&suggestion, "shell");
    suggestion_offer(&suggestion, "schedule");
    ck_assert(!suggestion_fail(&suggestion, "key", &err));
    ck_assert_str_eq(err.text, typos[_i][1]);
}
END_TEST

START_TEST(mail_has_no_long_line_and_no_smuggled_header)
{
    char wide[3000] = "x\nBcc: y";
    struct buf mail = {0};

    memset(wide + strlen(wide), 'z', sizeof(wide) - strlen(wide) - 1);
    mail_add_header(&mail, "From", NULL);
    mail_add_header(&mail, "Subject", wide);
    ck_assert(text_starts_with(mail.data, "Subject: x\\nBcc:\n yz"));
    ck_assert_ptr_eq(strchr(strstr(mail.data, " yz"), '\n'), mail.data + mail.len - 1);
    ck_assert_uint_le(mail.len, 998);
    buf_clear(&mail);
    mail_add_body(&mail, wide, strlen(wide));
    ck_assert_uint_gt(mail.len, strlen(wide));
    for (char *rest = mail.data; rest;)
        ck_assert_uint_le(strlen(strsep(&rest, "\n")), 76);
    buf_destroy(&mail);
}
END_TEST

START_TEST(a_buffer_grows_and_always_ends_in_nul)
{
    struct buf buf = {0};

    ck_assert_str_eq(buf_str(&buf), "");
    for (int width = 1; width < 300; width++) {
        buf_printf(&buf, "%*d", width, 7);
        ck_assert_uint_eq(strlen(buf.data), width);
        buf_consume(&buf, 0);
        buf_consume(&buf, (size_t)width - 1);
        ck_assert_str_eq(buf.data, "7");
        buf_destroy(&buf);
    }
    buf_add_int(&buf, INT64_MIN);
    buf_add_char(&buf, ' ');
    buf_add_int(&buf, 0);
    char *taken = buf_take(&buf);
    ck_assert_str_eq(taken, "-9223372036854775808 0");
    ck_assert_ptr_null(buf.data);
    free(taken);
}
END_TEST

START_TEST(any_item_can_leave_a_list_during_a_walk)
{
    struct item {
        int value;
        struct link link;
    } items[] = {{.value = 1}, {.value = 2}, {.value = 3}};
    static const int want[] = {23, 13, 12};
    struct list list = {0};
    int digits = 0;

    for (size_t i = 0; i < ARRAY_SIZE(items); i++)
        list_append(&list, &items[i].link);
    list_remove(&list, &items[_i].link);
    LIST_EACH (item, &list, struct item, link) {
        digits = digits * 10 + item->value;
        list_remove(&list, &item->link);
    }
    ck_assert_int_eq(digits, want[_i]);
    ck_assert(!list.first && !list.last && list.count == 0);
}
END_TEST

/* A change here would move users' jobs. The first is SplitMix64's published first output. */
START_TEST(the_hash_is_pinned)
{
    ck_assert_uint_eq(hash_number(0, 0), UINT64_C(0xe220a8397b1dcdaf));
    ck_assert_uint_eq(hash_text(0, ""), UINT64_C(0xa706dd2f4d197e6f));
    ck_assert_uint_eq(hash_text(7, "nightly-backup\xff"), UINT64_C(0x2128ffbbe36e5097));
}
END_TEST

static const char *const in_base64[][2] = {
    {"", ""}, {"a", "YQ=="}, {"ab", "YWI="}, {"/a/\377", "L2Ev/w=="}, {"abc", "YWJj"}};

START_TEST(base64_goes_both_ways)
{
    struct buf digits = {0}, bytes = {0};

    base64_encode(&digits, in_base64[_i][0], strlen(in_base64[_i][0]));
    ck_assert(base64_decode(&bytes, in_base64[_i][1]));
    ck_assert_str_eq(buf_str(&digits), in_base64[_i][1]);
    ck_assert_str_eq(buf_str(&bytes), in_base64[_i][0]);
    buf_destroy(&digits);
    buf_destroy(&bytes);
}
END_TEST

void suite_fill(Suite *suite)
{
    TCase *tcase = suite_case(suite, "text");

    suite_add_table(tcase, text_is_made_harmless, conversions);
    tcase_add_test(tcase, a_cut_falls_between_characters);
    suite_add_table(tcase, a_word_stays_one_word_of_the_shell, words);
    suite_add_table(tcase, only_a_near_word_is_suggested, typos);
    tcase_add_test(tcase, mail_has_no_long_line_and_no_smuggled_header);
    tcase_add_test(tcase, a_buffer_grows_and_always_ends_in_nul);
    tcase_add_loop_test(tcase, any_item_can_leave_a_list_during_a_walk, 0, 3);
    tcase_add_test(tcase, the_hash_is_pinned);
    suite_add_table(tcase, base64_goes_both_ways, in_base64);
}
