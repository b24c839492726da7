/* Tables, each sample in all three formats; and YAML, each sample as jobs and as settings. */
#include "base/mem.h"
#include "config/import.h"
#include "config/yaml/writer.h"
#include "fuzz/target.h"
#include "job/check.h"
#include "support/settings.h"

static struct jobfile_options options_for(const struct sample *sample, enum file_format format)
{
    return (struct jobfile_options){.format = format,
                                    .path = "t",
                                    .zones = sample->zones,
                                    .now = SAMPLE_NOW,
                                    .owner = "me",
                                    .comments = true};
}

static void require_placed(const struct sample *sample, const struct problems *problems)
{
    uint32_t line = 0;

    for (size_t i = 0; i < problems->count; i++) {
        const struct problem *problem = &problems->items[i];
        REQUIRE(problem->message[0]);
        REQUIRE_ABOUT(problem->line >= line && problem->line <= sample->size + 2, problem->message);
        line = problem->line;
    }
}

/* What a reader accepts, the daemon must accept again from the database and from a run file. */
static void read_jobs(const struct sample *sample, const struct jobfile_options *options,
                      struct jobfile *file)
{
    jobfile_read(options, sample->data, sample->size, file);
    require_placed(sample, &file->problems);
    REQUIRE(!file->unusable || file->problems.errors > 0);
    for (size_t i = 0; i < file->count; i++) {
        const struct file_job *job = &file->jobs[i];
        if (job->broken)
            REQUIRE(file->problems.errors > 0);
        else if (!file->unusable)
            REQUIRE(def_is_sound(named_def(job->named), def_size(named_def(job->named))));
    }
}

static void require_same_jobs(const struct jobfile_options *options, const struct buf *content,
                              const struct jobfile *file)
{
    struct jobfile copy;

    jobfile_read(options, buf_str(content), content->len, &copy);
    REQUIRE_ABOUT(!copy.problems.errors, problems_error_lines(&copy.problems));
    REQUIRE_ABOUT(copy.count == file->count, buf_str(content));
    for (size_t i = 0; i < file->count; i++) {
        const char *named = file->jobs[i].named, *other = copy.jobs[i].named;
        REQUIRE_ABOUT(strcmp(named, other) == 0, buf_str(content));
        REQUIRE_ABOUT(def_equal(named_def(named), named_def(other)), buf_str(content));
    }
    jobfile_destroy(&copy);
}

static bool is_plain_ascii(const struct sample *sample)
{
    for (size_t i = 0; i < sample->size; i++) {
        unsigned char byte = (unsigned char)sample->data[i];
        if (byte == '\0' || byte == '\r' || byte > 127)
            return false;
    }
    return true;
}

/* A good file means the same with a BOM and CRLF. */
static void check_saved_on_windows(const struct sample *sample,
                                   const struct jobfile_options *options,
                                   const struct jobfile *file)
{
    struct buf saved = {0};

    if (file->problems.errors || !is_plain_ascii(sample))
        return;
    buf_add_str(&saved, "\xef\xbb\xbf");
    for (size_t i = 0; i < sample->size; i++) {
        if (sample->data[i] == '\n')
            buf_add_char(&saved, '\r');
        buf_add_char(&saved, sample->data[i]);
    }
    require_same_jobs(options, &saved, file);
    buf_destroy(&saved);
}

static void check_import(const struct sample *sample, const struct jobfile_options *options,
                         const struct jobfile *table)
{
    struct problems problems = {0};
    struct buf yaml = {0};
    struct error err;
    size_t good = 0, verified;
    bool whole = import_crontab(options, sample->data, sample->size, &yaml, &problems);

    REQUIRE(whole == !table->problems.errors);
    for (size_t i = 0; i < table->count; i++)
        good += !table->jobs[i].broken;
    REQUIRE_ABOUT(import_verify(options, sample->data, sample->size, &yaml, &verified, &err),
                  err.text);
    REQUIRE(verified == good);
    problems_destroy(&problems);
    buf_destroy(&yaml);
}

void check_crontab(const struct sample *sample)
{
    for (enum file_format format = FORMAT_CRONTAB; format <= FORMAT_ANACRONTAB; format++) {
        struct jobfile_options options = options_for(sample, format);
        struct jobfile table;
        read_jobs(sample, &options, &table);
        check_saved_on_windows(sample, &options, &table);
        if (!table.unusable)
            check_import(sample, &options, &table);
        jobfile_destroy(&table);
    }
}

static void check_export(const struct jobfile_options *options, const struct jobfile *file)
{
    struct buf yaml = {0};
    struct job_writer *writer = job_writer_new(&yaml, NULL, "");
    struct error err;

    for (size_t i = 0; i < file->count; i++) {
        const char *named = file->jobs[i].named;
        REQUIRE_ABOUT(job_check_quietly(options->zones, NULL, named, named_def(named), &err),
                      err.text);
        job_writer_add(writer, named, named_def(named));
    }
    job_writer_finish(writer);
    require_same_jobs(options, &yaml, file);
    buf_destroy(&yaml);
}

static void require_in_range(const struct settings *settings, const struct setting *key)
{
    const void *value = (const char *)settings + key->offset;

    if (key->type == SETTING_NUMBER)
        REQUIRE_ABOUT(*(const int64_t *)value <= key->high, key->key);
    if (key->type == SETTING_NUMBER || key->type == SETTING_DURATION || key->type == SETTING_SIZE)
        REQUIRE_ABOUT(*(const int64_t *)value >= key->low, key->key);
}

static void check_settings(const struct sample *sample)
{
    struct problems problems = {0};
    struct settings settings;

    settings_init(&settings);
    bool ok = settings_read(&settings, "t", sample->data, sample->size, sample->zones, &problems);
    REQUIRE(ok == !problems.errors);
    require_placed(sample, &problems);
    if (ok) {
        REQUIRE(def_is_sound(settings.defaults, def_size(settings.defaults)));
        for (const struct setting *key = setting_keys; key->key; key++)
            require_in_range(&settings, key);
        for (size_t i = 0; i < settings.lock_count; i++)
            REQUIRE(settings_lock_capacity(&settings, settings.locks[i].name) > 0);
        for (size_t i = 0; i < settings.notifier_count; i++)
            REQUIRE(settings_find_notifier(&settings, settings.notifiers[i].name, false, NULL));
    }
    settings_destroy(&settings);
    problems_destroy(&problems);
}

void check_yaml(const struct sample *sample)
{
    struct jobfile_options options = options_for(sample, FORMAT_YAML);
    struct jobfile file;

    read_jobs(sample, &options, &file);
    REQUIRE(file.unusable == (file.problems.errors > 0));
    check_saved_on_windows(sample, &options, &file);
    if (!file.unusable)
        check_export(&options, &file);
    jobfile_destroy(&file);
    check_settings(sample);
}
