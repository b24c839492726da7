/* wire.c - replies in both versions of RESP, and the limit on inline requests. */
#include "base/mem.h"
#include "protocol/request.h"
#include "protocol/resp.h"
#include "support/suite.h"

START_TEST(each_version_has_its_own_types)
{
    static const char *const want[] = {
        [2] = "*2\r\n*2\r\n+a  b\r\n$-1\r\n*4\r\n:-1\r\n:1\r\n:2\r\n:0\r\n",
        [3] = ">2\r\n%1\r\n+a  b\r\n_\r\n%2\r\n:-1\r\n#t\r\n:2\r\n#f\r\n",
    };
    struct resp out = {.version = _i};

    resp_push(&out, 2);
    resp_map(&out, 1);
    resp_simple(&out, "a\r\nb");
    resp_text(&out, NULL);
    size_t start = out.buf.len;
    resp_int(&out, -1);
    resp_bool(&out, true);
    resp_int(&out, 2);
    resp_bool(&out, false);
    resp_map_at(&out, start, 2);
    ck_assert_str_eq(out.buf.data, want[_i]);
    buf_destroy(&out.buf);
}
END_TEST

START_TEST(an_inline_request_is_refused_just_past_its_limit)
{
    /* The line end counts. */
    size_t size = REQUEST_MAX_INLINE_BYTES - 1 + (size_t)_i, used;
    char *line = mem_printf("%*s\n", (int)size, "a");
    struct request request = {0};
    struct error err;

    ck_assert_int_eq(request_parse(&request, line, 100, &used, &err), PARSE_MORE);
    ck_assert_int_eq(request_parse(&request, line + used, size + 1 - used, &used, &err),
                     _i ? PARSE_BAD : PARSE_DONE);
    ck_assert_ptr_nonnull(_i ? strstr(err.text, "maximum of 64K") : strchr(request.words[0], 'a'));
    request_destroy(&request);
    free(line);
}
END_TEST

void suite_fill(Suite *suite)
{
    TCase *tcase = suite_case(suite, "wire");

    tcase_add_loop_test(tcase, each_version_has_its_own_types, 2, 4);
    tcase_add_loop_test(tcase, an_inline_request_is_refused_just_past_its_limit, 0, 2);
}
