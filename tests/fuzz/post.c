/* The request for aecron-notify. Its headers stand in for the pairs of an env_file. */
#include "protocol/post.h"
#include "base/mem.h"
#include "fuzz/target.h"

void check_post(const struct sample *sample)
{
    struct buf input = {0}, url = {0}, once = {0}, twice = {0};
    struct error err = {""};
    struct post post;

    buf_add(&input, sample->data, sample->size);
    if (post_parse(&input, &post, &err) &&
        post_fill(&url, post.url, (char *const *)post.headers, post.header_count, &err)) {
        REQUIRE(post.body + post.body_size == input.data + input.len);
        REQUIRE(!strpbrk(buf_str(&url), "\r\n") && !strpbrk(post.type, "\r\n"));
        REQUIRE(post_format_of_url(buf_str(&url)) < POST_FORMATS);
        post_extend_url(&once, buf_str(&url), "/start", "rid=1");
        post_extend_url(&twice, once.data, NULL, "rid=2");
        REQUIRE_ABOUT(same_bytes(&once, &twice), twice.data);
    } else {
        REQUIRE(err.text[0]);
    }
    buf_destroy(&input);
    buf_destroy(&url);
    buf_destroy(&once);
    buf_destroy(&twice);
}
