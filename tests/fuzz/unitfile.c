/* A systemd timer: its syntax, its values, and the job that is made of it. */
#include "base/mem.h"
#include "base/text.h"
#include "config/jobfile.h"
#include "config/systemd/convert.h"
#include "config/yaml/writer.h"
#include "fuzz/target.h"

/* Whatever converts must load from its YAML as the same job. */
static void require_loads(const struct sample *sample, const char *def)
{
    struct jobfile_options options = {.path = "timer.yaml", .zones = sample->zones};
    struct buf yaml = {0};
    struct job_writer *writer = job_writer_new(&yaml, NULL, "");
    struct jobfile file;

    job_writer_add(writer, "a", def);
    job_writer_finish(writer);
    jobfile_read(&options, yaml.data, yaml.len, &file);
    REQUIRE_ABOUT(!file.unusable && file.count == 1, yaml.data);
    REQUIRE_ABOUT(def_equal(named_def(file.jobs[0].named), def), yaml.data);
    jobfile_destroy(&file);
    buf_destroy(&yaml);
}

/* A byte order mark and CRLF must change nothing. */
static void require_same_from_windows(const struct sample *sample, const struct unitfile *unit)
{
    struct problems problems = {0};
    struct unitfile twin = {0};
    struct buf text = {0};

    if (strchr(sample->text, '\r') || text_bom_size(sample->data, sample->size))
        return;
    buf_add_str(&text, "\xef\xbb\xbf");
    for (const char *at = sample->text; *at; at++)
        buf_printf(&text, "%s%c", *at == '\n' ? "\r" : "", *at);
    REQUIRE(unitfile_parse(&twin, "twin", text.data, text.len, &problems));
    REQUIRE(twin.count == unit->count);
    for (size_t i = 0; i < twin.count; i++) {
        const struct unit_setting *a = &unit->settings[i], *b = &twin.settings[i];
        REQUIRE(a->section == b->section && a->line == b->line);
        REQUIRE(strcmp(a->key, b->key) == 0 && strcmp(a->value, b->value) == 0);
    }
    unitfile_destroy(&twin);
    problems_destroy(&problems);
    buf_destroy(&text);
}

void check_unitfile(const struct sample *sample)
{
    static const char *const names[] = {"a.timer", "a-b@c\\x2dd-e.timer", "a@.timer"};
    struct problems problems = {0};
    struct unitfile unit = {0};
    struct draft job = {0};
    struct timer_source timer = {.name = names[sample->size % ARRAY_SIZE(names)],
                                 .path = "a.timer",
                                 .unit = &unit,
                                 .last_trigger = SAMPLE_NOW,
                                 .zones = sample->zones};
    bool ok = unitfile_parse(&unit, timer.path, sample->data, sample->size, &problems);

    if (ok)
        require_same_from_windows(sample, &unit);
    ok = ok && timer_convert(&timer, &job, &problems);
    REQUIRE(ok == (problems.errors == 0));
    if (ok)
        require_loads(sample, draft_def(&job));
    draft_destroy(&job);
    unitfile_destroy(&unit);
    problems_destroy(&problems);
}
