#include "base/mask.h"
#include "base/mem.h"
#include "support/random.h"
#include "support/suite.h"

/* `pairs` has a space between them. The text goes in pieces of at most `piece` bytes. */
static char *masked(const char *pairs, const char *text, size_t piece)
{
    char *list = mem_strdup(pairs);
    struct buf out = {0};

    for (char *space = list; (space = strchr(space, ' '));)
        *space++ = '\0';
    struct mask *mask = mask_new(list, strlen(pairs) + 1);
    for (size_t at = 0, size = strlen(text); at < size; at += piece)
        mask_add(mask, text + at, MIN(piece, size - at), &out);
    mask_finish(mask, &out);
    mask_free(mask);
    free(list);
    buf_add_str(&out, "");
    return buf_take(&out);
}

static const struct {
    const char *pairs, *text, *want;
} examples[] = {
    {"A=12345678", "x12345678y12345678", "x${A}y${A}"},
    {"A=1234567", "1234567", "1234567"},
    {"A=12345678", "1234567 1212345678 1234", "1234567 12${A} 1234"},
    {"A=12345678 URL=//u:12345678@h", "//u:12345678@h //u:12345678@i", "${URL} //u:${A}@i"},
    {"A=12345678 B=123456789", "123456789 123456780", "${B} ${A}0"},
    {"A=12345678 B=5678abcd", "<12345678abcd>", "<${A}>"},
    {"B=12345678 A=12345678", "1234567812345678", "${B}${B}"},
    {"A=aaaaaaaa", "baaaaaaaaaaaaaaaaaaaab", "b${A}b"},
    {"A=\xff\x80==\x01xyz B=\x7fzzzzzzz", "\xff\x80==\x01xyz\x7fzzzzzzz", "${A}${B}"},
    {"EMPTY= junk", "junk", "junk"},
};

START_TEST(secrets_are_replaced_wherever_the_stream_is_cut)
{
    for (size_t piece = 1; piece <= strlen(examples[_i].text); piece++) {
        char *got = masked(examples[_i].pairs, examples[_i].text, piece);
        ck_assert_str_eq(got, examples[_i].want);
        free(got);
    }
}
END_TEST

START_TEST(only_what_may_begin_a_secret_is_held_back)
{
    struct mask *mask = mask_new("A=12345678", sizeof("A=12345678"));
    struct buf out = {0};

    mask_add(mask, "a\0 123", 6, &out);
    ck_assert_uint_eq(out.len, 3);
    mask_add(mask, "\n", 1, &out);
    ck_assert_mem_eq(out.data, "a\0 123\n", 8);
    mask_free(mask);
    buf_destroy(&out);
}
END_TEST

static void add_random(struct buf *out, struct random *random, int64_t size)
{
    while (size-- > 0)
        buf_add_char(out, random_one_in(random, 5) ? 'b' : 'a');
}

/* Every secret is called S, so only the places of the names are compared. */
static void mask_naively(const struct buf *secrets, size_t count, const char *text, struct buf *out)
{
    for (size_t at = 0, covered = 0; text[at]; at++) {
        size_t end = covered;
        for (size_t i = 0; i < count; i++) {
            if (strncmp(text + at, buf_str(&secrets[i]), secrets[i].len) == 0)
                end = MAX(end, at + secrets[i].len);
        }
        if (at >= covered)
            buf_add_str(out, end > at ? "${S}" : (char[]){text[at], '\0'});
        covered = end;
    }
}

START_TEST(random_streams_match_a_naive_search)
{
    struct random random = {1};

    for (int round = 0; round < 2000; round++) {
        struct buf secrets[3] = {{0}}, pairs = {0}, text = {0}, want = {0};
        for (size_t i = 0; i < ARRAY_SIZE(secrets); i++) {
            add_random(&secrets[i], &random, random_between(&random, MASK_MIN_BYTES, 15));
            buf_printf(&pairs, "S=%s ", secrets[i].data);
        }
        add_random(&text, &random, 120);
        mask_naively(secrets, ARRAY_SIZE(secrets), text.data, &want);
        char *got = masked(pairs.data, text.data, (size_t)random_between(&random, 1, 20));
        ck_assert_str_eq(got, want.data);
        free(got);
        for (size_t i = 0; i < ARRAY_SIZE(secrets); i++)
            buf_destroy(&secrets[i]);
        buf_destroy(&pairs);
        buf_destroy(&text);
        buf_destroy(&want);
    }
}
END_TEST

/* A search that starts again at each byte would take 10^11 steps here. */
START_TEST(a_long_near_miss_in_single_bytes_passes_unchanged)
{
    char *pair = mem_printf("A=%0*d", 200000, 1), *text = mem_printf("%0*d", 700000, 0);
    char *got = masked(pair, text, 1);

    ck_assert(strcmp(got, text) == 0);
    free(pair);
    free(text);
    free(got);
}
END_TEST

void suite_fill(Suite *suite)
{
    TCase *tcase = suite_case(suite, "mask");

    suite_add_table(tcase, secrets_are_replaced_wherever_the_stream_is_cut, examples);
    tcase_add_test(tcase, only_what_may_begin_a_secret_is_held_back);
    tcase_add_test(tcase, random_streams_match_a_naive_search);
    tcase_add_test(tcase, a_long_near_miss_in_single_bytes_passes_unchanged);
}
