#include "helpers.h"

struct jobfile_options sample_options(enum file_format format)
{
    static struct zones *zones;

    if (!zones)
        zones = zones_new();
    return (struct jobfile_options){
        .format = format, .path = "t", .zones = zones, .now = {1798761600000}, .owner = "me"};
}

void describe_def(struct buf *out, const char *def)
{
    DEF_EACH (item, def)
        buf_printf(out, "%s=%s|", fields[item_field(item)].key, item_value(item));
}

void describe_problems(struct buf *out, const struct problems *problems)
{
    for (size_t i = 0; i < problems->count; i++) {
        problem_text(out, &problems->items[i]);
        buf_add_char(out, '\n');
    }
}

void parsed_read_with(struct run_result *parsed, const struct jobfile_options *options,
                      const char *content, size_t size)
{
    /* The readers are promised no NUL at the end, and a sanitizer can hold them to that. */
    char *exact = memcpy(mem_resize(NULL, size, 1), content, size);

    *parsed = (struct run_result){0};
    jobfile_read(options, exact, size, &parsed->file);
    free(exact);
    for (size_t i = 0; i < parsed->file.count; i++) {
        const struct file_job *job = &parsed->file.jobs[i];
        if (job->broken)
            continue;
        buf_printf(&parsed->jobs, "%s ", job->named);
        describe_def(&parsed->jobs, named_def(job->named));
        buf_add_char(&parsed->jobs, '\n');
    }
    describe_problems(&parsed->problems, &parsed->file.problems);
}

void parsed_read(struct run_result *parsed, enum file_format format, const char *text)
{
    struct jobfile_options options = sample_options(format);

    parsed_read_with(parsed, &options, text, strlen(text));
}

void parsed_destroy(struct run_result *parsed)
{
    jobfile_destroy(&parsed->file);
    buf_destroy(&parsed->jobs);
    buf_destroy(&parsed->problems);
}

void assert_holds(const char *text, const char *part)
{
    ck_assert_msg(strstr(text, part), "no <%s> in <%.2000s>", part, text);
}

void assert_lacks(const char *text, const char *part)
{
    ck_assert_msg(!strstr(text, part), "<%s> in <%.2000s>", part, text);
}

void add_repeated(struct buf *out, const char *text, size_t times)
{
    while (times-- > 0)
        buf_add_str(out, text);
}

void add_random(struct buf *out, struct random *random, const char *const *pieces, size_t count,
                int64_t times)
{
    while (times-- > 0)
        buf_add_str(out, pieces[random_between(random, 0, (int64_t)count - 1)]);
}
